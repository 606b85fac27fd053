"""The watch as a process: run it here, start it detached, or stop it."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine import detached, programs
from killgate.engine.site import Site
from killgate.engine.sre import pulse
from killgate.lever import authority
from killgate.lever.processes import Process
from killgate.store.bells import Bell
from killgate.store.errors import LedgerError
from killgate.store.writer import Writer

LOG = "watch.log"
_GLANCE = 0.5  # how often the flags are looked at
_BREATH = 0.25  # between passes, however busy the ledger is
_PATIENCE = 5.0  # with work in hand, when stopping
_START_OR_STOP = 30.0
_LONGEST_LOG = 5 << 20


class _WatchSite(Site):
    """Work that is cut short by a stop must not record that as the fault of a seat or a probe."""

    sealed = False

    @contextmanager
    def write(self) -> Iterator[Writer]:
        if self.sealed:
            raise LedgerError("The watch has stopped.")
        with super().write() as tx:
            yield tx


def run(home: Home, say: Callable[[str], None]) -> None:
    """Until SIGTERM, SIGINT or SIGHUP."""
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
    from killgate.engine.sre.crew import Crew
    from killgate.engine.sre.watch import Watch

    with ExitStack() as stack:
        site = _WatchSite(home, patience=1.0)
        stack.callback(site.close)
        if shared := site.ledger.backend.shared:
            from killgate.engine.hosts.relay import Relay

            stack.enter_context(Relay(home))
        watch = Watch(site, Crew(), say)
        try:
            bell, rung = stack.enter_context(Bell(home.bells)), False
            while not caught and (shared or not home.membership.exists()):
                home.require()  # with its home gone, there is nothing left to watch
                watch.tick(rung)
                if rung:
                    time.sleep(_BREATH)
                rung = bell.wait(_GLANCE)
        finally:
            watch.stop(_PATIENCE)
            site.sealed = True
            programs.end_under_way()
            say("the watch stopped")


def running(home: Home) -> Process | None:
    beat = pulse.read(home)
    return beat.process if beat and beat.is_alive() else None


def start(home: Home) -> int:
    """As its own process, unless one runs. Returns its pid once it has made a pass."""
    if other := running(home):
        return other.pid
    log = home.path / LOG
    how = os.O_TRUNC if log.exists() and log.stat().st_size > _LONGEST_LOG else 0
    with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | how, 0o600), "ab") as file:
        process = detached.start(home, output=file.fileno())
    deadline = time.monotonic() + _START_OR_STOP
    while not (started := running(home)):
        if process.returncode is not None or time.monotonic() > deadline:
            raise KillgateError(f"The watch did not start. See {log}.")
        time.sleep(0.02)
    return started.pid


def stop(home: Home) -> bool:
    """False if none ran."""
    authority.require_operator(home, "watch --stop")
    process = running(home)
    if process is None or not process.send(signal.SIGTERM):
        return False
    deadline = time.monotonic() + _START_OR_STOP
    while process.is_alive():
        if time.monotonic() > deadline:
            raise KillgateError(f"The watch (pid {process.pid}) was told to stop, and has not.")
        time.sleep(0.02)
    return True
