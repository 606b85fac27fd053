"""Look at processes, and tell one from a stranger that was given its pid.

Linux is read through /proc, as importing psutil would take longer than a whole pause.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

HAS_PROC = sys.platform == "linux"


class Process(NamedTuple):
    pid: int
    born: int  # in hundredths of a second, on a clock that nobody sets

    def is_alive(self) -> bool:
        return identify(self.pid) == self

    def send(self, signal: int) -> bool:
        """False if it has gone, or is not ours to signal."""
        with suppress(ProcessLookupError, PermissionError):
            if self.is_alive():
                os.kill(self.pid, signal)
                return True
        return False


class Seen(NamedTuple):
    process: Process
    parent: int
    group: int
    stopped: bool


def identify(pid: int) -> Process | None:
    """None once it has ended, even if nobody has reaped it yet."""
    seen = look(pid)
    return seen.process if seen else None


def look(pid: int) -> Seen | None:
    return _look_in_proc(pid) if HAS_PROC else _look_with_psutil(pid)


def everything() -> list[Seen]:
    if HAS_PROC:
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    else:
        import psutil

        pids = psutil.pids()
    return [seen for pid in pids if (seen := look(pid))]


def ancestors() -> Iterator[Process]:
    pid = os.getppid()
    while pid and (seen := look(pid)):
        yield seen.process
        pid = seen.parent


def command_line(pid: int) -> list[str]:
    if HAS_PROC:
        return os.fsdecode(_proc_file(f"{pid}/cmdline")).split("\0")
    import psutil

    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error:
        return []


def age(process: Process) -> float:
    """The seconds since it started, any that the machine slept included."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME) - process.born / 100
    return abs(time.time() - process.born / 100)


def variable_at_start(name: str) -> str | None:
    """Its value as this process was given it, before Python could change it."""
    if not HAS_PROC:
        import psutil

        return psutil.Process().environ().get(name)
    pairs = (pair.partition("=") for pair in os.fsdecode(_proc_file("self/environ")).split("\0"))
    return next((value for key, _, value in pairs if key == name), None)


def has_write_lock(pid: int, prefix: str) -> bool:
    """On a file whose path starts so. Only Linux tells."""
    with suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd") if HAS_PROC else ():
            is_ours = os.readlink(f"/proc/{pid}/fd/{number}").startswith(prefix)
            if is_ours and b" WRITE " in _proc_file(f"{pid}/fdinfo/{number}"):
                return True
    return False


def namespace() -> int:
    """Tells a container from its host, since neither sees the other's process ids."""
    try:
        return os.stat("/proc/self/ns/pid").st_ino
    except OSError:
        return 0


def boot() -> str:
    """Linux counts `born` from the boot, so there a process is only known within one."""
    return _proc_file("sys/kernel/random/boot_id").decode()[:8] if HAS_PROC else ""


def _look_in_proc(pid: int, thread: str = "") -> Seen | None:
    fields = _proc_file(f"{pid}{thread}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    if fields[0] not in b"ZX":
        process = Process(pid, int(fields[19]))
        stopped = fields[0] in b"Tt"
        if stopped and int(fields[17]) > 1 and not thread:
            stopped = _every_thread_is_stopped(pid)
        return Seen(process, int(fields[1]), int(fields[2]), stopped)
    if int(fields[17]) > 1 and not thread:  # its first thread has ended, and others go on
        with suppress(OSError):
            for other in os.listdir(f"/proc/{pid}/task"):
                if seen := _look_in_proc(pid, f"/task/{other}"):
                    return seen._replace(process=Process(pid, int(fields[19])))
    return None


def _every_thread_is_stopped(pid: int) -> bool:
    """One that waits for the ledger's lock could still take it on its way to stopping."""
    try:
        threads = [_look_in_proc(pid, f"/task/{name}") for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return True
    return all(seen.stopped for seen in threads if seen)


def _proc_file(name: str) -> bytes:
    try:
        with open(f"/proc/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _look_with_psutil(pid: int) -> Seen | None:
    import psutil

    try:
        found = psutil.Process(pid)
        if (status := found.status()) == psutil.STATUS_ZOMBIE:
            return None
        # On macOS, create_time() moves when the clock is set. The time by which psutil itself
        # tells processes apart does not, but has no public name.
        _, started = found._ident  # type: ignore[attr-defined]
        process = Process(pid, round((started or found.create_time()) * 100))
        return Seen(process, found.ppid(), os.getpgid(pid), status == psutil.STATUS_STOPPED)
    except (psutil.Error, ProcessLookupError, PermissionError):
        return None
