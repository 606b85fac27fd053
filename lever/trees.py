"""Stop, continue and end whole trees of processes."""

import os
import signal
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain

from killgate.core import operator_commands
from killgate.lever import processes
from killgate.lever.processes import Process, Seen
from killgate.lever.registry import Job

GRACE = 3.0  # seconds between asking a job to end and killing it
_PATIENCE = 1.0
_PARENT_PATIENCE = 0.2  # a process that waits for a disk cannot stop, and its children must
_UNLOCK_PATIENCE = 0.5
_SPARED = ("pause", "watch")


class Forest:
    """Every process, as it was at one moment."""

    def __init__(self) -> None:
        self.seen = {seen.process: seen for seen in processes.everything()}
        self._children: dict[int, list[Seen]] = {}
        for seen in self.seen.values():
            self._children.setdefault(seen.parent, []).append(seen)

    def generations(self, jobs: Collection[Job], also: Iterable[Process] = ()) -> list[list[Seen]]:
        """The jobs' processes, parents first, without those that a pause spares."""
        roots = chain(also, *(job.roots for job in jobs))
        found = {
            seen
            for job in jobs
            if job.wrapper in self.seen
            for seen in self._children.get(job.wrapper.pid, ())
            if seen.process not in job.outsiders
        }
        found |= {self.seen[root] for root in roots if root in self.seen}
        members: dict[int, Seen] = {}
        while found:
            seen = found.pop()
            if seen.process.pid not in members and not _is_spared(seen.process.pid):
                members[seen.process.pid] = seen
                found.update(self._children.get(seen.process.pid, ()))
        generations = []
        generation = [seen for seen in members.values() if seen.parent not in members]
        while generation:
            generations.append(generation)
            children = chain(*(self._children.get(seen.process.pid, ()) for seen in generation))
            generation = [seen for seen in children if seen.process.pid in members]
        return generations

    def members(self, jobs: Collection[Job], also: Iterable[Process] = ()) -> list[Seen]:
        return list(chain(*self.generations(jobs, also)))


def stop(jobs: Collection[Job], unlocking: str) -> None:
    """A parent that saw its child stop might act on it: a shell would take the terminal.

    One that is caught with a write lock on a file whose path starts with `unlocking` gets a moment
    to release it.
    """
    deadline = time.monotonic() + _PATIENCE
    asked = {processes.identify(os.getpid())}
    while jobs:
        before = len(asked)
        for generation in Forest().generations(jobs):
            fresh = [s.process for s in generation if not s.stopped and s.process not in asked]
            asked.update(fresh)
            stopped = [process for process in fresh if process.send(signal.SIGSTOP)]
            _await_stops([*stopped])
            for process in stopped:
                _let_unlock(process, unlocking)
        # Only a look that finds nothing new proves that no child was born meanwhile.
        if len(asked) == before or time.monotonic() > deadline:
            return


def thaw(jobs: Collection[Job], *, but: Collection[Job]) -> None:
    """Children first. The jobs in `but` may lie inside the others, and stay as they are."""
    if not jobs:
        return
    forest = Forest()
    kept = set(forest.members(but))
    members = [seen for seen in forest.members(jobs) if seen not in kept]
    # A job that its user suspended with Ctrl-Z goes on at `fg`, not now.
    wrappers = (forest.seen.get(job.wrapper) for job in jobs)
    suspended = {w.group for w in wrappers if w and w.stopped and w not in members}
    for seen in reversed(members):
        if seen.stopped and seen.group not in suspended:
            seen.process.send(signal.SIGCONT)


def ask_to_end(jobs: Collection[Job], first: int) -> list[Process]:
    asked = _others(jobs, ())
    for process in asked:
        process.send(first)
    for process in reversed(asked):
        process.send(signal.SIGCONT)
    return asked


def see_out(jobs: Collection[Job], asked: list[Process]) -> None:
    """Wait for the jobs' processes to go, and kill those that outstay the grace."""
    began = time.monotonic()
    while left := _others(jobs, asked):
        waited = time.monotonic() - began
        if waited > GRACE:
            killed = [process for process in left if process.send(signal.SIGKILL)]
            if not killed or waited > GRACE + _PATIENCE:
                return
        asked = left
        time.sleep(min(0.05, 0.002 + waited / 4))


def kill_marked(
    variable: str, value: str, *, group: int | None = None, sparing: Collection[int] = ()
) -> None:
    """Kill a process group, and every process that has this value in its environment.

    This is for programs that are not jobs, and so have no wrapper. Their descendants inherit
    the variable, which finds even those that have left the group or lost their parent.
    """
    import psutil

    if group is not None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    deadline = time.monotonic() + GRACE
    found = True
    while found and time.monotonic() < deadline:  # one may have forked as it was being killed
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.pid not in sparing and process.environ().get(variable) == value:
                    process.kill()
                    found = True


def _others(jobs: Collection[Job], also: Iterable[Process]) -> list[Process]:
    members = Forest().members(jobs, also) if jobs else []
    return [seen.process for seen in members if seen.process.pid != os.getpid()]


def _let_unlock(process: Process, prefix: str) -> None:
    deadline = time.monotonic() + _UNLOCK_PATIENCE
    while processes.has_write_lock(process.pid, prefix) and time.monotonic() < deadline:
        process.send(signal.SIGCONT)
        time.sleep(0.001)
        process.send(signal.SIGSTOP)
        _await_stops([process])


def _await_stops(waiting: list[Process]) -> None:
    deadline = time.monotonic() + _PARENT_PATIENCE
    while waiting and time.monotonic() < deadline:
        seen = processes.look(waiting[-1].pid)
        if seen is None or seen.stopped:
            waiting.pop()
        else:
            time.sleep(0.0005)


def _is_spared(pid: int) -> bool:
    """The watch and `pause` must go on, with their children, even inside a job."""
    words = processes.command_line(pid)
    names = [os.path.basename(word).lower() for word in words[:4]]
    if "killgate" not in names or not names[0].startswith(("python", "killgate")):
        return False
    command, *_ = operator_commands.operands(words[names.index("killgate") + 1 :]) or [""]
    return command in _SPARED
