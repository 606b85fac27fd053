"""Records that the lever wants written. The ledger's next writer takes them in."""

import json
import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from killgate.lever import files, identity
from killgate.lever.home import Home


class Spooled(NamedTuple):
    name: str
    kind: str
    scope: str
    actor: str
    data: dict[str, Any]  # has `at`, the time when it happened


def put(home: Home, kind: str, scope: str, data: Mapping[str, object]) -> bool:
    """Never raises: nothing that the lever does may depend on being recorded."""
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
        files.replace(home.spool / name, content, durable=kind == "resume")
    except OSError:
        return False
    return True


def names(home: Home) -> list[str]:
    """Oldest first."""
    try:
        return sorted(name for name in os.listdir(home.spool) if not name.startswith("."))
    except FileNotFoundError:
        return []


def read(home: Home, name: str) -> Spooled | None:
    """None if it has just been taken in, or was torn by a loss of power."""
    try:
        entry = json.loads((home.spool / name).read_bytes())
        kind, scope, actor = (str(entry[field]) for field in ("kind", "scope", "actor"))
        return Spooled(name, kind, scope, actor, {**entry["data"]})
    except (OSError, ValueError, KeyError, TypeError):
        return None


def waiting(home: Home) -> list[Spooled]:
    return [entry for name in names(home) if (entry := read(home, name))]


def discard(home: Home, name: str) -> None:
    (home.spool / name).unlink(missing_ok=True)
