"""Slow work goes on threads of its own, so that it never holds up the watch."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from killgate.core.durations import DAY
from killgate.engine.notify import alarms
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.store.errors import LedgerError

T = TypeVar("T")


class WorkerPool:
    """Runs at most one job of each name."""

    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}

    def is_busy(self, name: str) -> bool:
        return name in self._threads

    def start(self, name: str, job: Callable[[], None]) -> None:
        def work() -> None:
            try:
                job()
            finally:
                del self._threads[name]

        if name not in self._threads:
            self._threads[name] = thread = threading.Thread(target=work, name=name, daemon=True)
            thread.start()

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(0.0, deadline - time.monotonic()))


class InlinePool(WorkerPool):
    """Does each job on the spot, for passes that are driven by an injected clock."""

    def start(self, name: str, job: Callable[[], None]) -> None:
        job()


_AFTER_A_FAULT = 30


class TaskScheduler:
    def __init__(self, workspace: Workspace, pool: WorkerPool, say: Callable[[str], None]) -> None:
        self.workspace = workspace
        self.pool = pool
        self.say = say
        self.stopping = threading.Event()
        self.stirred = threading.Event()  # a job has news that calls for a pass
        self._due: dict[str, float] = {}
        self._resting: dict[str, float] = {}  # after a fault
        self._faults: dict[str, str] = {}
        self._ledger_fault: LedgerError | None = None
        self._began = workspace.clock()

    def raise_ledger_fault(self) -> None:
        fault, self._ledger_fault = self._ledger_fault, None
        if fault:
            raise fault

    def is_due(self, name: str) -> bool:
        return self.workspace.clock() >= self._due.get(name, 0)

    def again(self, name: str, seconds: float) -> None:
        self._due[name] = self.workspace.clock() + seconds

    def forget_schedule(self) -> None:
        self._due.clear()
        self._resting.clear()

    def every(self, seconds: float, name: str, job: Callable[[], object]) -> None:
        if self.is_due(name) and self.is_free(name):
            self.again(name, seconds)
            self.start(name, job)

    def is_free(self, name: str) -> bool:
        return not self.pool.is_busy(name) and self.workspace.clock() >= self._resting.get(name, 0)

    def start(self, name: str, job: Callable[[], object]) -> None:
        if self.is_free(name):
            self.pool.start(name, lambda: self.guarded(name, job))

    def forget_old_faults(self) -> None:
        """A job that is no longer called for cannot end its own alarm."""
        prefix, long_ago = f"duty:{self.workspace.node}:", self.workspace.clock() - DAY
        for name in alarms.named(self.workspace.read(), prefix):
            if self._resting.get(name, self._began) < long_ago:
                with self.workspace.write() as tx:
                    alarms.clear(tx, prefix + name)
                self._faults.pop(name, None)

    def guarded(self, name: str, job: Callable[[], object]) -> None:
        """A duty that fails is announced and tried again. It takes no other down with it."""
        fault = ""
        try:
            job()
        except LedgerError as error:  # no alarm could be recorded, so it is left to the watch
            self._ledger_fault = error
            self.stirred.set()
            return
        except Exception as error:
            fault = str(error) if isinstance(error, FAULTS) else f"internal error: {error!r}"
            self._resting[name] = self.workspace.clock() + _AFTER_A_FAULT
        if self._faults.get(name) == fault or self.stopping.is_set():
            return
        text = fault and f"The watch failed at {name}: {fault}"
        with suppress(*FAULTS):
            with self.workspace.write() as tx:
                alarms.keep(tx, f"duty:{self.workspace.node}:{name}", text)
            self._faults[name] = fault
