"""Running counts for the statistics: each seat's votes, and cycles over time.

Their memory does not grow with the number of records that are counted.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import ROUND_DOWN, Decimal
from typing import TypeVar

from msgspec import Struct

from killgate.core.durations import DAY, HOUR, MINUTE
from killgate.core.text import one_line
from killgate.engine.records.votes import Vote, known_cost

Number = TypeVar("Number", int, Decimal)
BINS = 20
_NEAR_FLOOR = Decimal("0.10")
_VOTES_FOR_A_REMARK = 20
_MAX_DISTINCT = 20_000  # confidences kept exactly for a seat; more are cut to three places
# The lengths of a step in a time series. Each divides the next,
# so that points can be merged as the span grows.
_STEPS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY, 36400 * DAY)
_MAX_POINTS = 120


class SeatScore(Struct, frozen=True):
    """How one seat has voted: its line of the scorecard."""

    seat: str
    votes: int  # times that it was asked
    blocks: int
    triggered: int
    below_floor: int  # yes votes that halted for want of confidence
    unavailable: int
    invalid: int
    lone_dissents: int
    upheld: int  # of those, a person later denied the action
    overruled: int  # or approved it
    median_latency_ms: int | None
    p95_latency_ms: int | None
    cost_usd: Decimal | None
    unpriced: int
    lowest_confidence: Decimal | None
    median_confidence: Decimal | None
    highest_confidence: Decimal | None
    histogram: tuple[int, ...]  # of its confidence, in steps of 0.05
    remark: str


class SeatCounter:
    """Counts one seat's votes as they are read, to make its `SeatScore`."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.block_confidence = Decimal(0)  # summed over its no votes
        # Keyed by text, since a Decimal is slow to hash.
        self._confidences: defaultdict[str, int] = defaultdict(int)
        self._latencies: defaultdict[int, int] = defaultdict(int)
        self._cost: Decimal | None = None
        self._least_margin = Decimal(1)  # by which a confidence has lain above its floor

    def count(self, votes: Sequence[Vote], floor: Decimal) -> None:
        """Count votes that were cast under the confidence floor `floor`."""
        counts = self.counts
        confidences = []
        for vote in votes:
            confidence = vote.confidence
            if confidence is None:
                counts[vote.fault or "invalid"] += 1
            else:
                confidences.append(confidence)
                if not vote.proceed:
                    counts["blocks"] += 1
                    self.block_confidence += confidence
                elif confidence < floor:
                    counts["below_floor"] += 1
            if vote.triggered:
                counts["triggered"] += 1
            if vote.cost_usd is not None:
                self._cost = (self._cost or 0) + vote.cost_usd
            elif vote.fault != "unavailable":
                counts["unpriced"] += 1
            if vote.latency_ms is not None and vote.fault != "unavailable":
                self._latencies[vote.latency_ms] += 1
        if confidences:
            self._least_margin = min(self._least_margin, min(confidences) - floor)
        for confidence in confidences:
            if len(self._confidences) > _MAX_DISTINCT:
                confidence = confidence.quantize(Decimal("0.001"), ROUND_DOWN)
            self._confidences[str(confidence)] += 1

    def score(self, seat: str) -> SeatScore:
        """Sum up the votes that have been counted."""
        counts = self.counts
        confidences = Counter[Decimal]()
        histogram = [0] * BINS
        for text, times in self._confidences.items():
            confidence = Decimal(text)
            confidences[confidence] += times
            histogram[min(BINS - 1, int(confidence * BINS))] += times
        return SeatScore(
            seat=one_line(seat),
            votes=confidences.total() + counts["unavailable"] + counts["invalid"],
            blocks=counts["blocks"],
            triggered=counts["triggered"],
            below_floor=counts["below_floor"],
            unavailable=counts["unavailable"],
            invalid=counts["invalid"],
            lone_dissents=counts["lone"],
            upheld=counts["denied"],
            overruled=counts["approved"],
            median_latency_ms=_quantile(self._latencies, 0.5),
            p95_latency_ms=_quantile(self._latencies, 0.95),
            cost_usd=self._cost,
            unpriced=counts["unpriced"],
            lowest_confidence=min(confidences, default=None),
            median_confidence=median(confidences),
            highest_confidence=max(confidences, default=None),
            histogram=tuple(histogram),
            remark=self._remark(confidences),
        )

    def _remark(self, confidences: Counter[Decimal]) -> str:
        votes = confidences.total()
        if votes < _VOTES_FOR_A_REMARK:
            return ""
        if len(confidences) == 1:
            return f"gave a confidence of {min(confidences)} in all {votes:,} votes"
        if self._least_margin >= _NEAR_FLOOR:
            return f"never came within {_NEAR_FLOOR} of the floor in {votes:,} votes"
        return ""


class Point(Struct):
    """The cycles, halts and cost in one step of time."""

    start: float
    cycles: int = 0  # that were judged
    halts: int = 0
    cost_usd: Decimal | None = None


class TimeSeries:
    """Totals by step of time. The steps grow longer as needed, to keep the points few."""

    def __init__(self) -> None:
        self.step = _STEPS[0]
        self._points: dict[int, Point] = {}  # by start

    def add(self, at: float, cycles: int, halts: int, cost: Decimal | None) -> None:
        """Count some cycles, halts and cost at the time `at`."""
        start = int(at // self.step) * self.step
        is_new = start not in self._points
        if is_new:
            self._points[start] = Point(start)
        point = self._points[start]
        point.cycles += cycles
        point.halts += halts
        if cost is not None:
            point.cost_usd = (point.cost_usd or 0) + cost
        if is_new and max(self._points) - min(self._points) >= _MAX_POINTS * self.step:
            self._coarsen()

    def points(self) -> tuple[Point, ...]:
        """List a point for every step, with no gaps. A step in which nothing happened cost 0."""
        starts = range(min(self._points, default=1), max(self._points, default=0) + 1, self.step)
        return tuple(
            self._points.get(start) or Point(start, cost_usd=Decimal(0)) for start in starts
        )

    def cost(self) -> Decimal | None:
        """Add up the known cost of all steps, or return None if none is known."""
        return known_cost(point.cost_usd for point in self._points.values())

    def _coarsen(self) -> None:
        finer, self._points = self._points, {}
        self.step = _STEPS[_STEPS.index(self.step) + 1]
        for point in finer.values():
            self.add(point.start, point.cycles, point.halts, point.cost_usd)


def median(counts: Counter[Decimal]) -> Decimal | None:
    """Find the median of some counted values, or return None if there are none."""
    low, high = _value_at(counts, (counts.total() - 1) // 2), _value_at(counts, counts.total() // 2)
    if low is None or high is None:
        return None
    return low if low == high else (low + high) / 2


def _quantile(counts: Mapping[int, int], share: float) -> int | None:
    return _value_at(counts, int(sum(counts.values()) * share))


def _value_at(counts: Mapping[Number, int], index: int) -> Number | None:
    """Find the value at `index`, were each written out in order as often as it was counted."""
    for value in sorted(counts):
        index -= counts[value]
        if index < 0:
            return value
    return None
