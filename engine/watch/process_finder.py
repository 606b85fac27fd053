"""The probe that tells whether a process is running, by its pid file or by its name."""

import os
import re
from functools import lru_cache
from pathlib import Path

from killgate.core.shell import interpreters, launchers
from killgate.engine.records.health import Reading
from killgate.lever import processes
from killgate.lever.processes import Process

_START_TIME_SLACK = 5.0  # seconds; the system gives a process's start time only roughly


class ProcessFinder:
    """Looks for one process. It remembers what it found, since a search by name is slow."""

    def __init__(self, folder: Path, pid_file: str | None, name: str | None) -> None:
        self._pid_file = folder / os.path.expanduser(pid_file) if pid_file else None
        self._name = name or ""
        self._last_found: Process | None = None

    def reading(self) -> Reading:
        """Return `ok` with the process's id, or a reading that says why it was not found."""
        return _by_pid_file(self._pid_file) if self._pid_file else self._by_name()

    def _by_name(self) -> Reading:
        process = self._last_found
        if process is None or not process.is_alive():
            process = self._last_found = _oldest_named(self._name)
        if process is None:
            return _breach(f"no process is named {self._name}")
        return Reading("ok", process.pid)


def _by_pid_file(path: Path) -> Reading:
    try:
        # Opened without blocking, or a FIFO at this path would hang the probe.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            content = file.read(4096) or b""
            written_at = os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return _breach(f"there is no {path}")
    except OSError as error:
        return Reading("unknown", detail=f"cannot read {path}: {error.strerror}")
    words = content.decode("utf-8-sig", errors="replace").split()
    if not (words and re.fullmatch(r"[1-9][0-9]{0,8}", words[0])):
        return _breach(f"{path} holds no process id")
    pid = int(words[0])
    process = processes.identify(pid)
    if process is None:
        return _breach(f"process {pid} has ended")
    if _start_time(process) > written_at + _START_TIME_SLACK:
        return _breach(f"process {pid} has ended, and another has its id")
    return Reading("ok", process.pid)


def _oldest_named(name: str) -> Process | None:
    import psutil

    matches = (
        processes.identify(entry.pid)
        for entry in psutil.process_iter(["name", "cmdline"])
        if name in (entry.info["name"], *_program_names(entry.info["cmdline"] or []))
    )
    return min(filter(None, matches), key=lambda process: process.born, default=None)


def _program_names(argv: list[str]) -> list[str]:
    """List what a command line runs: its program, and that program's script or module.

    Other arguments do not count, so `vim bot.py` is not taken for `bot.py`.
    """
    names = argv[:1]
    while (launch := launchers.launch_of(argv)) and launch.launcher.direct:
        argv = launch.argv
        names += argv[:1]
    if invocation := interpreters.invocation_of(argv):
        names.append(invocation.script)
        if invocation.module:
            names += [invocation.module, invocation.module.replace(".", "/") + ".py"]
    return [*names, *map(os.path.basename, names)]


@lru_cache(maxsize=256)
def _start_time(process: Process) -> float:
    """Ask when a process started. The first answer is kept, as it shifts when the clock is set."""
    import psutil

    try:
        return psutil.Process(process.pid).create_time()
    except psutil.Error:
        return 0.0


def _breach(why: str) -> Reading:
    return Reading("breach", detail=why)
