"""The spool: records that the lever wants written, as files that wait in the home.

The lever must work without the ledger, so the ledger's next writer takes these in.
"""

import json
import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from killgate.core import files, identity
from killgate.core.home import Home
from killgate.lever import flags
from killgate.lever.flags import Hold

_SEPARATOR = "~"  # between the fields of an entry that is stored in its file's name


class Spooled(NamedTuple):
    """One entry of the spool, with the name of its file."""

    name: str
    kind: str
    scope: str
    actor: str
    data: dict[str, Any]  # has `at`, the time when it happened


def put(
    home: Home, kind: str, scope: str, data: Mapping[str, object], *, durable: bool = False
) -> str | None:
    """Add an entry, and return its name, or None if it could not be written.

    It never raises: nothing that the lever does may depend on being recorded.
    """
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
        files.replace(home.spool / name, content, durable=durable)
    except OSError:
        return None
    return name


def put_hold(home: Home, kind: str, hold: Hold, **more: object) -> str | None:
    """Add an entry for a pause or resume, like `put`.

    A full disk still takes an empty file, so there the name carries everything but the reasons.
    """
    data = {"hold": hold._asdict(), **more}
    if name := put(home, kind, hold.scope, data, durable=kind == "resume"):
        return name
    facts = (f"{time.time_ns():020}", hold.scope, hold.id, hold.kind, hold.who, hold.when)
    name = f"{_SEPARATOR.join(map(str, (*facts, identity.user())))}.{kind}"
    try:
        (home.spool / name).touch(0o600)
        files.sync(home.spool)
    except (OSError, ValueError):
        return None
    return name


def names(home: Home, kind: str = "") -> list[str]:
    """Return the names of the waiting entries, or of those of one kind, oldest first."""
    try:
        listed = os.listdir(home.spool)
    except (FileNotFoundError, NotADirectoryError):
        return []
    ending = f".{kind}" if kind else ""
    return sorted(name for name in listed if name.endswith(ending) and not name.startswith("."))


def read(home: Home, name: str) -> Spooled | None:
    """Read an entry. Returns None if it was just taken in, or was torn by a loss of power."""
    try:
        if _SEPARATOR in name:
            return _from_name(name)
        entry = json.loads((home.spool / name).read_bytes())
        kind, scope, actor = (str(entry[field]) for field in ("kind", "scope", "actor"))
        return Spooled(name=name, kind=kind, scope=scope, actor=actor, data={**entry["data"]})
    except (OSError, ValueError, KeyError, TypeError):
        return None


def waiting(home: Home, kind: str = "") -> list[Spooled]:
    """Return the entries that can be read, or those of one kind, oldest first."""
    return [entry for name in names(home, kind) if (entry := read(home, name))]


def holds(home: Home, kind: str) -> list[Hold]:
    """Return the holds of the waiting entries of one kind, "pause" or "resume"."""
    entries = waiting(home, kind)
    parsed = (flags.parse(json.dumps(entry.data.get("hold")), entry.scope) for entry in entries)
    return [hold for hold in parsed if hold]


def discard(home: Home, name: str) -> None:
    """Delete an entry, once it is on the ledger or no longer applies."""
    (home.spool / name).unlink(missing_ok=True)


def _from_name(name: str) -> Spooled:
    facts, _, kind = name.rpartition(".")
    at, scope, hold_id, hold_kind, who, when, actor = facts.split(_SEPARATOR)
    hold = {
        "id": hold_id,
        "scope": scope,
        "kind": hold_kind,
        "who": who,
        "why": "(the disk was too full to keep the reason)",
        "when": float(when),
        "host": identity.host(),
    }
    data = {"at": int(at) / 1e9, "hold": hold}
    return Spooled(name=name, kind=kind, scope=scope, actor=actor, data=data)
