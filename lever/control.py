"""Freeze, thaw and end running jobs as the flags require."""

import os
import signal
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from killgate.core.errors import KillgateError
from killgate.core.fastpath import LIMITS_LOCK
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.lever import agent_hooks, flags, grace, registry, trees
from killgate.lever.flags import Hold
from killgate.lever.policy_copy import OnPause
from killgate.lever.registry import RunningJob

# A job that was frozen for this many seconds may act on stale facts, so the operator must choose
# between thawing it and ending it.
LONG_FREEZE = 3600


def holds_over(home: Home, job: RunningJob) -> list[Hold]:
    """Return the holds on every flag that the job obeys. Raises if the home is gone."""
    holds = [hold for scope in job.flags for hold in flags.holds_on(home, scope)]
    if not holds:
        home.require()
    return holds


def required_action(home: Home, job: RunningJob) -> OnPause | None:
    """Return what the flags require of the job, or None if it may run."""
    if job.exempt:
        return None
    try:
        holds = holds_over(home, job)
    except KillgateError:  # flags that cannot be read count as a pause
        return job.on_pause
    if any(hold.kind == "kill" for hold in holds):
        return "end"
    if not holds:
        return None
    allowed = registry.read_mark(home, job, "allowed") or ()
    return "finish" if all(hold.id in allowed for hold in holds) else job.on_pause


def enforce(home: Home, jobs: Collection[RunningJob], *, at_once: bool = False) -> list[RunningJob]:
    """Freeze or end each job as the flags require, and return those that were ended.

    Unless `at_once` is set, a routine with work in flight is left finishing: see `grace`.
    """
    actions = {job: required_action(home, job) for job in jobs}
    paused = [job for job in jobs if actions[job] == "freeze"]
    if paused:
        with _excluding_writers(home):
            finishing = set() if at_once else set(grace.GraceKeeper(home).finishing(paused))
            freeze(home, [job for job in paused if job not in finishing])
    return end(home, [job for job in jobs if actions[job] == "end"])


def finishing(home: Home, jobs: Collection[RunningJob]) -> list[RunningJob]:
    """Return the jobs that a pause has left finishing, and that are not yet frozen."""
    marked = (job for job in jobs if registry.marked_at(home, job, "finishing"))
    return [job for job in marked if required_action(home, job) == "freeze" and job.is_alive()]


def await_frozen(home: Home, jobs: Collection[RunningJob]) -> None:
    """Freeze each finishing job when its turn comes, and return once none is left.

    Their wrappers do the same, but may die meanwhile.
    """
    keeper = grace.GraceKeeper(home)
    while jobs := finishing(home, jobs):
        going_on = keeper.finishing(jobs)
        enforce(home, [job for job in jobs if job not in going_on], at_once=True)
        jobs = going_on
        time.sleep(keeper.poll_seconds)


def freeze(home: Home, jobs: Collection[RunningJob]) -> None:
    """Freeze each job that the flags require to be frozen.

    The caller holds the ledger's lock and `flags_lock`, so that no job is frozen holding them.
    """
    due = [
        job for job in jobs if required_action(home, job) == "freeze" and not is_ending(home, job)
    ]
    if not due:
        return
    for job in due:
        registry.mark(home, job, "frozen")
    # Even a reader takes SQLite's own write locks for an instant, as it opens the ledger.
    table = trees.stop(due, unlocking=os.path.realpath(home.ledger))
    for job in due:
        registry.write_mark(home, job, "stopped", [info.process for info in table.members([job])])
        registry.unmark(home, job, "finishing")


def thaw(home: Home, jobs: Collection[RunningJob]) -> list[RunningJob]:
    """Thaw the jobs that no flag stops any longer, and return them.

    A job that is `past_hook_timeout` is ended instead. The caller holds `flags_lock`.
    """
    free = [job for job in jobs if required_action(home, job) in (None, "finish")]
    unsafe = past_hook_timeout(home, free)
    end(home, unsafe)
    free = [job for job in free if job not in unsafe]
    if free:
        staying = [job for job in registry.running(home) if _stays_frozen(home, job, free)]
        trees.thaw(free, sparing=staying)
    for job in free:
        for mark in ("frozen", "stopped", "finishing"):
            registry.unmark(home, job, mark)
    return free


def thaws_unasked(home: Home, job: RunningJob) -> bool:
    """Whether the job's freeze was short enough to thaw it without asking the operator."""
    return _frozen_for(home, job) < LONG_FREEZE


def past_hook_timeout(home: Home, jobs: Collection[RunningJob]) -> list[RunningJob]:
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


def end(
    home: Home, jobs: Collection[RunningJob], first_signal: int = signal.SIGTERM
) -> list[RunningJob]:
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


def is_ending(home: Home, job: RunningJob) -> bool:
    """Whether some process has already asked the job to end."""
    return registry.marked_at(home, job, "ending") is not None


def _frozen_for(home: Home, job: RunningJob) -> float:
    """Return how many seconds the job has been frozen.

    A mark that is dated in the future was made under a wrong clock, and may be just as old.
    """
    since = registry.marked_at(home, job, "frozen")
    return 0.0 if since is None else abs(time.time() - since)


def _stays_frozen(home: Home, job: RunningJob, thawing: Collection[RunningJob]) -> bool:
    return job not in thawing and required_action(home, job) == "freeze"


@contextmanager
def _excluding_writers(home: Home) -> Iterator[None]:
    """Hold the ledger's lock and the flags' lock, so that no job is frozen holding them.

    Stopping must always work, so it goes on without a lock that cannot be had within a second.
    """
    with ExitStack() as locks:
        for path in (home.ledger_lock, home.path, home.path / LIMITS_LOCK):
            with suppress(OSError):
                locks.enter_context(Lock(path, timeout=1.0))
        yield
