"""How each seat has voted, counted in flat memory."""

from collections import Counter
from decimal import Decimal
from typing import TypeVar

from msgspec import Struct

from killgate.engine.council.votes import Vote
from killgate.lever.text import one_line

Number = TypeVar("Number", int, Decimal)
BINS = 20
_NEAR = Decimal("0.10")
_ENOUGH = 20  # votes, before a remark means anything
_MOST_DISTINCT = 20_000


class SeatScore(Struct, frozen=True):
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


class Card:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._confidences: dict[Decimal, int] = {}
        self._latencies: dict[int, int] = {}
        self._cost, self._priced = Decimal(0), 0
        self._closest = Decimal(1)  # of any confidence, above its floor

    def count(self, vote: Vote, floor: Decimal) -> None:
        if (confidence := vote.confidence) is not None:
            if (margin := confidence - floor) < self._closest:
                self._closest = margin
            if not vote.proceed:
                self.counts["blocks"] += 1
            elif margin < 0:
                self.counts["below_floor"] += 1
            if len(self._confidences) > _MOST_DISTINCT:
                confidence = round(confidence, 3)
            self._confidences[confidence] = self._confidences.get(confidence, 0) + 1
        else:
            self.counts[vote.fault or "invalid"] += 1
        if vote.triggered:
            self.counts["triggered"] += 1
        if vote.cost_usd is not None:
            self._cost += vote.cost_usd
            self._priced += 1
        elif vote.fault != "unavailable":
            self.counts["unpriced"] += 1
        if (latency := vote.latency_ms) is not None and vote.fault != "unavailable":
            self._latencies[latency] = self._latencies.get(latency, 0) + 1

    def score(self, seat: str) -> SeatScore:
        counts, given = self.counts, self._confidences
        histogram = [0] * BINS
        for confidence, times in given.items():
            histogram[min(BINS - 1, int(confidence * BINS))] += times
        return SeatScore(
            one_line(seat),
            sum(histogram) + counts["unavailable"] + counts["invalid"],
            counts["blocks"],
            counts["triggered"],
            counts["below_floor"],
            counts["unavailable"],
            counts["invalid"],
            counts["lone"],
            counts["denied"],
            counts["approved"],
            ranked(self._latencies, 0.5),
            ranked(self._latencies, 0.95),
            self._cost if self._priced else None,
            counts["unpriced"],
            min(given, default=None),
            median(given),
            max(given, default=None),
            tuple(histogram),
            self._remark(sum(histogram)),
        )

    def _remark(self, votes: int) -> str:
        if votes < _ENOUGH:
            return ""
        if len(self._confidences) == 1:
            return f"gave a confidence of {min(self._confidences)} in all {votes:,} votes"
        if self._closest >= _NEAR:
            return f"never came within {_NEAR} of the floor in {votes:,} votes"
        return ""


def ranked(counts: dict[Number, int], share: float) -> Number | None:
    """The value that `share` of the others lie below."""
    return _at(counts, int(sum(counts.values()) * share))


def median(counts: dict[Decimal, int]) -> Decimal | None:
    total = sum(counts.values())
    low, high = _at(counts, (total - 1) // 2), _at(counts, total // 2)
    if low is None or high is None:
        return None
    return low if low == high else (low + high) / 2


def _at(counts: dict[Number, int], place: int) -> Number | None:
    for value in sorted(counts):
        place -= counts[value]
        if place < 0:
            return value
    return None
