"""Move a thesis on: find the step that is due, and take it.

The watch, a decision or `killgate thesis evaluate` may each come upon a due step. Whichever is
first takes it inside a transaction, so it is taken once.
"""

import os
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core import durations, files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.engine.council.external import Answers
from killgate.engine.policy import applied_policy
from killgate.engine.policy.settings import Council
from killgate.engine.records import escalations, holds, theses, verdicts
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import BallotLease, Thesis
from killgate.engine.records.verdicts import Ballot, Judgement, Verdict
from killgate.engine.thesis import judging, polling, verdict_page
from killgate.engine.thesis.transitions import Transitions
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import processes, switch
from killgate.store.writer import Writer

_LEASE_GRACE = 120  # seconds by which a ballot's lease outlasts the council's timeout
# A window's corrected start is stored only after this long, since for a while it may be the
# present clock that is wrong, as on a machine that has just booted.
_CLOCK_TRUSTED_AFTER = durations.DAY


class _Step(Enum):
    """What a thesis may be waiting for killgate to do."""

    FILE_VERDICTS = auto()
    TAKE_HELP_ANSWER = auto()  # to the call for a person's help with an intervention
    TAKE_ANSWER = auto()  # to the escalation that blocks the scope
    OPEN_SUCCESSOR = auto()
    CORRECT_WINDOW = auto()
    JUDGE = auto()
    HOLD_BALLOT = auto()


class ThesisSummary(NamedTuple):
    """How a thesis stands, or what one of its gates led to."""

    status: str | None  # a gate's result, or `observing`; None if there is no thesis
    judgement: Judgement | None = None
    why: str = ""
    verdict_file: Path | None = None
    escalation: str | None = None

    def facts(self) -> dict[str, object]:
        """The summary as `--json` prints it."""
        judgement = self.judgement
        return {
            "name": judgement.spec.name if judgement else None,
            "status": self.status,
            "passed": judgement.passed if judgement else None,
            "need": judgement.spec.need if judgement else None,
            "verdict_file": self.verdict_file,
            "escalation": self.escalation,
        }


def is_due(snapshot: Snapshot, scope: str) -> bool:
    """Whether `advance` has anything to do for a scope's thesis."""
    thesis = theses.current(snapshot.reader, scope)
    return thesis is not None and _due_step(snapshot, scope, thesis, asked_for=False) is not None


def advance(
    workspace: Workspace,
    scope: str,
    *,
    asked_for: bool = False,
    early: str = "",
    answers: Answers = (),
) -> None:
    """Take every step that is due for a scope's thesis, one transaction for each.

    During a pause nothing is judged and no seat is paid, unless a person has `asked_for` it.
    `early` is a reason to judge the window before it closes. `answers` are external seats' ballots.
    """
    handed_in = polling.read_handed_in(answers, workspace.policy(workspace.read()).council)
    while asked_for or is_due(workspace.snapshot(), scope):
        with workspace.write() as tx:
            steps, before = transitions_for(workspace, tx, scope), theses.current(tx, scope)
            if before is None:
                return
            step = _due_step(steps.snapshot, scope, before, asked_for=asked_for)
            after = before
            if step:
                after = _take_step(workspace, steps, before, step, handed_in=handed_in)
            elif early and before.stage == "observing":
                after = steps.judged(before, early)
            elif handed_in and before.stage == "waiting":
                after = _count_or_lease(workspace, steps, before, handed_in)
                handed_in = []
            elif before.stage == "ballot":  # another process has the lease, and will count these
                for ballot in handed_in:
                    polling.record(tx, scope, before.gate or 0, ballot)
            if after != before:
                theses.save(tx, scope, after)
        if after.gate != before.gate or before.stage != "observing":
            early = ""  # it was meant for one window, and must not close the next
        if step is _Step.FILE_VERDICTS:
            _file_verdicts(workspace, scope)
        elif after.teller and after.teller != before.teller:  # this process took the lease
            _hold_ballot(workspace, scope, after)
        elif after == before:
            return


