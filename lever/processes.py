"""Tell a process from a stranger that was given its pid."""

import sys
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    born: int  # in hundredths of a second, on a clock that nobody sets

    def is_alive(self) -> bool:
        return identify(self.pid) == self


def identify(pid: int) -> Process | None:
    """None once it has ended, even if nobody has reaped it yet."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from boot, and the boot time moves when the clock is set.
        origin = psutil.boot_time() if sys.platform == "linux" else 0
        return Process(pid, round((process.create_time() - origin) * 100))
    except psutil.NoSuchProcess:
        return None
