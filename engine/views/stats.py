"""Totals over the whole ledger, with the series that plots need. It reads every decision once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from itertools import chain, groupby
from operator import attrgetter

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import one_line
from killgate.engine.history import context, counting, cycles, rounds
from killgate.engine.history.counting import Point, SeatCounter, SeatScore, TimeSeries
from killgate.engine.history.rounds import Round
from killgate.engine.records import escalations, exams, scope_totals, verdicts
from killgate.engine.records.decisions import Ruling
from killgate.engine.records.escalations import Answer
from killgate.engine.records.exams import ExamResult
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.verdicts import Judgement
from killgate.engine.records.votes import Kind, Vote, known_cost
from killgate.store.backend import Progress, ignore_progress

_GRAVEST_FIRST: tuple[Kind, ...] = (
    "triggered",
    "directive",
    "rule",
    "dissent",
    "low_confidence",
    "invalid",
    "unavailable",
)


class ThesisCounts(Struct, frozen=True):
    """How many thesis gates were judged, and how the failed ones ended."""

    gates: int
    fires: int  # gates that failed
    floors: int
    pivots: int
    kills: int


class EscalationCounts(Struct, frozen=True):
    """How many escalations were asked, and how they stand."""

    asked: int
    approved: int
    denied: int
    expired: int
    pending: int


class ShadowCount(Struct, frozen=True):
    """How many actions shadow mode let run that one rule, or some seats, would have stopped."""

    cause: str
    would_be: str  # halted or waiting
    actions: int


class Stats(Struct, frozen=True):
    """The figures that `killgate stats` and the console's page show."""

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
    theses: ThesisCounts
    escalations: EscalationCounts
    uptime: float | None  # the share of time not paused; None for imported history
    uptime_by_scope: dict[str, float]
    seats: tuple[SeatScore, ...]
    exam: ExamResult | None  # the last one
    shadow: tuple[ShadowCount, ...]  # the commonest first. These are not among the judged.


def stats(
    snapshot: Snapshot, scope: str | None = None, progress: Progress = ignore_progress
) -> Stats:
    """Add up one scope or all. It takes seconds on a million records, so use a worker in a UI."""
    reader, totals = snapshot.reader, _CycleTotals(snapshot)
    scopes = cycles.require_scopes(reader, scope)
    for _, stretch in rounds.survey(reader, scopes, progress):
        totals.add([cycle_rounds for _, cycle_rounds in stretch])
    points, halts = totals.series.points(), sum(totals.causes.values())
    judged = sum(point.cycles for point in points)
    seats = tuple(counter.score(seat) for seat, counter in totals.seats.items())
    blocks = sum(seat.blocks for seat in seats)
    block_confidence = sum(
        (counter.block_confidence for counter in totals.seats.values()), Decimal(0)
    )
    live = [name for name in scope_totals.live_scopes(reader) if name in scopes]
    return Stats(
        scopes=tuple(scopes),
        cycles=sum(cycles.totals(reader, name)[0] for name in scopes),
        judged=judged,
        halts=halts,
        halt_rate=halts / judged if judged else None,
        mean_block_confidence=block_confidence / blocks if blocks else None,
        single_dissent_halts=totals.single_dissents,
        median_halt_cost_usd=counting.median(totals.halt_costs),
        cost_usd=totals.series.cost(),
        unpriced_votes=totals.unpriced,
        halts_by_cause=dict(totals.causes.most_common()),
        step_seconds=totals.series.step,
        series=points,
        theses=_theses(snapshot, scope),
        escalations=_escalations(snapshot, scope),
        uptime=_uptime(snapshot, scope or GLOBAL) if live or not scopes else None,
        uptime_by_scope={name: _uptime(snapshot, name) for name in live},
        seats=seats,
        exam=exams.last(reader),
        shadow=tuple(ShadowCount(*key, count) for key, count in totals.shadowed.most_common()),
    )


