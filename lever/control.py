"""What the flags ask of each job, making it so, and seeing whether it is so."""

import os
import signal
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal, NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.lever import agent_hooks, flags, registry, trees
from killgate.lever.flags import Hold
from killgate.lever.policy_copy import OnPause
from killgate.lever.registry import Job

LONG_FREEZE = 3600  # after this, a job's idea of the world is too old to thaw it unasked
State = Literal["running", "frozen", "still_running", "exempt"]


class Sighting(NamedTuple):
    job: Job
    state: State
    why: str  # it is exempt, or still running
    frozen_since: float | None
    processes: int


def holds_over(home: Home, job: Job) -> list[Hold]:
    found = [hold for scope in job.flags for hold in flags.holds_on(home, scope)]
    if not found:
        home.require()
    return found


def order(home: Home, job: Job) -> OnPause | None:
    """What the flags ask of the job. None if they leave it be."""
    if job.exempt:
        return None
    try:
        holds = holds_over(home, job)
    except KillgateError:  # flags that cannot be read are not "go"
        return job.on_pause
    if any(hold.kind == "kill" for hold in holds):
        return "end"
    return job.on_pause if holds else None


def enforce(home: Home, jobs: Collection[Job]) -> list[Job]:
    """Freeze or end those that the flags ask it of. Returns the ones ended."""
    if any(order(home, job) == "freeze" for job in jobs):
        with _no_writer(home):
            freeze(home, jobs)
    return end(home, [job for job in jobs if order(home, job) == "end"])


def freeze(home: Home, jobs: Collection[Job]) -> None:
    """The caller holds the ledger's lock and `flags_lock`, so that no frozen job does."""
    due = [job for job in jobs if order(home, job) == "freeze" and not is_ending(home, job)]
    for job in due:
        registry.mark(home, job, "frozen")
    # Even a reader takes SQLite's own write locks for an instant, as it opens the ledger.
    trees.stop(due, unlocking=os.path.realpath(home.ledger))


def thaw(home: Home, jobs: Collection[Job]) -> list[Job]:
    """Thaw those that no flag holds, and return them. The caller holds `flags_lock`.

    Any that is `past_hook_timeout` is ended instead.
    """
    free = [job for job in jobs if order(home, job) is None]
    unsafe = past_hook_timeout(home, free)
    end(home, unsafe)
    free = [job for job in free if job not in unsafe]
    if free:
        trees.thaw(free, but=[job for job in registry.running(home) if _stays(home, job, free)])
    for job in free:
        registry.unmark(home, job, "frozen")
    return free


def thaws_unasked(home: Home, job: Job) -> bool:
    return _frozen_for(home, job) < LONG_FREEZE


def past_hook_timeout(home: Home, jobs: Collection[Job]) -> list[Job]:
    """The jobs in which a coding agent, if it went on, would run a tool with no ruling."""
    if not jobs:
        return []
    forest, found = trees.Forest(), []
    for job in jobs:
        members = [seen.process for seen in forest.members([job])]
        if agent_hooks.has_timed_out(members, _frozen_for(home, job)):
            found.append(job)
    return found


def end(home: Home, jobs: Collection[Job], first: int = signal.SIGTERM) -> list[Job]:
    """Returns the ones that are seen gone."""
    if not jobs:
        return []
    unasked = [job for job in jobs if registry.mark(home, job, "ending")]
    # A job must be continued to hear SIGTERM, and these would run their tool meanwhile.
    unsafe = past_hook_timeout(home, unasked)
    asked = trees.ask_to_end(unsafe, signal.SIGKILL)
    asked += trees.ask_to_end([job for job in unasked if job not in unsafe], first)
    trees.see_out(jobs, asked)
    forest = trees.Forest()
    return [job for job in jobs if not forest.members([job])]


def is_ending(home: Home, job: Job) -> bool:
    return registry.marked_at(home, job, "ending") is not None


def survey(home: Home) -> list[Sighting]:
    jobs = registry.running(home)
    return look_at(home, jobs) if jobs else []


def look_at(home: Home, jobs: Collection[Job]) -> list[Sighting]:
    """Each job as it is seen now, whatever it was asked to do."""
    forest = trees.Forest()
    sightings = []
    for job in jobs:
        if members := forest.members([job]):
            moving = sum(not seen.stopped for seen in members)
            sightings.append(_sighting(home, job, len(members), moving))
    return sightings


def _sighting(home: Home, job: Job, count: int, moving: int) -> Sighting:
    held = [hold.when for hold in holds_over(home, job)]
    marked = registry.marked_at(home, job, "frozen")
    if not moving and (held or marked):
        return Sighting(job, "frozen", "", min([*held, marked] if marked else held), count)
    if job.exempt:
        return Sighting(job, "exempt", job.exempt, None, count)
    if not held:
        return Sighting(job, "running", "", None, count)
    if is_ending(home, job) or order(home, job) == "end":
        why = "told to end, and not yet gone"
    elif job.on_pause == "finish":
        why = "left to finish"
    else:
        why = f"{moving} of {count} processes not seen stopped"
    return Sighting(job, "still_running", why, None, count)


def _frozen_for(home: Home, job: Job) -> float:
    """A mark that is dated ahead was made under a wrong clock, and may be as old."""
    since = registry.marked_at(home, job, "frozen")
    return 0.0 if since is None else abs(time.time() - since)


def _stays(home: Home, job: Job, thawing: Collection[Job]) -> bool:
    return job not in thawing and order(home, job) == "freeze"


@contextmanager
def _no_writer(home: Home) -> Iterator[None]:
    """Stopping needs nothing, so it goes on without a lock that cannot be had in a second."""
    with ExitStack() as locks:
        for path in (home.ledger_lock, home.path):
            with suppress(OSError):
                locks.enter_context(Lock(path, 1.0))
        yield
