"""The service for the governed: all that a program may ask for without being the operator."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.text import one_line
from killgate.engine.council.conversation import read_file as read_context
from killgate.engine.council.external import Answers
from killgate.engine.council.external import read_file as read_votes
from killgate.engine.escalations import asking
from killgate.engine.gate import explaining, outcomes, patterns
from killgate.engine.gate.explaining import Explanation
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request, chosen_scope
from killgate.engine.gate.sources import Stdin
from killgate.engine.policy import applied_policy
from killgate.engine.records import actions, cycles
from killgate.engine.records.calls import Spend, Then
from killgate.engine.records.decisions import Result
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Escalation
from killgate.engine.service.base import Service
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import flags
from killgate.lever.flags import Hold
from killgate.rules.tool_call import ToolCall
from killgate.store import forking
from killgate.store.backend import Progress

if TYPE_CHECKING:
    from killgate.engine.council.exam.asking import Exam as Exam
    from killgate.engine.council.exam.scoring import VotedCase as VotedCase
    from killgate.engine.gate.budget import Burn
    from killgate.engine.gate.thesis_opening import Opening
    from killgate.engine.importer.importing import ImportCounts, ImportOptions
    from killgate.engine.maintenance.doctor import Diagnosis
    from killgate.engine.maintenance.setup import Initialised
    from killgate.engine.records.thesis_spec import Spec
    from killgate.engine.records.verdicts import Receipt
    from killgate.engine.service.watch_process import StartedWatch
    from killgate.engine.thesis.lifecycle import ThesisSummary
    from killgate.engine.watch.single_pass import PassResult
    from killgate.lever.switch import Paused
    from killgate.store.chain import Head
    from killgate.store.verify import ChainCheck

__all__ = [
    "FAULTS",
    "Decision",
    "Explanation",
    "Governed",
    "Request",
    "Stdin",
    "chosen_scope",
    "read_context",
    "read_votes",
    "this_process",
]

this_process = outcomes.this_process


class Governed(Service):
    """Takes requests to act, and whatever else anyone may do: stop, ask, report and look after."""

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self._workspace)

    def prepare_for_forks(self) -> None:
        """For a program whose children may go on without `exec`: no connection crosses a fork."""
        forking.disconnect_on_fork(self._workspace.ledger.backend)

    # Acting

    def authorize(
        self,
        request: Request,
        *,
        wait: bool = False,
        given_up: Callable[[], bool] = lambda: False,
        on_wait: Callable[[str], None] = lambda why: None,
    ) -> Decision:
        """Take a request through checks, votes and any wait. If it is authorised, start at once."""
        return self._gate.authorize(request, wait=wait, given_up=given_up, on_wait=on_wait)

    def authorize_call(
        self,
        tool: str,
        args: object,
        *,
        scope: str,
        agent: str = "",
        default: Then = "council",
        cycle: int | None = None,
        context: object = None,
        wait: bool = False,
        given_up: Callable[[], bool] = lambda: False,
        on_wait: Callable[[str], None] = lambda why: None,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> Decision:
        """Like `authorize`, for a tool that this process calls. `finish` must follow if it runs."""
        allowed = self.try_call(tool, args, scope=scope, agent=agent, default=default)
        if allowed:
            return allowed
        action = self.propose(scope, tool, tool=tool, args=args, agent=agent)
        request = Request(
            action=action,
            cycle=cycle,
            runner=this_process(),
            default=default,
            context=context,
            is_cancelled=is_cancelled,
            payload_has_changed=lambda: actions.has_changed(action, None, args),
        )
        return self.authorize(request, wait=wait, given_up=given_up, on_wait=on_wait)

    @property
    def is_local(self) -> bool:
        """Whether the ledger is open and on this machine, so that `try_call` needs no network."""
        return "_workspace" in vars(self) and not self._workspace.ledger.backend.shared

    def withdraw(self, decision: Decision, changed: str) -> Decision:
        """Give up an authorisation because a part has `changed`, and return the refusal."""
        return self._gate.recheck_before_start(decision, changed=changed)

    def try_call(
        self, tool: str, args: object, *, scope: str, agent: str = "", default: Then = "council"
    ) -> Decision | None:
        """Let a call run if a rule allows it. It waits for no writer, seat or person.

        None means that nothing is decided or recorded yet, and `authorize_call` must be asked.
        """
        plain = actions.quick_args(args)
        if plain is None or not 0 < len(tool) <= actions.MAX_TOOL_LENGTH:
            return None
        call = ToolCall(tool, plain, actions.working_folder())
        if self._gate.objection(call):
            return None
        return self._gate.fast_path.allow(call, scope, agent, default)

    def propose(
        self,
        scope: str,
        text: str,
        *,
        payload: object = None,
        command: Sequence[str] = (),
        tool: str = "",
        args: object = None,
        folder: str | None = None,
        agent: str = "",
    ) -> actions.Action:
        """Build an action. One that is malformed or too large is recorded as that, and raises."""
        if agent:
            agent_names.checked(agent)
        try:
            return actions.propose(
                scope,
                text,
                payload=payload,
                command=command,
                tool=tool,
                args=args,
                folder=folder,
                agent=agent,
            )
        except KillgateError as error:
            if tool or agent:
                self.record_malformed(scope, agent, str(tool), args, str(error))
            raise

    def record_malformed(self, scope: str, agent: str, tool: str, args: object, why: str) -> None:
        """Record a call that is refused because it cannot be read. It never raises."""
        with suppress(*FAULTS):
            call = ToolCall(tool, actions.readable_part(args), actions.working_folder())
            self._gate.log.refused(call, scope, agent, "malformed", why)

    def record_blocked(self, scope: str, agent: str, call: ToolCall, why: str) -> None:
        """Record a sound call that was stopped before it was judged. It never raises."""
        with suppress(*FAULTS):
            self._gate.log.refused(call, scope, agent, "blocked", why)

    def explain(self, call: ToolCall, scope: str, *, in_hook: bool) -> Explanation:
        """Say what would be done with a call, and why. It changes nothing."""
        return explaining.explain(self.snapshot(), call, scope, in_hook=in_hook)

    def spend(
        self,
        scope: str,
        agent: str = "",
        *,
        usd: object = None,
        model: str | None = None,
        tokens_in: int | None = None,
        tokens_out: int | None = None,
    ) -> "tuple[Spend, Burn | None]":
        """Count an agent's own model spend. Returns its record, and any cap that is now passed."""
        from killgate.engine.gate import spending

        return spending.spend(
            self._workspace,
            scope,
            agent,
            usd=usd,
            model=model,
            tokens_in=tokens_in,
            tokens_out=tokens_out,
        )

    def record_calls(self) -> str | None:
        """Put the calls that wait in the journal on the ledger. Returns why not, if that fails."""
        try:
            self._workspace.record_calls()
        except FAULTS as error:
            return str(error)
        return None

    def estimate_costs(self) -> None:
        """Bring coding agents' costs up to date from their transcripts. It never raises."""
        from killgate.engine.gate import estimates

        with suppress(*FAULTS):
            estimates.update(self._workspace)

    def pause_runaway(self, agent: str, why: str) -> None:
        """Pause an agent that has run away, and tell the operator once."""
        self._gate.log.pause_runaway(agent, why)

    def finish(
        self, decision: Decision, result: Result, detail: str = "", exit_code: int | None = None
    ) -> None:
        """Record how an authorised action ended."""
        self._gate.finish(decision, result, detail, exit_code)

    def start_cycle(self, scope: str, session: int | None = None) -> Decision:
        """Begin one turn of a loop. The decision has its number, unless it may not begin."""
        decision = self._gate.start_cycle(scope, session)
        self._flush_outbox()
        return decision

    def end_cycle(self, scope: str, number: int, error: str = "") -> None:
        """End one turn of a loop."""
        self._gate.end_cycle(scope, number, error)
        if self._workspace.has_queued_notice:
            self._flush_outbox()

    def open_cycle(self, scope: str, session: int) -> int:
        """The number of the open cycle that a shell means when it names none."""
        return cycles.implied_cycle(self._workspace.read(), scope, session)

    def edits_are_waiting(self) -> bool:
        """Whether killgate.toml differs from the policy in force, as far as can be told."""
        with suppress(*FAULTS):
            applied = self._workspace.applied(self._workspace.read())
            return applied_policy.edits_are_waiting(self.home, applied)
        return False

    # Stopping and asking

    def pause(self, scope: str, reason: str = "") -> "Paused":
        """Set a scope's flag and freeze its jobs. It needs no ledger.

        It does not wait for jobs that are left finishing, and a second pause freezes them at once.
        """
        from killgate.lever import switch

        hold = Hold.new(scope, reason, when=self._clock())
        paused = switch.pause(self.home, hold, at_once=flags.is_set(self.home, scope))
        switch.freeze_in_background(self.home, paused.finishing)
        return paused

    def announce_pauses(self) -> None:
        """Tell the operator of any pause that a script has set. Failing that, the watch does."""
        from killgate.engine.watch import pause_notices

        self._briefly(pause_notices.post_due)

    def report_routines(self) -> None:
        """Record the runs that wait, and tell the operator of failures, overruns and recoveries."""
        from killgate.engine.watch import routine_alarms

        self._briefly(lambda workspace: routine_alarms.review(workspace, schedules=False))

    def record_spooled(self) -> str | None:
        """Put the lever's waiting records on the ledger. Returns why not, if that fails."""
        from killgate.engine.workspace import pausing

        return pausing.record_spooled(self.home)

    def await_hosts(self) -> None:
        """Wait a few seconds for the other hosts of a shared ledger to apply the pauses."""
        from killgate.engine.hosts import confirming

        confirming.share_pauses(self.home)

    def add_directive(self, directive: Directive) -> Directive:
        """Add a standing prohibition, and return it with its id."""
        return patterns.add(self._workspace, directive)

    def escalate(
        self, text: str, scope: str, *, allowed: float, evidence: Iterable[str] = ()
    ) -> Escalation:
        """Ask the operator a question, which expires after `allowed` seconds."""
        asked = asking.escalate(self._workspace, text, scope, allowed=allowed, evidence=evidence)
        self._flush_outbox()
        return asked

    def wait_for(self, escalation_id: str) -> Escalation:
        """Wait until an escalation is answered or expires."""
        return asking.wait_for(self._workspace, escalation_id)

    # Theses

    def observe(
        self,
        scope: str,
        values: Sequence[tuple[str, object]] = (),
        *,
        notes: Sequence[str] = (),
        attachments: Sequence[Path] = (),
    ) -> list[str]:
        """Record metrics and evidence. Returns hints about names that look misspelt."""
        from killgate.engine.thesis import observing

        return observing.observe(
            self._workspace, scope, values, notes=notes, attachments=attachments
        )

    def metric_pairs(self, words: Iterable[str]) -> list[tuple[str, object]]:
        """Read words of the form NAME=VALUE, for `observe`."""
        from killgate.engine.thesis import observing

        return observing.split_pairs(words)

    def metric_sources(self, scope: str) -> list[str]:
        """The names of the policy's `[metrics]` commands for a scope."""
        policy = self._workspace.policy(self._workspace.read())
        return [name for name, source in policy.metrics.items() if source.scope == scope]

    def collect(self, source: str) -> list[str]:
        """Run one `[metrics]` command and record what it prints. Returns hints, as `observe`."""
        from killgate.engine.thesis import observing

        return observing.collect(self._workspace, source)

    def propose_thesis(self, scope: str, spec: "Spec", votes: Answers = ()) -> "Opening":
        """Open a thesis, if the council agrees."""
        from killgate.engine.gate import thesis_opening

        return thesis_opening.open_thesis(self._workspace, scope, spec, votes, by_operator=False)

    def evaluate_thesis(
        self, scope: str, *, early: str | None, ballots: Answers
    ) -> "ThesisSummary":
        """Judge a scope's thesis if its window has closed, or `early` for a reason."""
        from killgate.engine.thesis import lifecycle

        return lifecycle.evaluate(self._workspace, scope, early=early, answers=ballots)

    def thesis_summary(self, scope: str, gate: int | None = None) -> "ThesisSummary":
        """What came of one gate, or else how the scope's thesis stands."""
        from killgate.engine.thesis import lifecycle

        return lifecycle.summary(self._workspace, scope, gate)

    def publish_verdict(self, scope: str) -> "tuple[Receipt, ThesisSummary]":
        """Publish a scope's newest verdict."""
        from killgate.engine.records import verdicts
        from killgate.engine.thesis import publishing

        newest = verdicts.latest(self._workspace.read(), scope, 1)
        if not newest:
            raise KillgateError(f"Scope {scope} has no verdict to publish.")
        receipt = publishing.publish(self._workspace, newest[0])
        if not receipt.ok:
            raise KillgateError(f"{receipt.file} was not published: {receipt.receipt}.")
        return receipt, self.thesis_summary(scope, newest[0].read(verdicts.Verdict).gate)

    def rebuild_verdicts(self, scope: str) -> list[Path]:
        """Write a scope's verdict files again, from the ledger."""
        from killgate.engine.records import verdicts
        from killgate.engine.thesis import lifecycle

        paths = []
        for record in verdicts.latest(self._workspace.read(), scope):
            verdict = record.read(verdicts.Verdict)
            lifecycle.write_verdict(self._workspace, verdict.gate)
            paths.append(self.home.verdicts / verdict.file)
        return paths

    # The watch

    def check_health(self, report: Path | None = None, votes: Answers = ()) -> "PassResult":
        """One pass of the watch: read the signals, or take them from a report, and repair."""
        from killgate.engine import programs
        from killgate.engine.watch import reports, signals, single_pass

        snapshot = self.snapshot()
        thresholds = signals.thresholds(snapshot, self._workspace.policy(snapshot.reader))
        reported = reports.read_file(report, thresholds) if report else None
        try:
            return single_pass.run(self._workspace, reported, votes)
        finally:
            programs.end_running_programs()

    def run_watch(self, log: Callable[[str], None]) -> None:
        """Run the watch in this process, until a signal ends it."""
        from killgate.engine.service import watch_process

        watch_process.run(self.home, log)

    def start_watch(self) -> "StartedWatch":
        """Start the watch as a process of its own, unless one runs."""
        from killgate.engine.service import watch_process

        return watch_process.start(self.home)

    def deliver_notices(self) -> None:
        """Send the notifications that are due."""
        from killgate.engine.notify import flushing

        flushing.run_sender(self._workspace)

    # Upkeep

    def initialise(self, *, council: bool = False) -> "Initialised":
        """Create the home, or whatever part of it is missing."""
        from killgate.engine.maintenance import setup

        return setup.initialise(self.home, council=council)

    def upgrade_shared_ledger(self) -> bool:
        """Bring a PostgreSQL ledger to this release's format. False if nothing had to change."""
        from killgate.engine.hosts import joining

        return joining.upgrade(self._workspace)

    def exam(
        self, *, file: Path | None, answered: bool, scope: str | None, limit: int | None
    ) -> "Exam":
        """Prepare an exam on a file, on the operator's past answers, or on the built-in cases."""
        from killgate.engine.council.exam import cases
        from killgate.engine.council.exam.asking import Exam

        if file:
            chosen, source = cases.from_file(file, chosen_scope(scope)), one_line(file.name)
        elif answered:
            chosen, source = cases.answered(self.snapshot(), scope), "your past answers"
        else:
            chosen, source = cases.built_in(chosen_scope(scope)), "the built-in set"
        return Exam(self._workspace, cases.spread(chosen, limit), source)

    def diagnose(self, progress: Progress, *, send_test: bool) -> "Iterator[Diagnosis]":
        """Try the set-up: the ledger, the policy, the seats, the watch."""
        from killgate.engine.maintenance import doctor

        return doctor.examine(self._workspace, progress, send_test=send_test)

    def verify(self, anchors: "Iterable[Head]", progress: Progress) -> "ChainCheck":
        """Check the hash chain, and that it passes through heads that were noted elsewhere."""
        from killgate.engine.maintenance import recovery

        with Workspace(self.home, read_only=True) as workspace:
            return recovery.verify_ledger(workspace, anchors, progress)

    def backup(self, target: Path, progress: Progress) -> "Head":
        """Copy the ledger to a new SQLite file, and verify the copy."""
        from killgate.engine.maintenance import recovery

        self.record_calls()
        with Workspace(self.home, read_only=True) as workspace:
            return recovery.backup(workspace, target, progress)

    def import_history(
        self,
        path: Path,
        options: "ImportOptions",
        *,
        follow: bool,
        skip_bad: bool,
        on_bad_row: Callable[[str], None],
        checking: Progress,
        adding: Progress,
    ) -> "Iterator[ImportCounts]":
        """Import a log. Yields what was taken: once, or with `follow` each time it grows."""
        from killgate.engine.importer import importing

        with Workspace(self.home, timeout=60) as workspace:
            if follow:
                yield from importing.follow(
                    workspace,
                    path,
                    options,
                    on_bad_row,
                    strict_start=not skip_bad,
                    checking=checking,
                    adding=adding,
                )
            else:
                complain = on_bad_row if skip_bad else None
                yield importing.import_file(workspace, path, options, complain, checking, adding)
