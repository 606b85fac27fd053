"""The service for the operator. It is told who is asking, and checks that before each change."""

import shlex
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from killgate.core.errors import KillgateError, TooLateError
from killgate.core.home import Home
from killgate.core.text import one_line, span
from killgate.engine.escalations import answering, granting
from killgate.engine.escalations.answering import Answered, OperatorReply
from killgate.engine.gate import patterns
from killgate.engine.policy import applied_policy
from killgate.engine.policy.applied_policy import Applied, SettingChange
from killgate.engine.records import escalations
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.grants import Grant
from killgate.engine.service.base import Service
from killgate.engine.workspace import config_file, pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority, switch
from killgate.lever.authority import Caller
from killgate.store.backend import Progress

if TYPE_CHECKING:
    from killgate.audit.adopt.writer import Undone
    from killgate.audit.model import JobSource
    from killgate.engine.gate.thesis_opening import Opening
    from killgate.engine.maintenance.redact import Redacted
    from killgate.engine.records.recoveries import Recovery
    from killgate.engine.records.thesis_spec import Spec
    from killgate.engine.service.job_control import CatchUpPlan
    from killgate.engine.service.phone_setup import Show
    from killgate.lever.relaunch import LaunchSpec
    from killgate.lever.routine import RunRequest
    from killgate.store.chain import Head

__all__ = ["Answered", "Caller", "Operator", "OperatorReply"]


