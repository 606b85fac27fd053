"""Flag files that other software already obeys, kept in step with ours."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import flags, policy_copy

State = Literal["set", "missing", "removed", "left"]


class Mirror(NamedTuple):
    path: str
    state: State
    why: str = ""  # it is missing, or was left


def look(home: Home) -> list[Mirror]:
    """The mirrors that a pause needs now, and any that are set with no pause to need them."""
    try:
        needed = _needed(home)
    except KillgateError:
        return [_unknown(home)]
    return [
        Mirror(path, "set" if needs else "left") if exists else Mirror(path, "missing")
        for path, needs in needed.items()
        if (exists := os.path.lexists(path)) or needs
    ]


def sync(home: Home) -> list[Mirror]:
    """Never raises. The caller holds `flags_lock`."""
    before = _written(home)
    try:
        needed = _needed(home)
    except KillgateError:
        with suppress(KillgateError, OSError):
            if not flags.all_holds(home):  # whatever the policy says, none is needed
                return _bring_about(home, {}, before)
        return [_unknown(home)]
    return _bring_about(home, needed, before)


def _bring_about(home: Home, needed: dict[str, bool], before: dict[str, str]) -> list[Mirror]:
    written = dict(before)
    done = [
        _write(home, path, written) if needed.get(path) else _remove(home, path, written)
        for path in {**needed, **before}
    ]
    if written != before:
        with suppress(OSError):
            files.replace(_list(home), json.dumps(written).encode())
    return [mirror for mirror in done if mirror]


def _needed(home: Home) -> dict[str, bool]:
    needed: dict[str, bool] = {}
    for scope, listed in policy_copy.read(home).mirrors.items():
        paused = flags.is_set(home, GLOBAL) or flags.is_set(home, scope)
        for path in map(os.path.expanduser, listed):
            needed[path] = paused or needed.get(path, False)
    return needed


def _write(home: Home, path: str, written: dict[str, str]) -> Mirror:
    if os.path.lexists(path):
        return Mirror(path, "set")
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb", buffering=0) as file, suppress(OSError):  # existence is the signal
            os.fchmod(file.fileno(), 0o644)  # its readers may be other users
            file.write(_stamp(home))
            os.fsync(file.fileno())
        written[path] = _version(path)
    except OSError as error:
        return Mirror(path, "missing", error.strerror or "")
    return Mirror(path, "set")


def _remove(home: Home, path: str, written: dict[str, str]) -> Mirror | None:
    version = written.pop(path, None)
    if not os.path.lexists(path):
        return None
    try:
        # One that was touched since we wrote it stands for somebody else's pause too.
        if not (_version(path) == version if version else _is_stamped(home, path)):
            if version:
                written[path] = version
            return Mirror(path, "left", "something else wrote it")
        os.unlink(path)
    except OSError as error:
        return Mirror(path, "left", error.strerror or "")
    return Mirror(path, "removed")


def _is_stamped(home: Home, path: str) -> bool:
    stamp = _stamp(home)
    return os.lstat(path).st_size == len(stamp) and Path(path).read_bytes() == stamp


def _stamp(home: Home) -> bytes:
    return b"Paused by killgate, from the home at %s\n" % os.fsencode(os.path.realpath(home.path))


def _version(path: str) -> str:
    found = os.lstat(path)
    return f"{found.st_ino}:{found.st_mtime_ns}:{found.st_size}"


def _list(home: Home) -> Path:
    return home.path / "mirrors.json"


def _written(home: Home) -> dict[str, str]:
    try:
        return {**json.loads(_list(home).read_bytes())}
    except (OSError, ValueError, TypeError):
        return {}


def _unknown(home: Home) -> Mirror:
    return Mirror(str(home.applied), "missing", "unreadable, so no mirror is known")
