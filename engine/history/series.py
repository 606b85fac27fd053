"""Cycles, halts and cost over time, in as fine a step as the span allows."""

from decimal import Decimal

from msgspec import Struct

from killgate.engine.council.votes import known_cost
from killgate.engine.reading.durations import DAY, HOUR, MINUTE

# Each divides the next, so that points can be merged as the span grows.
_STEPS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY, 36400 * DAY)
_MOST_POINTS = 120


class Point(Struct):
    start: float
    cycles: int = 0  # that were judged
    halts: int = 0
    cost_usd: Decimal | None = None


class Series:
    def __init__(self) -> None:
        self.step = _STEPS[0]
        self._points: dict[int, Point] = {}  # by start

    def add(self, at: float, cycles: int, halts: int, cost: Decimal | None) -> None:
        start = int(at // self.step) * self.step
        is_new = start not in self._points
        if is_new:
            self._points[start] = Point(start)
        point = self._points[start]
        point.cycles += cycles
        point.halts += halts
        if cost is not None:
            point.cost_usd = (point.cost_usd or 0) + cost
        if is_new and max(self._points) - min(self._points) >= _MOST_POINTS * self.step:
            self._coarsen()

    def points(self) -> tuple[Point, ...]:
        """With no gaps: a step in which nothing happened cost nothing."""
        starts = range(min(self._points, default=1), max(self._points, default=0) + 1, self.step)
        return tuple(self._points.get(start) or Point(start, 0, 0, Decimal(0)) for start in starts)

    def cost(self) -> Decimal | None:
        return known_cost(point.cost_usd for point in self._points.values())

    def _coarsen(self) -> None:
        finer, self._points = self._points, {}
        self.step = _STEPS[_STEPS.index(self.step) + 1]
        for point in finer.values():
            self.add(point.start, point.cycles, point.halts, point.cost_usd)
