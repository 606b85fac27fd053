"""Views of cycles: one in full, the newest decision, a page of rows, and a strip of statuses."""

from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from killgate.core.text import one_line
from killgate.engine.history import cycles, rounds
from killgate.engine.history.cycles import Extent
from killgate.engine.history.rounds import Round, RoundReader, Status
from killgate.engine.records import imports, scope_totals
from killgate.engine.records.cycles import CycleEnd
from killgate.engine.records.decisions import Proposal, Ruling
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import explanation, known_cost
from killgate.engine.views.decision import DecisionView, decision_view
from killgate.store.reader import Reader
from killgate.store.record import Record

_WIDEST_GAP = 16  # cycles whose numbers are no further apart than this are fetched together


class CycleView(Extent, frozen=True):
    """One cycle in full, with each of its decisions."""

    at: float
    imported: bool
    status: Status
    is_open: bool  # begun with `cycle start`, and not ended
    error: str  # what it ended with
    decisions: tuple[DecisionView, ...]
    cost_usd: Decimal | None


class CycleRow(Extent, frozen=True):
    """A cycle in a list, summed up by the decision that gives it its status."""

    at: float
    imported: bool
    status: Status
    decisions: int
    action: str
    why: str
    objectors: tuple[str, ...]
    cost_usd: Decimal | None


class Strip(Struct, frozen=True):
    """The statuses of the latest cycles, and the totals over all cycles."""

    statuses: tuple[Status, ...]  # of the last cycles, the oldest first
    cycles: int  # in all
    halts: int


def resolve(snapshot: Snapshot, name: str) -> Extent:
    """Find the cycle that `417` or `main/417` names. Raises KillgateError unless just one fits."""
    return cycles.resolve(snapshot.reader, name)


def scopes(snapshot: Snapshot) -> list[str]:
    """List the scopes that have cycles, live or imported."""
    return cycles.scopes(snapshot.reader)


def cycle_view(snapshot: Snapshot, scope: str, cycle: int) -> CycleView | None:
    """Build the view of a cycle, or return None if it had not begun."""
    reader, round_reader = snapshot.reader, RoundReader(snapshot.reader, scope)
    extent = cycles.extent(reader, scope, cycle)
    if extent is None:
        return None
    cycle_rounds = round_reader.cycle(cycle)
    ended = reader.find(CycleEnd.kind, scope=scope, cycle=cycle, limit=1)
    open_cycles = scope_totals.of(reader, scope).open_cycles
    return CycleView(
        scope=scope,
        cycle=cycle,
        first=extent.first,
        last=extent.last,
        at=_began(reader, extent, cycle_rounds),
        imported=round_reader.imported,
        status=rounds.cycle_status(cycle_rounds, snapshot.now),
        is_open=any(open_cycle.number == cycle for open_cycle in open_cycles),
        error=one_line(ended[0].read(CycleEnd).error) if ended else "",
        decisions=tuple(
            decision_view(snapshot, round_, attempt)
            for attempt, round_ in enumerate(cycle_rounds, 1)
        ),
        cost_usd=known_cost(round_.cost for round_ in cycle_rounds),
    )


def newest_decision(snapshot: Snapshot, scope: str | None = None) -> DecisionView | None:
    """Return the decision that was last put to the gate, in one scope or in any."""
    reader = snapshot.reader
    candidates = [
        record
        for name in cycles.scopes(reader, scope)
        for record in _newest_candidates(reader, name)
    ]
    record = max(candidates, key=lambda candidate: candidate.seq, default=None)
    if record is None or record.cycle is None:
        return None
    round_reader = RoundReader(reader, record.scope)
    cycle_rounds = round_reader.cycle(
        record.cycle, after=0 if round_reader.imported else record.seq - 1
    )
    return decision_view(snapshot, cycle_rounds[-1], len(cycle_rounds)) if cycle_rounds else None


def page(
    snapshot: Snapshot, limit: int = 50, *, before: int | None = None, scope: str | None = None
) -> list[CycleRow]:
    """List cycles, newest first. For the next page, pass the last row's `first` as `before`."""
    reader = snapshot.reader
    extents = cycles.beside(reader, before or reader.head.seq + 1, limit, scope=scope)
    by_cycle = _rounds_of(reader, extents)
    return [
        _row(snapshot, extent, by_cycle.get((extent.scope, extent.cycle), [])) for extent in extents
    ]


