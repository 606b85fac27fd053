"""What the two services share: a home, and its workspace once that is needed."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Self

from killgate.core.home import Home
from killgate.engine.notify import flushing
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace.workspace import FAULTS, Workspace


class Service:
    """Works on one home. Threads may share one. Use it in a `with` block, or call `close`."""

    def __init__(self, home: Home, *, clock: Callable[[], float] = time.time) -> None:
        self.home = home
        self._clock = clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Send on any notices that its work has queued, and close its connections."""
        if "_workspace" in vars(self):
            if self._workspace.has_queued_notice:
                self._flush_outbox()
            self._workspace.close()

    def snapshot(self) -> Snapshot:
        """The present, for a view of what was just done."""
        return self._workspace.snapshot()

    @cached_property
    def _workspace(self) -> Workspace:
        # Not opened sooner, because pausing and resuming must work when this would fail.
        return Workspace(self.home, clock=self._clock)

    def _briefly(self, work: Callable[[Workspace], None]) -> None:
        """Do work that the watch would otherwise do, unless the ledger is broken or stays busy."""
        with suppress(*FAULTS), Workspace(self.home, clock=self._clock, timeout=1.0) as workspace:
            work(workspace)
            flushing.flush_outbox(workspace)

    def _flush_outbox(self) -> None:
        flushing.flush_outbox(self._workspace)
