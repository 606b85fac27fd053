"""Hold a thesis's legs against what was observed in its window."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from killgate.engine import tally
from killgate.engine.moment import Moment
from killgate.engine.reading import durations, numbers
from killgate.engine.theses.observing import Observation, metric_key
from killgate.engine.theses.spec import Condition, Leg, Spec
from killgate.engine.theses.state import Thesis, Window
from killgate.store.record import Body, Record

State = Literal["pass", "fail", "unknown"]
_FRESH_SHARE = 4  # a value counts until it is a quarter of the window old
_PAGE = 50


class Reading(Struct, frozen=True, omit_defaults=True):
    condition: str
    state: State
    value: Decimal | None = None  # with the state unknown, a value that has grown too old
    by: str = ""
    at: float | None = None

    @property
    def parsed(self) -> Condition:
        return Condition.parse(self.condition)

    @property
    def observed(self) -> str:
        if self.value is None:
            return "no data"
        text = numbers.shown(self.value, percent=self.parsed.percent)
        return f"{text} (too old)" if self.state == "unknown" else text


class LegResult(Struct, frozen=True):
    name: str
    mode: Literal["any", "all"]
    state: State
    readings: tuple[Reading, ...]


class Judgement(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "gate"
    spec: Spec
    window: Window
    closed_at: float
    legs: tuple[LegResult, ...]
    early: str = ""

    @property
    def passed(self) -> int:
        return sum(leg.state == "pass" for leg in self.legs)

    @property
    def state(self) -> State:
        return at_least(self.spec.need, [leg.state for leg in self.legs])


class Progress(NamedTuple):
    closed: bool
    seconds_left: float | None
    cycles_left: int | None


def at_least(need: int, states: Sequence[State]) -> State:
    """Unknown only where the unknowns could change it."""
    if states.count("pass") >= need:
        return "pass"
    return "unknown" if len(states) - states.count("fail") >= need else "fail"


def progress(moment: Moment, scope: str, thesis: Thesis) -> Progress:
    spec, window = thesis.spec, thesis.window
    if spec.cycles is not None:
        left = window.completed + spec.cycles - tally.of(moment.reader, scope).completed
        return Progress(left <= 0, None, max(0, left))
    watch = moment.stopwatch(scope, window.seq, window.at)
    seconds = watch.reaches(durations.seconds(str(spec.window))) - moment.now
    return Progress(seconds <= 0, max(0.0, seconds), None)


def judge(moment: Moment, scope: str, thesis: Thesis, early: str = "") -> Judgement:
    """As things stand now, or stood when the window closed, however late this is asked."""
    closed_at, age_of = _ages(moment, scope, thesis)
    counted = {
        metric: _newest_inside(moment, metric_key(scope, metric), thesis.window, age_of)
        for metric in thesis.spec.metrics()
    }
    legs = tuple(_leg(leg, counted) for leg in thesis.spec.legs)
    return Judgement(thesis.spec, thesis.window, closed_at, legs, early)


def _ages(
    moment: Moment, scope: str, thesis: Thesis
) -> tuple[float, Callable[[Record], float | None]]:
    """The close, and each observation's age as a share of the window; None if it came after."""
    spec, window = thesis.spec, thesis.window
    if length := spec.cycles:
        last = window.completed + length
        done = min(last, tally.of(moment.reader, scope).completed)

        def in_cycles(record: Record) -> float | None:
            before = record.read(Observation).completed  # it was seen during the next cycle
            return max(0, done - before - 1) / length if before < last else None

        return moment.now, in_cycles
    seconds = durations.seconds(str(spec.window))
    watch = moment.stopwatch(scope, window.seq, window.at)
    closes = watch.reaches(seconds)
    end = min(moment.now, closes)

    def in_time(record: Record) -> float | None:
        age = (watch.elapsed(end) - watch.elapsed(record.at)) / seconds
        return age if record.at <= closes else None

    return end, in_time


def _newest_inside(
    moment: Moment, key: str, window: Window, age_of: Callable[[Record], float | None]
) -> tuple[Record, bool] | None:
    """With whether it is still fresh."""
    before = None
    while page := moment.reader.find(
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
            readings.append(Reading(text, met if fresh else "unknown", seen.value, by, record.at))
        else:
            readings.append(Reading(text, "unknown"))
    state = at_least(1 if leg.any else len(readings), [reading.state for reading in readings])
    return LegResult(leg.name, "any" if leg.any else "all", state, tuple(readings))
