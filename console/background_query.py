"""Runs the stats or a what-if, which read the whole ledger, only while somebody is looking."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import replace

from killgate.console.reads import EngineReads, LedgerQuery, explained
from killgate.widgets.state import QueryState

_REST = 10  # times as long as a run took, before new records make it run again


class _AbandonedError(Exception):
    """Ends a run whose result is no longer wanted."""


class BackgroundQuery:
    """Holds the result of one query, and calls `changed` when there is a new one."""

    def __init__(self, reads: EngineReads, changed: Callable[[], None]) -> None:
        self._reads, self._changed = reads, changed
        self.state = QueryState()
        self._query: LedgerQuery | None = None
        self._head = 0
        self._rests_until = 0.0
        self._cue = asyncio.Event()

    def look_at(self, query: LedgerQuery | None, head: int) -> None:
        """Say which query is wanted, if any, and how long the ledger now is."""
        if query != self._query:
            self._query, self.state = query, QueryState()
        elif query is None or head == self._head or time.monotonic() < self._rests_until:
            return
        self._head, self._rests_until = head, math.inf
        self._cue.set()

    async def run(self) -> None:
        """Run each query that is asked for, until cancelled."""
        try:
            while True:
                await self._cue.wait()
                self._cue.clear()
                if self._query:
                    await self._run_once(self._query)
        finally:
            self._query = None

    async def _run_once(self, query: LedgerQuery) -> None:
        def progress(done: int, total: int) -> None:
            if query != self._query:
                raise _AbandonedError
            self.state = replace(self.state, progress=done / max(1, total))

        began, at = time.monotonic(), self._reads.clock()
        try:
            state = QueryState(result=await self._reads.whole_ledger(query, progress), at=at)
        except _AbandonedError:
            return
        except Exception as error:
            state = QueryState(problem=explained(error))
        if query == self._query:
            self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
            self.state = state
            self._changed()
