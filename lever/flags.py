"""Read the flags. Existence is the signal; the holds inside only explain it."""

import json
import os
import stat
import time
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from killgate.core import fastpath, identity
from killgate.core.fastpath import obeyed as obeyed
from killgate.core.home import FLAG, GLOBAL, Home, is_scope

HoldKind = Literal["operator", "kill", "budget", "dead-man"]
MAX_REASON = 1000
_MAX_FLAG_BYTES = 8_000_000
_BY_HAND = "file-"


class Hold(NamedTuple):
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
        who = identity.user() if kind == "operator" else "killgate"
        when = time.time() if when is None else when
        why = why[:MAX_REASON].encode(errors="replace").decode()
        return cls(os.urandom(6).hex(), scope, kind, who, why, when, identity.host())

    @property
    def by_hand(self) -> bool:
        """Whether it stands for a flag made with `touch` or the like."""
        return self.id.startswith(_BY_HAND)


def is_set(home: Home, scope: str) -> bool:
    return fastpath.is_set(home.path, scope)


def is_paused(home: Home, scope: str | None) -> bool:
    """False only for a certain absence in a valid home."""
    return fastpath.is_paused(home.path, scope)


def holds_over(home: Home, scope: str | None) -> list[Hold]:
    """Why `scope` is paused; empty only if it is not."""
    found = [hold for name in obeyed(scope) for hold in holds_on(home, name)]
    if not found:
        home.require()
    return found


def all_holds(home: Home) -> list[Hold]:
    """The holds on every flag, the global one first."""
    home.require()
    suffixes = (n[len(FLAG) + 1 :] for n in os.listdir(home.path) if n.startswith(f"{FLAG}."))
    scopes = sorted(name for name in suffixes if is_scope(name) and name != GLOBAL)
    return [hold for scope in (GLOBAL, *scopes) for hold in holds_on(home, scope)]


def holds_on(home: Home, scope: str) -> list[Hold]:
    """The holds on one flag. A flag that exists has at least one, however it was made."""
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
        made = os.lstat(home.flag(scope))
    except FileNotFoundError:
        return holds
    why = " ".join(notes)[:MAX_REASON] or "the flag file was made by hand"
    name = f"{_BY_HAND}{made.st_ino:x}-{made.st_mtime_ns:x}"
    return [*holds, Hold(name, scope, "operator", "unknown", why, made.st_mtime, identity.host())]


def holds_file(home: Home, scope: str) -> Path:
    flag = home.flag(scope)
    return flag / "holds" if os.path.isdir(flag) and not os.path.islink(flag) else flag


def _content(path: Path) -> str:
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):  # opening a FIFO would hang
            return ""
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(_MAX_FLAG_BYTES)
    except OSError:
        return ""


def parse(line: str, scope: str) -> Hold | None:
    try:
        hold = Hold(**json.loads(line))._replace(scope=scope)
    except (ValueError, TypeError, RecursionError):
        return None
    worded = all(isinstance(word, str) for word in (hold.id, hold.who, hold.why, hold.host))
    dated = isinstance(hold.when, int | float) and 0 <= hold.when < 1e11
    return hold if worded and dated and hold.kind in get_args(HoldKind) else None
