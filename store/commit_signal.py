"""Writers ring after they commit; each listener owns a FIFO. A ring is only a cue to reread.

Watching the database's files will not do: their events come before a commit is visible.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path


def notify_commit(folder: Path | str) -> None:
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
        with suppress(OSError):  # full: it has been rung already
            os.write(descriptor, b".")
        os.close(descriptor)


class CommitListener:
    """One listener's FIFO. Where none can be made it never rings, and polling has to serve."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.getpid()}-{os.urandom(4).hex()}"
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
        return self._descriptor

    def wait(self, seconds: float) -> bool:
        import select

        waiting = select.poll()
        waiting.register(self._descriptor, select.POLLIN)
        rung = bool(waiting.poll(max(0.0, seconds) * 1000))
        self.quiet()
        return rung

    def quiet(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 1 << 16)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        while self._descriptors:
            os.close(self._descriptors.pop())
