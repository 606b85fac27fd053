"""Give a routine a few seconds, when a pause comes, to finish what it has in flight.

A job that is frozen inside a transaction blocks others, and one that is frozen in a request may
send it again when it thaws. The job's `finishing` mark says what it held and when its time is up,
so that its wrapper and the process that paused can each freeze it without the other.
"""

import time
from collections.abc import Collection
from typing import NamedTuple

from killgate.core.home import Home
from killgate.lever import processes, registry, trees
from killgate.lever.holdings import Holding, Inspector
from killgate.lever.registry import RunningJob

_POLL_SECONDS = 0.005
_REST_PER_LOOK = 4  # times the length of a look, so that many finishing jobs leave the CPU free


class Allowance(NamedTuple):
    """What a finishing job held when the pause came, and when it is frozen at the latest."""

    held: frozenset[Holding]
    until: float  # on the monotonic clock, which all processes share

    @property
    def seconds_left(self) -> float:
        """The time until the job is frozen, whatever it holds."""
        return max(0.0, self.until - time.monotonic())

    def covers(self, holdings: set[Holding]) -> bool:
        """Whether a job that now has these holdings may go on."""
        has_new_connection = any(holding.kind == "connection" for holding in holdings - self.held)
        return bool(self.seconds_left and holdings & self.held) and not has_new_connection


def allowance(home: Home, job: RunningJob) -> Allowance | None:
    """Return a job's allowance, or None if it is not finishing."""
    content = registry.read_mark(home, job, "finishing")
    if content is None:
        return None
    held, until = content
    return Allowance(frozenset(Holding(*fields) for fields in held), until)


class GraceKeeper:
    """Decides which paused jobs may go on for now. Keep one for a whole wait: it looks faster."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._tracker = trees.Tracker()
        self.poll_seconds = _POLL_SECONDS  # how long to leave before asking again

    def finishing(self, jobs: Collection[RunningJob]) -> list[RunningJob]:
        """Return those of the jobs that may go on, and start the allowance of any that is new."""
        eligible = [job for job in jobs if self._is_eligible(job)]
        if not eligible:
            return []
        began, was_first = time.monotonic(), self._tracker.is_new
        members, inspector = self._tracker.members(eligible), Inspector(self._home)
        finishing = []
        for job in eligible:
            holdings = inspector.held_by(job, (info.process.pid for info in members[job]))
            allowed = allowance(self._home, job) or self._allow(job, holdings)
            if allowed and allowed.covers(holdings):
                finishing.append(job)
        if not was_first:
            self.poll_seconds = max(_POLL_SECONDS, (time.monotonic() - began) * _REST_PER_LOOK)
        return finishing

    def _is_eligible(self, job: RunningJob) -> bool:
        """Only a job whose wrapper can freeze it later gets time, and only once."""
        if not job.grace or registry.marked_at(self._home, job, "frozen"):
            return False
        wrapper = processes.inspect(job.wrapper.pid)
        return wrapper is not None and wrapper.process == job.wrapper and not wrapper.stopped

    def _allow(self, job: RunningJob, holdings: set[Holding]) -> Allowance | None:
        if not holdings:
            return None
        content = [sorted(holdings), time.monotonic() + job.grace]
        registry.write_mark(self._home, job, "finishing", content)
        return allowance(self._home, job)  # None on a full disk, and then the job is frozen
