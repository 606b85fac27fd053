"""Note each routine's runs, skips and failures in the spool, for its history."""

import os
from itertools import islice
from typing import Literal

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import spool

KIND = "routine"
MAX_NAME = 200
_BACKLOG = 200
# `checked` means that it went ahead, but how it ended is unknown: it had no wrapper, or its
# wrapper was killed.
Result = Literal["ran", "failed", "skipped", "checked", "dry_run"]


def checked_name(name: str) -> str:
    """Return the name if a routine may have it, and raise otherwise."""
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
    """Leave a run for the ledger's next writer to record. It never raises."""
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
    """Return the names of the spool's entries that are runs, oldest first."""
    return [name for name in spool.names(home) if name.endswith(f".{KIND}")]