def strip(snapshot: Snapshot, length: int, scope: str | None = None) -> Strip:
    """Read the statuses of the last `length` cycles, in one scope or in all."""
    reader = snapshot.reader
    extents = cycles.beside(reader, reader.head.seq + 1, length, scope=scope)
    by_cycle = _rounds_of(reader, extents)
    statuses = tuple(
        rounds.cycle_status(by_cycle.get((extent.scope, extent.cycle), []), snapshot.now)
        for extent in reversed(extents)
    )
    totals = [cycles.totals(reader, name) for name in cycles.scopes(reader, scope)]
    return Strip(
        statuses=statuses,
        cycles=sum(count for count, _ in totals),
        halts=sum(halts for _, halts in totals),
    )


def _newest_candidates(reader: Reader, scope: str) -> list[Record]:
    """List a few records, one of which begins the scope's newest round."""
    if imports.is_imported(reader, scope):
        return list(filter(None, [imports.last_decided(reader, scope)]))
    # A scope's totals lead to its newest proposal, however busy the other scopes have been since.
    kinds = (Proposal.kind, Ruling.kind)
    with_totals = reader.find(*kinds, key=scope_totals.key(scope), limit=1, newest_first=True)
    seqs = [
        record.read(Ruling).proposal if record.kind == Ruling.kind else record.seq
        for record in with_totals
    ]
    seqs += [open_round.proposal for open_round in scope_totals.of(reader, scope).rounds]
    newest = reader.find(Proposal.kind, limit=1, newest_first=True)
    return [
        record for record in (*newest, *map(reader.at, seqs)) if record and record.scope == scope
    ]


def _rounds_of(reader: Reader, extents: Sequence[Extent]) -> dict[tuple[str, int], list[Round]]:
    """Read the rounds of some cycles, keyed by scope and number."""
    ranges: dict[str, list[list[int]]] = {}  # by scope, the lowest and highest cycle of each
    for extent in sorted(extents, key=lambda extent: extent.cycle):
        of_scope = ranges.setdefault(extent.scope, [])
        if of_scope and extent.cycle - of_scope[-1][1] <= _WIDEST_GAP:
            of_scope[-1][1] = extent.cycle
        else:
            of_scope.append([extent.cycle, extent.cycle])
    by_cycle: dict[tuple[str, int], list[Round]] = {}
    for scope, of_scope in ranges.items():
        round_reader = RoundReader(reader, scope, outcomes=False)
        for low, high in of_scope:
            by_cycle |= {
                (scope, number): cycle_rounds
                for number, cycle_rounds in round_reader.between(low, high)
            }
    return by_cycle


def _row(snapshot: Snapshot, extent: Extent, cycle_rounds: list[Round]) -> CycleRow:
    status = rounds.cycle_status(cycle_rounds, snapshot.now)
    deciding = next(
        (round_ for round_ in reversed(cycle_rounds) if round_.status(snapshot.now) == status), None
    )
    reasons = deciding.reasons if deciding else ()
    note = deciding.ruling.note if deciding and deciding.ruling else ""
    return CycleRow(
        scope=extent.scope,
        cycle=extent.cycle,
        first=extent.first,
        last=extent.last,
        at=_began(snapshot.reader, extent, cycle_rounds),
        imported=imports.is_imported(snapshot.reader, extent.scope),
        status=status,
        decisions=len(cycle_rounds),
        action=one_line(deciding.proposal.action.text) if deciding and deciding.proposal else "",
        why=one_line(explanation(reasons, note)),
        objectors=tuple(dict.fromkeys(one_line(reason.seat) for reason in reasons)),
        cost_usd=known_cost(round_.cost for round_ in cycle_rounds),
    )


def _began(reader: Reader, extent: Extent, cycle_rounds: list[Round]) -> float:
    if cycle_rounds and cycle_rounds[0].seq == extent.first:
        return cycle_rounds[0].began
    first = reader.at(extent.first)
    return happened_at(first) if first else 0.0
