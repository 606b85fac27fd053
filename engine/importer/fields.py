"""Read the numbers and the time in a row, as JSON gives them or as people write them."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from killgate.core import numbers
from killgate.core.errors import KillgateError
from killgate.engine.council.parsing import cost_of, text_of
from killgate.engine.council.vote_keys import name_of
from killgate.engine.records.imports import HIGHEST_CYCLE

Fields = Mapping[str, Any]
_GROUPED = r"([1-9][0-9]{0,2})[,.]([0-9]{3})"  # in a whole number, the mark can only group

# The usual names of a row's time, in order of preference.
TIME_NAMES = ("timestamp", "ts", "datetime", "date_time", "time", "asctime", "created_at", "date")
_NAMED_LIKE_A_TIME = re.compile(
    r"(?:^|_)(?:at|t|ts|date|(?:date)?time|timestamp|created|when)\b|^time"
)
_NAMED_LIKE_A_PLAN = re.compile(r"expir|deadline|due|next|until|retry")
_CLOCK = re.compile(r"[0-9]{1,2}:[0-9]{2}(?::[0-9.,]+)?(?: ?[A-Za-z]+| ?[+-][0-9:]+)*")
_ISO_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}[0-9:.,Z+ -]*")
_YEAR_OR_EPOCH = re.compile(r"^[0-9]{9}|[0-9]{4}[-/.][0-9]+[-/.]|[-/ ][0-9]{4}\b|[0-9]:[0-9]{2}\b")
_FREE_TEXT = ("reasoning", "rationale", "explanation", "text", "action", "halt_reason", "trigger")


def cycle(given: Fields) -> int | None:
    """The row's cycle, under either name for it, or None if it has none."""
    number = whole(given, "cycle") if "cycle" in given else None
    if "cycle_id" not in given:
        return number
    cycle_id = whole(given, "cycle_id")
    if number not in (None, cycle_id):
        raise KillgateError("cycle and cycle_id disagree.")
    return cycle_id


def cost(given: Fields) -> Decimal | None:
    """The row's cost in dollars, or None if it has none."""
    value = given.get("cost_usd")
    if value is None:
        return None
    dollars = cost_of(number("cost_usd", value) if isinstance(value, str) else value)
    if dollars is None:
        raise KillgateError(f"cost_usd must be dollars from 0 up, not {text_of(value)[:60]}.")
    return dollars


def whole(given: Fields, name: str) -> int:
    """The named field as a whole number from 0 up. Raises KillgateError if it is not one."""
    value = given[name]
    if type(value) is int:
        count: int | Decimal = value
    elif isinstance(value, str) and value.isdecimal() and len(value) < 40:
        count = int(value)
    elif name == "latency_ms":
        count = _latency(value, given)
    elif isinstance(value, str) and (grouped := re.fullmatch(_GROUPED, value)):
        if value.endswith(".000"):
            raise KillgateError(f"{name}: {value!r} is ambiguous. Write it with digits alone.")
        count = int(grouped[1] + grouped[2])
    else:
        count = number(name, value)
    if not 0 <= count <= HIGHEST_CYCLE or count % 1:
        raise KillgateError(f"{name} must be a whole number from 0 up, not {text_of(value)[:60]}.")
    return int(count)


def number(name: str, value: object) -> Decimal:
    """A value as an exact number. `name` is the field, for the error if it is not one."""
    text = str(value)
    if len(text) < 40 and text.replace(".", "", 1).isdecimal():  # plain, as most are
        return Decimal(text)
    try:
        return numbers.parse(text)
    except KillgateError as error:
        raise KillgateError(f"{name}: {error}") from None


def time_in(row: Mapping[str, Any]) -> str | None:
    """The row's time as it is written, or None if it has none.

    With none of the usual names, the one field that looks like a time is taken. Raises
    KillgateError if there are several.
    """
    if text := named_time(row):
        return text
    likely = dict(_likely_times(row))
    if len(set(likely.values())) > 1:
        names = " or ".join(list(likely)[:2])
        raise KillgateError(f"its time could be {names}. Name the right one timestamp.")
    return next(iter(likely.values()), None)


def named_time(row: Mapping[str, Any]) -> str | None:
    """The row's time as it is written under one of the usual names, or None."""
    for name in filter(row.__contains__, TIME_NAMES):
        if text := _text(row[name]):
            if name == "time" and row.get("date") and _CLOCK.fullmatch(text):
                return f"{_text(row['date'])} {text}"
            return text
    return None


def _latency(value: object, given: Fields) -> int:
    """A latency, rounded. `1.250` is ambiguous, so the row's confidence shows its decimal mark."""
    if isinstance(value, str) and re.fullmatch(_GROUPED, value):
        confidence = str(given.get("confidence") or given.get("confidence_score"))
        if decimal_mark := re.search("[,.]", confidence):
            mark = value[-4]
            value = value.replace(mark, "." if mark == decimal_mark[0] else "")
    return round(number("latency_ms", value))


def _likely_times(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The name and text of each field, at any depth, that looks like the row's own time."""
    for key, value in row.items():
        name = name_of(key)
        if name in _FREE_TEXT or _NAMED_LIKE_A_PLAN.search(name) or isinstance(value, list):
            continue
        if isinstance(value, dict):
            yield from _likely_times(value)
        elif _NAMED_LIKE_A_TIME.search(name):
            if _YEAR_OR_EPOCH.search(_text(value)):  # `response_time` may be a duration
                yield name, _text(value)
        elif isinstance(value, str) and _ISO_TIME.fullmatch(value):
            yield name, value


def _text(value: object) -> str:
    if isinstance(value, Decimal) and 0 < value.adjusted() < 20:
        return f"{value:f}"  # some loggers write Unix time as 1.7751222e9
    return text_of(value).strip()
