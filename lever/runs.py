"""Note each routine's runs, skips and failures in the spool, for its history."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import spool

KIND = "routine"
STEP_KIND = "job"  # of the record of what the operator did to one job or routine
Step = Literal["finish", "end", "force", "catch_up", "forget"]
PASS_VARIABLE = "KILLGATE_PASS"  # see `interventions.issue_pass`
DRILL_VARIABLE = "KILLGATE_DRILL"  # set for all that a drill starts
FOLDER = "routines"  # in the home, for the files that are kept for each routine
MAX_NAME = 200
_BACKLOG = 200
# `checked` means that it went ahead, but how it ended is unknown: it had no wrapper, or its
# wrapper was killed. `ended` means that a pause or the operator ended it.
Result = Literal["ran", "failed", "ended", "skipped", "checked", "dry_run"]
# Why a run's failure may be no news: a person watched it in a terminal, or whoever started it
# sent it a signal to stop.
Cause = Literal["", "terminal", "signal"]


def is_name(name: str) -> bool:
    """Whether a routine may have this name."""
    return bool(name.strip()) and name.isprintable() and len(name) <= MAX_NAME


def checked_name(name: str) -> str:
    """Return the name if a routine may have it, and raise otherwise."""
    if not is_name(name):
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
    cause: Cause = "",
) -> None:
    """Leave a run for the ledger's next writer to record. It never raises.

    A skip in a drill is no run that was due, so only the drill is told of it.
    """
    if result == "skipped" and DRILL_VARIABLE in os.environ:
        with suppress(OSError):
            new_file(home, name, "drilled").touch(0o600)
        return
    data = {"name": name, "result": result, "code": code, "seconds": seconds, "cause": cause}
    spool.put(home, KIND, scope or GLOBAL, data if at is None else {**data, "at": at})


def take_drilled(home: Home) -> bool:
    """Whether a routine has skipped in a drill since this was last asked."""
    marks = list((home.path / FOLDER).glob("*.drilled"))
    for mark in marks:
        mark.unlink(missing_ok=True)
    return bool(marks)


def file_of(home: Home, name: str, suffix: str) -> Path:
    """Return the path of a file that is kept for a routine, whose name may hold any character."""
    from zlib import crc32  # hashlib is slow to import, and every run comes here

    readable = "".join(char if char.isascii() and char.isalnum() else "-" for char in name)
    return home.path / FOLDER / f"{readable[:100]}-{crc32(name.encode()):08x}.{suffix}"


def new_file(home: Home, name: str, suffix: str) -> Path:
    """As `file_of`, for a file that is about to be written."""
    (home.path / FOLDER).mkdir(mode=0o700, exist_ok=True)
    return file_of(home, name, suffix)


def has_backlog(home: Home) -> bool:
    """Whether so many records wait that it is worth opening the ledger for them."""
    try:
        with os.scandir(home.spool) as entries:
            return any(islice(entries, _BACKLOG - 1, None))
    except OSError:
        return False


def waiting(home: Home) -> list[str]:
    """Return the names of the spool's entries that are runs, oldest first."""
    return spool.names(home, KIND)