def evaluate(
    workspace: Workspace, scope: str, *, early: str | None, answers: Answers
) -> ThesisSummary:
    """Advance a thesis because a person asked, and sum up what came of it."""
    if early is not None and not early.strip():
        raise KillgateError("--early needs a reason.")
    before = workspace.read()
    thesis = theses.current(before, scope)
    if thesis is None:
        raise KillgateError(f"Scope {scope} has no thesis. Open one with `killgate thesis open F`.")
    advance(workspace, scope, asked_for=True, early=early or "", answers=answers)
    # A pivot may have opened the successor, so the answer is about the gate, not the scope.
    gate, reader = None, workspace.read()
    if concluded := reader.find(Judgement.kind, Verdict.kind, scope=scope, after=before.head.seq):
        last = concluded[-1]
        gate = last.read(Verdict).gate if last.kind == Verdict.kind else last.seq
    result = summary(workspace, scope, gate)
    if result.verdict_file and not result.verdict_file.exists():  # another host judged it
        write_verdict(workspace, gate or thesis.gate or 0)
    return result


def summary(workspace: Workspace, scope: str, gate: int | None = None) -> ThesisSummary:
    """Sum up one gate or, with none given, the scope's thesis as it stands."""
    snapshot = workspace.snapshot()
    thesis = theses.current(snapshot.reader, scope)
    if thesis is None:
        return ThesisSummary(None)
    escalation = thesis.escalation or thesis.plea
    if gate is None and thesis.stage == "observing":
        return ThesisSummary(
            "observing", judging.judge(snapshot, scope, thesis), escalation=escalation
        )
    gate_record = snapshot.reader.at(gate or thesis.gate or 0)
    assert gate_record
    judgement = gate_record.read(Judgement)
    verdict = snapshot.reader.newest(verdicts.key(gate_record.seq), Verdict)
    if verdict is None:
        return ThesisSummary(thesis.result, judgement, escalation=escalation)
    return ThesisSummary(
        status=verdict.status,
        judgement=judgement,
        why=verdict.why,
        verdict_file=workspace.home.verdicts / verdict.file,
        escalation=escalation,
    )


def transitions_for(workspace: Workspace, tx: Writer, scope: str) -> Transitions:
    """The transitions of a scope's thesis, bound to one transaction."""
    return Transitions(
        tx=tx,
        snapshot=workspace.snapshot(tx),
        home=workspace.home,
        scope=scope,
        roster=workspace.policy(tx).council.roster,
    )


def write_verdict(workspace: Workspace, gate: int) -> None:
    """Write a gate's verdict file into the home, if the gate has a verdict."""
    reader = workspace.read()
    if verdict := reader.newest(verdicts.key(gate), Verdict):
        page = verdict_page.render(reader, gate)
        workspace.home.verdicts.mkdir(mode=0o700, exist_ok=True)
        files.replace(workspace.home.verdicts / verdict.file, page.encode())


def _due_step(snapshot: Snapshot, scope: str, thesis: Thesis, *, asked_for: bool) -> _Step | None:
    if thesis.unfiled:
        return _Step.FILE_VERDICTS
    if _if_settled(snapshot, thesis.plea):
        return _Step.TAKE_HELP_ANSWER
    if _if_settled(snapshot, thesis.escalation):
        return _Step.TAKE_ANSWER
    if thesis.stage == "killed":
        is_resumed = all(hold.id != thesis.kill_hold for hold in snapshot.holds())
        return _Step.OPEN_SUCCESSOR if thesis.successor and is_resumed else None
    if thesis.stage == "observing" and _has_correction_to_store(snapshot, thesis):
        return _Step.CORRECT_WINDOW
    if thesis.stage == "observing" and judging.progress(snapshot, scope, thesis).closed:
        step = _Step.JUDGE
    elif thesis.stage == "ballot" and not _is_in_force(snapshot, thesis.teller):
        step = _Step.HOLD_BALLOT
    else:
        return None
    is_paused = any(hold.scope in (GLOBAL, scope) for hold in snapshot.holds())
    return step if asked_for or not is_paused else None


