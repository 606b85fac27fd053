"""Totals over the whole ledger, with the series that plots need. It reads every decision once."""

from collections import Counter, defaultdict
from decimal import Decimal

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.engine.history import context, counting, cycles, rounds
from killgate.engine.history.counting import Card, Point, SeatScore, Series
from killgate.engine.history.rounds import Round
from killgate.engine.records import escalations as records_escalations
from killgate.engine.records import scope_totals, verdicts
from killgate.engine.records.escalations import Answer
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.verdicts import Judgement
from killgate.engine.records.votes import Kind, known_cost
from killgate.store.backend import Progress, unwatched

_GRAVEST_FIRST: tuple[Kind, ...] = (
    "triggered",
    "directive",
    "dissent",
    "low_confidence",
    "invalid",
    "unavailable",
)


class Theses(Struct, frozen=True):
    gates: int
    fires: int  # gates that failed
    floors: int
    pivots: int
    kills: int


class Escalations(Struct, frozen=True):
    asked: int
    approved: int
    denied: int
    expired: int
    pending: int


class Stats(Struct, frozen=True):
    scopes: tuple[str, ...]
    cycles: int
    judged: int  # authorised or halted; the rest were paused, waiting, or proposed nothing
    halts: int
    halt_rate: float | None  # of the judged
    mean_block_confidence: Decimal | None
    single_dissent_halts: int
    median_halt_cost_usd: Decimal | None
    cost_usd: Decimal | None
    unpriced_votes: int
    halts_by_cause: dict[str, int]  # each halt once, by its gravest reason
    step_seconds: int
    series: tuple[Point, ...]
    theses: Theses
    escalations: Escalations
    uptime: float | None  # the share of time not paused; None for imported history
    uptime_by_scope: dict[str, float]
    seats: tuple[SeatScore, ...]


def stats(snapshot: Snapshot, scope: str | None = None, progress: Progress = unwatched) -> Stats:
    """Seconds on a million records, so a console calls it in a worker."""
    reader, counted = snapshot.reader, _Count(snapshot)
    scopes = cycles.require_scopes(reader, scope)
    for _, _, held in rounds.survey(reader, scopes, progress):
        counted.add(held)
    points, halts = counted.series.points(), sum(counted.causes.values())
    judged = sum(point.cycles for point in points)
    seats = tuple(card.score(seat) for seat, card in counted.cards.items())
    blocks = sum(seat.blocks for seat in seats)
    block_confidence = sum((card.block_confidence for card in counted.cards.values()), Decimal(0))
    live = [name for name in scope_totals.live_scopes(reader) if name in scopes]
    return Stats(
        scopes=tuple(scopes),
        cycles=sum(cycles.totals(reader, name)[0] for name in scopes),
        judged=judged,
        halts=halts,
        halt_rate=halts / judged if judged else None,
        mean_block_confidence=block_confidence / blocks if blocks else None,
        single_dissent_halts=counted.single_dissents,
        median_halt_cost_usd=counting.median(counted.halt_costs),
        cost_usd=counted.series.cost(),
        unpriced_votes=counted.unpriced,
        halts_by_cause=dict(counted.causes.most_common()),
        step_seconds=counted.series.step,
        series=points,
        theses=_theses(snapshot, scope),
        escalations=_escalations(snapshot, scope),
        uptime=_uptime(snapshot, scope or GLOBAL) if live or not scopes else None,
        uptime_by_scope={name: _uptime(snapshot, name) for name in live},
        seats=seats,
    )


class _Count:
    def __init__(self, snapshot: Snapshot) -> None:
        self._moment = snapshot
        self.series = Series()
        self.cards: defaultdict[str, Card] = defaultdict(Card)
        self.causes: Counter[str] = Counter()
        self.halt_costs: Counter[Decimal] = Counter()
        self.single_dissents = self.unpriced = 0

    def add(self, held: list[Round]) -> None:
        now = self._moment.now
        status = rounds.cycle_status(held, now)
        judged = status in rounds.JUDGED
        cost = held[0].cost if len(held) == 1 else known_cost(one.cost for one in held)
        if judged or cost is not None:
            self.series.add(held[0].began, judged, status == "halted", cost)
        for one in held:
            self._votes(one)
        if status == "halted":
            self._halt([one for one in held if one.status(now) == "halted"], cost)

    def _votes(self, one: Round) -> None:
        cards, floor = self.cards, one.floor
        self.unpriced += one.unpriced
        for vote in one.votes:
            cards[vote.seat].count(vote, floor)
        if one.ruling and (one.ruling.reasons or len(one.votes) != len(one.roster)):
            for seat in set(one.roster).difference(vote.seat for vote in one.votes):
                cards[seat].counts["unavailable"] += 1

    def _halt(self, halted: list[Round], cost: Decimal | None) -> None:
        self.causes[_cause(halted)] += 1
        self.single_dissents += all(one.lone_dissenter for one in halted)
        if cost is not None:
            self.halt_costs[cost] += 1
        for one in halted:
            if seat := one.lone_dissenter:
                review = context.review(self._moment, one)
                self.cards[seat].counts.update(["lone", review.status if review else "unasked"])


def _cause(halted: list[Round]) -> str:
    """A refusal by a person, or their silence, is not the council's."""
    by_votes = (one for one in halted if not (one.ruling and one.ruling.basis == "rule"))
    kinds = {reason.kind for one in by_votes for reason in one.reasons}
    kinds |= {r.kind for one in halted for r in one.reasons if r.kind == "directive"}
    return min(kinds, key=_GRAVEST_FIRST.index, default="operator")


def _theses(snapshot: Snapshot, scope: str | None) -> Theses:
    reader = snapshot.reader
    states = {r.seq: r.read(Judgement).state for r in reader.scan(Judgement.kind, scope=scope)}
    ended = [record.read(verdicts.Verdict) for record in verdicts.latest(reader, scope)]
    fired = {seq for seq, state in states.items() if state == "fail"} | {v.gate for v in ended}
    results = Counter(verdict.status for verdict in ended)
    return Theses(len(states), len(fired), results["floor"], results["pivot"], results["kill"])


def _escalations(snapshot: Snapshot, scope: str | None) -> Escalations:
    answers = snapshot.reader.scan(Answer.kind, scope=scope)
    counts: Counter[str] = Counter(record.read(Answer).status for record in answers)
    counts.update(
        one.status for one in records_escalations.unanswered(snapshot) if scope in (None, one.scope)
    )
    return Escalations(
        counts.total(), counts["approved"], counts["denied"], counts["expired"], counts["pending"]
    )


def _uptime(snapshot: Snapshot, scope: str) -> float:
    """Since the ledger began, or the scope did."""
    key = None if scope == GLOBAL else scope_totals.key(scope)
    first = snapshot.reader.find(key=key, limit=1)
    if not first or snapshot.now <= first[0].at:
        return 1.0
    running = snapshot.stopwatch(scope, first[0].seq, first[0].at).elapsed(snapshot.now)
    return running / (snapshot.now - first[0].at)
