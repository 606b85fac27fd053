"""Tell a question whose caller waits now from one whose caller waited and has gone.

A caller holds a lock on a file in `waiters/` while it waits. The system drops that lock however the
caller ends. This is only ever shown: no decision depends on it.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from killgate.core.home import Home
from killgate.engine.records.escalations import PENDING
from killgate.store.reader import Reader

CallerState = Literal["waiting", "gone"]
_FOLDER = "waiters"


class Waiter:
    """Shows which escalation this caller waits for, until its `with` block ends."""

    def __init__(self, home: Home) -> None:
        self._folder = home.path / _FOLDER
        self._escalation = ""
        self._file: BinaryIO | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._leave()

    def show(self, escalation: str, reader: Reader) -> None:
        """Take the lock, and clear away what callers left for questions that are settled."""
        if escalation == self._escalation:
            return
        pending = {escalation, *reader.members(PENDING)}
        self._leave()
        self._escalation = escalation
        with suppress(OSError):  # the caller can wait just as well unseen
            self._folder.mkdir(mode=0o700, exist_ok=True)
            path = self._folder / f"{escalation}.{os.urandom(4).hex()}"
            self._file = path.open("wb")
            fcntl.flock(self._file, fcntl.LOCK_EX)
            for other in self._folder.iterdir():
                if other.stem not in pending and not _is_locked(other):
                    other.unlink(missing_ok=True)

    def _leave(self) -> None:
        if self._file:
            self._file.close()


def states(home: Home | None) -> dict[str, CallerState]:
    """How the callers on this host stand, by escalation. One that never waited is left out."""
    found: dict[str, CallerState] = {}
    for path in (home.path / _FOLDER).glob("e*.*") if home else ():
        with suppress(OSError):
            if found.get(path.stem) != "waiting":
                found[path.stem] = "waiting" if _is_locked(path) else "gone"
    return found


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
