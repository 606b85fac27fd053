"""`fix_logged`: whether the last repair was on the ledger before it ran."""

from killgate.core.home import GLOBAL
from killgate.engine.escalations import asking
from killgate.engine.records import escalations
from killgate.engine.records.decisions import Outcome, Proposal, Ruling
from killgate.engine.records.escalations import Asked
from killgate.engine.records.health import Fix, Reading, Repair
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import Unlogged
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer

_LOOK_BACK = 1000  # records; a breach that is found is kept by its escalation
_MOST_REPAIRS = 10
_A_REPAIR = ('"purpose":"repair"',)


def reading(snapshot: Snapshot) -> Reading:
    reader, answered = snapshot.reader, 0
    if record := reader.last(_key(snapshot.node)):
        unlogged, answered = record.read(Unlogged), record.seq
        if _status(snapshot, unlogged) != "approved":
            detail = f"{unlogged.why}; repairs are off until {unlogged.escalation} is approved"
            return Reading("breach", False, detail=detail)
    for proposal in _latest_repairs(reader):
        later = reader.find(Ruling.kind, Outcome.kind, scope=proposal.scope, cycle=proposal.cycle)
        ran = [r for r in later if r.kind == Outcome.kind and _has_run(r, proposal)]
        if ran and ran[0].seq > answered:
            why = _fault(reader, proposal, [r for r in later if r.seq < ran[0].seq])
            return Reading("breach", False, detail=why) if why else Reading("ok", True)
    return Reading("ok", True, detail="cleared by a person" if answered else "no repair has run")


def stop_repairs(tx: Writer, snapshot: Snapshot, why: str) -> None:
    """Ask a person, unless one is being asked. A denial is asked again: only a yes clears it."""
    unlogged = tx.newest(_key(snapshot.node), Unlogged)
    status = _status(snapshot, unlogged) if unlogged else "approved"
    if status == "pending":
        return
    why = unlogged.why if unlogged and status != "approved" else why
    asked = Asked(
        "sre",
        "A repair ran that was not recorded first. Allow repairs again?",
        (f"fix_logged is false: {why}.",),
        silence="wait",
        on_approve="repairs may run again",
        on_deny="repairs stay off, and this question stays open",
    )
    name = asking.ask(tx, asked, GLOBAL)
    tx.append(Unlogged(name, why), GLOBAL, key=_key(snapshot.node), actor="killgate")


def _latest_repairs(reader: Reader) -> list[Record]:
    """Their proposals, newest first. They are not looked for by way of their fix records."""
    since = max(0, reader.head.seq - _LOOK_BACK)
    recent = reader.find(
        Proposal.kind, after=since, containing=_A_REPAIR, limit=_MOST_REPAIRS, newest_first=True
    )
    ended = reader.find(Repair.kind, before=since + 1, limit=1, newest_first=True)
    older = (reader.at(record.read(Repair).proposal or 0) for record in ended)
    return [r for r in (*recent, *older) if r and r.read(Proposal).purpose == "repair"]


def _has_run(record: Record, proposal: Record) -> bool:
    outcome = record.read(Outcome)
    return outcome.proposal == proposal.seq and outcome.result != "not_started"


def _fault(reader: Reader, proposal: Record, before_outcome: list[Record]) -> str:
    name = f"the repair in cycle {proposal.scope}/{proposal.cycle}"
    rulings = (record.read(Ruling) for record in before_outcome if record.kind == Ruling.kind)
    if not any((r.proposal, r.status) == (proposal.seq, "authorized") for r in rulings):
        return f"{name} ran before it was authorised"
    # Not within `_LOOK_BACK`: other writers may put any number of records between the two.
    digest, before = [proposal.read(Proposal).action.digest], proposal.seq
    fix = reader.find(Fix.kind, before=before, containing=digest, limit=1, newest_first=True)
    # A fix record serves one proposal.
    if fix and not reader.find(
        Proposal.kind, after=fix[0].seq, before=before, containing=digest, limit=1
    ):
        return ""
    return f"{name} has no fix record before it"


def _status(snapshot: Snapshot, unlogged: Unlogged) -> str:
    escalation = escalations.load(snapshot, unlogged.escalation)
    return escalation.status if escalation else "expired"


def _key(node: str) -> str:
    return f"unlogged:{node}"
