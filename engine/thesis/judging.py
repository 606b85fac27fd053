"""Hold a thesis's legs against what was observed in its window."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core import durations
from killgate.engine.records import scope_totals
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Observation, Thesis, Window, metric_key
from killgate.engine.records.thesis_spec import Leg, MetricCondition
from killgate.engine.records.verdicts import Judgement, LegResult, MetricReading, State, at_least
from killgate.store.record import Record

CLOCK_SKEW = 600  # seconds by which hosts' clocks may differ; a time further ahead is wrong
_FRESH_SHARE = 0.25  # a value counts until it is this share of the window old

# An observation's age as a share of the window, or None if it came after the window closed.
_AgeOf = Callable[[Record], float | None]


class WindowProgress(NamedTuple):
    """How much of a window is left: in seconds or in cycles, whichever it is measured in."""

    closed: bool
    seconds_left: float | None
    cycles_left: int | None


class _Observed(NamedTuple):
    """The newest observation of a metric in a window."""

    record: Record
    is_fresh: bool


def progress(snapshot: Snapshot, scope: str, thesis: Thesis) -> WindowProgress:
    """How far the current window has run. Time does not count while the scope is paused."""
    spec, window = thesis.spec, corrected_window(snapshot, thesis)
    if spec.cycles is not None:
        left = window.completed + spec.cycles - scope_totals.of(snapshot.reader, scope).completed
        return WindowProgress(closed=left <= 0, seconds_left=None, cycles_left=max(0, left))
    stopwatch = snapshot.stopwatch(scope, window.seq, window.at)
    seconds = stopwatch.reaches(durations.seconds(str(spec.window))) - snapshot.now
    return WindowProgress(closed=seconds <= 0, seconds_left=max(0.0, seconds), cycles_left=None)


def judge(snapshot: Snapshot, scope: str, thesis: Thesis, early: str = "") -> Judgement:
    """Judge the legs as they stand now or, if the window has closed, as they stood then.

    `early` is a person's reason for judging before the window has closed.
    """
    spec, window = thesis.spec, corrected_window(snapshot, thesis)
    if spec.cycles:
        closed_at, age_of = snapshot.now, _ages_in_cycles(snapshot, scope, window, spec.cycles)
    else:
        seconds = durations.seconds(str(spec.window))
        closed_at, age_of = _ages_in_time(snapshot, scope, window, seconds)
    observed = {
        metric: _newest_inside(snapshot, metric_key(scope, metric), window, age_of)
        for metric in spec.metrics()
    }
    legs = tuple(_judge_leg(leg, observed) for leg in spec.legs)
    return Judgement(spec=spec, window=window, closed_at=closed_at, legs=legs, early=early)


def corrected_window(snapshot: Snapshot, thesis: Thesis) -> Window:
    """The current window, with a new start if it is dated ahead by a clock that was fast.

    It then starts with the first record made since the clock was put right. That is the latest
    that it can really have opened, so a thesis is never given less than its time.
    """
    window, reader = thesis.window, snapshot.reader
    if window.at <= snapshot.now + CLOCK_SKEW:
        return window

    def is_after_correction(seq: int) -> bool:
        record = reader.at(seq)
        return record is not None and record.at < window.at - CLOCK_SKEW

    seqs = range(window.seq + 1, reader.head.seq + 1)
    first = reader.at(seqs.start + bisect_left(seqs, True, key=is_after_correction))
    return replace(window, at=min(first.at, snapshot.now) if first else snapshot.now)


def _ages_in_cycles(snapshot: Snapshot, scope: str, window: Window, length: int) -> _AgeOf:
    last_cycle = window.completed + length
    completed = min(last_cycle, scope_totals.of(snapshot.reader, scope).completed)

    def age_of(record: Record) -> float | None:
        seen_in_cycle = record.read(Observation).completed + 1
        if seen_in_cycle > last_cycle:
            return None
        return max(0, completed - seen_in_cycle) / length

    return age_of


def _ages_in_time(
    snapshot: Snapshot, scope: str, window: Window, seconds: float
) -> tuple[float, _AgeOf]:
    """The time as of which the window is judged, and the ages of observations as of then."""
    stopwatch = snapshot.stopwatch(scope, window.seq, window.at)
    closes_at = stopwatch.reaches(seconds)
    as_of = min(snapshot.now, closes_at)

    def age_of(record: Record) -> float | None:
        if record.at > closes_at:
            return None
        return (stopwatch.elapsed(as_of) - stopwatch.elapsed(record.at)) / seconds

    return as_of, age_of


def _newest_inside(
    snapshot: Snapshot, key: str, window: Window, age_of: _AgeOf
) -> _Observed | None:
    for record in snapshot.reader.scan_back(key=key, after=window.seq):
        age = age_of(record)
        if age is not None:
            return _Observed(record, is_fresh=age < _FRESH_SHARE)
    return None


def _judge_leg(leg: Leg, observed: dict[str, _Observed | None]) -> LegResult:
    readings = tuple(
        _reading(text, condition, observed[condition.metric])
        for text, condition in zip(leg.any or leg.all, leg.conditions(), strict=True)
    )
    needed = 1 if leg.any else len(readings)
    state = at_least(needed, [reading.state for reading in readings])
    return LegResult(leg.name, "any" if leg.any else "all", state, readings)


def _reading(text: str, condition: MetricCondition, observed: _Observed | None) -> MetricReading:
    if observed is None:
        return MetricReading(text, "unknown")
    observation = observed.record.read(Observation)
    state: State = "pass" if condition.holds_for(observation.value) else "fail"
    return MetricReading(
        condition=text,
        state=state if observed.is_fresh else "unknown",
        value=observation.value,
        by=observation.source or observed.record.actor,
        at=observed.record.at,
    )
