"""The `fix_logged` signal: was the last repair recorded and authorised before it ran?

If it was not, all repairs stay off until a person approves an escalation.
"""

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

# Only this many records are searched. Once a breach is found, its escalation keeps it standing.
_LOOK_BACK = 1000
_MAX_REPAIRS = 10
_REPAIR_PURPOSE = ('"purpose":"repair"',)


def reading(snapshot: Snapshot) -> Reading:
    """Work the signal out from the ledger."""
    reader = snapshot.reader
    cleared_upto = 0  # an approval clears every repair that ran before its question was asked
    if record := reader.last(_key(snapshot.node)):
        unlogged = record.read(Unlogged)
        if _escalation_status(snapshot, unlogged) != "approved":
            detail = f"{unlogged.why}; repairs are off until {unlogged.escalation} is approved"
            return Reading("breach", value=False, detail=detail)
        cleared_upto = record.seq
    for proposal in _repair_proposals(reader):
        cycle = reader.find(Ruling.kind, Outcome.kind, scope=proposal.scope, cycle=proposal.cycle)
        outcome = next((record for record in cycle if _shows_it_ran(record, proposal)), None)
        if outcome and outcome.seq > cleared_upto:
            earlier = [record for record in cycle if record.seq < outcome.seq]
            if fault := _fault(reader, proposal, earlier):
                return Reading("breach", value=False, detail=fault)
            return Reading("ok", value=True)
    detail = "cleared by a person" if cleared_upto else "no repair has run"
    return Reading("ok", value=True, detail=detail)


def stop_repairs(tx: Writer, snapshot: Snapshot, why: str) -> None:
    """Turn repairs off and ask a person whether to allow them again, unless that is being asked.

    Only an approval ends the breach. After a denial, the same question is asked again.
    """
    unlogged = tx.newest(_key(snapshot.node), Unlogged)
    if unlogged:
        status = _escalation_status(snapshot, unlogged)
        if status == "pending":
            return
        if status != "approved":
            why = unlogged.why
    asked = Asked(
        topic="sre",
        text="A repair ran that was not recorded first. Allow repairs again?",
        evidence=(f"fix_logged is false: {why}.",),
        silence="wait",
        on_approve="repairs may run again",
        on_deny="repairs stay off, and this question stays open",
    )
    escalation_id = asking.ask(tx, asked, GLOBAL)
    tx.append(Unlogged(escalation_id, why), GLOBAL, key=_key(snapshot.node), actor="killgate")


def _repair_proposals(reader: Reader) -> list[Record]:
    """Find the proposals of the latest repairs, newest first.

    The search does not start from fix records, since a missing one is the fault to be found.
    """
    since = max(0, reader.head.seq - _LOOK_BACK)
    recent = reader.find(
        Proposal.kind,
        after=since,
        containing=_REPAIR_PURPOSE,
        limit=_MAX_REPAIRS,
        newest_first=True,
    )
    last_ended = reader.find(Repair.kind, before=since + 1, limit=1, newest_first=True)
    older = (reader.at(record.read(Repair).proposal or 0) for record in last_ended)
    return [
        record
        for record in (*recent, *older)
        if record and record.read(Proposal).purpose == "repair"
    ]


def _shows_it_ran(record: Record, proposal: Record) -> bool:
    if record.kind != Outcome.kind:
        return False
    outcome = record.read(Outcome)
    return outcome.proposal == proposal.seq and outcome.result != "not_started"


def _fault(reader: Reader, proposal: Record, before_outcome: list[Record]) -> str:
    """Say what a repair that ran was lacking, or return "" if it lacked nothing."""
    name = f"the repair in cycle {proposal.scope}/{proposal.cycle}"
    rulings = (record.read(Ruling) for record in before_outcome if record.kind == Ruling.kind)
    if not any(
        ruling.proposal == proposal.seq and ruling.status == "authorized" for ruling in rulings
    ):
        return f"{name} ran before it was authorised"
    if not _has_fix_record(reader, proposal):
        return f"{name} has no fix record before it"
    return ""


def _has_fix_record(reader: Reader, proposal: Record) -> bool:
    digest = [proposal.read(Proposal).action.digest]
    # `_LOOK_BACK` does not apply: other writers may put any number of records between the two.
    fix = reader.find_last(Fix.kind, before=proposal.seq, containing=digest)
    if fix is None:
        return False
    # A fix record serves only the first proposal that follows it.
    return not reader.find(
        Proposal.kind, after=fix.seq, before=proposal.seq, containing=digest, limit=1
    )


def _escalation_status(snapshot: Snapshot, unlogged: Unlogged) -> str:
    escalation = escalations.load(snapshot, unlogged.escalation)
    return escalation.status if escalation else "expired"


def _key(node: str) -> str:
    return f"unlogged:{node}"
