"""Hold a thesis's legs against what was observed in its window."""

from collections.abc import Callable
from typing import NamedTuple

from killgate.core import durations
from killgate.engine.records import scope_totals
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Observation, Thesis, Window, metric_key
from killgate.engine.records.thesis_spec import Leg
from killgate.engine.records.verdicts import Judgement, LegResult, MetricReading, State, at_least
from killgate.store.record import Record

_FRESH_SHARE = 4  # a value counts until it is a quarter of the window old
_PAGE = 50


class WindowProgress(NamedTuple):
    closed: bool
    seconds_left: float | None
    cycles_left: int | None


def progress(snapshot: Snapshot, scope: str, thesis: Thesis) -> WindowProgress:
    spec, window = thesis.spec, thesis.window
    if spec.cycles is not None:
        left = window.completed + spec.cycles - scope_totals.of(snapshot.reader, scope).completed
        return WindowProgress(left <= 0, None, max(0, left))
    watch = snapshot.stopwatch(scope, window.seq, window.at)
    seconds = watch.reaches(durations.seconds(str(spec.window))) - snapshot.now
    return WindowProgress(seconds <= 0, max(0.0, seconds), None)


def judge(snapshot: Snapshot, scope: str, thesis: Thesis, early: str = "") -> Judgement:
    """As things stand now, or stood when the window closed, however late this is asked."""
    closed_at, age_of = _ages(snapshot, scope, thesis)
    counted = {
        metric: _newest_inside(snapshot, metric_key(scope, metric), thesis.window, age_of)
        for metric in thesis.spec.metrics()
    }
    legs = tuple(_leg(leg, counted) for leg in thesis.spec.legs)
    return Judgement(thesis.spec, thesis.window, closed_at, legs, early)


def _ages(
    snapshot: Snapshot, scope: str, thesis: Thesis
) -> tuple[float, Callable[[Record], float | None]]:
    """The close, and each observation's age as a share of the window; None if it came after."""
    spec, window = thesis.spec, thesis.window
    if length := spec.cycles:
        last = window.completed + length
        done = min(last, scope_totals.of(snapshot.reader, scope).completed)

        def in_cycles(record: Record) -> float | None:
            before = record.read(Observation).completed  # it was seen during the next cycle
            return max(0, done - before - 1) / length if before < last else None

        return snapshot.now, in_cycles
    seconds = durations.seconds(str(spec.window))
    watch = snapshot.stopwatch(scope, window.seq, window.at)
    closes = watch.reaches(seconds)
    end = min(snapshot.now, closes)

    def in_time(record: Record) -> float | None:
        age = (watch.elapsed(end) - watch.elapsed(record.at)) / seconds
        return age if record.at <= closes else None

    return end, in_time


def _newest_inside(
    snapshot: Snapshot, key: str, window: Window, age_of: Callable[[Record], float | None]
) -> tuple[Record, bool] | None:
    """With whether it is still fresh."""
    before = None
    while page := snapshot.reader.find(
        key=key, after=window.seq, before=before, limit=_PAGE if before else 1, newest_first=True
    ):
        for record in page:
            if (age := age_of(record)) is not None:
                return record, age * _FRESH_SHARE < 1
        before = page[-1].seq
    return None


def _leg(leg: Leg, counted: dict[str, tuple[Record, bool] | None]) -> LegResult:
    readings = []
    for text, condition in zip(leg.any or leg.all, leg.conditions(), strict=True):
        if found := counted[condition.metric]:
            record, fresh = found
            seen = record.read(Observation)
            met: State = "pass" if condition.holds_for(seen.value) else "fail"
            by = seen.source or record.actor
            readings.append(
                MetricReading(text, met if fresh else "unknown", seen.value, by, record.at)
            )
        else:
            readings.append(MetricReading(text, "unknown"))
    state = at_least(1 if leg.any else len(readings), [reading.state for reading in readings])
    return LegResult(leg.name, "any" if leg.any else "all", state, tuple(readings))
