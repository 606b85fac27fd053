"""Wake the processes on this machine that wait for the ledger to change.

Each listener has a FIFO in one folder, and a writer puts a byte in each after it commits. That only
tells a listener to read the ledger again. Watching the database's files would not do, since their
events come before a commit is visible.
"""

import errno
import os
import select
from contextlib import suppress
from pathlib import Path


def notify_commit(folder: Path | str) -> None:
    """Wake every listener, and delete the FIFOs of those that have died. It never raises."""
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        if name.startswith("."):
            continue
        try:
            # The listener keeps its FIFO open, so a failure to open means that it died.
            descriptor = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO:
                with suppress(OSError):
                    os.unlink(f"{folder}/{name}")
            continue
        with suppress(OSError):  # if the FIFO is full, the listener will wake anyway
            os.write(descriptor, b".")
        os.close(descriptor)


class CommitListener:
    """Waits for commits. If its FIFO cannot be made it hears none, so callers poll as well."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.getpid()}-{os.urandom(4).hex()}"
        # Writers skip a hidden name, so none takes the FIFO for dead before we have opened it.
        draft = folder / f".{self._path.name}"
        try:
            os.mkfifo(draft, 0o600)
            self._descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
            os.rename(draft, self._path)
            self._descriptors = [self._descriptor]
        except OSError:
            self._descriptors = list(os.pipe())
            self._descriptor = self._descriptors[0]
            os.set_blocking(self._descriptor, False)

    def __enter__(self) -> "CommitListener":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fileno(self) -> int:
        """Return a descriptor that is readable after a commit, for an event loop."""
        return self._descriptor

    def wait(self, seconds: float) -> bool:
        """Wait at most `seconds` for a commit, and return whether there was one."""
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        committed = bool(poller.poll(max(0.0, seconds) * 1000))
        self.quiet()
        return committed

    def quiet(self) -> None:
        """Discard the signals that have arrived, so that the next wait is for a new commit."""
        with suppress(BlockingIOError):
            os.read(self._descriptor, 1 << 16)

    def close(self) -> None:
        """Stop listening, and delete the FIFO."""
        with suppress(OSError):
            self._path.unlink()
        while self._descriptors:
            os.close(self._descriptors.pop())
