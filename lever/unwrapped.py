"""Jobs that asked once whether they may run, and have no wrapper.

A pause cannot freeze these, so it lists them as still running. Each leaves a file in the home's
checked/ folder that is named for its pid. The printed readers write the same file.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home, is_scope
from killgate.lever import flags, processes
from killgate.lever.registry import RunningJob

_CLOCK_SLACK = 2.0  # seconds; a file's time and a process's age come from different clocks


def enter(home: Home, name: str, scope: str | None) -> None:
    """List this process. It never raises, since the job does not depend on being listed."""
    content = {"name": name, "scopes": flags.obeyed(scope), "namespace": processes.namespace()}
    with suppress(OSError, KillgateError):
        (_folder(home)).mkdir(mode=0o700, exist_ok=True)
        path = _folder(home) / str(os.getpid())
        files.replace(path, json.dumps(content).encode(), durable=False)


def running(home: Home) -> list[RunningJob]:
    """Return the listed jobs that are still alive, oldest first."""
    jobs = (_read(home, pid) for pid in _pids(home))
    return sorted(filter(None, jobs), key=lambda job: job.started)


def sweep(home: Home) -> None:
    """Delete the files of the jobs that have exited."""
    for pid in _pids(home):
        with suppress(OSError):
            if _process(home, pid) is None:
                os.unlink(_folder(home) / str(pid))


def _folder(home: Home) -> Path:
    return home.path / "checked"


def _pids(home: Home) -> list[int]:
    try:
        return [int(name) for name in os.listdir(_folder(home)) if name.isdecimal()]
    except OSError:
        return []


def _process(home: Home, pid: int) -> processes.Process | None:
    """Return the process that wrote a file. One that started later only has the same pid."""
    process = processes.identify(pid)
    if process is None:
        return None
    written_ago = time.time() - os.stat(_folder(home) / str(pid)).st_mtime
    return process if processes.age(process) >= written_ago - _CLOCK_SLACK else None


def _read(home: Home, pid: int) -> RunningJob | None:
    try:
        process = _process(home, pid)
        if process is None:
            return None
        content = json.loads((_folder(home) / str(pid)).read_bytes())
        if int(content["namespace"] or 0) not in (0, processes.namespace()):
            return None  # the pid is a container's, and means another process here
        scopes = [scope for scope in content["scopes"] if is_scope(scope) and scope != GLOBAL]
        return RunningJob(
            wrapper=process,
            roots=(process,),
            name=str(content["name"]) or _script_name(pid),
            scope=scopes[0] if scopes else None,
            flags=(GLOBAL, *scopes),
            on_pause="finish",
            exempt=None,
            started=time.time() - processes.age(process),
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _script_name(pid: int) -> str:
    """Name a job after its program or script, and not its arguments, which may hold a secret."""
    program, script, *_ = [*processes.command_line(pid), "", ""]
    is_file = processes.HAS_PROC and os.path.isfile(os.path.join(f"/proc/{pid}/cwd", script))
    return os.path.basename(script if is_file else program)
