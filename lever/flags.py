"""Read the pause flags, and the holds that they list.

A flag is a file in the home: PAUSED for everything, or PAUSED.<scope>. Its existence alone means
"paused", so `touch` works too. Each line in it is a hold, which says who paused and why.
"""

import json
import os
import stat
import time
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from killgate.core import fastpath, identity
from killgate.core.fastpath import obeyed as obeyed
from killgate.core.home import FLAG, GLOBAL, Home, is_scope
from killgate.core.text import clipped

HoldKind = Literal["operator", "kill", "budget", "dead-man", "runaway"]
MAX_REASON = 1000
_MAX_FLAG_BYTES = 8_000_000
_BY_HAND = "file-"  # begins the id of a hold that stands for a flag made by hand
_LATEST_TIME = 1e11  # a later `when` is not a time in seconds


class Hold(NamedTuple):
    """One reason for a pause. A flag stays set until all of its holds are lifted."""

    id: str
    scope: str
    kind: HoldKind
    who: str
    why: str
    when: float
    host: str

    @classmethod
    def new(
        cls, scope: str, why: str, kind: HoldKind = "operator", when: float | None = None
    ) -> "Hold":
        """Make a hold with a new id, set from this host."""
        return cls(
            id=os.urandom(6).hex(),
            scope=scope,
            kind=kind,
            who=identity.user() if kind == "operator" else "killgate",
            why=clipped(why, MAX_REASON).encode(errors="replace").decode(),
            when=time.time() if when is None else when,
            host=identity.host(),
        )

    @property
    def by_hand(self) -> bool:
        """Whether it stands for a flag made with `touch` or the like."""
        return self.id.startswith(_BY_HAND)


def is_set(home: Home, scope: str) -> bool:
    """Whether this one flag exists."""
    return fastpath.is_set(home.path, scope)


def is_paused(home: Home, scope: str | None) -> bool:
    """Whether work in `scope` is paused. Raises if the home cannot be read."""
    return fastpath.is_paused(home.path, scope)


def holds_over(home: Home, scope: str | None) -> list[Hold]:
    """Return the holds that pause work in `scope`. The list is empty only if it is not paused."""
    holds = [hold for name in obeyed(scope) for hold in holds_on(home, name)]
    if not holds:
        home.require()
    return holds


def all_holds(home: Home) -> list[Hold]:
    """Return the holds on every flag, starting with the global one."""
    home.require()
    prefix = f"{FLAG}."
    suffixes = (
        name.removeprefix(prefix) for name in os.listdir(home.path) if name.startswith(prefix)
    )
    scopes = sorted(name for name in suffixes if is_scope(name) and name != GLOBAL)
    return [hold for scope in (GLOBAL, *scopes) for hold in holds_on(home, scope)]


def holds_on(home: Home, scope: str) -> list[Hold]:
    """Return the holds on one flag. A flag that exists has at least one, however it was made."""
    if not is_set(home, scope):
        return []
    holds, notes = [], []
    for line in _content(holds_file(home, scope)).splitlines():
        if hold := parse(line, scope):
            holds.append(hold)
        elif line.strip():
            notes.append(line.strip())
    if holds and not notes:
        return holds
    try:
        status = os.lstat(home.flag(scope))
    except FileNotFoundError:
        return holds
    by_hand = Hold(
        id=f"{_BY_HAND}{status.st_ino:x}-{status.st_mtime_ns:x}",
        scope=scope,
        kind="operator",
        who="unknown",
        why=clipped(" ".join(notes), MAX_REASON) or "the flag file was made by hand",
        when=status.st_mtime,
        host=identity.host(),
    )
    return [*holds, by_hand]


def holds_file(home: Home, scope: str) -> Path:
    """Return the file that lists a flag's holds: the flag, or a file in it if it is a folder."""
    flag = home.flag(scope)
    return flag / "holds" if os.path.isdir(flag) and not os.path.islink(flag) else flag


def parse(line: str, scope: str) -> Hold | None:
    """Read one line of a flag file. Returns None if it is not a well-formed hold."""
    try:
        hold = Hold(**json.loads(line))._replace(scope=scope)
    except (ValueError, TypeError, RecursionError):
        return None
    has_texts = all(isinstance(text, str) for text in (hold.id, hold.who, hold.why, hold.host))
    has_time = isinstance(hold.when, int | float) and 0 <= hold.when < _LATEST_TIME
    return hold if has_texts and has_time and hold.kind in get_args(HoldKind) else None


def _content(path: Path) -> str:
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):  # opening a FIFO would hang
            return ""
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(_MAX_FLAG_BYTES)
    except OSError:
        return ""
