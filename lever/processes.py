"""Look at processes, and tell each one from a later process that was given the same pid.

On Linux this reads /proc, since importing psutil would take longer than a whole pause. Other
systems use psutil.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

HAS_PROC = sys.platform == "linux"
# Places in /proc/PID/stat, counted from the field after the program's name.
_STATE, _PARENT, _GROUP, _THREADS, _START_TIME = 0, 1, 2, 17, 19


class Process(NamedTuple):
    """One process, identified by its pid together with its start time."""

    pid: int
    born: int  # in hundredths of a second; setting the system's clock does not change it

    def is_alive(self) -> bool:
        """Whether this very process still runs, and not another with its pid."""
        return identify(self.pid) == self

    def is_stopped(self) -> bool:
        """Whether this very process still exists, and is stopped."""
        info = inspect(self.pid)
        return info is not None and info.process == self and info.stopped

    def send(self, signal: int) -> bool:
        """Send it a signal. Returns False if it has gone, or we may not signal it."""
        with suppress(ProcessLookupError, PermissionError):
            if self.is_alive():
                os.kill(self.pid, signal)
                return True
        return False


class ProcessInfo(NamedTuple):
    """A process as it was when we looked, with its parent's pid and its process group."""

    process: Process
    parent: int
    group: int
    stopped: bool


def identify(pid: int) -> Process | None:
    """Return the process with this pid, or None if it has ended, even if it is not yet reaped."""
    info = inspect(pid)
    return info.process if info else None


def inspect(pid: int) -> ProcessInfo | None:
    """Return the present state of the process with this pid, or None if it has ended."""
    return _look_in_proc(pid) if HAS_PROC else _look_with_psutil(pid)


def all_pids() -> list[int]:
    """Return the pid of every process on the machine."""
    if HAS_PROC:
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    import psutil

    return psutil.pids()


def list_all(pids: Iterable[int] | None = None) -> list[ProcessInfo]:
    """Return the state of every process on the machine, or of those with these pids."""
    return [info for pid in (all_pids() if pids is None else pids) if (info := inspect(pid))]


def has_children() -> bool:
    """Whether this process has a child. Asking this way collects none that has exited."""
    if sys.platform != "linux":
        return True
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def ancestors() -> Iterator[Process]:
    """Yield this process's parent, then that one's parent, and so on."""
    pid = os.getppid()
    while pid and (info := inspect(pid)):
        yield info.process
        pid = info.parent


def command_line(pid: int) -> list[str]:
    """Return the words that a process was started with, or none if they cannot be read."""
    if HAS_PROC:
        return os.fsdecode(proc_file(f"{pid}/cmdline")).split("\0")
    import psutil

    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error:
        return []


def age(process: Process) -> float:
    """Return the seconds since a process started, including any that the machine slept."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME) - process.born / 100
    return abs(time.time() - process.born / 100)


def variable_at_start(name: str) -> str | None:
    """Return an environment variable as this process was given it, before Python changed it."""
    if not HAS_PROC:
        import psutil

        return psutil.Process().environ().get(name)
    pairs = (pair.partition("=") for pair in os.fsdecode(proc_file("self/environ")).split("\0"))
    return next((value for key, _, value in pairs if key == name), None)


def has_write_lock(pid: int, prefix: str) -> bool:
    """Whether a process has a write lock on a file whose path starts with `prefix`.

    Only Linux shows this, so elsewhere the answer is always False.
    """
    files = open_files(pid).items()
    return any(
        b" WRITE " in locks(pid, number) for number, path in files if path.startswith(prefix)
    )


def open_files(pid: int) -> dict[str, str]:
    """Map each of a process's descriptors to what it leads to. Only Linux shows this."""
    targets = {}
    with suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd") if HAS_PROC else ():
            with suppress(OSError):  # it was closed meanwhile
                targets[number] = os.readlink(f"/proc/{pid}/fd/{number}")
    return targets


def locks(pid: int, number: str) -> bytes:
    """Return Linux's lines on the locks that a process has through one descriptor, if any."""
    return proc_file(f"{pid}/fdinfo/{number}").partition(b"\nlock:")[2]


def has_pending(pid: int, signal: int) -> bool:
    """Whether a signal waits for a stopped process. Only Linux shows this."""
    mask, *_ = proc_file(f"{pid}/status").partition(b"\nShdPnd:")[2].split() or [b"0"]
    return bool(int(mask, 16) >> (signal - 1) & 1)


def proc_file(name: str) -> bytes:
    """Return the content of a file in /proc, or nothing if its process has gone."""
    try:
        with open(f"/proc/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def namespace() -> int:
    """Return the id of our pid namespace, which tells a container from its host."""
    try:
        return os.stat("/proc/self/ns/pid").st_ino
    except OSError:
        return 0


def boot() -> str:
    """Return an id for this boot. Linux counts `born` from the boot, so it can repeat later."""
    return proc_file("sys/kernel/random/boot_id").decode()[:8] if HAS_PROC else ""


def _look_in_proc(pid: int, thread: str = "") -> ProcessInfo | None:
    """Read the state of a process, or of one `thread` of it, given as "/task/ID"."""
    fields = proc_file(f"{pid}{thread}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    process = Process(pid, int(fields[_START_TIME]))
    has_other_threads = not thread and int(fields[_THREADS]) > 1
    if fields[_STATE] not in b"ZX":  # neither a zombie nor dead
        stopped = fields[_STATE] in b"Tt"
        if stopped and has_other_threads:
            stopped = _every_thread_is_stopped(pid)
        return ProcessInfo(process, int(fields[_PARENT]), int(fields[_GROUP]), stopped)
    if has_other_threads:  # its first thread has ended, and the others go on
        with suppress(OSError):
            for other in os.listdir(f"/proc/{pid}/task"):
                if info := _look_in_proc(pid, f"/task/{other}"):
                    return info._replace(process=process)
    return None


def _every_thread_is_stopped(pid: int) -> bool:
    """Check each thread, since one that has yet to stop could still take the ledger's lock."""
    try:
        threads = [_look_in_proc(pid, f"/task/{name}") for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return True
    return all(info.stopped for info in threads if info)


def _look_with_psutil(pid: int) -> ProcessInfo | None:
    import psutil

    try:
        found = psutil.Process(pid)
        if (status := found.status()) == psutil.STATUS_ZOMBIE:
            return None
        # On macOS, create_time() moves when the clock is set. The time by which psutil itself
        # tells processes apart does not, but has no public name.
        _, started = found._ident  # type: ignore[attr-defined]
        process = Process(pid, round((started or found.create_time()) * 100))
        return ProcessInfo(process, found.ppid(), os.getpgid(pid), status == psutil.STATUS_STOPPED)
    except (psutil.Error, ProcessLookupError, PermissionError):
        return None
