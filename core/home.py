"""The home: the folder that holds the flags, the config and the ledger."""

import os
from pathlib import Path

from killgate.core import fastpath
from killgate.core.fastpath import FLAG as FLAG
from killgate.core.fastpath import FLEET as FLEET
from killgate.core.fastpath import GLOBAL as GLOBAL
from killgate.core.fastpath import MAX_SCOPE_LENGTH as MAX_SCOPE_LENGTH
from killgate.core.fastpath import checked_scope as checked_scope
from killgate.core.fastpath import is_scope as is_scope

MAIN = "main"  # the scope of work that names none


class Home:
    """The paths of a home's files. Making one reads and creates nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.marker = path / fastpath.MARKER
        self.config = path / "killgate.toml"
        self.applied = path / fastpath.APPLIED
        self.secrets = path / fastpath.SECRETS
        self.token = path / "token.sha256"
        self.ledger = path / "ledger.db"
        self.ledger_lock = path / "ledger.lock"
        self.head = path / "ledger.head"
        self.membership = path / fastpath.MEMBERSHIP
        self.spare = path / "spare"  # disk blocks that are kept for a flag on a full disk
        self.spool = path / "spool"
        self.jobs = path / "jobs"
        self.bells = path / "bells"  # a FIFO for each process that waits for commits
        self.verdicts = path / "verdicts"

    @classmethod
    def named(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """Return the home that was asked for, whether or not it exists."""
        return cls(Path(fastpath.named_home(explicit)))

    @classmethod
    def find(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """Return a valid home to work in. A governed process must keep the one it inherited."""
        return cls(Path(fastpath.find_home(explicit)))

    def require(self) -> None:
        """Raise unless `killgate init` has made a home here."""
        fastpath.require_home(self.path)

    def flag(self, scope: str) -> Path:
        """Return the path of the file that pauses a scope."""
        return self.path / fastpath.flag_name(scope)
