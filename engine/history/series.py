"""Cycles, halts and cost over time, in as fine a step as the span allows."""

from decimal import Decimal

from msgspec import Struct

from killgate.engine.council.votes import known_cost
from killgate.engine.reading.durations import DAY, HOUR, MINUTE

# Each divides the next, so that points can be merged as the span grows.
_STEPS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY, 36400 * DAY)
_MOST_POINTS = 120


class Point(Struct, frozen=True):
    start: float
    cycles: int = 0  # that were judged
    halts: int = 0
    cost_usd: Decimal | None = None


class Series:
    def __init__(self) -> None:
        self.step = _STEPS[0]
        self._points: dict[int, Point] = {}

    def add(self, point: Point) -> None:
        start = int(point.start // self.step) * self.step
        known = self._points.get(start)
        so_far = known or Point(start)
        self._points[start] = Point(
            start,
            so_far.cycles + point.cycles,
            so_far.halts + point.halts,
            known_cost((so_far.cost_usd, point.cost_usd)),
        )
        if known is None and max(self._points) - min(self._points) >= _MOST_POINTS * self.step:
            self._coarsen()

    def points(self) -> tuple[Point, ...]:
        """With no gaps: a step in which nothing happened cost nothing."""
        starts = range(min(self._points, default=1), max(self._points, default=0) + 1, self.step)
        return tuple(self._points.get(start) or Point(start, 0, 0, Decimal(0)) for start in starts)

    def _coarsen(self) -> None:
        finer, self._points = self._points, {}
        self.step = _STEPS[_STEPS.index(self.step) + 1]
        for point in finer.values():
            self.add(point)
