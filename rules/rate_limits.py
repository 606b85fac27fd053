"""A rule's `limit`, kept exactly by all the processes of a host.

Each limit has a file with the times at which its calls started. A call may start if the one that
is `count` places from the end has left the window. Taking a place is one small append under a lock,
so a process that is killed at any instant has either taken it or not.
"""

import os
import re
from binascii import crc32

from killgate.core import durations, fastpath
from killgate.core.errors import KillgateError
from killgate.core.locks import Lock
from killgate.core.text import span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_MOST_CALLS = 1_000_000
_WIDTH = 8  # bytes of one time, which is in microseconds
_SPARE_TIMES = 512  # that a file may hold beyond twice its count, before it is shortened
_TIMEOUT = 5.0


class RateLimit:
    """At most `count` calls in any stretch of `seconds`, for all who match one rule."""

    def __init__(self, rule: str, text: str) -> None:
        self.rule = rule
        self.text = text.strip()
        found = re.fullmatch(r"([0-9]{1,7}) *(?:/|per ) *(.+)", self.text, re.IGNORECASE)
        if not (found and 0 < int(found[1]) <= _MOST_CALLS):
            raise KillgateError(
                f"{text[:40]!r} is not a limit. Give from 1 to {_MOST_CALLS:,} calls and a length "
                'of time, like "20/1h".'
            )
        self.count = int(found[1])
        self.seconds = durations.seconds(found[2] if found[2][0].isdigit() else f"1{found[2]}")
        # By the rule's name, so that the count outlives an `apply`.
        letters = "".join(c for c in rule.lower() if c.isascii() and c.isalnum())
        self.file_name = f"{letters[:40]}-{crc32(rule.encode()):08x}"


class Exhausted:
    """A limit that has no room, and how many seconds it will be until it has."""

    def __init__(self, limit: RateLimit, retry_after: float) -> None:
        self.limit = limit
        self.retry_after = retry_after

    def __str__(self) -> str:
        # Rounded up, so that a caller who waits this long is not refused again.
        unit = 1 if self.retry_after < 60 else 60 if self.retry_after < durations.DAY else 3600
        wait = span(-(-self.retry_after // unit) * unit)
        return f"its limit of {self.limit.text} is used up; try again in {wait}"


def exhausted(home: str, limits: "Sequence[RateLimit]", now: float) -> Exhausted | None:
    """Of the limits that have no room, the one that will be last to. It changes nothing."""
    waits = [Exhausted(limit, _wait(_path(home, limit), limit, now)) for limit in limits]
    longest = max(waits, key=lambda one: one.retry_after, default=None)
    return longest if longest and longest.retry_after > 0 else None


def take(
    home: str, limits: "Sequence[RateLimit]", clock: "Callable[[], float]"
) -> Exhausted | None:
    """Take a place in each limit for a call. If one is full, take none, and return that one.

    The clock is read under the lock. A time from before the wait would free the place too soon.
    """
    if not limits:
        return None
    try:
        with Lock(f"{home}/{fastpath.LIMITS_LOCK}", _TIMEOUT) as held:
            if not held:
                raise KillgateError(f"Another process keeps the rate limits in {home} locked.")
            now = clock()
            full = exhausted(home, limits, now)
            if full is None:
                for limit in limits:
                    _append(_path(home, limit), limit, now)
            return full
    except OSError as error:
        raise KillgateError(f"Cannot count the call in {home}/limits: {error.strerror}.") from None


def _path(home: str, limit: RateLimit) -> str:
    return f"{home}/limits/{limit.file_name}"


def _wait(path: str, limit: RateLimit, now: float) -> float:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return 0.0
    try:
        place = os.lseek(descriptor, 0, os.SEEK_END) // _WIDTH - limit.count
        if place < 0:
            return 0.0
        started = int.from_bytes(os.pread(descriptor, _WIDTH, place * _WIDTH)) / 1e6
    finally:
        os.close(descriptor)
    # A time far ahead was written under a wrong clock, and must not hold until that date.
    return started + limit.seconds - now if started - now < limit.seconds else 0.0


def _append(path: str, limit: RateLimit, now: float) -> None:
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        os.mkdir(os.path.dirname(path), 0o700)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        times = os.lseek(descriptor, 0, os.SEEK_END) // _WIDTH
        os.pwrite(descriptor, int(now * 1e6).to_bytes(_WIDTH), times * _WIDTH)
        if times > 2 * limit.count + _SPARE_TIMES:
            newest = os.pread(descriptor, limit.count * _WIDTH, (times + 1 - limit.count) * _WIDTH)
            with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as draft:
                draft.write(newest)
                draft.truncate()
            os.replace(f"{path}.new", path)
    finally:
        os.close(descriptor)
