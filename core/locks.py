"""File locks that are waited for with a time limit, and are released if their holder dies."""

import fcntl
import os


class Lock:
    """An exclusive lock on a path, used as `with Lock(path, timeout) as held:`.

    The block runs whether or not the lock was acquired, and the caller decides what that means. The
    path is a `.lock` file, which is made if need be, or a folder, which can be locked even on a
    full disk.
    """

    def __init__(self, path: str | os.PathLike[str], timeout: float) -> None:
        self._path = os.fspath(path)
        self._timeout = timeout
        self._descriptor: int | None = None

    def __enter__(self) -> bool:
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            if not self._path.endswith(".lock"):  # a file must not take a missing folder's place
                raise
            descriptor = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not _wait_for(descriptor, self._timeout):
                return False
        self._descriptor = descriptor
        return True

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            # Closing alone would not release it if a fork has copied the descriptor.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
            self._descriptor = None


def _wait_for(descriptor: int, timeout: float) -> bool:
    """Wait for the lock, and return whether it was acquired. If not, the descriptor is closed.

    `flock` has no time limit, so a thread waits in it. Polling instead could starve under load.
    """
    import threading  # only here, since every job loads this module and few have to wait

    if timeout <= 0:
        os.close(descriptor)
        return False
    # The first to take this decides the outcome: the thread when it has the lock, or we when we
    # give up. If we gave up, the thread releases the lock as soon as it gets it.
    settled = threading.Lock()

    def wait() -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not settled.acquire(blocking=False):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    try:
        waiter.join(timeout)
    except BaseException:
        if not settled.acquire(blocking=False):
            os.close(descriptor)
        raise
    return not settled.acquire(blocking=False)