class _CycleTotals:
    """Running totals, to which cycles are added a stretch at a time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.series = TimeSeries()
        self.seats: defaultdict[str, SeatCounter] = defaultdict(SeatCounter)
        self.causes: Counter[str] = Counter()
        self.shadowed: Counter[tuple[str, str]] = Counter()
        self.halt_costs: Counter[Decimal] = Counter()
        self.single_dissents = self.unpriced = 0

    def add(self, stretch: list[list[Round]]) -> None:
        for floor, alike in groupby(chain.from_iterable(stretch), attrgetter("floor")):
            self._add_rounds(alike, floor)
        now, halted = self._snapshot.now, []
        for cycle_rounds in stretch:
            status = rounds.cycle_status(cycle_rounds, now)
            judged = status in rounds.JUDGED
            cost = (
                cycle_rounds[0].cost
                if len(cycle_rounds) == 1
                else known_cost(round_.cost for round_ in cycle_rounds)
            )
            if judged or cost is not None:
                self.series.add(
                    cycle_rounds[0].began, cycles=judged, halts=status == "halted", cost=cost
                )
            if status == "halted":
                halted.append((cycle_rounds, cost))
        # Halts come last: their queries would wait while the next stretch is being fetched.
        for cycle_rounds, cost in halted:
            self._add_halt([one for one in cycle_rounds if one.status(now) == "halted"], cost)

    def _add_rounds(self, alike: Iterable[Round], floor: Decimal) -> None:
        """Count the votes and the shadowed rulings of rounds that have the same floor."""
        by_seat: defaultdict[str, list[Vote]] = defaultdict(list)
        for round_ in alike:
            votes, ruling = round_.votes, round_.ruling
            self.unpriced += round_.unpriced
            for vote in votes:
                by_seat[vote.seat].append(vote)
            if ruling and (ruling.reasons or len(votes) != len(round_.roster)):
                for seat in set(round_.roster).difference(vote.seat for vote in votes):
                    by_seat[seat].append(Vote(seat, fault="unavailable"))
            if ruling and ruling.would_be:
                self.shadowed[_shadow_cause(ruling), ruling.would_be] += 1
        for seat, votes in by_seat.items():
            self.seats[seat].count(votes, floor)

    def _add_halt(self, halted: list[Round], cost: Decimal | None) -> None:
        self.causes[_cause(halted)] += 1
        self.single_dissents += all(round_.lone_dissenter for round_ in halted)
        if cost is not None:
            self.halt_costs[cost] += 1
        for round_ in halted:
            if seat := round_.lone_dissenter:
                review = context.review(self._snapshot, round_)
                self.seats[seat].counts.update(["lone", review.status if review else "unasked"])


def _cause(halted: list[Round]) -> str:
    """Name the gravest reason for a halt. A person's no, or their silence, is `operator`."""
    by_votes = (
        round_ for round_ in halted if not (round_.ruling and round_.ruling.basis == "rule")
    )
    kinds = {reason.kind for round_ in by_votes for reason in round_.reasons}
    every = (reason.kind for round_ in halted for reason in round_.reasons)
    kinds.update(kind for kind in every if kind in ("directive", "rule"))
    return min(kinds, key=_GRAVEST_FIRST.index, default="operator")


def _shadow_cause(ruling: Ruling) -> str:
    """Name the rule or the seats that would have stopped an action."""
    objectors = sorted({reason.seat for reason in ruling.reasons})
    if ruling.basis == "votes":
        return one_line(f"{'seat' if len(objectors) == 1 else 'seats'} {', '.join(objectors)}")
    rule = objectors[0] if objectors else ruling.rule
    return one_line(f"rule {rule}") if rule else "no rule matches"


def _theses(snapshot: Snapshot, scope: str | None) -> ThesisCounts:
    reader = snapshot.reader
    states = {
        record.seq: record.read(Judgement).state
        for record in reader.scan(Judgement.kind, scope=scope)
    }
    ended = [record.read(verdicts.Verdict) for record in verdicts.latest(reader, scope)]
    fired = {seq for seq, state in states.items() if state == "fail"} | {
        verdict.gate for verdict in ended
    }
    results = Counter(verdict.status for verdict in ended)
    return ThesisCounts(
        gates=len(states),
        fires=len(fired),
        floors=results["floor"],
        pivots=results["pivot"],
        kills=results["kill"],
    )


def _escalations(snapshot: Snapshot, scope: str | None) -> EscalationCounts:
    answers = snapshot.reader.scan(Answer.kind, scope=scope)
    counts: Counter[str] = Counter(record.read(Answer).status for record in answers)
    counts.update(
        escalation.status
        for escalation in escalations.unanswered(snapshot)
        if scope in (None, escalation.scope)
    )
    return EscalationCounts(
        asked=counts.total(),
        approved=counts["approved"],
        denied=counts["denied"],
        expired=counts["expired"],
        pending=counts["pending"],
    )


def _uptime(snapshot: Snapshot, scope: str) -> float:
    """Work out the share of time not paused, since the ledger or the scope began."""
    key = None if scope == GLOBAL else scope_totals.key(scope)
    first = snapshot.reader.find(key=key, limit=1)
    if not first or snapshot.now <= first[0].at:
        return 1.0
    running = snapshot.stopwatch(scope, first[0].seq, first[0].at).elapsed(snapshot.now)
    return running / (snapshot.now - first[0].at)
