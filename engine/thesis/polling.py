"""Collect the ballots on a failed gate. A seat that has cast one is never asked again."""

from killgate.core.errors import KillgateError
from killgate.engine.council import external, seat_status
from killgate.engine.council.external import Answers
from killgate.engine.policy.settings import Council, Seat
from killgate.engine.records import scope_totals, verdicts
from killgate.engine.records.theses import Evidence
from killgate.engine.records.verdicts import Ballot, Judgement
from killgate.engine.thesis import ballots, verdict_page
from killgate.engine.workspace.workspace import Workspace
from killgate.store.reader import Reader
from killgate.store.writer import Writer


def checked(answers: Answers, council: Council) -> list[Ballot]:
    """A ballot cannot be cast twice, so a faulty file is refused before anything is recorded."""
    found = []
    for given in external.match(answers, council):
        try:
            if given.problem:
                raise ValueError(given.problem)
            found.append(ballots.from_answer(given.seat, given.answer))
        except ValueError as error:
            raise KillgateError(f"The ballot of {given.seat} cannot count: {error}.") from None
    return found


def unheard(reader: Reader, node: str, council: Council, gate: int) -> list[Seat]:
    """The seats that killgate can ask, and has not."""
    excused = {ballot.seat for ballot in ballots.cast(reader, gate)}
    excused.update(seat_status.benched(reader, node))
    return [s for s in council.seats if s.provider != "external" and s.name not in excused]


def record(tx: Writer, scope: str, gate: int, ballot: Ballot) -> bool:
    if any(earlier.seat == ballot.seat for earlier in ballots.cast(tx, gate)):
        return False
    tx.append(ballot, scope, key=verdicts.ballot_key(gate))
    if ballot.fault != "unavailable":
        totals = scope_totals.of(tx, scope).charged([ballot.cost_usd], tx.now)
        tx.append(scope_totals.TotalsUpdate(totals), scope, key=scope_totals.key(scope))
    return True


def ask(workspace: Workspace, scope: str, gate: int) -> None:
    from killgate.engine.council import round

    reader = workspace.read()
    policy, judged = workspace.policy(reader), reader.at(gate)
    assert judged
    judgement = judged.read(Judgement)
    legs = {
        leg.name: {"state": leg.state, leg.mode: {r.condition: r.observed for r in leg.readings}}
        for leg in judgement.legs
    }
    evidence = (record.read(Evidence) for record in verdict_page.evidence_for(reader, judged))
    result = {
        "window": judgement.window.number,
        "passed": judgement.passed,
        "need": judgement.spec.need,
        "legs": legs,
        "evidence": [item.note[:2000] or f"file: {item.file}" for item in evidence][-50:],
    }
    context = round.brief(workspace, policy, scope, judgement.spec.claim, {"gate": result})
    seats = unheard(reader, workspace.node, policy.council, gate)
    commands = {seat.name for seat in seats if seat.command}
    for reply in round.replies(workspace, policy, seats, {"question": "thesis", **context}):
        ballot = reply.read(Ballot, ballots.from_reply, own_cost=reply.seat in commands)
        with workspace.write() as tx:
            record(tx, scope, gate, ballot)
