"""What a process inherits when killgate or a Governor started it."""

import json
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


def operators_variables(home: Path) -> tuple[str, ...]:
    """The token, and a shared ledger's URL where it overrides the one in secrets.env."""
    try:
        url_env = json.loads((home / fastpath.MEMBERSHIP).read_bytes())["url_env"]
        if url_env in os.environ:
            from dotenv import dotenv_values

            if dotenv_values(home / fastpath.SECRETS, encoding="utf-8-sig").get(url_env):
                return TOKEN, url_env
    except (OSError, ValueError, KeyError):
        pass
    return (TOKEN,)


def child_environment(home: Path, scope: str | None) -> dict[str, str]:
    """For anything that killgate starts: marked, and with nothing of the operator's."""
    withheld = operators_variables(home)
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    return environment | {MARK: mark_for(home, scope), "KILLGATE_HOME": str(home)}
