"""The watch as a process: run it here, start it detached, or stop it."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine import programs
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import Workspace
from killgate.lever.processes import Process
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import LedgerError
from killgate.store.writer import Writer

LOG = "watch.log"
_POLL_SECONDS = 0.5  # how often the flags are looked at
_SECONDS_BETWEEN_PASSES = 0.25  # however busy the ledger is
_SECONDS_TO_FINISH = 5.0  # for the work in hand, when it is told to stop
_SECONDS_TO_START_OR_STOP = 30.0
_LOOK_FOR_PHONES_EVERY = 30.0  # seconds, and after each commit
_LONGEST_LOG = 5 << 20


class StartedWatch(NamedTuple):
    """The watch that runs after `start`."""

    pid: int
    log: Path
    was_running: bool


class _WatchWorkspace(Workspace):
    """Work that is cut short by a stop must not record that as the fault of a seat or a probe."""

    sends_notices_itself = True  # even as it stops, when a sender would outlive it
    sealed = False

    @contextmanager
    def write(self) -> Iterator[Writer]:
        if self.sealed:
            raise LedgerError("The watch has stopped.")
        with super().write() as tx:
            yield tx


def run(home: Home, say: Callable[[str], None]) -> None:
    """Run the watch in this process, until SIGTERM, SIGINT or SIGHUP."""
    with Lock(home.path / "watch.lock", 0) as held:
        if not held:
            other = running(home)
            raise KillgateError(
                f"A watch already runs for this home{f' (pid {other.pid})' if other else ''}."
            )
        caught: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda number, _: caught.append(number))
        while not caught:
            _keep_watch(home, say, caught)


def _keep_watch(home: Home, say: Callable[[str], None], caught: list[int]) -> None:
    """Until a signal is caught, or `hosts move` takes the ledger to a server."""
    from killgate.engine.service.phone_listeners import PhoneListeners
    from killgate.engine.watch.scheduler import WorkerPool
    from killgate.engine.watch.watch import Watch

    with ExitStack() as stack:
        workspace = _WatchWorkspace(home, timeout=1.0)
        stack.callback(workspace.close)
        if shared := workspace.ledger.backend.shared:
            from killgate.engine.hosts.relay import Relay

            stack.enter_context(Relay(home))
        watch = Watch(workspace, WorkerPool(), say)
        phones = PhoneListeners(workspace)
        phones_due = 0.0
        try:
            listener, has_commit = stack.enter_context(CommitListener(home.bells)), False
            while not caught and (shared or not home.membership.exists()):
                home.require()  # with its home gone, there is nothing left to watch
                watch.tick(has_commit)
                if has_commit or time.monotonic() > phones_due:
                    phones.follow_policy()
                    phones_due = time.monotonic() + _LOOK_FOR_PHONES_EVERY
                if has_commit:
                    time.sleep(_SECONDS_BETWEEN_PASSES)
                has_commit = listener.wait(_POLL_SECONDS)
        finally:
            phones.close()
            watch.stop(_SECONDS_TO_FINISH)
            workspace.sealed = True
            programs.end_running_programs()
            say("the watch stopped")


def running(home: Home) -> Process | None:
    """The watch's process, if one runs."""
    beat = status_file.read(home)
    return beat.process if beat and beat.is_alive() else None


def start(home: Home) -> StartedWatch:
    """Start the watch as its own process, unless one runs, and wait for its first pass."""
    log = home.path / LOG
    if other := running(home):
        return StartedWatch(other.pid, log, was_running=True)
    how = os.O_TRUNC if log.exists() and log.stat().st_size > _LONGEST_LOG else 0
    with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | how, 0o600), "ab") as file:
        process = programs.start_detached_watch(home, output=file.fileno())
    deadline = time.monotonic() + _SECONDS_TO_START_OR_STOP
    while not (started := running(home)):
        if process.returncode is not None or time.monotonic() > deadline:
            raise KillgateError(f"The watch did not start. See {log}.")
        time.sleep(0.02)
    return StartedWatch(started.pid, log, was_running=False)


def stop(home: Home) -> bool:
    """Stop the watch, and wait until it has gone. False if none ran."""
    process = running(home)
    if process is None or not process.send(signal.SIGTERM):
        return False
    deadline = time.monotonic() + _SECONDS_TO_START_OR_STOP
    while process.is_alive():
        if time.monotonic() > deadline:
            raise KillgateError(f"The watch (pid {process.pid}) was told to stop, and has not.")
        time.sleep(0.02)
    return True
