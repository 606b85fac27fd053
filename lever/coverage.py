"""What the last audit and drill found, kept in a file so that `pause` can tell with no ledger."""

import json
from typing import NamedTuple

from killgate.lever.home import Home


class Gap(NamedTuple):
    """A scheduled job that a pause may not reach."""

    name: str
    status: str
    where: str  # file:line


class Drill(NamedTuple):
    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int


class Coverage(NamedTuple):
    audited_at: float | None = None  # None: never, so nothing is known
    guarded: int = 0
    exempt: int = 0
    gaps: tuple[Gap, ...] = ()
    drill: Drill | None = None


def read(home: Home) -> Coverage:
    try:
        at, guarded, exempt, gaps, drill = json.loads((home.path / "coverage.json").read_bytes())
        return Coverage(at, guarded, exempt, tuple(Gap(*g) for g in gaps), drill and Drill(*drill))
    except (OSError, ValueError, TypeError):
        return Coverage()
