"""Move a thesis on. Whoever comes first does what is due, and it is done once."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from killgate.core import durations, files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.engine.council.external import Answers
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

Due = Literal["file", "plea", "answer", "judge", "ballot", "succeed"]
_GRACE = 120


def is_due(snapshot: Snapshot, scope: str) -> bool:
    thesis = theses.current(snapshot.reader, scope)
    return thesis is not None and _due(snapshot, scope, thesis, asked_for=False) is not None


def advance(
    workspace: Workspace,
    scope: str,
    *,
    asked_for: bool = False,
    early: str = "",
    answers: Answers = (),
) -> None:
    """Unless a person has `asked_for` it, nothing is judged and no seat is paid during a pause."""
    handed = polling.checked(answers, workspace.policy(workspace.read()).council)
    while asked_for or is_due(workspace.snapshot(), scope):
        with workspace.write() as tx:
            steps, before = steps_for(workspace, tx, scope), theses.current(tx, scope)
            if before is None:
                return
            due = _due(steps.snapshot, scope, before, asked_for=asked_for)
            if due is None and early and before.stage == "observing":
                thesis = steps.judged(before, early)
            elif due is None and handed and before.stage == "waiting":
                thesis, handed = _polled(workspace, steps, before, handed), []
            elif due is None and before.stage == "ballot":  # another process holds it, and counts
                thesis = before
                for ballot in handed:
                    polling.record(tx, scope, before.gate or 0, ballot)
            else:
                thesis = _stepped(workspace, steps, before, due, handed)
            if thesis != before:
                theses.save(tx, scope, thesis)
        if thesis.gate != before.gate or before.stage != "observing":
            early = ""
        if due == "file":
            _file(workspace, scope)
        elif thesis.teller and thesis.teller != before.teller:
            _hold_ballot(workspace, scope, thesis)
        elif thesis == before:
            return


def steps_for(workspace: Workspace, tx: Writer, scope: str) -> Transitions:
    return Transitions(
        tx, workspace.snapshot(tx), workspace.home, scope, workspace.policy(tx).council.roster
    )


def write_verdict(workspace: Workspace, gate: int) -> None:
    reader = workspace.read()
    if verdict := reader.newest(verdicts.key(gate), verdicts.Verdict):
        workspace.home.verdicts.mkdir(mode=0o700, exist_ok=True)
        files.replace(
            workspace.home.verdicts / verdict.file, verdict_page.render(reader, gate).encode()
        )


def _due(snapshot: Snapshot, scope: str, thesis: Thesis, *, asked_for: bool) -> Due | None:
    if thesis.unfiled:
        return "file"
    if _settled(snapshot, thesis.plea):
        return "plea"
    if _settled(snapshot, thesis.escalation):
        return "answer"
    if thesis.stage == "killed":
        revived = all(hold.id != thesis.kill_hold for hold in snapshot.holds())
        return "succeed" if thesis.successor and revived else None
    due: Due | None = None
    if thesis.stage == "observing" and judging.progress(snapshot, scope, thesis).closed:
        due = "judge"
    elif thesis.stage == "ballot" and not _is_being_held(snapshot, thesis.teller):
        due = "ballot"
    if due and not asked_for and any(hold.scope in (GLOBAL, scope) for hold in snapshot.holds()):
        return None
    return due


def _stepped(
    workspace: Workspace,
    steps: Transitions,
    thesis: Thesis,
    due: Due | None,
    handed: Sequence[Ballot],
) -> Thesis:
    if due == "plea" and (plea := _settled(steps.snapshot, thesis.plea)):
        return steps.plea_answered(thesis, plea)
    if due == "answer" and (escalation := _settled(steps.snapshot, thesis.escalation)):
        return steps.answered(thesis, escalation)
    if due == "succeed" and thesis.successor:
        return steps.opened(thesis.successor, thesis.successor_by, thesis)
    if due == "judge":
        return steps.judged(thesis)
    return _polled(workspace, steps, thesis, handed) if due == "ballot" else thesis


def _polled(
    workspace: Workspace, steps: Transitions, thesis: Thesis, handed: Sequence[Ballot]
) -> Thesis:
    """Record what was handed in. Then count, or claim the ballot if there are seats to ask."""
    tx, gate, council = steps.tx, thesis.gate or 0, workspace.policy(steps.tx).council
    for ballot in handed:
        polling.record(tx, steps.scope, gate, ballot)
    if thesis.stage == "waiting" or not polling.unheard(tx, workspace.node, council, gate):
        return steps.counted(thesis)
    due = tx.now + durations.seconds(council.timeout) + _GRACE
    return replace(thesis, teller=BallotLease(workspace.node, processes.identify(os.getpid()), due))


def _hold_ballot(workspace: Workspace, scope: str, claimed: Thesis) -> None:
    asked = False
    try:
        polling.ask(workspace, scope, claimed.gate or 0)
        asked = True
    finally:
        with workspace.write() as tx:
            thesis = theses.current(tx, scope)
            if thesis and thesis.teller == claimed.teller:
                steps = steps_for(workspace, tx, scope)
                theses.save(
                    tx, scope, steps.counted(thesis) if asked else replace(thesis, teller=None)
                )


def _file(workspace: Workspace, scope: str) -> None:
    """What a verdict leaves to do outside the ledger. A crash here only means doing it again."""
    now = None
    try:  # the files first: a kill may end this very process, with the job that it is part of
        with workspace.write() as tx:
            now = theses.current(tx, scope)
            for gate in dict.fromkeys(now.unfiled if now else ()):
                write_verdict(workspace, gate)
    finally:
        for hold in holds.standing(workspace.read(), workspace.home):
            if now and hold.id == now.kill_hold:
                switch.pause(workspace.home, hold, end=True)
    with workspace.write() as tx:
        if (later := theses.current(tx, scope)) and later == now and later.unfiled:
            theses.save(tx, scope, replace(later, unfiled=()))


def _settled(snapshot: Snapshot, name: str | None) -> Escalation | None:
    escalation = escalations.load(snapshot, name) if name else None
    return escalation if escalation and escalation.status != "pending" else None


def _is_being_held(snapshot: Snapshot, teller: BallotLease | None) -> bool:
    if teller is None or snapshot.now > teller.due:
        return False
    return teller.node != snapshot.node or teller.process is None or teller.process.is_alive()


class Summary(NamedTuple):
    status: str | None  # a gate's result, or `observing`
    judgement: Judgement | None = None
    why: str = ""
    verdict_file: Path | None = None
    escalation: str | None = None

    def facts(self) -> dict[str, object]:
        judgement = self.judgement
        return {
            "name": judgement and judgement.spec.name,
            "status": self.status,
            "passed": judgement and judgement.passed,
            "need": judgement and judgement.spec.need,
            "verdict_file": self.verdict_file,
            "escalation": self.escalation,
        }


def evaluate(workspace: Workspace, scope: str, *, early: str | None, answers: Answers) -> Summary:
    if early is not None and not early.strip():
        raise KillgateError("--early needs a reason.")
    before = workspace.read()
    thesis = theses.current(before, scope)
    if thesis is None:
        raise KillgateError(f"Scope {scope} has no thesis. Open one with `killgate thesis open F`.")
    advance(workspace, scope, asked_for=True, early=early or "", answers=answers)
    reader = workspace.read()
    # A pivot may have opened the successor, so the answer is about the gate, not the scope.
    gate = None
    if concluded := reader.find(Judgement.kind, Verdict.kind, scope=scope, after=before.head.seq):
        last = concluded[-1]
        gate = last.read(Verdict).gate if last.kind == Verdict.kind else last.seq
    found = summary(workspace, scope, gate)
    if found.verdict_file and not found.verdict_file.exists():  # another host judged it
        write_verdict(workspace, gate or thesis.gate or 0)
    return found


def summary(workspace: Workspace, scope: str, gate: int | None = None) -> Summary:
    """Of one gate, or else of the scope as it stands."""
    snapshot = workspace.snapshot()
    thesis = theses.current(snapshot.reader, scope)
    if thesis is None:
        return Summary(None)
    escalation = thesis.escalation or thesis.plea
    if gate is None and thesis.stage == "observing":
        return Summary("observing", judging.judge(snapshot, scope, thesis), escalation=escalation)
    judged = snapshot.reader.at(gate or thesis.gate or 0)
    assert judged
    judgement = judged.read(Judgement)
    if verdict := snapshot.reader.newest(verdicts.key(judged.seq), Verdict):
        path = workspace.home.verdicts / verdict.file
        return Summary(verdict.status, judgement, verdict.why, path, escalation)
    return Summary(thesis.result, judgement, escalation=escalation)
