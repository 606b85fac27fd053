"""Where the home is, and what it holds."""

import os
from pathlib import Path

from killgate.core import fastpath
from killgate.core.fastpath import FLAG as FLAG
from killgate.core.fastpath import FLEET as FLEET
from killgate.core.fastpath import GLOBAL as GLOBAL
from killgate.core.fastpath import MAX_SCOPE_LENGTH as MAX_SCOPE_LENGTH
from killgate.core.fastpath import checked_scope as checked_scope
from killgate.core.fastpath import is_scope as is_scope

MAIN = "main"


class Home:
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
        self.spare = path / "spare"
        self.spool = path / "spool"
        self.jobs = path / "jobs"
        self.bells = path / "bells"
        self.verdicts = path / "verdicts"

    @classmethod
    def named(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """The home that was asked for, whether or not it exists."""
        return cls(Path(fastpath.named_home(explicit)))

    @classmethod
    def find(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """The valid home to work in. A governed process keeps the one that it inherited."""
        return cls(Path(fastpath.find_home(explicit)))

    def require(self) -> None:
        fastpath.require_home(self.path)

    def flag(self, scope: str) -> Path:
        return self.path / fastpath.flag_name(scope)
