"""The processes that have a Governor open, each an empty file in the home's governors/ folder.

The mark in the environment does not reach a child that is given an environment of its own, such as
a copy made before the Governor was. That child is known by its ancestors. The exception is
one that is handed the token on purpose, as by a program's own tests.
"""

import os
from contextlib import suppress
from pathlib import Path

from killgate.core.governed_env import TOKEN
from killgate.core.home import Home
from killgate.lever import processes, secrets
from killgate.lever.processes import Process

_FOLDER = "governors"
_HAD_TOKEN = "-token"  # ends the file's name, if a copy of the process's environment may hold it


def enter(home: Home) -> Path | None:
    """List this process, and return the file to delete on leaving. It never raises."""
    folder, process = home.path / _FOLDER, processes.identify(os.getpid())
    with suppress(OSError):  # the mark in the environment still holds
        if process:
            folder.mkdir(mode=0o700, exist_ok=True)
            _sweep(folder)
            ending = _HAD_TOKEN if secrets.from_environment(TOKEN) else ""
            # The random part tells apart several Governors of one process.
            path = folder / f"{_name(process)}.{os.urandom(4).hex()}{ending}"
            path.touch(0o600)
            return path
    return None


def is_below_one(home: Home, *, has_token: bool) -> bool:
    """Whether this process is governed by a Governor that one of its ancestors has open."""
    pattern = f"*{_HAD_TOKEN}" if has_token else "*"
    listed = {path.stem for path in (home.path / _FOLDER).glob(pattern)}
    return bool(listed) and not listed.isdisjoint(map(_name, processes.ancestors()))


def _sweep(folder: Path) -> None:
    """Delete what ended programs left. One in another container only looks ended from here."""
    for path in folder.glob(f"{processes.namespace()}-*"):
        pid = path.stem.rpartition("-")[2]
        process = processes.identify(int(pid)) if pid.isdecimal() else None
        if process is None or _name(process) != path.stem:
            path.unlink(missing_ok=True)


def _name(process: Process) -> str:
    return f"{processes.namespace()}-{processes.boot()}-{process.born}-{process.pid}"
