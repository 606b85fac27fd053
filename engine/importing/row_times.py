"""Find the field that says when a row happened. Loggers call it many things."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from killgate.core.errors import KillgateError
from killgate.engine.council.parsing import text_of
from killgate.engine.council.vote_keys import name_of

# In order of preference, for a row that has several.
NAMES = ("timestamp", "ts", "datetime", "date_time", "time", "asctime", "created_at", "date")
_NAMED_LIKE_A_TIME = re.compile(
    r"(?:^|_)(?:at|t|ts|date|(?:date)?time|timestamp|created|when)\b|^time"
)
_NAMED_LIKE_A_PLAN = re.compile(r"expir|deadline|due|next|until|retry")
_CLOCK = re.compile(r"[0-9]{1,2}:[0-9]{2}(?::[0-9.,]+)?(?: ?[A-Za-z]+| ?[+-][0-9:]+)*")
_ISO_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}[0-9:.,Z+ -]*")
_YEAR_OR_EPOCH = re.compile(r"^[0-9]{9}|[0-9]{4}[-/.][0-9]+[-/.]|[-/ ][0-9]{4}\b|[0-9]:[0-9]{2}\b")
_FREE_TEXT = ("reasoning", "rationale", "explanation", "text", "action", "halt_reason", "trigger")


def time_in(row: Mapping[str, Any]) -> str | None:
    """The row's time as it is written, or None if it has none.

    With none of the usual names, the one field that looks like a time is taken. Raises
    KillgateError if there are several.
    """
    for name in NAMES:
        if text := _text(row.get(name)):
            if name == "time" and row.get("date") and _CLOCK.fullmatch(text):
                return f"{_text(row['date'])} {text}"
            return text
    found = dict(_likely_times(row))
    if len(set(found.values())) > 1:
        names = " or ".join(list(found)[:2])
        raise KillgateError(f"its time could be {names}. Name the right one timestamp.")
    return next(iter(found.values()), None)


def _likely_times(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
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
