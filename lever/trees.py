"""Stop, continue and end whole trees of processes."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from itertools import chain

from killgate.core import operator_commands
from killgate.lever import processes
from killgate.lever.processes import Process, ProcessInfo
from killgate.lever.registry import RunningJob

KILL_AFTER = 3.0  # seconds between asking a job to end and killing it
_SIGNAL_TIMEOUT = 1.0  # for a whole tree to stop, or to go after SIGKILL
_STOP_TIMEOUT = 0.2  # a process that waits for a disk cannot stop, so go on to its children
_UNLOCK_TIMEOUT = 0.5
_SPARED_COMMANDS = ("pause", "watch")


class ProcessTable:
    """Every process on the machine at one moment, from which a job's processes are picked.

    Given `pids`, it has only those processes.
    """

    def __init__(self, pids: Iterable[int] | None = None) -> None:
        self.info = {info.process: info for info in processes.list_all(pids)}
        self.command_line = cache(processes.command_line)
        self._children: dict[int, list[ProcessInfo]] = defaultdict(list)
        for info in self.info.values():
            self._children[info.parent].append(info)

    def generations(
        self, jobs: Collection[RunningJob], also: Iterable[Process] = ()
    ) -> list[list[ProcessInfo]]:
        """Return the jobs' processes by depth, parents first, without those that a pause spares.

        The processes in `also`, and their descendants, are included too.
        """
        members = self._with_descendants(self._roots(jobs, also))
        generations = []
        generation = [info for info in members.values() if info.parent not in members]
        while generation:
            generations.append(generation)
            generation = [
                child
                for parent in generation
                for child in self._children[parent.process.pid]
                if child.process.pid in members
            ]
        return generations

    def members(
        self, jobs: Collection[RunningJob], also: Iterable[Process] = ()
    ) -> list[ProcessInfo]:
        """Return the same processes as `generations`, in one list."""
        return list(chain(*self.generations(jobs, also)))

    def _roots(self, jobs: Collection[RunningJob], also: Iterable[Process]) -> set[ProcessInfo]:
        """Return the jobs' own roots, and their wrappers' children, which include orphans."""
        named = chain(also, *(job.roots for job in jobs))
        roots = {self.info[process] for process in named if process in self.info}
        for job in jobs:
            if job.wrapper in self.info:
                children = self._children[job.wrapper.pid]
                roots.update(
                    child for child in children if child.process not in job.earlier_children
                )
        return roots

    def _with_descendants(self, roots: set[ProcessInfo]) -> dict[int, ProcessInfo]:
        members: dict[int, ProcessInfo] = {}  # by pid
        pending = set(roots)
        while pending:
            info = pending.pop()
            pid = info.process.pid
            if pid not in members and not _is_spared(self.command_line(pid)):
                members[pid] = info
                pending.update(self._children[pid])
        return members


class Tracker:
    """Follows some jobs' processes for a few seconds, looking only at those and at new ones."""

    def __init__(self) -> None:
        self._jobs: set[RunningJob] = set()
        self._others: set[int] = set()  # the pids that are known to be no part of the jobs

    @property
    def is_new(self) -> bool:
        """Whether it has yet to take its first look, which is the slow one."""
        return not self._jobs

    def members(self, jobs: Collection[RunningJob]) -> dict[RunningJob, list[ProcessInfo]]:
        """Return each job's processes as they are now."""
        if not self._jobs.issuperset(jobs):
            self._others = set()
        pids = set(processes.all_pids())
        table = ProcessTable(pids - self._others)
        members = {job: table.members([job]) for job in jobs}
        ours = {info.process.pid for info in chain(*members.values())}
        self._jobs, self._others = set(jobs), pids - ours - {job.wrapper.pid for job in jobs}
        return members


