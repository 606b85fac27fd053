"""Lengths of time as people type them: 90s, 1h30m, 2 days."""

import re
from functools import lru_cache

from killgate.core.errors import KillgateError

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_LONGEST = 3650 * DAY
_UNITS = {
    "ms millisecond milliseconds": 0.001,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": MINUTE,
    "h hr hrs hour hours": HOUR,
    "d day days": DAY,
    "w week weeks": 7 * DAY,
}
_SECONDS = {word: size for words, size in _UNITS.items() for word in words.split()}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]{1,12}) ?"


@lru_cache(maxsize=256)
def seconds(text: str) -> float:
    """Return the seconds in a length of time, or raise an error that shows how to write one."""
    spelled = " ".join(text.lower().split())
    parts = re.findall(_PART, spelled) if re.fullmatch(f"(?:{_PART}){{1,6}}", spelled) else []
    if parts and all(unit in _SECONDS for _, unit in parts):
        total = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        if 0 < total <= _LONGEST:
            return total
    raise KillgateError(
        f"{text[:40]!r} is not a length of time above zero and up to ten years. "
        'Write it with a unit, like "90s", "30m", "12h" or "7d".'
    )
