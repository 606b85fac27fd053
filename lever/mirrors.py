"""Mirrors: flag files that other software already obeys, kept in step with killgate's flags.

A mirror is removed only if killgate wrote it and nothing has changed it since. To know that,
mirrors.json keeps the version of each file that killgate wrote.
"""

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
    """The state of one mirror file. `left` means that it is set though no pause needs it."""

    path: str
    state: State
    why: str = ""  # the reason for `missing` or `left`


def states(home: Home) -> list[Mirror]:
    """Return the mirrors that a pause needs now, and any that are set though none needs them."""
    try:
        needed = _needed(home)
    except KillgateError:
        return [_unknown(home)]
    mirrors = []
    for path, is_needed in needed.items():
        if os.path.lexists(path):
            mirrors.append(Mirror(path, "set" if is_needed else "left"))
        elif is_needed:
            mirrors.append(Mirror(path, "missing"))
    return mirrors


def sync(home: Home) -> list[Mirror]:
    """Write or remove each mirror to match the flags, and return what became of it.

    It never raises. The caller holds `flags_lock`.
    """
    before = _written_versions(home)
    try:
        needed = _needed(home)
    except KillgateError:
        with suppress(KillgateError, OSError):
            if not flags.all_holds(home):  # whatever the policy says, none is needed
                return _apply(home, {}, before)
        return [_unknown(home)]
    return _apply(home, needed, before)


def _apply(home: Home, needed: dict[str, bool], before: dict[str, str]) -> list[Mirror]:
    written = dict(before)
    outcomes = [
        _write(home, path, written) if needed.get(path) else _remove(home, path, written)
        for path in {**needed, **before}
    ]
    if written != before:
        with suppress(OSError):
            files.replace(_versions_file(home), json.dumps(written).encode())
    return [mirror for mirror in outcomes if mirror]


def _needed(home: Home) -> dict[str, bool]:
    """Return, for each mirror's path, whether a pause needs it now."""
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
            file.write(_content(home))
            os.fsync(file.fileno())
        written[path] = _version(path)
    except OSError as error:
        return Mirror(path, "missing", error.strerror or "")
    return Mirror(path, "set")


def _remove(home: Home, path: str, written: dict[str, str]) -> Mirror | None:
    """Remove a mirror if it is ours, and take it out of `written`."""
    version = written.pop(path, None)
    if not os.path.lexists(path):
        return None
    try:
        # One that was touched since we wrote it stands for somebody else's pause too.
        is_ours = _version(path) == version if version else _has_our_content(home, path)
        if not is_ours:
            if version:
                written[path] = version
            return Mirror(path, "left", "something else wrote it")
        os.unlink(path)
    except OSError as error:
        return Mirror(path, "left", error.strerror or "")
    return Mirror(path, "removed")


def _has_our_content(home: Home, path: str) -> bool:
    content = _content(home)
    return os.lstat(path).st_size == len(content) and Path(path).read_bytes() == content


def _content(home: Home) -> bytes:
    return b"Paused by killgate, from the home at %s\n" % os.fsencode(os.path.realpath(home.path))


def _version(path: str) -> str:
    status = os.lstat(path)
    return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"


def _versions_file(home: Home) -> Path:
    return home.path / "mirrors.json"


def _written_versions(home: Home) -> dict[str, str]:
    try:
        return {**json.loads(_versions_file(home).read_bytes())}
    except (OSError, ValueError, TypeError):
        return {}


def _unknown(home: Home) -> Mirror:
    return Mirror(str(home.applied), "missing", "unreadable, so no mirror is known")
