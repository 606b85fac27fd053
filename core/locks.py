"""Advisory locks that are waited for with a limit, and that die with their holder."""

import fcntl
import os
from pathlib import Path


class Lock:
    """`with Lock(path, seconds) as held:` goes on either way; the caller decides what that means.

    The path is a `.lock` file, which is made if need be, or a folder, which can be locked even on a
    full disk.
    """

    def __init__(self, path: Path, patience: float) -> None:
        self._path = path
        self._patience = patience
        self._descriptor: int | None = None

    def __enter__(self) -> bool:
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            if self._path.suffix != ".lock":  # a file must not take a missing folder's place
                raise
            descriptor = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not _queue_for(descriptor, self._patience):
                return False
        self._descriptor = descriptor
        return True

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            # Closing alone would not release it if a fork has copied the descriptor.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
            self._descriptor = None


def _queue_for(descriptor: int, patience: float) -> bool:
    """Wait in the kernel's queue, where polling would starve. Closes the descriptor on failure."""
    import threading

    if patience <= 0:
        os.close(descriptor)
        return False
    settled = threading.Lock()  # taken by whoever is first: the thread's success, or our giving up

    def wait() -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not settled.acquire(blocking=False):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    try:
        waiter.join(patience)
    except BaseException:
        if not settled.acquire(blocking=False):
            os.close(descriptor)
        raise
    return not settled.acquire(blocking=False)
