"""Calls that wait for the ledger: one line each, written before the call runs.

A line is one append and is never synced, so it survives `kill -9` and costs microseconds. Lines go
to the file `current`, which is sealed under a name of its own when it is large or about to be read.
The ledger notes how far each sealed file has been taken in, and then the file is deleted.

Nobody ever waits here. An appender holds a shared lock, which only keeps its file from being
deleted under it. So a process that is frozen in mid-append holds up no other.
"""

import fcntl
import os
import time

from killgate.core import fastpath
from killgate.core.errors import KillgateError

FOLDER = "journal"
_CURRENT = "current"
_SEALED_AT = 1 << 20  # bytes
_MOST_TRIES = 100


def append(home: str, line: bytes) -> None:
    """Add one line. Raises KillgateError if it is not written whole: then the call must not run."""
    # The first line break ends whatever a full disk or a loss of power left of the line before.
    content = b"\n%b\n" % line
    try:
        for _ in range(_MOST_TRIES):
            if _try_append(home, content):
                return
        cause = "its file keeps being deleted"
    except OSError as error:
        cause = error.strerror or str(error)
    raise KillgateError(f"The call cannot be recorded in {home}/{FOLDER}: {cause}.")


def is_waiting(home: str) -> bool:
    """Whether there may be calls that the ledger lacks."""
    return bool(_names(home))


def seal(home: str) -> list[str]:
    """Seal the current file, and return the names of all the sealed ones, oldest first."""
    names = _names(home)
    if _CURRENT in names:
        _seal_current(home)
        names = _names(home)
    return sorted(name for name in names if name != _CURRENT)


def read(home: str, name: str, start: int) -> tuple[list[bytes], int]:
    """A sealed file's whole lines from an offset on, and the offset after them."""
    try:
        with open(f"{home}/{FOLDER}/{name}", "rb") as file:
            file.seek(start)
            content = file.read()
    except OSError:
        return [], start
    whole = content[: content.rfind(b"\n") + 1]
    return [line for line in whole.split(b"\n") if line], start + len(whole)


def discard(home: str, name: str, taken: int) -> None:
    """Delete a sealed file, unless a line has come after the offset `taken` or is on its way."""
    path = f"{home}/{FOLDER}/{name}"
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.seek(taken)
            if b"\n" not in file.read():
                os.unlink(path)
    except OSError:
        return  # the next writer tries again


def _try_append(home: str, content: bytes) -> bool:
    path = f"{home}/{FOLDER}/{_CURRENT}"
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except FileNotFoundError:
        fastpath.require_home(home)
        os.makedirs(f"{home}/{FOLDER}", 0o700, exist_ok=True)
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        found = os.fstat(descriptor)
        if found.st_nlink == 0:  # it was sealed, taken in and deleted since it was opened
            return False
        if os.write(descriptor, content) != len(content):
            raise OSError("the disk is full")
    except BlockingIOError:  # it is being deleted
        return False
    finally:
        os.close(descriptor)
    if found.st_size > _SEALED_AT:
        _seal_current(home)
    return True


def _seal_current(home: str) -> None:
    name = f"{time.time_ns():020}-{os.urandom(4).hex()}"
    try:
        os.rename(f"{home}/{FOLDER}/{_CURRENT}", f"{home}/{FOLDER}/{name}")
    except OSError:
        return  # another process has just sealed it, or the next one will


def _names(home: str) -> list[str]:
    try:
        return [name for name in os.listdir(f"{home}/{FOLDER}") if not name.startswith(".")]
    except OSError:
        return []
