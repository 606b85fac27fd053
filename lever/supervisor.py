"""The wrapper's loop: it passes signals on to the job, and keeps it in step with the flags."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.lever import control, flag_writer, grace, processes, registry, signals, trees
from killgate.lever.processes import Process
from killgate.lever.registry import RunningJob
from killgate.lever.terminal import JobTerminal
from killgate.lever.witness import Witness

# `pause` and `resume` act on the job themselves. Polling catches a flag's `touch` or `rm`.
_POLL_SECONDS = 0.2
_STAND_BACK_SECONDS = 5.0  # for a `pause` or another wrapper: see `registry.handling`
_STAND_BACK_STOPPED_SECONDS = 120.0  # the same, once it has stopped the job's first process


class Exit(NamedTuple):
    """How a job ended."""

    code: int  # its exit code, or minus the signal that ended it
    seconds: float  # that it ran, without any time frozen or asleep
    was_ended: bool = False  # by a pause or the operator
    was_signalled: bool = False  # someone told its wrapper to stop
    output: bytes = b""  # the end of it, for a routine


class Supervisor:
    """Looks after one job, from its start until its first process exits."""

    def __init__(
        self,
        home: Home,
        job: RunningJob,
        signal_queue: signals.SignalQueue,
        witness: Witness | None,
    ) -> None:
        self._home, self._job = home, job
        self._signal_queue, self._witness = signal_queue, witness
        self._terminal = JobTerminal() if os.isatty(0) else None
        self._frozen: list[Process] = []
        self._keeper: grace.GraceKeeper | None = None  # while the job is finishing
        self._waiting_since: float | None = None
        self._was_signalled = False
        self._seconds, self._counted_at = 0.0, time.monotonic()

    def until_exit(self, timeout: float | None, on_timeout: Callable[[], None]) -> Exit:
        """Loop until the job exits. `on_timeout` is called once, if it runs past `timeout`."""
        due = time.monotonic() + _POLL_SECONDS
        while (code := self._reap()) is None:
            received = self._signal_queue.wait(max(0.001, due - time.monotonic()))
            # A freeze sends us SIGCHLD. Do no work for it, or a pause that stops many jobs would
            # have to share the CPU with all their wrappers. Only a terminal cannot wait.
            is_early = time.monotonic() < due and not self._terminal
            if received and received.number == signal.SIGCHLD and is_early:
                continue
            self._count_time()
            if self._witness:
                self._witness.listen()
            if received and received.number in signals.PASSED_ON:
                self._pass_on(received)
            with signals.not_suspended(), suppress(OSError):  # the next poll tries again
                self._follow_flags()
                if timeout is not None and self._seconds > timeout:
                    timeout = None
                    registry.mark(self._home, self._job, "overdue")
                    on_timeout()
            due = time.monotonic() + (self._keeper.poll_seconds if self._keeper else _POLL_SECONDS)
        self._count_time()
        if self._terminal:
            self._terminal.ended()
        return Exit(
            code=code,
            seconds=round(self._seconds, 3),
            was_ended=control.is_ending(self._home, self._job),
            was_signalled=self._was_signalled,
        )

    def _reap(self) -> int | None:
        """Collect every child that has exited. Returns the job's code, if it was among them."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return None
            if pid == self._job.pid:
                return os.waitstatus_to_exitcode(status)

    def _count_time(self) -> None:
        now = time.monotonic()  # this clock stands still while the machine sleeps
        if not self._frozen:
            self._seconds += now - self._counted_at
        self._counted_at = now

    def _pass_on(self, received: signals.Received) -> None:
        number, root = received.number, self._job.roots[0]
        ends_it = number in signals.ENDING and not self._signal_queue.was_ignored(number)
        self._was_signalled |= ends_it
        has_it = self._job_also_got(received)
        if ends_it and self._is_frozen():  # a frozen job cannot act on the signal by itself
            # systemd continues what it signals. Signal 0 then only waits for the job to go.
            is_acting = has_it and not root.is_stopped()
            control.end(self._home, [self._job], 0 if is_acting else number)
            root.send(number)  # `control.end` spares the watch, so send it directly as well
        elif not has_it:
            root.send(number)

    def _job_also_got(self, received: signals.Received) -> bool:
        """Whether the signal was sent to all of our process group, with the job still in it."""
        root = processes.inspect(self._job.pid)
        witnessed = self._witness is not None and self._witness.also_got(received.number)
        return (received.from_terminal or witnessed) and (not root or root.group == os.getpgrp())

    def _follow_flags(self) -> None:
        action = control.required_action(self._home, self._job)
        is_ending = control.is_ending(self._home, self._job)
        if action == "end" and not is_ending:
            control.end(self._home, [self._job])
        elif is_ending:  # whoever asked it to end may die before seeing that through
            self._in_turn(lambda: control.end(self._home, [self._job]))
        elif action == "freeze":
            self._keep_frozen()
        else:
            self._let_run()

    def _keep_frozen(self) -> None:
        if not self._find_frozen() and not self._is_finishing():
            if self._keeper:  # its grace is over, and what it holds by now earns it no more
                self._keeper = None
                control.enforce(self._home, [self._job], at_once=True)
            elif not self._in_turn(self._freeze_all):
                return
            if not self._find_frozen() and not self._is_finishing():
                self._frozen = [info.process for info in trees.ProcessTable().members([self._job])]
        if not self._frozen:
            return
        self._keeper = self._waiting_since = None
        if self._terminal:
            self._terminal.frozen(self._notice(), self._frozen)
            if self._terminal.was_interrupted(self._frozen):
                control.end(self._home, [self._job], signal.SIGINT)

    def _find_frozen(self) -> bool:
        """Whether the job is frozen. If so, `_frozen` lists its processes."""
        if not self._is_all_stopped():
            stopped = registry.read_mark(self._home, self._job, "stopped") or ()
            self._frozen = [Process(*pair) for pair in stopped]
            if not self._is_all_stopped():
                self._frozen = []
        return bool(self._frozen)

    def _is_finishing(self) -> bool:
        if not registry.marked_at(self._home, self._job, "finishing"):
            return False
        self._keeper = self._keeper or grace.GraceKeeper(self._home)
        return bool(self._keeper.finishing([self._job]))

    def _let_run(self) -> None:
        home, job = self._home, self._job
        if self._keeper:
            self._keeper = None
            registry.unmark(home, job, "finishing")
        if self._is_frozen() and not (
            control.thaws_unasked(home, job) and self._in_turn(self._thaw_all)
        ):
            return
        if self._terminal:
            self._terminal.thawed(self._frozen)
        self._frozen, self._waiting_since = [], None

    def _freeze_all(self) -> None:
        home = self._home
        paused = [job for job in self._others() if control.required_action(home, job) == "freeze"]
        running = [job for job in paused if not registry.marked_at(home, job, "frozen")]
        control.enforce(home, [self._job, *running])

    def _thaw_all(self) -> None:
        home = self._home
        with flag_writer.flags_lock(home):
            frozen = [job for job in self._others() if registry.marked_at(home, job, "frozen")]
            fresh = [job for job in frozen if control.thaws_unasked(home, job)]
            control.thaw(home, [self._job, *fresh])

    def _others(self) -> list[RunningJob]:
        return [job for job in registry.running(self._home) if job.wrapper != self._job.wrapper]

    def _in_turn(self, work: Callable[[], object]) -> bool:
        """Do the work and return True, unless another process is at it and has not taken long."""
        now = time.monotonic()
        self._waiting_since = self._waiting_since or now
        with registry.handling(self._home, timeout=0) as is_ours:
            if not is_ours:
                is_stopped = self._job.roots[0].is_stopped()
                stand_back = _STAND_BACK_STOPPED_SECONDS if is_stopped else _STAND_BACK_SECONDS
                if now - self._waiting_since < stand_back:
                    return False
            self._waiting_since = None
            work()
        return True

    def _notice(self) -> str:
        try:
            hold = control.holds_over(self._home, self._job)[0]
            why = f"paused by {hold.who}" + (f": {hold.why}" if hold.why else "")
        except (KillgateError, IndexError):
            why = "the flags cannot be read"
        return one_line(f"killgate: {self._job.name} is frozen ({one_line(why, 120)}).", 400)

    def _is_all_stopped(self) -> bool:
        return bool(self._frozen) and all(map(Process.is_stopped, self._frozen))

    def _is_frozen(self) -> bool:
        marked = registry.marked_at(self._home, self._job, "frozen")
        return bool(marked) or any(map(Process.is_stopped, self._frozen))
