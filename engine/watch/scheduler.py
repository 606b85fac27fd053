"""Runs the watch's tasks when they are due, so that a slow or failing one holds up no other."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from killgate.core.durations import DAY
from killgate.engine.notify import alarms
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.store.errors import LedgerError

_RETRY_AFTER_FAULT = 30  # seconds


class WorkerPool:
    """Runs each task on a thread of its own, and at most one task of each name at a time."""

    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}

    def is_busy(self, name: str) -> bool:
        """Tell whether a task of this name is running."""
        return name in self._threads

    def start(self, name: str, task: Callable[[], None]) -> None:
        """Start the task, unless one of this name is running."""

        def work() -> None:
            try:
                task()
            finally:
                del self._threads[name]

        if name not in self._threads:
            thread = threading.Thread(target=work, name=name, daemon=True)
            self._threads[name] = thread
            thread.start()

    def join(self, timeout: float) -> None:
        """Wait for the running tasks to end, for at most `timeout` seconds in all."""
        deadline = time.monotonic() + timeout
        for thread in list(self._threads.values()):
            thread.join(max(0.0, deadline - time.monotonic()))


class InlinePool(WorkerPool):
    """A pool with no threads, for tests and benchmarks that move the clock by hand."""

    def start(self, name: str, task: Callable[[], None]) -> None:
        """Run the task to its end before returning."""
        task()


class TaskScheduler:
    """Knows when each named task is next due, starts it, and sounds an alarm while it fails."""

    def __init__(self, workspace: Workspace, pool: WorkerPool, log: Callable[[str], None]) -> None:
        self.workspace = workspace
        self.pool = pool
        self.log = log
        self.stopping = threading.Event()
        self.pass_wanted = threading.Event()  # set by a task whose result the watch should act on
        self._due_at: dict[str, float] = {}
        self._retry_at: dict[str, float] = {}  # of the tasks that have failed
        self._recorded_faults: dict[str, str] = {}  # by task; "" if it last succeeded
        self._ledger_fault: LedgerError | None = None
        self._started_at = workspace.clock()

    def is_due(self, name: str) -> bool:
        """Tell whether the task's time has come. One that was never scheduled is due."""
        return self.workspace.clock() >= self._due_at.get(name, 0)

    def can_start(self, name: str) -> bool:
        """Tell whether the task is neither running nor waiting to be retried after a failure."""
        return not self.pool.is_busy(name) and self.workspace.clock() >= self._retry_at.get(name, 0)

    def schedule(self, name: str, delay: float) -> None:
        """Make the task due `delay` seconds from now."""
        self._due_at[name] = self.workspace.clock() + delay

    def clear_schedule(self) -> None:
        """Make every task due at once."""
        self._due_at.clear()
        self._retry_at.clear()

    def every(self, interval: float, name: str, task: Callable[[], object]) -> None:
        """Start the task if it is due, and make it due again `interval` seconds later."""
        if self.is_due(name) and self.can_start(name):
            self.schedule(name, interval)
            self.start(name, task)

    def start(self, name: str, task: Callable[[], object]) -> None:
        """Run the task in the pool, due or not, if it can start."""
        if self.can_start(name):
            self.pool.start(name, lambda: self.run(name, task))

    def run(self, name: str, task: Callable[[], object]) -> None:
        """Run the task on this thread. A failure sounds an alarm, and a success clears it."""
        fault = ""
        try:
            task()
        except LedgerError as error:
            # No alarm could be recorded, so hand the error to the watch, which treats it as an
            # outage.
            self._ledger_fault = error
            self.pass_wanted.set()
            return
        except Exception as error:
            fault = str(error) if isinstance(error, FAULTS) else f"internal error: {error!r}"
            self._retry_at[name] = self.workspace.clock() + _RETRY_AFTER_FAULT
        if self._recorded_faults.get(name) == fault or self.stopping.is_set():
            return
        text = f"The watch failed at {name}: {fault}" if fault else ""
        with suppress(*FAULTS):
            with self.workspace.write() as tx:
                alarms.sound_or_clear(tx, self._alarm_prefix() + name, text)
            self._recorded_faults[name] = fault

    def raise_ledger_fault(self) -> None:
        """Raise the ledger error that a task has met since the last call, if there was one."""
        fault, self._ledger_fault = self._ledger_fault, None
        if fault:
            raise fault

    def clear_old_alarms(self) -> None:
        """Clear the alarm of each task that has not failed for a day.

        A task that is no longer needed never runs again, so it cannot clear its own.
        """
        prefix = self._alarm_prefix()
        a_day_ago = self.workspace.clock() - DAY
        for name in alarms.names_under(self.workspace.read(), prefix):
            if self._retry_at.get(name, self._started_at) < a_day_ago:
                with self.workspace.write() as tx:
                    alarms.clear(tx, prefix + name)
                self._recorded_faults.pop(name, None)

    def _alarm_prefix(self) -> str:
        return f"duty:{self.workspace.node}:"
