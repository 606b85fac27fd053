"""Records that the lever wants written. The ledger's next writer takes them in."""

import json
import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from killgate.core import files, identity
from killgate.core.home import Home
from killgate.lever import flags
from killgate.lever.flags import Hold

_BETWEEN = "~"


class Spooled(NamedTuple):
    name: str
    kind: str
    scope: str
    actor: str
    data: dict[str, Any]  # has `at`, the time when it happened


def put(home: Home, kind: str, scope: str, data: Mapping[str, object]) -> str | None:
    """The entry's name. Never raises: nothing that the lever does may depend on being recorded."""
    entry = {
        "kind": kind,
        "scope": scope,
        "actor": identity.user(),
        "data": {"at": time.time(), **data},
    }
    name = f"{time.time_ns():020}-{os.urandom(4).hex()}.{kind}"
    try:
        # A reason or a command may hold bytes that are not UTF-8.
        content = json.dumps(entry, ensure_ascii=False).encode(errors="replace")
        home.spool.mkdir(mode=0o700, exist_ok=True)
        files.replace(home.spool / name, content, durable=kind == "resume")
    except OSError:
        return None
    return name


def put_hold(home: Home, kind: str, hold: Hold, **more: object) -> str | None:
    """A full disk still takes an empty file, so there the name carries all but the reasons."""
    if name := put(home, kind, hold.scope, {"hold": hold._asdict(), **more}):
        return name
    facts = (f"{time.time_ns():020}", hold.scope, hold.id, hold.kind, hold.who, hold.when)
    name = f"{_BETWEEN.join(map(str, (*facts, identity.user())))}.{kind}"
    try:
        (home.spool / name).touch(0o600)
        files.sync(home.spool)
    except (OSError, ValueError):
        return None
    return name


def names(home: Home) -> list[str]:
    """Oldest first."""
    try:
        return sorted(name for name in os.listdir(home.spool) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def read(home: Home, name: str) -> Spooled | None:
    """None if it has just been taken in, or was torn by a loss of power."""
    try:
        if _BETWEEN in name:
            return _from_name(name)
        entry = json.loads((home.spool / name).read_bytes())
        kind, scope, actor = (str(entry[field]) for field in ("kind", "scope", "actor"))
        return Spooled(name, kind, scope, actor, {**entry["data"]})
    except (OSError, ValueError, KeyError, TypeError):
        return None


def waiting(home: Home) -> list[Spooled]:
    return [entry for name in names(home) if (entry := read(home, name))]


def holds(home: Home, kind: str) -> list[Hold]:
    """Those that the waiting pauses, or the waiting resumes, are about."""
    entries = (read(home, name) for name in names(home) if name.endswith(f".{kind}"))
    found = (flags.parse(json.dumps(e.data.get("hold")), e.scope) for e in entries if e)
    return [hold for hold in found if hold]


def discard(home: Home, name: str) -> None:
    (home.spool / name).unlink(missing_ok=True)


def _from_name(name: str) -> Spooled:
    facts, _, kind = name.rpartition(".")
    at, scope, hold_id, hold_kind, who, when, actor = facts.split(_BETWEEN)
    why = "(the disk was too full to keep the reason)"
    hold = (hold_id, scope, hold_kind, who, why, float(when), identity.host())
    data = {"at": int(at) / 1e9, "hold": dict(zip(Hold._fields, hold, strict=True))}
    return Spooled(name, kind, scope, actor, data)
