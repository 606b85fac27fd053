"""When a routine is due, by the schedules that an audit saved (see `coverage.scheduled`).

Times are seconds since the epoch. A calendar schedule follows the wall clock of its time zone,
with its scheduler's own rules for the hour that daylight saving skips or repeats.
"""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from oncalendar import BaseIterator, OnCalendarError

from killgate.lever.coverage import Schedule


def next_due(
    schedules: Iterable[Schedule], after: float, *, last_run: float | None = None
) -> float | None:
    """The first time after `after` at which any of the schedules is due, if there is one.

    An interval is counted from `last_run`, and gives no time without it.
    """
    times = (_next(schedule, after, last_run) for schedule in schedules)
    return min((time for time in times if time is not None), default=None)


def _next(schedule: Schedule, after: float, last_run: float | None) -> float | None:
    # A schedule or zone that cannot be read is never due, so it can raise no false alarm.
    with suppress(CronSimError, OnCalendarError, ValueError, LookupError, OSError, OverflowError):
        if schedule.kind != "interval":
            times = (time.timestamp() for time in _calendar_times(schedule, after))
            return next((time for time in times if time > after), None)
        seconds = float(schedule.expression)
        if last_run is not None and seconds > 0:
            return last_run + seconds * max(1, math.floor((after - last_run) / seconds) + 1)
    return None


def _calendar_times(schedule: Schedule, after: float) -> Iterator[datetime]:
    start = datetime.fromtimestamp(after, ZoneInfo(schedule.zone) if schedule.zone else _local())
    if schedule.kind == "cron":
        return CronSim(schedule.expression, start)
    return BaseIterator(schedule.expression, start)


def _local() -> tzinfo:
    """This machine's time zone with its rules, where `astimezone` gives only today's offset."""
    with suppress(ValueError, LookupError, OSError):
        return ZoneInfo(os.environ["TZ"].removeprefix(":"))
    with suppress(ValueError, OSError), open("/etc/localtime", "rb") as file:
        return ZoneInfo.from_file(file)
    return UTC