def stop(jobs: Collection[RunningJob], unlocking: str) -> ProcessTable:
    """Stop every process of the jobs, parents first, and return the last look at them.

    A parent that saw its child stop might act on it: a shell would take the terminal back. A
    process that is caught with a write lock on a file whose path starts with `unlocking` gets a
    moment to release it.
    """
    deadline = time.monotonic() + _SIGNAL_TIMEOUT
    asked = {processes.identify(os.getpid())}  # so that we never stop ourselves
    while True:
        before, table = len(asked), ProcessTable()
        for generation in table.generations(jobs):
            running = [info.process for info in generation if not info.stopped]
            fresh = [process for process in running if process not in asked]
            asked.update(fresh)
            stopped = [process for process in fresh if process.send(signal.SIGSTOP)]
            _await_stops(stopped)
            for process in stopped:
                _let_unlock(process, unlocking)
        # Only a look that finds nothing new proves that no child was born meanwhile.
        if len(asked) == before or time.monotonic() > deadline:
            return table


def thaw(jobs: Collection[RunningJob], *, sparing: Collection[RunningJob]) -> None:
    """Continue the jobs' processes, children first.

    The jobs in `sparing` may run inside the others, and stay frozen.
    """
    if not jobs:
        return
    table = ProcessTable()
    kept = set(table.members(sparing))
    members = [info for info in table.members(jobs) if info not in kept]
    # A job that its user suspended with Ctrl-Z goes on at `fg`, not now.
    wrappers = (table.info.get(job.wrapper) for job in jobs)
    suspended = {info.group for info in wrappers if info and info.stopped and info not in members}
    for info in reversed(members):
        if info.stopped and info.group not in suspended:
            info.process.send(signal.SIGCONT)


def ask_to_end(jobs: Collection[RunningJob], number: int) -> list[Process]:
    """Send the jobs' processes a signal, continue them so that they can act, and return them."""
    asked = _members_but_us(jobs, ())
    for process in asked:
        process.send(number)
    for process in reversed(asked):
        process.send(signal.SIGCONT)
    return asked


def wait_until_gone(jobs: Collection[RunningJob], asked: list[Process]) -> None:
    """Wait for the jobs' processes to end, and kill any that are left after `KILL_AFTER`."""
    began = time.monotonic()
    while left := _members_but_us(jobs, asked):
        waited = time.monotonic() - began
        if waited > KILL_AFTER:
            killed = [process for process in left if process.send(signal.SIGKILL)]
            if not killed or waited > KILL_AFTER + _SIGNAL_TIMEOUT:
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
    deadline = time.monotonic() + KILL_AFTER
    found = True
    while found and time.monotonic() < deadline:  # one may have forked as it was being killed
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.pid not in sparing and process.environ().get(variable) == value:
                    process.kill()
                    found = True


def _members_but_us(jobs: Collection[RunningJob], also: Iterable[Process]) -> list[Process]:
    members = ProcessTable().members(jobs, also) if jobs else []
    return [info.process for info in members if info.process.pid != os.getpid()]


def _let_unlock(process: Process, prefix: str) -> None:
    """Let a stopped process run in short steps until it has released its write lock."""
    deadline = time.monotonic() + _UNLOCK_TIMEOUT
    while processes.has_write_lock(process.pid, prefix) and time.monotonic() < deadline:
        process.send(signal.SIGCONT)
        time.sleep(0.001)
        process.send(signal.SIGSTOP)
        _await_stops([process])


def _await_stops(signalled: Iterable[Process]) -> None:
    waiting = list(signalled)
    deadline = time.monotonic() + _STOP_TIMEOUT
    while waiting and time.monotonic() < deadline:
        info = processes.inspect(waiting[-1].pid)
        if info is None or info.stopped:
            waiting.pop()
        else:
            time.sleep(0.0005)


def _is_spared(words: list[str]) -> bool:
    """Whether this is `killgate watch` or `killgate pause`, which go on even inside a job."""
    names = [os.path.basename(word).lower() for word in words[:4]]
    if "killgate" not in names or not names[0].startswith(("python", "killgate")):
        return False
    command, *_ = operator_commands.operands(words[names.index("killgate") + 1 :]) or [""]
    return command in _SPARED_COMMANDS