class Operator(Service):
    """Undoes stops, answers questions and changes the set-up, for a caller who may."""

    def __init__(
        self, home: Home, caller: Caller, *, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__(home, clock=clock)
        self._caller = caller

    def require(self, command: str, details: str = "") -> None:
        """Refuse a caller who may not run `command`. Passing counts as a sign of life."""
        self._require(self._caller, command, details)

    def note_presence(self) -> None:
        """Record a sign of life if the caller is the operator, and do nothing if not."""
        if self._caller.is_operator:
            authority.note_operator(self.home)

    # The lever

    def resume(
        self,
        scope: str,
        *,
        seen: Collection[str] | None = None,
        revive: str | None = None,
        choice: switch.Choice | None = None,
    ) -> switch.Resumed:
        """Lift a scope's holds, or only those `seen`. A kill needs a reason to `revive`."""
        self.require("resume", f"It would lift the pause of scope {scope}.")
        return pausing.resume(self.home, scope, seen=seen, revive=revive, choice=choice)

    # One job or routine

    def let_finish(self, name_or_pid: str) -> str:
        """Let a paused job run to its end, and return its name."""
        from killgate.lever import interventions

        self.require("job", f"It would let {name_or_pid} finish during the pause.")
        job = interventions.find(self.home, name_or_pid)
        interventions.let_finish(self.home, job)
        pausing.record_spooled(self.home)
        return job.name

    def end_job(self, name_or_pid: str) -> bool:
        """End one job, and return whether it is seen to be gone. It needs no ledger."""
        from killgate.lever import interventions

        self.require("job", f"It would end {name_or_pid}.")
        is_gone = interventions.end(self.home, interventions.find(self.home, name_or_pid))
        pausing.record_spooled(self.home)
        return is_gone

    def allow_run(self, request: "RunRequest") -> list[str]:
        """Give leave for one run during a pause. Returns the ids of the holds that it covers."""
        from killgate.engine.service import job_control

        self.require("run --force", f"{request.name}: {shlex.join(request.argv or ())}")
        allowed = job_control.allow(self.home, request)
        pausing.record_spooled(self.home)
        return allowed

    def plan_run(self, name: str) -> "LaunchSpec":
        """How `start_run` would start a routine. It changes nothing."""
        from killgate.engine.service import job_control

        return job_control.plan_run(self.home, name)

    def start_run(self, launch: "LaunchSpec", *, detached: bool = True) -> int | None:
        """Start a routine, paused or not. Returns its exit code, unless it is `detached`."""
        from killgate.engine.service import job_control

        self.require("run --force", f"{launch.name}: {launch}")
        code = job_control.start_forced(self.home, launch, detached=detached)
        pausing.record_spooled(self.home)
        return code

    def plan_catch_up(self, names: Sequence[str] = ()) -> "CatchUpPlan":
        """What `catch_up` can start of these skipped routines, or of all. It changes nothing."""
        from killgate.engine.service import job_control

        return job_control.plan_catch_up(self.home, names)

    def catch_up(
        self, launches: Sequence["LaunchSpec"], *, announce: Callable[[str], None] | None = None
    ) -> list[int | None]:
        """Run skipped routines in turn, each after an `announce`, and return their exit codes.

        With nobody to announce them to, they are started in the background.
        """
        from killgate.engine.service import job_control

        self.require("job", "\n".join(f"{launch.name}: {launch}" for launch in launches))
        codes = []
        for launch in launches:
            if announce:
                announce(f"Catching up on {launch.name}: {launch}")
            codes.append(job_control.catch_up(self.home, launch, detached=announce is None))
        pausing.record_spooled(self.home)
        return codes

    def forget_routine(self, name: str) -> None:
        """Clear a routine's alarms and its skipped run, and any schedule that it has lost."""
        from killgate.engine.service import job_control

        self.require("job", f"It would clear the alarms of {name}.")
        job_control.forget(self._workspace, name)

    def undo_adoption(self, sources: "Sequence[JobSource]") -> "Undone":
        """Take back the newest `adopt --write`, and stop expecting the runs of what it wrapped."""
        from killgate.audit import survey
        from killgate.audit.adopt import writer
        from killgate.engine.service import job_control
        from killgate.lever import coverage

        self.require("adopt --undo")
        watched = {routine.name for routine in coverage.scheduled(self.home)}
        undone = writer.undo(self.home, sources)
        survey.audit_again(self.home, {saved.source for saved in undone.edits})
        if gone := watched - {routine.name for routine in coverage.scheduled(self.home)}:
            with suppress(KillgateError):  # the undo stands, even if the ledger is out of order
                job_control.retire(self._workspace, gone)
        return undone

    # The inbox

    def answer(self, names: Sequence[str], reply: OperatorReply) -> list[Answered]:
        """Give one reply to several escalations. Those that are settled already say so."""
        self._require_to_answer(reply.verb, *names, grant_seconds=reply.grant_seconds)
        results = answering.answer(self._workspace, names, reply)
        return [
            result if result.too_late else Answered(self._answered(result.escalation))
            for result in results
        ]

    def approve(
        self,
        name: str,
        *,
        choice: str | None = None,
        note: str = "",
        grant_seconds: float | None = None,
    ) -> Escalation:
        """Say yes to an escalation, or pick one of its choices."""
        return self._answer_one(name, OperatorReply("approve", choice, note, grant_seconds))

    def deny(self, name: str, *, note: str = "") -> Escalation:
        """Say no to an escalation."""
        return self._answer_one(name, OperatorReply("deny", note=note))

    def revoke(self, name: str) -> Grant:
        """End a grant early."""
        self.require("revoke", name)
        return granting.revoke(self._workspace, name)

    def extend(self, name: str, seconds: float) -> Escalation:
        """Move an escalation's deadline on."""
        self._require_to_answer("extend", name)
        return self._answered(answering.extend(self._workspace, name, seconds))

    def mark_shown(self, names: Iterable[str], how: str) -> bool:
        """Start the clocks that wait until the operator has seen these. False if none started."""
        return self._caller.is_operator and answering.mark_shown(self._workspace, names, how)

    # Policy

    def apply(self) -> tuple[Applied, list[SettingChange]]:
        """Put killgate.toml in force. Returns the policy, and what it changes."""
        self.require("apply")
        applied, changes = config_file.apply(self._workspace)
        if changes:
            answering.withdraw_outdated(self._workspace)
        return applied, changes

    def made_void_by_apply(self) -> list[str]:
        """Describe the questions, approvals and grants that the last change of policy voided."""
        snapshot = self.snapshot()
        key = applied_policy.key(snapshot.node)
        new, *earlier = snapshot.reader.find(key=key, limit=2, newest_first=True)
        if not earlier:
            return []
        before = self._workspace.snapshot(snapshot.reader.as_of(new.seq - 1))
        return answering.made_void(snapshot, before)

    def remove_directive(self, name: str) -> Directive:
        """Lift a standing prohibition."""
        self.require("directive remove", name)
        return patterns.remove(self._workspace, name)

    def open_thesis(self, scope: str, spec: "Spec") -> "Opening | None":
        """Open a thesis with no vote. None if the caller is not the operator, and so needs one."""
        from killgate.engine.gate import thesis_opening

        if not self._caller.confirms("thesis open", f"{spec.name}: {spec.claim}"):
            return None
        authority.note_operator(self.home)
        return thesis_opening.open_thesis(self._workspace, scope, spec, by_operator=True)

    def issue_token(self) -> str:
        """Replace the operator's token, and return the new one."""
        self.require("token")
        return authority.issue_token(self.home)

    def set_up_phone(
        self, service: str, *, server: str | None, timeout: float, show: "Show"
    ) -> None:
        """Lead the operator through setting up `ntfy` or `telegram`, and put it in force."""
        from killgate.engine.service import phone_setup

        self.require("phone", f"It would let a phone answer for you, through {service}.")
        phone_setup.set_up(self._workspace, service, server=server, timeout=timeout, show=show)

    def stop_watch(self) -> bool:
        """Stop the watch. False if none ran."""
        from killgate.engine.service import watch_process

        self.require("watch --stop")
        return watch_process.stop(self.home)

    # The ledger

    def recover(self, backup: Path | None, progress: Progress) -> "Recovery":
        """Go on from a backup, or from what can be read of a damaged ledger."""
        from killgate.engine.maintenance import recovery

        self.require("recover")
        with Workspace(self.home, clock=self._clock, read_only=True) as workspace:
            return recovery.recover(workspace, backup, progress)

    def redact_matching(self, text: str, reason: str = "") -> "Redacted":
        """Remove a text from past records, and from the files beside them."""
        from killgate.engine.maintenance import redact

        self.require("redact")
        return redact.redact_matching(self._workspace, text, reason)

    def redact_record(self, seq: int, reason: str = "") -> "Redacted":
        """Remove all the free text of one record."""
        from killgate.engine.maintenance import redact

        self.require("redact")
        return redact.redact_record(self._workspace, seq, reason)

    # Several hosts

    def move_ledger(self, progress: Progress) -> "Head":
        """Move this home's SQLite ledger to the server that killgate.toml names."""
        from killgate.engine.hosts import joining

        self.require("hosts move")
        return joining.move(self.home, progress)

    def forget_host(self, name: str) -> None:
        """Stop waiting for a host that is gone for good."""
        from killgate.engine.hosts import joining

        self.require("hosts forget", name)
        joining.forget(self._workspace, name)

    def database_roles(self, *, apply: bool) -> str:
        """The SQL that makes a shared ledger's roles. With `apply`, it is also run."""
        from killgate.engine.hosts import joining

        if apply:
            self.require("init --grants apply")
        return joining.grants(self._workspace, apply=apply)

    def _require(self, caller: Caller, command: str, details: str) -> None:
        if caller.require(command, details):
            authority.note_operator(self.home)

    def _answer_one(self, name: str, reply: OperatorReply) -> Escalation:
        [result] = self.answer([name], reply)
        if result.too_late:
            raise TooLateError(result.too_late)
        return result.escalation

    def _require_to_answer(
        self, command: str, *names: str, grant_seconds: float | None = None
    ) -> None:
        """A person who is asked to confirm an answer is shown the questions."""
        caller, details = self._caller, []
        for name in names if caller.credential in ("terminal", "lent_terminal") else ():
            asked = escalations.require(self.snapshot(), name).asked
            details.append(f"{asked.id}: {one_line(asked.text)}")
            if asked.action and asked.action.command:
                details.append(f"$ {one_line(shlex.join(asked.action.command))}")
            # A script whose last command replaces the shell looks as if a person had typed it.
            is_own = asked.terminal_job is not None and asked.terminal_job == caller.terminal_job
            if is_own and command == "approve":
                caller = caller._replace(credential="lent_terminal")
                details.append(f"Take care: this script asked {asked.id} itself.")
        if grant_seconds:
            details.append(f"It would also allow further such calls for {span(grant_seconds)}.")
        self._require(caller, command, "\n".join(details))

    def _answered(self, escalation: Escalation) -> Escalation:
        """Carry out what follows from an answer, and return the escalation as it then stands."""
        if escalation.asked.topic == "thesis":
            from killgate.engine.thesis import lifecycle

            lifecycle.advance(self._workspace, escalation.scope)
        self._flush_outbox()
        return escalations.require(self.snapshot(), escalation.id)
