"""The jobs that run under the lever: one file each, which lasts as long as the job's processes."""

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
    wrapper: Process
    roots: tuple[Process, ...]  # these lead to its processes if the wrapper has gone
    name: str
    scope: str | None
    flags: tuple[str, ...]  # the scopes whose flags it obeys
    on_pause: OnPause
    exempt: str | None
    started: float
    outsiders: tuple[Process, ...] = ()  # children that the wrapper had before the job
    owes_history: bool = False  # it is a routine, and its wrapper has yet to note this run
    namespace: int = processes.namespace()

    def is_alive(self) -> bool:
        return any(process.is_alive() for process in (self.wrapper, *self.roots))


def enter(home: Home, job: Job) -> None:
    """Never raises: a job that cannot be listed is still minded by its wrapper."""
    path = _path(home, job.wrapper)
    try:
        home.jobs.mkdir(mode=0o700, exist_ok=True)
        files.replace(path, json.dumps(job).encode(), durable=False)
    except OSError:
        with suppress(OSError):  # a full disk still takes an empty file
            path.touch()


def leave(home: Home, job: Job) -> None:
    path = _path(home, job.wrapper)
    for name in (f"{path}.frozen", f"{path}.ending", path):
        with suppress(OSError):
            os.unlink(name)


def running(home: Home) -> list[Job]:
    """Oldest first."""
    jobs = (_living(home, name) for name in _names(home) if "." not in name)
    return sorted(filter(None, jobs), key=lambda job: job.started)


def sweep(home: Home) -> None:
    """Delete what killed wrappers and earlier boots left behind, and note the runs they owed."""
    for name in _names(home):
        if not _living(home, name.partition(".")[0]):
            job = _read(home, name, any_boot=True) if "." not in name else None
            with suppress(OSError):
                os.unlink(home.jobs / name)  # of two who sweep at once, only one gets past this
                # One in another container only looks dead from here.
                if job and job.owes_history and job.namespace == processes.namespace():
                    runs.note(home, job.name, job.scope, "checked", at=job.started)


def is_inside_a_job(home: Home) -> bool:
    known = {process for job in running(home) for process in (job.wrapper, *job.roots)}
    return bool(known) and not known.isdisjoint(processes.ancestors())


def mark(home: Home, job: Job, word: Mark) -> bool:
    """False if somebody else has marked it so already."""
    try:
        Path(f"{_path(home, job.wrapper)}.{word}").touch(0o600, exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def unmark(home: Home, job: Job, word: Mark) -> None:
    with suppress(OSError):
        os.unlink(f"{_path(home, job.wrapper)}.{word}")


def marked_at(home: Home, job: Job, word: Mark) -> float | None:
    try:
        return os.stat(f"{_path(home, job.wrapper)}.{word}").st_mtime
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
    for _ in range(2):  # a wrapper's last act may be to name new roots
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
        roots, others = (tuple(Process(*p) for p in each) for each in (job.roots, job.outsiders))
        return job._replace(wrapper=wrapper, roots=roots, outsiders=others, flags=tuple(job.flags))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError):
        # Only its wrapper knows what it obeys, so others list it and leave it be.
        return Job(wrapper, (), "unnamed", None, (GLOBAL,), "finish", None, time.time())
