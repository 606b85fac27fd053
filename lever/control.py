"""Freeze, thaw and end running jobs as the flags require, and report the state of each."""

import os
import signal
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Literal, NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.lever import agent_hooks, flags, registry, trees
from killgate.lever.flags import Hold
from killgate.lever.policy_copy import OnPause
from killgate.lever.registry import Job

# A job that was frozen for this many seconds may act on stale facts, so the operator must choose
# between thawing it and ending it.
LONG_FREEZE = 3600
State = Literal["running", "frozen", "still_running", "exempt"]


class Sighting(NamedTuple):
    """The state that a job was seen in, which may differ from what it was asked to do."""

    job: Job
    state: State
    why: str  # the reason for `exempt` or `still_running`
    frozen_since: float | None
    processes: int


def holds_over(home: Home, job: Job) -> list[Hold]:
    """Return the holds on every flag that the job obeys. Raises if the home is gone."""
    holds = [hold for scope in job.flags for hold in flags.holds_on(home, scope)]
    if not holds:
        home.require()
    return holds


def required_action(home: Home, job: Job) -> OnPause | None:
    """Return what the flags require of the job, or None if it may run."""
    if job.exempt:
        return None
    try:
        holds = holds_over(home, job)
    except KillgateError:  # flags that cannot be read count as a pause
        return job.on_pause
    if any(hold.kind == "kill" for hold in holds):
        return "end"
    return job.on_pause if holds else None


def enforce(home: Home, jobs: Collection[Job]) -> list[Job]:
    """Freeze or end each job as the flags require, and return those that were ended."""
    if any(required_action(home, job) == "freeze" for job in jobs):
        with _excluding_writers(home):
            freeze(home, jobs)
    return end(home, [job for job in jobs if required_action(home, job) == "end"])


def freeze(home: Home, jobs: Collection[Job]) -> None:
    """Freeze each job that the flags require to be frozen.

    The caller holds the ledger's lock and `flags_lock`, so that no job is frozen holding them.
    """
    due = [
        job for job in jobs if required_action(home, job) == "freeze" and not is_ending(home, job)
    ]
    for job in due:
        registry.mark(home, job, "frozen")
    # Even a reader takes SQLite's own write locks for an instant, as it opens the ledger.
    trees.stop(due, unlocking=os.path.realpath(home.ledger))


def thaw(home: Home, jobs: Collection[Job]) -> list[Job]:
    """Thaw the jobs that no flag holds any longer, and return them.

    A job that is `past_hook_timeout` is ended instead. The caller holds `flags_lock`.
    """
    free = [job for job in jobs if required_action(home, job) is None]
    unsafe = past_hook_timeout(home, free)
    end(home, unsafe)
    free = [job for job in free if job not in unsafe]
    if free:
        staying = [job for job in registry.running(home) if _stays_frozen(home, job, free)]
        trees.thaw(free, sparing=staying)
    for job in free:
        registry.unmark(home, job, "frozen")
    return free


def thaws_unasked(home: Home, job: Job) -> bool:
    """Whether the job's freeze was short enough to thaw it without asking the operator."""
    return _frozen_for(home, job) < LONG_FREEZE


def past_hook_timeout(home: Home, jobs: Collection[Job]) -> list[Job]:
    """Return the jobs in which a coding agent, if thawed, would run a tool with no ruling."""
    if not jobs:
        return []
    table = trees.ProcessTable()
    timed_out = []
    for job in jobs:
        members = [info.process for info in table.members([job])]
        if agent_hooks.has_timed_out(members, _frozen_for(home, job)):
            timed_out.append(job)
    return timed_out


def end(home: Home, jobs: Collection[Job], first_signal: int = signal.SIGTERM) -> list[Job]:
    """Ask the jobs to end, kill those that do not, and return the ones that are seen to be gone."""
    if not jobs:
        return []
    # Only the process that sets the mark sends the signal, so a job receives it once.
    unasked = [job for job in jobs if registry.mark(home, job, "ending")]
    # A job must be continued to handle SIGTERM, and these would run their tool meanwhile.
    unsafe = past_hook_timeout(home, unasked)
    asked = trees.ask_to_end(unsafe, signal.SIGKILL)
    asked += trees.ask_to_end([job for job in unasked if job not in unsafe], first_signal)
    trees.wait_until_gone(jobs, asked)
    table = trees.ProcessTable()
    return [job for job in jobs if not table.members([job])]


def is_ending(home: Home, job: Job) -> bool:
    """Whether some process has already asked the job to end."""
    return registry.marked_at(home, job, "ending") is not None


def survey(home: Home) -> list[Sighting]:
    """Return the state of every job that runs under this home."""
    jobs = registry.running(home)
    return look_at(home, jobs) if jobs else []


def look_at(home: Home, jobs: Collection[Job]) -> list[Sighting]:
    """Return the state of each of these jobs that still has a process."""
    table = trees.ProcessTable()
    statuses = []
    for job in jobs:
        members = table.members([job])
        if members:
            unstopped = sum(not info.stopped for info in members)
            statuses.append(_status(home, job, len(members), unstopped))
    return statuses


def _status(home: Home, job: Job, count: int, unstopped: int) -> Sighting:
    """Work out a job's state from its `count` processes, of which `unstopped` still run."""
    status = partial(Sighting, job=job, processes=count, why="", frozen_since=None)
    held_since = [hold.when for hold in holds_over(home, job)]
    marked_at = registry.marked_at(home, job, "frozen")
    starts = [*held_since, marked_at] if marked_at else held_since
    if starts and not unstopped:
        return status(state="frozen", frozen_since=min(starts))
    if job.exempt:
        return status(state="exempt", why=job.exempt)
    if not held_since:
        return status(state="running")
    if is_ending(home, job) or required_action(home, job) == "end":
        why = "told to end, and not yet gone"
    elif job.on_pause == "finish":
        why = "left to finish"
    else:
        why = f"{unstopped} of {count} processes not seen stopped"
    return status(state="still_running", why=why)


def _frozen_for(home: Home, job: Job) -> float:
    """Return how many seconds the job has been frozen.

    A mark that is dated in the future was made under a wrong clock, and may be just as old.
    """
    since = registry.marked_at(home, job, "frozen")
    return 0.0 if since is None else abs(time.time() - since)


def _stays_frozen(home: Home, job: Job, thawing: Collection[Job]) -> bool:
    return job not in thawing and required_action(home, job) == "freeze"


@contextmanager
def _excluding_writers(home: Home) -> Iterator[None]:
    """Hold the ledger's lock and the flags' lock, so that no job is frozen holding them.

    Stopping must always work, so it goes on without a lock that cannot be had within a second.
    """
    with ExitStack() as locks:
        for path in (home.ledger_lock, home.path):
            with suppress(OSError):
                locks.enter_context(Lock(path, timeout=1.0))
        yield
