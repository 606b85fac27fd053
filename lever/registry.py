"""The list of running jobs, kept in the home's jobs/ folder.

Each job has a file that is named for its wrapper, and lasts as long as the job's processes. Empty
files beside it, the marks, say that the job is frozen or has been asked to end.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from killgate.core import files
from killgate.core.home import GLOBAL, Home
from killgate.lever import processes, runs
from killgate.lever.policy_copy import OnPause
from killgate.lever.processes import Process

Mark = Literal["frozen", "ending"]
_BOOT = processes.boot()


class Job(NamedTuple):
    """A command that runs under the lever. It is stored as a list, so keep the fields in order."""

    wrapper: Process
    roots: tuple[Process, ...]  # its processes descend from these, even if the wrapper has gone
    name: str
    scope: str | None
    flags: tuple[str, ...]  # the scopes whose flags it obeys
    on_pause: OnPause
    exempt: str | None  # why a pause does not apply to it
    started: float
    earlier_children: tuple[Process, ...] = ()  # children that the wrapper had before the job
    run_unrecorded: bool = False  # a routine whose wrapper has yet to note this run
    namespace: int = processes.namespace()

    def is_alive(self) -> bool:
        """Whether its wrapper or any of its roots still runs."""
        return any(process.is_alive() for process in (self.wrapper, *self.roots))


def enter(home: Home, job: Job) -> None:
    """List a job. It never raises, since a job that is not listed still has its wrapper."""
    path = _path(home, job.wrapper)
    try:
        home.jobs.mkdir(mode=0o700, exist_ok=True)
        files.replace(path, json.dumps(job).encode(), durable=False)
    except OSError:
        with suppress(OSError):  # a full disk still takes an empty file
            path.touch()


def leave(home: Home, job: Job) -> None:
    """Take a job and its marks off the list."""
    path = _path(home, job.wrapper)
    for name in (f"{path}.frozen", f"{path}.ending", path):
        with suppress(OSError):
            os.unlink(name)


def running(home: Home) -> list[Job]:
    """Return the jobs that are still alive, oldest first."""
    jobs = (_living(home, name) for name in _names(home) if "." not in name)
    return sorted(filter(None, jobs), key=lambda job: job.started)


def sweep(home: Home) -> None:
    """Delete the files that killed wrappers and earlier boots left, and note those jobs' runs."""
    for name in _names(home):
        job_name, is_mark, _ = name.partition(".")
        if _living(home, job_name):
            continue
        job = None if is_mark else _read(home, name, any_boot=True)
        with suppress(OSError):
            os.unlink(home.jobs / name)  # if two processes sweep at once, only one gets past this
            # A job in another container only looks dead from here, and will note its own run.
            if job and job.run_unrecorded and job.namespace == processes.namespace():
                runs.note(home, job.name, job.scope, "checked", at=job.started)


def is_inside_a_job(home: Home) -> bool:
    """Whether this process descends from a running job."""
    known = {process for job in running(home) for process in (job.wrapper, *job.roots)}
    return bool(known) and not known.isdisjoint(processes.ancestors())


def mark(home: Home, job: Job, state: Mark) -> bool:
    """Mark a job as frozen or ending. Returns False if it had that mark already."""
    try:
        Path(f"{_path(home, job.wrapper)}.{state}").touch(0o600, exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def unmark(home: Home, job: Job, state: Mark) -> None:
    """Remove a job's mark, if it has it."""
    with suppress(OSError):
        os.unlink(f"{_path(home, job.wrapper)}.{state}")


def marked_at(home: Home, job: Job, state: Mark) -> float | None:
    """Return when a job was given this mark, or None if it does not have it."""
    try:
        return os.stat(f"{_path(home, job.wrapper)}.{state}").st_mtime
    except OSError:
        return None


def _path(home: Home, wrapper: Process) -> Path:
    return home.jobs / f"{wrapper.pid}-{wrapper.born}-{_BOOT}"


def _names(home: Home) -> list[str]:
    try:
        return [name for name in os.listdir(home.jobs) if not name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _living(home: Home, name: str) -> Job | None:
    for _ in range(2):  # read twice: the wrapper may list new roots just before it exits
        if (job := _read(home, name)) and job.is_alive():
            return job
    return None


def _read(home: Home, name: str, *, any_boot: bool = False) -> Job | None:
    pid, _, rest = name.partition("-")
    born, _, boot = rest.partition("-")
    if not (pid.isdecimal() and born.isdecimal() and (any_boot or boot == _BOOT)):
        return None
    wrapper = Process(int(pid), int(born))
    try:
        job = Job(*json.loads((home.jobs / name).read_bytes()))
        return job._replace(
            wrapper=wrapper,
            roots=tuple(Process(*pair) for pair in job.roots),
            earlier_children=tuple(Process(*pair) for pair in job.earlier_children),
            flags=tuple(job.flags),
        )
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError):
        # The disk was full. Only its wrapper knows which flags it obeys, so we leave it alone.
        return Job(
            wrapper=wrapper,
            roots=(),
            name="unnamed",
            scope=None,
            flags=(GLOBAL,),
            on_pause="finish",
            exempt=None,
            started=time.time(),
        )
