"""The list of running jobs, kept in the home's jobs/ folder.

Each job has a file that is named for its wrapper, and lasts as long as the job's processes. Files
beside it, the marks, say what has been done to the job.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from killgate.core import files
from killgate.core.home import GLOBAL, Home
from killgate.core.locks import Lock
from killgate.lever import processes, runs
from killgate.lever.policy_copy import OnPause
from killgate.lever.processes import Process

Mark = Literal[
    "finishing",  # it has a grace period; holds a `grace.Allowance`
    "frozen",
    "stopped",  # holds the processes that were stopped, which saves its wrapper the search
    "ending",
    "allowed",  # holds the ids of the holds that the operator lets it run under
    "overdue",  # it has run past its `timeout`
]
_BOOT = processes.boot()


class RunningJob(NamedTuple):
    """A command that runs under the lever. It is stored as a list, so keep the fields in order."""

    wrapper: Process
    roots: tuple[Process, ...]  # its processes descend from these, even if the wrapper has gone
    name: str
    scope: str | None
    flags: tuple[str, ...]  # the scopes whose flags it obeys
    on_pause: OnPause
    exempt: str | None  # why a pause does not apply to it
    started: float
    earlier_children: tuple[Process, ...] = ()  # the wrapper's children that are not the job's
    run_unrecorded: bool = False  # a routine whose wrapper has yet to note this run
    namespace: int = processes.namespace()
    grace: float = 0.0  # the seconds that a pause leaves it to finish what it has in flight

    @property
    def pid(self) -> int:
        """The pid that people know it by: its first process's."""
        return (self.roots[0] if self.roots else self.wrapper).pid

    @property
    def is_wrapped(self) -> bool:
        """False for a job that only checked a reader, and so stands as its own wrapper."""
        return self.wrapper not in self.roots

    def is_alive(self) -> bool:
        """Whether its wrapper or any of its roots still runs."""
        return any(process.is_alive() for process in (self.wrapper, *self.roots))


def enter(home: Home, job: RunningJob) -> None:
    """List a job. It never raises, since a job that is not listed still has its wrapper."""
    path = home.jobs / _name(job.wrapper)
    if not _write(home, path, job):
        with suppress(OSError):  # a full disk still takes an empty file
            path.touch()


def leave(home: Home, job: RunningJob) -> None:
    """Take a job and its marks off the list."""
    for state in get_args(Mark):
        unmark(home, job, state)
    with suppress(OSError):
        os.unlink(home.jobs / _name(job.wrapper))


def running(home: Home) -> list[RunningJob]:
    """Return the jobs that are still alive, oldest first."""
    jobs = (_living(home, name) for name in _names(home) if "." not in name)
    return sorted(filter(None, jobs), key=lambda job: job.started)


def sweep(home: Home) -> None:
    """Delete the files that killed wrappers and earlier boots left, and note those jobs' runs."""
    is_living = cache(lambda job_name: _living(home, job_name) is not None)
    for name in _names(home):
        job_name, is_mark, _ = name.partition(".")
        if is_living(job_name) or (is_mark and _has_wrapper(job_name)):
            continue
        job = None if is_mark else _read(home, name, any_boot=True)
        with suppress(OSError):
            os.unlink(home.jobs / name)  # if two processes sweep at once, only one gets past this
            # A job in another container only looks dead from here, and will note its own run.
            if job and job.run_unrecorded and job.namespace == processes.namespace():
                runs.note(home, job.name, job.scope, "checked", at=job.started)


@contextmanager
def handling(home: Home, timeout: float = 0.1) -> Iterator[bool]:
    """Say that we are about to freeze or thaw every job, and yield whether nobody else is.

    Wrappers stand back meanwhile. If each searched the machine's processes for its own job, the
    work would grow with the square of the number of jobs. Nothing depends on getting this lock.
    """
    with ExitStack() as locks:
        try:
            is_ours = locks.enter_context(Lock(home.jobs, timeout))
        except OSError:
            is_ours = True
        yield is_ours


def is_inside_a_job(home: Home) -> bool:
    """Whether this process descends from a running job."""
    known = {process for job in running(home) for process in (job.wrapper, *job.roots)}
    return bool(known) and not known.isdisjoint(processes.ancestors())


def mark(home: Home, job: RunningJob, state: Mark) -> bool:
    """Give a job an empty mark. Returns False if it had that mark already."""
    try:
        _mark_path(home, job, state).touch(0o600, exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def write_mark(home: Home, job: RunningJob, state: Mark, content: object) -> bool:
    """Give a job a mark that holds some JSON. Returns False if it cannot be written."""
    return _write(home, _mark_path(home, job, state), content)


def read_mark(home: Home, job: RunningJob, state: Mark) -> Any:
    """Return what `write_mark` wrote, or None if the job does not have that mark."""
    try:
        return json.loads(_mark_path(home, job, state).read_bytes())
    except (OSError, ValueError):
        return None


def unmark(home: Home, job: RunningJob, state: Mark) -> None:
    """Remove a job's mark, if it has it."""
    with suppress(OSError):
        _mark_path(home, job, state).unlink()


def marked_at(home: Home, job: RunningJob, state: Mark) -> float | None:
    """Return when a job was given this mark, or None if it does not have it."""
    try:
        return _mark_path(home, job, state).stat().st_mtime
    except OSError:
        return None


def _name(wrapper: Process) -> str:
    return f"{wrapper.pid}-{wrapper.born}-{_BOOT}"


def _mark_path(home: Home, job: RunningJob, state: Mark) -> Path:
    return home.jobs / f"{_name(job.wrapper)}.{state}"


def _write(home: Home, path: Path, content: object) -> bool:
    try:
        home.jobs.mkdir(mode=0o700, exist_ok=True)
        files.replace(path, json.dumps(content).encode(), durable=False)
    except OSError:
        return False
    return True


def _names(home: Home) -> list[str]:
    try:
        return [name for name in os.listdir(home.jobs) if not name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _has_wrapper(name: str) -> bool:
    """Whether the wrapper that a file is named for runs. Its first mark comes before its file."""
    pid = name.partition("-")[0]
    wrapper = processes.identify(int(pid)) if pid.isdecimal() else None
    return wrapper is not None and name == _name(wrapper)


def _living(home: Home, name: str) -> RunningJob | None:
    for _ in range(2):  # read twice: the wrapper may list new roots just before it exits
        if (job := _read(home, name)) and job.is_alive():
            return job
    return None


def _read(home: Home, name: str, *, any_boot: bool = False) -> RunningJob | None:
    pid, _, rest = name.partition("-")
    born, _, boot = rest.partition("-")
    if not (pid.isdecimal() and born.isdecimal() and (any_boot or boot == _BOOT)):
        return None
    wrapper = Process(int(pid), int(born))
    try:
        job = RunningJob(*json.loads((home.jobs / name).read_bytes()))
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
        return RunningJob(
            wrapper=wrapper,
            roots=(),
            name="unnamed",
            scope=None,
            flags=(GLOBAL,),
            on_pause="finish",
            exempt=None,
            started=time.time(),
        )
