"""Collect the ballots on a failed gate. A seat that has cast one is never asked again."""

from killgate.core.errors import KillgateError
from killgate.core.text import clipped
from killgate.engine.council import external, seat_status
from killgate.engine.council.external import Answers
from killgate.engine.policy.settings import Council, Seat
from killgate.engine.records import scope_totals, verdicts
from killgate.engine.records.theses import Evidence
from killgate.engine.records.verdicts import Ballot, Judgement
from killgate.engine.thesis import ballots, verdict_page
from killgate.engine.workspace.workspace import Workspace
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer

_MOST_EVIDENCE = 50  # pieces that the seats are shown
_LONGEST_NOTE = 2000


def read_handed_in(answers: Answers, council: Council) -> list[Ballot]:
    """Read the ballots that were handed in. Raises KillgateError if any is faulty.

    A ballot cannot be cast twice, so a faulty file is refused before anything is recorded.
    """
    checked_ballots = []
    for given in external.match(answers, council):
        try:
            if given.problem:
                raise ValueError(given.problem)
            checked_ballots.append(ballots.from_answer(given.seat, given.answer))
        except ValueError as error:
            raise KillgateError(f"The ballot of {given.seat} cannot count: {error}.") from None
    return checked_ballots


def unheard(reader: Reader, node: str, council: Council, gate: int) -> list[Seat]:
    """The seats that killgate can ask, and has not."""
    excused = {ballot.seat for ballot in ballots.cast(reader, gate)}
    excused.update(seat_status.benched(reader, node))
    return [seat for seat in council.askable if seat.name not in excused]


def record(tx: Writer, scope: str, gate: int, ballot: Ballot) -> None:
    """Record a ballot and charge its cost to the scope, unless its seat has cast one already."""
    if any(earlier.seat == ballot.seat for earlier in ballots.cast(tx, gate)):
        return
    tx.append(ballot, scope, key=verdicts.ballot_key(gate))
    if ballot.fault != "unavailable":
        totals = scope_totals.of(tx, scope).charged([ballot.cost_usd], tx.now)
        tx.append(scope_totals.TotalsUpdate(totals), scope, key=scope_totals.key(scope))


def ask(workspace: Workspace, scope: str, gate: int) -> None:
    """Ask each seat that has not yet cast a ballot, and record each ballot as it arrives."""
    from killgate.engine.council import round

    reader = workspace.read()
    policy, gate_record = workspace.policy(reader), reader.at(gate)
    assert gate_record
    claim = gate_record.read(Judgement).spec.claim
    extra = {"gate": _gate_for_seats(reader, gate_record)}
    context = round.brief(workspace, policy, scope, subject=claim, extra=extra)
    seats = unheard(reader, workspace.node, policy.council, gate)
    command_seats = {seat.name for seat in seats if seat.command}
    for reply in round.replies(workspace, policy, seats, {"question": "thesis", **context}):
        ballot = reply.read(Ballot, ballots.from_reply, own_cost=reply.seat in command_seats)
        with workspace.write() as tx:
            record(tx, scope, gate, ballot)


def _gate_for_seats(reader: Reader, gate_record: Record) -> dict[str, object]:
    """What the seats are told of the failed gate: each leg's readings, and the evidence."""
    judgement = gate_record.read(Judgement)
    legs = {}
    for leg in judgement.legs:
        readings = {reading.condition: reading.observed for reading in leg.readings}
        legs[leg.name] = {"state": leg.state, leg.mode: readings}
    newest = verdict_page.evidence_for(reader, gate_record)[-_MOST_EVIDENCE:]
    evidence = [item.read(Evidence) for item in newest]
    return {
        "window": judgement.window.number,
        "passed": judgement.passed,
        "need": judgement.spec.need,
        "legs": legs,
        "evidence": [
            clipped(item.note, _LONGEST_NOTE) or f"file: {item.file}" for item in evidence
        ],
    }
