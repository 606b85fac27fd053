"""Spool each routine's runs, skips and failures."""

from contextlib import suppress
from typing import Literal

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import spool

KIND = "routine"
MOST_WAITING = 5000
MAX_NAME = 200
# `checked`: it asked the flags itself and went on, so its end is not known.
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
) -> int:
    """Never raises. Returns how many runs now wait for the ledger."""
    data = {"name": name, "result": result, "code": code, "seconds": seconds}
    spool.put(home, KIND, scope or GLOBAL, data)
    with suppress(OSError):
        entries = waiting(home)
        for oldest in entries[:-MOST_WAITING]:  # a ledger that stays broken must not fill the disk
            spool.discard(home, oldest)
        return len(entries)
    return 0


def waiting(home: Home) -> list[str]:
    return [name for name in spool.names(home) if name.endswith(f".{KIND}")]
