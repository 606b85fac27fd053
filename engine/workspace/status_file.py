"""A file that the watch rewrites on every pass, so that others can tell whether it runs."""

from contextlib import suppress

import msgspec

from killgate.core import files
from killgate.core.home import Home
from killgate.engine.records.health import Reading
from killgate.lever import processes
from killgate.lever.processes import Process

FILE = "watch.json"


class WatchStatus(msgspec.Struct, frozen=True):
    """What the watch last wrote about itself."""

    process: Process | None  # None once it has stopped
    boot: str  # identifies the machine's boot, since process ids repeat after a restart
    at: float
    every: float  # seconds between passes
    problem: str = ""  # why it cannot do its work
    probed: dict[str, Reading] = {}  # fresher than the last health record

    def is_alive(self) -> bool:
        """Whether the watch's process is still running."""
        return bool(self.process and self.boot == processes.boot() and self.process.is_alive())

    def is_late(self, now: float) -> bool:
        """Whether the watch has missed more than two passes, and so seems stuck."""
        return abs(now - self.at) > 2 * self.every + 30


def read(home: Home) -> WatchStatus | None:
    """Return what the watch last wrote, or None if there is no readable file."""
    try:
        return msgspec.json.decode((home.path / FILE).read_bytes(), type=WatchStatus)
    except (OSError, msgspec.DecodeError):
        return None


def write(home: Home, status: WatchStatus) -> None:
    """Replace the file. It is not flushed to disk, since the next pass writes it again."""
    with suppress(OSError):  # on a full disk the watch goes on, and looks late
        files.replace(home.path / FILE, msgspec.json.encode(status), durable=False)
