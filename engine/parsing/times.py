"""Points in time as people type and save them. An ambiguous one is refused."""

import re
import warnings
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from killgate.core import durations
from killgate.core.errors import KillgateError

_LONGEST = 64
# Seconds, down to nanoseconds. Twelve digits are not among them, being a date: 202604020930.
_EPOCH = re.compile(r"(?:[0-9]{9}|[0-9]{10}(?:[0-9]{3}){0,3})(?:\.[0-9]+)?")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-/. ]+([0-9]{1,2})[-/. ]")
_PAST_THE_HOUR = re.compile(r"(?<=[0-9]):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?")
# What follows an offset adds nothing: Go's `+0200 CEST m=+0.01`, or Java's `+02:00[Europe/Berlin]`.
_AFTER_THE_OFFSET = re.compile(
    r"(?:(?<= [+-][0-9]{4}) (?:[A-Za-z]{3,5}|[+-][0-9]{2,4})(?: m=[+-][0-9.]+)?"
    r"|(?:(?<=[+-][0-9]{2}:[0-9]{2})|(?<=Z))\[[\w/+-]+\])$"
)
_WEB_SERVER_DATE = re.compile(r"^([0-9]{2}/[A-Za-z]{3}/[0-9]{4}):")  # 02/Apr/2026:09:30:04
_DAYS_AGO = {"today": 0, "yesterday": 1}


class AmbiguousDateError(KillgateError):
    """Either of its first two numbers could be the day."""


def typed(text: str, now: float) -> float:
    """Read a time that a person typed: `2h ago`, `yesterday 14:00`, `03:14`, `2 Apr 9:30`.

    Unless the text says otherwise, the time is local and in the past.
    """
    text = _AFTER_THE_OFFSET.sub("", text)
    words = " ".join(text.lower().split())
    if words == "now":
        return now
    if ago := re.fullmatch(r"-(.+)|(.+) ago|([0-9.]+ ?[smhdw])", words):
        return now - durations.seconds(ago[1] or ago[2] or ago[3])
    today = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    first, _, rest = text.strip().partition(" ")
    if first.lower() in _DAYS_AGO:
        day = today - timedelta(_DAYS_AGO[first.lower()])
        return (_parsed(rest, day, None) if rest else day).timestamp()
    exact = _exact(text.strip())
    if exact is not None:
        return exact.timestamp()
    from dateutil.relativedelta import relativedelta

    # What the text leaves out is the latest that is not in the future.
    steps = (relativedelta(), relativedelta(days=1), relativedelta(days=7), relativedelta(years=1))
    readings = [_parsed(text, today - step, None).timestamp() for step in steps]
    return next((reading for reading in readings if reading <= now), readings[0])


def saved(text: str, day_first: bool | None = None) -> datetime:
    """Read a whole date and time from a file. It has a zone only if the text names one."""
    when = _exact(text)
    if when is None:
        text = _WEB_SERVER_DATE.sub(r"\1 ", _AFTER_THE_OFFSET.sub("", text))
        # dateutil is slow, and the rows of one hour differ only in their minutes and seconds.
        clock = _PAST_THE_HOUR.search(text[:_LONGEST])
        try:
            when = _whole(_PAST_THE_HOUR.sub(":00", text, 1), day_first)
        except KillgateError:
            when, clock = _whole(text, day_first), None  # for a message that quotes it as it is
        if clock:
            seconds = float((clock[2] or "0").replace(",", "."))
            when += timedelta(minutes=int(clock[1]), seconds=seconds)
    return when


def day_comes_first(text: str) -> bool | None:
    """Tell from a date such as 21/04/2026 whether its file puts days first. None if unclear."""
    numbers = _DAY_AND_MONTH.match(text)
    if numbers is None or (int(numbers[1]) > 12) == (int(numbers[2]) > 12):
        return None
    return int(numbers[1]) > 12


@lru_cache(maxsize=256)
def _whole(text: str, day_first: bool | None) -> datetime:
    """Parse a full date. A missing part shows when two different defaults give two dates."""
    when = _parsed(text, datetime(2000, 1, 1), day_first)
    if when.date() != _parsed(text, datetime(2004, 3, 3), day_first).date():
        raise KillgateError(f"{text!r} lacks its year, month or day.")
    return when


def _exact(text: str) -> datetime | None:
    """Read an ISO 8601 time or a count since the epoch. Returns None for anything else."""
    if _EPOCH.fullmatch(text):
        digits = len(text.partition(".")[0])
        return datetime.fromtimestamp(float(text) / 1000 ** ((digits - 8) // 3), UTC)
    try:
        return _in_range(datetime.fromisoformat(text), text)
    except ValueError:
        return None


def _parsed(text: str, default: datetime, day_first: bool | None) -> datetime:
    from dateutil import parser

    if len(text) > _LONGEST:
        raise _no_time(text)
    # dateutil takes GMT+2 the POSIX way, as two hours behind.
    spelled = re.sub(r"(?i)(?:GMT|UTC)(?=[+-][0-9])", "", text)
    spelled = re.sub(r"\(.*\)$", "", spelled)  # JavaScript adds the zone's name
    year_first = re.match(r"[0-9]{4}", text) is not None
    orders = [False, True] if day_first is None else [day_first]
    if year_first:
        orders = [False]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", parser.UnknownTimezoneWarning)
            readings = {parser.parse(spelled, default=default, dayfirst=order) for order in orders}
        for reading in readings:
            reading.utcoffset()  # raises if it is out of range
    except parser.UnknownTimezoneWarning:
        raise KillgateError(f"{text!r} has an ambiguous zone. Write it like +02:00.") from None
    except (ValueError, ArithmeticError):
        raise _no_time(text) from None
    if len(readings) > 1:
        either = " or ".join(f"{reading:%Y-%m-%d}" for reading in sorted(readings))
        raise AmbiguousDateError(f"{text!r} is ambiguous. Write {either}.")
    return _in_range(readings.pop(), text)


def _in_range(when: datetime, text: str) -> datetime:
    if not 1970 <= when.year <= 9000:
        raise _no_time(text)
    return when


def _no_time(text: str) -> KillgateError:
    return KillgateError(f"{text[:_LONGEST]!r} is not a time. Write it like 2026-04-02 09:30.")