def _take_step(
    workspace: Workspace,
    steps: Transitions,
    thesis: Thesis,
    step: _Step,
    *,
    handed_in: Sequence[Ballot],
) -> Thesis:
    """The thesis after the part of a step that is done inside the transaction."""
    snapshot = steps.snapshot
    match step:
        case _Step.TAKE_HELP_ANSWER if call_for_help := _if_settled(snapshot, thesis.plea):
            return steps.help_answered(thesis, call_for_help)
        case _Step.TAKE_ANSWER if escalation := _if_settled(snapshot, thesis.escalation):
            return steps.answered(thesis, escalation)
        case _Step.OPEN_SUCCESSOR if thesis.successor:
            return steps.opened(thesis.successor, thesis.successor_by, thesis)
        case _Step.CORRECT_WINDOW:
            return replace(thesis, window=judging.corrected_window(snapshot, thesis))
        case _Step.JUDGE:
            return steps.judged(thesis)
        case _Step.HOLD_BALLOT:
            return _count_or_lease(workspace, steps, thesis, handed_in)
    return thesis


def _count_or_lease(
    workspace: Workspace, steps: Transitions, thesis: Thesis, handed_in: Sequence[Ballot]
) -> Thesis:
    """Record the ballots handed in. Then count, or take the lease if there are seats to ask."""
    tx, gate = steps.tx, thesis.gate or 0
    council = workspace.policy(tx).council
    for ballot in handed_in:
        polling.record(tx, steps.scope, gate, ballot)
    if thesis.stage == "waiting" or not polling.unheard(tx, workspace.node, council, gate):
        return steps.counted(thesis)
    lease = BallotLease(
        node=workspace.node,
        process=processes.identify(os.getpid()),
        due=tx.now + _lease_length(council),
    )
    return replace(thesis, teller=lease)


def _hold_ballot(workspace: Workspace, scope: str, leased: Thesis) -> None:
    """Ask the seats and count their ballots. If asking fails, only give the lease back."""
    all_asked = False
    try:
        polling.ask(workspace, scope, leased.gate or 0)
        all_asked = True
    finally:
        with workspace.write() as tx:
            thesis = theses.current(tx, scope)
            if thesis and thesis.teller == leased.teller:
                steps = transitions_for(workspace, tx, scope)
                after = steps.counted(thesis) if all_asked else replace(thesis, teller=None)
                theses.save(tx, scope, after)


def _file_verdicts(workspace: Workspace, scope: str) -> None:
    """Do what verdicts need outside the ledger: write their files, and carry out a kill.

    A crash here only means doing it again.
    """
    filed = None
    try:  # the files first: a kill may end this very process, with the job that it is part of
        with workspace.write() as tx:
            filed = theses.current(tx, scope)
            for gate in dict.fromkeys(filed.unfiled if filed else ()):
                write_verdict(workspace, gate)
    finally:
        for hold in holds.standing(workspace.read(), workspace.home):
            if filed and hold.id == filed.kill_hold:
                switch.pause(workspace.home, hold, end=True)
    with workspace.write() as tx:
        if filed and filed.unfiled and theses.current(tx, scope) == filed:
            theses.save(tx, scope, replace(filed, unfiled=()))


def _if_settled(snapshot: Snapshot, escalation_id: str | None) -> Escalation | None:
    """The escalation, if there is one and it is no longer pending."""
    escalation = escalations.load(snapshot, escalation_id) if escalation_id else None
    return escalation if escalation and escalation.status != "pending" else None


def _has_correction_to_store(snapshot: Snapshot, thesis: Thesis) -> bool:
    """Whether to store a corrected start. If not stored, it is lost when the wrong date comes."""
    window = judging.corrected_window(snapshot, thesis)
    return window != thesis.window and snapshot.now - window.at >= _CLOCK_TRUSTED_AFTER


def _is_in_force(snapshot: Snapshot, lease: BallotLease | None) -> bool:
    """Whether the process that took a ballot's lease may still be asking the seats."""
    if lease is None or snapshot.now > lease.due:
        return False
    council = applied_policy.in_force(snapshot.reader, lease.node).policy.council
    if lease.due - snapshot.now > _lease_length(council) + judging.CLOCK_SKEW:
        return False  # no lease is that long, so it was taken under a wrong clock
    return lease.node != snapshot.node or lease.process is None or lease.process.is_alive()


def _lease_length(council: Council) -> float:
    return durations.seconds(council.timeout) + _LEASE_GRACE
