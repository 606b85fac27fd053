"""What a process inherits when killgate or a Governor started it."""

import os
from pathlib import Path
from typing import NamedTuple

from killgate.core import fastpath
from killgate.core.fastpath import MARK as MARK

TOKEN = "KILLGATE_TOKEN"


class Lineage(NamedTuple):
    pid: int  # of the process that set the mark
    scope: str | None
    home: Path

    def mark(self) -> str:
        return f"{self.pid}:{self.scope or ''}:{self.home}"


def is_governed() -> bool:
    return MARK in os.environ


def inherited() -> Lineage | None:
    """The home and scope that this process must keep. A mark of its own does not bind it."""
    found = fastpath.inherited()
    return Lineage(found[0], found[1], Path(found[2])) if found else None


def mark_for(home: Path, scope: str | None) -> str:
    parent = inherited()
    if parent is None:
        return Lineage(os.getpid(), scope, home).mark()
    return parent._replace(scope=parent.scope or scope).mark()
