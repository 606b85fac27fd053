"""The times at which a routine could not be expected to run.

These are pauses, and times when the machine slept or was off. A watch that was not running counts
too, since it cannot tell whether the machine was.
"""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from killgate.core import files
from killgate.core.home import Home
from killgate.engine.records import holds
from killgate.engine.records.snapshot import Snapshot, Stopwatch
from killgate.engine.records.watch import WatchEvent, watch_key
from killgate.lever import processes

Span = tuple[float, float]  # its start and its end
_CLOCKS_FILE = "watch.clocks.json"
_SLEEP_SECONDS = 5  # the clocks must differ by so much for a sleep
_MOST_KEPT = 200  # sleeps, and events of the watch


class _Clocks(NamedTuple):
    """The clocks as they were last read. The monotonic one stands still in a sleep."""

    wall: float
    monotonic: float
    boot: str
    sleeps: list[Span]


def note_sleep(home: Home) -> None:
    """Note whether the machine has slept or restarted since the last call, with a watch or none."""
    last = _read_clocks(home)
    now = _Clocks(time.time(), time.monotonic(), processes.boot(), last.sleeps if last else [])
    if last is None:
        now.sleeps.append((0.0, now.wall - now.monotonic))
    else:
        slept = (now.wall - last.wall) - (now.monotonic - last.monotonic)
        if now.boot != last.boot or slept > _SLEEP_SECONDS:
            now.sleeps.append((last.wall, now.wall))
    del now.sleeps[:-_MOST_KEPT]
    with suppress(OSError):
        files.replace(home.path / _CLOCKS_FILE, json.dumps(now).encode(), durable=False)


def spans(snapshot: Snapshot, home: Home, scope: str | None, *, after: int) -> list[Span]:
    """Return the downtime in order and without overlaps, back to the record `after` at least.

    It has the pauses of `scope`, unless that is None.
    """
    clocks = _read_clocks(home)
    found = [*(clocks.sleeps if clocks else ()), *_unwatched(snapshot)]
    if scope is not None:
        found += holds.pauses(snapshot.reader, snapshot.holds(), scope, after, snapshot.now)
    return holds.merged(found)


def later_by(start: float, seconds: float, lost: Sequence[Span]) -> float:
    """Return the time that is so many seconds after `start`, not counting those that were lost."""
    return Stopwatch(start, list(lost)).reaches(seconds)


def _unwatched(snapshot: Snapshot) -> Iterator[Span]:
    records = snapshot.reader.find(
        key=watch_key(snapshot.node), limit=_MOST_KEPT, newest_first=True
    )
    stopped_at = 0.0  # unknown, if the watch died
    for record in reversed(records):
        event = record.read(WatchEvent)
        if event.event == "started":
            yield stopped_at, record.at
        elif event.event == "gap" and event.seconds > 0:
            yield record.at - event.seconds, record.at
        stopped_at = record.at if event.event == "stopped" else 0.0


def _read_clocks(home: Home) -> _Clocks | None:
    try:
        wall, monotonic, boot, sleeps = json.loads((home.path / _CLOCKS_FILE).read_bytes())
        return _Clocks(float(wall), float(monotonic), boot, [(start, end) for start, end in sleeps])
    except (OSError, ValueError, TypeError):
        return None
