"""The variable that marks a process as governed, because killgate or a Governor started it.

It keeps the process to its parent's home and scope, and bars it from the operator's commands.
"""

import os
from pathlib import Path
from typing import NamedTuple

from killgate.core import fastpath
from killgate.core.fastpath import MARK as MARK

TOKEN = "KILLGATE_TOKEN"  # the operator's credential, which a governed process never inherits


class GovernedMark(NamedTuple):
    """What the mark says: the home and scope that a governed process must keep."""

    pid: int  # of the process that set the mark
    scope: str | None
    home: Path

    def encoded(self) -> str:
        """Return it as the variable's value."""
        return f"{self.pid}:{self.scope or ''}:{self.home}"


def is_governed() -> bool:
    """Whether this process has the mark, inherited or set by itself."""
    return MARK in os.environ


def inherited() -> GovernedMark | None:
    """Return the mark that binds this process, if any. One that it set itself does not."""
    fields = fastpath.inherited()
    if fields is None:
        return None
    pid, scope, home = fields
    return GovernedMark(pid, scope, Path(home))


def mark_for(home: Path, scope: str | None) -> str:
    """Return the mark for a child. An inherited home and scope are passed on unchanged."""
    parent = inherited()
    if parent is None:
        return GovernedMark(os.getpid(), scope, home).encoded()
    return parent._replace(scope=parent.scope or scope).encoded()
