"""Spool each routine's runs, skips and failures."""

import os
from itertools import islice
from typing import Literal

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import spool

KIND = "routine"
MAX_NAME = 200
_BACKLOG = 200
# `checked`: it went ahead and its end is not known. It had no wrapper, or that was killed.
Result = Literal["ran", "failed", "skipped", "checked", "dry_run"]


def checked_name(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise KillgateError(
            f"{name[:80]!r} cannot name a routine. Use up to {MAX_NAME} printable characters."
        )
    return name


def note(
    home: Home,
    name: str,
    scope: str | None,
    result: Result,
    *,
    code: int | None = None,
    seconds: float | None = None,
    at: float | None = None,
) -> None:
    """Leave a run for the ledger's next writer. Never raises, and never looks at earlier ones."""
    data = {"name": name, "result": result, "code": code, "seconds": seconds}
    spool.put(home, KIND, scope or GLOBAL, data if at is None else {**data, "at": at})


def has_backlog(home: Home) -> bool:
    """Whether so many records wait that it is worth opening the ledger for them."""
    try:
        with os.scandir(home.spool) as entries:
            return any(islice(entries, _BACKLOG - 1, None))
    except OSError:
        return False


def waiting(home: Home) -> list[str]:
    return [name for name in spool.names(home) if name.endswith(f".{KIND}")]
