"""Where the home is, and what it holds."""

import os
from pathlib import Path

from killgate.lever import glance
from killgate.lever.glance import FLAG as FLAG
from killgate.lever.glance import FLEET as FLEET
from killgate.lever.glance import GLOBAL as GLOBAL
from killgate.lever.glance import MAX_SCOPE_LENGTH as MAX_SCOPE_LENGTH
from killgate.lever.glance import checked_scope as checked_scope
from killgate.lever.glance import is_scope as is_scope

MAIN = "main"


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.marker = path / glance.MARKER
        self.config = path / "killgate.toml"
        self.applied = path / glance.APPLIED
        self.secrets = path / glance.SECRETS
        self.token = path / "token.sha256"
        self.ledger = path / "ledger.db"
        self.ledger_lock = path / "ledger.lock"
        self.head = path / "ledger.head"
        self.membership = path / glance.MEMBERSHIP
        self.spare = path / "spare"
        self.spool = path / "spool"
        self.jobs = path / "jobs"
        self.bells = path / "bells"
        self.verdicts = path / "verdicts"

    @classmethod
    def named(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """The home that was asked for, whether or not it exists."""
        return cls(Path(glance.named_home(explicit)))

    @classmethod
    def find(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """The valid home to work in. A governed process keeps the one that it inherited."""
        return cls(Path(glance.find_home(explicit)))

    def require(self) -> None:
        glance.require_home(self.path)

    def flag(self, scope: str) -> Path:
        return self.path / glance.flag_name(scope)
