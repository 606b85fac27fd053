"""Where the home is, and what it holds."""

import os
from pathlib import Path

from killgate.lever import lineage
from killgate.lever.errors import KillgateError

GLOBAL = "global"
MAIN = "main"
FLEET = "fleet"
FLAG = "PAUSED"
MAX_SCOPE_LENGTH = 64
_SCOPE_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")


def is_scope(name: str) -> bool:
    return 0 < len(name) <= MAX_SCOPE_LENGTH and _SCOPE_LETTERS.issuperset(name)


def checked_scope(name: str) -> str:
    if not is_scope(name):
        raise KillgateError(
            f"{name[:80]!r} is not a scope name. Use up to {MAX_SCOPE_LENGTH} lower-case "
            "letters, digits, _ and -."
        )
    return name


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.marker = path / "home-id"  # written last by `init`: a folder without it is no home
        self.config = path / "killgate.toml"
        self.applied = path / "applied.json"
        self.secrets = path / "secrets.env"
        self.token = path / "token.sha256"
        self.ledger = path / "ledger.db"
        self.ledger_lock = path / "ledger.lock"
        self.head = path / "ledger.head"
        self.spare = path / "spare"
        self.spool = path / "spool"
        self.jobs = path / "jobs"
        self.bells = path / "bells"
        self.verdicts = path / "verdicts"

    @classmethod
    def named(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """The home that was asked for, whether or not it exists."""
        parent = lineage.inherited()
        if explicit is not None and not os.fspath(explicit):
            raise KillgateError("The home's path is empty. Name a folder, or leave --home out.")
        chosen = explicit or os.environ.get("KILLGATE_HOME") or (parent and parent.home)
        return cls(Path(os.path.abspath(os.path.expanduser(chosen or "~/.killgate"))))

    @classmethod
    def find(cls, explicit: str | os.PathLike[str] | None = None) -> "Home":
        """The valid home to work in. A governed process keeps the one that it inherited."""
        home, parent = cls.named(explicit), lineage.inherited()
        if parent and os.path.realpath(parent.home) != os.path.realpath(home.path):
            raise KillgateError(
                f"This process is governed by the home at {parent.home}, "
                f"and cannot switch to {home.path}."
            )
        home.require()
        return home

    def require(self) -> None:
        try:
            os.stat(self.marker)
        except (FileNotFoundError, NotADirectoryError):
            raise KillgateError(
                f"There is no killgate home at {self.path}. Run `killgate init`, or pass --home."
            ) from None
        except OSError as error:
            raise KillgateError(f"Cannot read the home at {self.path}: {error.strerror}.") from None

    def flag(self, scope: str) -> Path:
        return self.path / (FLAG if scope == GLOBAL else f"{FLAG}.{checked_scope(scope)}")
