"""Cycles as they stood at a moment: one in full, the newest decision, pages and the strip."""

from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from killgate.core.text import one_line
from killgate.engine.history import cycles, rounds
from killgate.engine.history.cycles import Extent
from killgate.engine.history.rounds import Gatherer, Round, Status
from killgate.engine.records import imports, scope_totals
from killgate.engine.records.cycles import CycleEnd
from killgate.engine.records.decisions import Proposal, Ruling
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import explanation, known_cost
from killgate.engine.views.decision import DecisionView, decision_view
from killgate.store.reader import Reader
from killgate.store.record import Record

_WIDEST_GAP = 16  # between cycle numbers that are still fetched in one go


class CycleView(Extent, frozen=True):
    at: float
    imported: bool
    status: Status
    is_open: bool  # begun with `cycle start`, and not ended
    error: str  # what it ended with
    decisions: tuple[DecisionView, ...]
    cost_usd: Decimal | None


class CycleRow(Extent, frozen=True):
    """A cycle in a list, told by the decision that gives it its status."""

    at: float
    imported: bool
    status: Status
    decisions: int
    action: str
    why: str
    objectors: tuple[str, ...]
    cost_usd: Decimal | None


class Strip(Struct, frozen=True):
    statuses: tuple[Status, ...]  # of the last cycles, the oldest first
    cycles: int  # in all
    halts: int


def resolve(snapshot: Snapshot, name: str) -> Extent:
    """From `417` or `main/417`. Raises KillgateError, which names the candidates."""
    return cycles.resolve(snapshot.reader, name)


def scopes(snapshot: Snapshot) -> list[str]:
    return cycles.scopes(snapshot.reader)


def cycle_view(snapshot: Snapshot, scope: str, cycle: int) -> CycleView | None:
    """None if it had not begun."""
    reader, gatherer = snapshot.reader, Gatherer(snapshot.reader, scope)
    extent = cycles.extent(reader, scope, cycle)
    if extent is None:
        return None
    held = gatherer.cycle(cycle)
    ended = reader.find(CycleEnd.kind, scope=scope, cycle=cycle, limit=1)
    return CycleView(
        scope,
        cycle,
        extent.first,
        extent.last,
        _began(reader, extent, held),
        gatherer.imported,
        rounds.cycle_status(held, snapshot.now),
        any(one.number == cycle for one in scope_totals.of(reader, scope).open_cycles),
        one_line(ended[0].read(CycleEnd).error) if ended else "",
        tuple(decision_view(snapshot, one, place) for place, one in enumerate(held, 1)),
        known_cost(one.cost for one in held),
    )


def newest_decision(snapshot: Snapshot, scope: str | None = None) -> DecisionView | None:
    """What the council last had before it, in one scope or in any."""
    reader = snapshot.reader
    candidates = [r for name in cycles.scopes(reader, scope) for r in _newest(reader, name)]
    record = max(candidates, key=lambda candidate: candidate.seq, default=None)
    if record is None or record.cycle is None:
        return None
    gatherer = Gatherer(reader, record.scope)
    held = gatherer.cycle(record.cycle, after=0 if gatherer.imported else record.seq - 1)
    return decision_view(snapshot, held[-1], len(held)) if held else None


def page(
    snapshot: Snapshot, limit: int = 50, *, before: int | None = None, scope: str | None = None
) -> list[CycleRow]:
    """The newest first. For the next page, pass the last row's `first` as `before`."""
    reader = snapshot.reader
    extents = cycles.beside(reader, before or reader.head.seq + 1, limit, scope=scope)
    held = _rounds_of(reader, extents)
    return [_row(snapshot, one, held.get((one.scope, one.cycle), [])) for one in extents]


def strip(snapshot: Snapshot, length: int, scope: str | None = None) -> Strip:
    reader = snapshot.reader
    extents = cycles.beside(reader, reader.head.seq + 1, length, scope=scope)
    held = _rounds_of(reader, extents)
    statuses = tuple(
        rounds.cycle_status(held.get((one.scope, one.cycle), []), snapshot.now)
        for one in reversed(extents)
    )
    totals = [cycles.totals(reader, name) for name in cycles.scopes(reader, scope)]
    return Strip(statuses, sum(count for count, _ in totals), sum(halts for _, halts in totals))


def _newest(reader: Reader, scope: str) -> list[Record]:
    if imports.is_imported(reader, scope):
        return list(filter(None, [imports.last_decided(reader, scope)]))
    # A scope's totals lead to its newest proposal, however busy the other scopes have been since.
    kinds = (Proposal.kind, Ruling.kind)
    carriers = reader.find(*kinds, key=scope_totals.key(scope), limit=1, newest_first=True)
    seqs = [r.read(Ruling).proposal if r.kind == Ruling.kind else r.seq for r in carriers]
    seqs += [one.proposal for one in scope_totals.of(reader, scope).rounds]
    newest = reader.find(Proposal.kind, limit=1, newest_first=True)
    return [r for r in (*newest, *map(reader.at, seqs)) if r and r.scope == scope]


def _rounds_of(reader: Reader, extents: Sequence[Extent]) -> dict[tuple[str, int], list[Round]]:
    """By scope and cycle. Neighbouring cycles are fetched together."""
    runs: dict[str, list[list[int]]] = {}
    for one in sorted(extents, key=lambda extent: extent.cycle):
        near = runs.setdefault(one.scope, [])
        if near and one.cycle - near[-1][1] <= _WIDEST_GAP:
            near[-1][1] = one.cycle
        else:
            near.append([one.cycle, one.cycle])
    found: dict[tuple[str, int], list[Round]] = {}
    for scope, near in runs.items():
        gatherer = Gatherer(reader, scope, outcomes=False)
        for low, high in near:
            found |= {(scope, number): held for number, held in gatherer.between(low, high)}
    return found


def _row(snapshot: Snapshot, extent: Extent, held: list[Round]) -> CycleRow:
    status = rounds.cycle_status(held, snapshot.now)
    telling = next((one for one in reversed(held) if one.status(snapshot.now) == status), None)
    reasons = telling.reasons if telling else ()
    return CycleRow(
        extent.scope,
        extent.cycle,
        extent.first,
        extent.last,
        _began(snapshot.reader, extent, held),
        imports.is_imported(snapshot.reader, extent.scope),
        status,
        len(held),
        one_line(telling.proposal.action.text) if telling and telling.proposal else "",
        one_line(explanation(reasons, telling.ruling.note if telling and telling.ruling else "")),
        tuple(dict.fromkeys(one_line(reason.seat) for reason in reasons)),
        known_cost(one.cost for one in held),
    )


def _began(reader: Reader, extent: Extent, held: list[Round]) -> float:
    if held and held[0].seq == extent.first:
        return held[0].began
    first = reader.at(extent.first)
    return happened_at(first) if first else 0.0
