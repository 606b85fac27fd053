"""Find a watched process, by its pid file or its name."""

import os
import re
from functools import lru_cache
from pathlib import Path

from killgate.core.shell import interpreters, launchers
from killgate.engine.sre.records import Reading
from killgate.lever import processes
from killgate.lever.processes import Process

_SLACK = 5.0  # a process's start is known only roughly on the wall clock


class Finder:
    """Remembers what it found, as looking through every process is the costly part."""

    def __init__(self, folder: Path, pid_file: str | None, name: str | None) -> None:
        self._pid_file = folder / os.path.expanduser(pid_file) if pid_file else None
        self._name = name or ""
        self._known: Process | None = None

    def __call__(self) -> Reading:
        found = self._by_file(self._pid_file) if self._pid_file else self._by_name(self._known)
        if isinstance(found, Reading):
            return found
        self._known = found
        return Reading("ok", found.pid)

    def _by_file(self, path: Path) -> Process | Reading:
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                content, written = file.read(4096) or b"", os.fstat(file.fileno()).st_mtime
        except FileNotFoundError:
            return _gone(f"there is no {path}")
        except OSError as error:
            return Reading("unknown", detail=f"cannot read {path}: {error.strerror}")
        first = content.decode("utf-8-sig", errors="replace").split()[:1]
        if not (first and re.fullmatch(r"[1-9][0-9]{0,8}", first[0])):
            return _gone(f"{path} holds no process id")
        process = processes.identify(int(first[0]))
        if process is None:
            return _gone(f"process {first[0]} has ended")
        if _started(process) > written + _SLACK:
            return _gone(f"process {first[0]} has ended, and another has its id")
        return process

    def _by_name(self, known: Process | None) -> Process | Reading:
        if known and known.is_alive():
            return known
        import psutil

        found = (
            processes.identify(one.pid)
            for one in psutil.process_iter(["name", "cmdline"])
            if self._name in (one.info["name"], *_program_names(one.info["cmdline"] or []))
        )
        oldest = min(filter(None, found), key=lambda process: process.born, default=None)
        return oldest or _gone(f"no process is named {self._name}")


def _program_names(words: list[str]) -> list[str]:
    """The program, and the script or module that it runs. An editor's argument is neither."""
    names = words[:1]
    while (launch := launchers.launch_of(words)) and launch.launcher.direct:
        words = launch.argv
        names += words[:1]
    if invocation := interpreters.invocation_of(words):
        names.append(invocation.script)
        if invocation.module:
            names += [invocation.module, invocation.module.replace(".", "/") + ".py"]
    return [*names, *map(os.path.basename, names)]


@lru_cache(maxsize=256)
def _started(process: Process) -> float:
    """Asked only once, because the answer moves when the clock is set."""
    import psutil

    try:
        return psutil.Process(process.pid).create_time()
    except psutil.Error:
        return 0.0


def _gone(why: str) -> Reading:
    return Reading("breach", detail=why)
