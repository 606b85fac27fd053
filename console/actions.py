"""Every change that the console can make. A read-only console is refused here, below any key."""

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from killgate.console import preferences
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.threads import run_in_thread
from killgate.engine.records.escalations import Escalation
from killgate.engine.service.governed import Governed
from killgate.engine.service.operator import Answered, Caller, Operator, OperatorReply
from killgate.engine.views import questions
from killgate.lever import journal, switch

if TYPE_CHECKING:
    from killgate.engine.service.job_control import CatchUpPlan
    from killgate.engine.service.undoing import Restored, Save, Undoer
    from killgate.lever.relaunch import LaunchSpec

T = TypeVar("T")
_SIGN_EVERY = 30.0  # seconds between signs of life
_CHECK_AGENTS_EVERY = 15.0  # seconds
_TICKS_UNTIL_TOLD = 3  # that calls may wait before the operator hears of it
_READ_ONLY = "a read-only console cannot record them, but `killgate watch` does"


class ConsoleActions:
    """An action is under way once its method returns, and is finished even if the console quits."""

    def __init__(self, home: Home, clock: Callable[[], float], *, read_only: bool) -> None:
        self._home, self._clock, self._read_only = home, clock, read_only
        self._pool = ThreadPoolExecutor(4, "action")
        self._pauses = ThreadPoolExecutor(8, "pause")  # never behind one that waits for a lock
        self._signed_at: float | None = None

    def close(self) -> None:
        """Wait for the actions that are under way."""
        self._pauses.shutdown()
        self._pool.shutdown()

    def require_writable(self) -> None:
        """Raise KillgateError in a read-only console."""
        if self._read_only:
            raise KillgateError("This console is read-only, so nothing was changed.")

    def pause(self, scope: str, reason: str = "") -> Future[switch.Paused]:
        """Set a scope's flag and freeze its jobs. It needs no ledger."""

        def pause() -> switch.Paused:
            paused = self._as_anyone(lambda anyone: anyone.pause(scope, reason))
            # If the ledger cannot be written, the spool keeps the record.
            self._pool.submit(self._as_anyone, Governed.record_spooled)
            return paused

        self.require_writable()
        return self._pauses.submit(pause)

    def resume(
        self, scope: str, seen: Collection[str], revive: str | None, choice: switch.Choice | None
    ) -> Future[switch.Resumed]:
        """Lift those holds of a scope that the operator has `seen`."""
        return self._operate(lambda o: o.resume(scope, seen=seen, revive=revive, choice=choice))

    def let_finish(self, pid: str) -> Future[str]:
        """Let one paused job run to its end."""
        return self._operate(lambda o: o.let_finish(pid))

    def end_job(self, pid: str) -> Future[bool]:
        """End one job. The result says whether it is gone."""
        return self._operate(lambda o: o.end_job(pid))

    def plan_run(self, name: str) -> Future["LaunchSpec"]:
        """How a routine would be started. This may read its scheduler, and changes nothing."""
        return run_in_thread(lambda: Operator(self._home, Caller("none")).plan_run(name))

    def start_run(self, launch: "LaunchSpec") -> Future[int | None]:
        """Start a routine, paused or not, as a process that outlives the console."""
        return self._operate(lambda o: o.start_run(launch))

    def plan_catch_up(self, name: str) -> "CatchUpPlan":
        """How a skipped run would be started. It changes nothing."""
        return Operator(self._home, Caller("none")).plan_catch_up([name])

    def catch_up(self, launches: Sequence["LaunchSpec"]) -> Future[list[int | None]]:
        """Start skipped runs, as processes that outlive the console."""
        return self._operate(lambda o: o.catch_up(launches))

    def forget_routine(self, name: str) -> Future[None]:
        """Clear a routine's alarms."""
        return self._operate(lambda o: o.forget_routine(name))

    def approve(self, name: str, choice: str | None, note: str) -> Future[Escalation]:
        """Approve an escalation, or pick one of its choices."""
        return self._operate(lambda o: o.approve(name, choice=choice, note=note))

    def deny(self, name: str, note: str) -> Future[Escalation]:
        """Deny an escalation."""
        return self._operate(lambda o: o.deny(name, note=note))

    def answer(self, names: list[str], reply: OperatorReply) -> Future[list[Answered]]:
        """Give one reply to several escalations."""
        return self._operate(lambda o: o.answer(names, reply))

    def grant(self, name: str, seconds: float, note: str) -> Future[Escalation]:
        """Approve an escalation, and further calls like it for a time."""
        return self._operate(lambda o: o.approve(name, note=note, grant_seconds=seconds))

    def grants(self) -> Future[list[questions.GrantView]]:
        """Read the grants that can be revoked."""
        return self._operate(lambda o: questions.grant_views(o.snapshot()))

    def revoke(self, name: str) -> Future[str]:
        """End a grant. The result is its id."""
        return self._operate(lambda o: o.revoke(name).id)

    def extend(self, name: str, seconds: float) -> Future[Escalation]:
        """Move an escalation's deadline on."""
        return self._operate(lambda o: o.extend(name, seconds))

    def mark_shown(self, names: Collection[str]) -> Future[bool]:
        """Record that the operator has seen these escalations, which starts their clocks."""
        return self._operate(lambda o: o.mark_shown(names, "console"))

    def start_watch(self) -> Future[int]:
        """Start the watch as a process that outlives the console. The result is its pid."""
        return self._start(lambda: self._as_anyone(Governed.start_watch).pid)

    def record_calls(self) -> Future[str | None]:
        """Put the calls that wait in the journal on the ledger. The result is why not, if any."""
        return self._start(lambda: self._as_anyone(Governed.record_calls))

    def find_save(self, save_id: str) -> Future["Save"]:
        """Read a save, to say what it holds."""
        return self._with_undoer(lambda undoer: undoer.find(save_id))

    def undo(self, save_id: str) -> Future["Restored"]:
        """Put a save back."""
        return self._with_undoer(lambda undoer: undoer.undo(save_id))

    def check_agents(self) -> Future[tuple[str, ...]]:
        """Bring coding agents' costs up to date. The result names those that are not covered."""

        def check() -> tuple[str, ...]:
            from killgate.agents import reach  # its psutil would slow the first screen

            if not self._read_only:
                self._as_anyone(Governed.estimate_costs)
            found = reach.of_agents(self._home.path)
            return tuple(one.lines()[0] for one in found if not one.is_covered)

        return self._pool.submit(check)

    def remember(self, name: str, value: str | bool) -> None:
        """Save a preference. A read-only console keeps it only for as long as it runs."""
        if not self._read_only:
            preferences.save(self._home, name, value)

    def note_key(self) -> None:
        """A key is a sign of life for the dead-man switch, if it is the operator's."""
        now = time.monotonic()
        if not self._read_only and (self._signed_at is None or now - self._signed_at > _SIGN_EVERY):
            self._signed_at = now
            self._operate(Operator.note_presence)

    def _start(self, action: Callable[[], T]) -> Future[T]:
        self.require_writable()
        return self._pool.submit(action)

    def _operate(self, change: Callable[[Operator], T]) -> Future[T]:
        def operate() -> T:
            with Operator(
                self._home, Caller.at_keyboard(self._home), clock=self._clock
            ) as operator:
                return change(operator)

        return self._start(operate)

    def _with_undoer(self, use: Callable[["Undoer"], T]) -> Future[T]:
        def work() -> T:
            from killgate.engine.service.undoing import Undoer  # slow, and seldom needed

            with Undoer(self._home, Caller.at_keyboard(self._home)) as undoer:
                return use(undoer)

        return self._start(work)

    def _as_anyone(self, change: Callable[[Governed], T]) -> T:
        with Governed(self._home, clock=self._clock) as anyone:
            return change(anyone)


