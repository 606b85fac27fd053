"""A window on the ledger's records, cycles or calls, moved and searched off the event loop."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from killgate.console.reads import EngineReads, ListQuery, explained
from killgate.engine.views.filters import EVERYTHING
from killgate.widgets.state import ListWindow

_AHEAD = 80  # rows held ready on each side of the selection
_MOST = 600  # rows held in all
_FAR = 2000  # records; following starts afresh rather than catch up with more
_UNSETTLED = 8  # the newest cycles or calls, whose status may yet change
_TELL_EVERY = 0.1
_RETRY = 1.0


class Pager:
    """Holds the rows around the cursor: all that match, from `seq` `_low` to `_high`."""

    def __init__(self, reads: EngineReads, changed: Callable[[], None]) -> None:
        self._reads, self._changed = reads, changed
        self.window = ListWindow()
        self.is_idle = True
        self._query: ListQuery | None = None
        self._head = 0
        self._cursor: int | None = None  # the selected `seq`; None follows the newest
        self._found: list[tuple[int, Any]] = []
        self._low = self._high = 0
        self._seen = 0  # the newest `seq` that the operator has had in sight
        self._unseen = self._counted = 0  # how many rows came after it, up to which `seq`
        self._rewrites = 0
        self._epoch = 0  # goes up when the window starts afresh, so late results are dropped
        self._cue = asyncio.Event()

    def look_at(self, query: ListQuery, *, head: int, cursor: int | None, rewrites: int) -> None:
        """Say which list is shown, and where. If `rewrites` has changed, old rows are stale."""
        wanted = query if query.of else None
        if not (wanted or self._query):
            return
        is_stale, self._rewrites = rewrites != self._rewrites, rewrites
        if (wanted, head, cursor) == (self._query, self._head, self._cursor) and not is_stale:
            return
        afresh = wanted != self._query or head < self._head or is_stale
        # A step in replay keeps the old rows on the screen until the new ones are read.
        stepped = self._query is not None and self._query._replace(upto=query.upto) == query
        self._query, self._head, self._cursor = wanted, head, None if afresh else cursor
        if afresh or (cursor is None and head - self._high > _FAR):
            self._begin_at(head)
        if afresh and not stepped:
            self.window = ListWindow()
        if self._cursor is None or self._cursor > self._seen:
            self._seen = self._counted = self._cursor or self._high
            self._unseen = 0
        self.is_idle = False
        self._cue.set()

    async def jump_to_oldest(self) -> None:
        """Move the window to the ledger's start, unless the filter leaves nothing near it."""
        query, epoch = self._query, self._epoch
        if query and self._low > 1:
            found, reached = await self._reads.results(query, self._head, 0, later=True)
            if len(found) > 1 and epoch == self._epoch:
                self._begin_at(0)
                self._found, self._high, self._cursor = found, reached, found[-1][0]
                self._publish(searching=False)

    async def run(self) -> None:
        """Fill the window whenever it lacks rows, until cancelled."""
        while True:
            await self._cue.wait()
            self._cue.clear()
            try:
                await self._fill()
            except Exception as error:
                self.window = replace(self.window, searched=None, problem=explained(error))
                asyncio.get_running_loop().call_later(_RETRY, self._cue.set)
            self.is_idle = not self._cue.is_set()
            self._changed()

    async def _fill(self) -> None:
        told = 0.0
        while self._query and await self._step(self._query):
            if time.monotonic() - told > _TELL_EVERY:
                told = time.monotonic()
                self._publish(searching=True)
                self._changed()
        self._publish(searching=False)

    def _begin_at(self, seq: int) -> None:
        self._epoch += 1
        self._found, self._low, self._high = [], seq + 1, seq

    async def _step(self, query: ListQuery) -> bool:
        """Read one page of results: newer rows, older ones, or a count. False if none is needed."""
        epoch, head, cursor = self._epoch, self._head, self._cursor
        above = 0 if cursor is None else sum(seq > cursor for seq, _ in self._found)
        if self._high < head and above < _AHEAD:
            again = self._found[:_UNSETTLED] if query.of != "records" else []
            edge = again[-1][0] - 1 if again else self._high
            found, reached = await self._reads.results(query, head, edge, later=True)
            if epoch == self._epoch:
                self._found, self._high = found + self._found[len(again) :], reached
                if len(self._found) > _MOST:
                    self._found, self._low = self._found[:_MOST], self._found[_MOST - 1][0]
        elif self._low > 1 and len(self._found) - above < _AHEAD:
            found, reached = await self._reads.results(query, head, self._low, later=False)
            if epoch == self._epoch:
                self._found, self._low = self._found + found, reached
                if len(self._found) > _MOST:
                    self._found, self._high = self._found[-_MOST:], self._found[-_MOST][0]
        elif cursor is not None and (edge := self._counted) < head:
            found, reached = await self._reads.results(query, head, edge, later=True)
            if (epoch, edge) == (self._epoch, self._counted):
                self._unseen, self._counted = self._unseen + len(found), reached
        else:
            return False
        if self._cursor is None:
            self._seen = self._counted = self._high
        return True

    def _publish(self, *, searching: bool) -> None:
        is_filtered = self._query is not None and self._query.filter != EVERYTHING
        # With no filter too, a long run of routine calls may have to be searched past.
        filtering = searching and (is_filtered or not self._found)
        share = (self._high - self._low + 1) / max(1, self._head) if filtering else None
        if self._found or not searching or filtering:
            whole = self._low <= 1 and len(self._found) < _MOST
            self.window = ListWindow(
                found=self._found, unseen=self._unseen, searched=share, is_whole=whole
            )