class AgentUpkeep:
    """Repeats `check_agents` in the background, while the agents are on the screen."""

    def __init__(self, actions: ConsoleActions) -> None:
        self._actions = actions
        self._check: Future[tuple[str, ...]] | None = None
        self._due = 0.0
        self.unprotected: tuple[str, ...] = ()

    def tick(self) -> None:
        """Once a second: take the last result, and start again if it is time."""
        if self._check and not self._check.done():
            return
        if self._check and not self._check.exception():
            self.unprotected = self._check.result()
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _CHECK_AGENTS_EVERY
            self._check = self._actions.check_agents()


class CallRecorder:
    """Moves allowed calls from the journal to the ledger, so that they show with no watch."""

    def __init__(self, home: Home, actions: ConsoleActions, *, read_only: bool) -> None:
        self._home, self._actions, self._read_only = str(home.path), actions, read_only
        self._recording: Future[str | None] | None = None
        self._fault = _READ_ONLY if read_only else ""
        self._ticks_waited = 0

    @property
    def problem(self) -> str:
        """Why the newest calls are not on the screen, or an empty string."""
        return self._fault if self._ticks_waited > _TICKS_UNTIL_TOLD else ""

    def tick(self) -> None:
        """Once a second: start to record whatever waits."""
        if not journal.is_waiting(self._home):
            self._ticks_waited = 0
            return
        self._ticks_waited += 1
        last = self._recording
        if self._read_only or (last and not last.done()):
            return
        if last:
            self._fault = str(last.exception() or last.result() or "")
        self._recording = self._actions.record_calls()
