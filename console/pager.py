"""A window on the ledger's records or cycles, moved and searched off the event loop."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from killgate.console.threads import apart, in_words
from killgate.engine.views import paging
from killgate.engine.views.sieve import Sieve
from killgate.engine.workspace.workspace import Workspace
from killgate.widgets.scene import Listing

_AHEAD = 80  # rows held ready on each side of the selection
_MOST = 600
_FAR = 2000  # records; following starts afresh rather than catch up with more
_UNSETTLED = 8  # the newest cycles, whose status may yet change
_TELL_EVERY = 0.1
_RETRY = 1.0


class Query(NamedTuple):
    of: str  # records or cycles; empty on a page that lists neither
    sieve: Sieve
    scope: str | None
    upto: int | None


class Pager:
    """The window holds all that matches from `low` to `high`."""

    def __init__(self, workspace: Workspace, changed: Callable[[], None]) -> None:
        self._workspace, self._changed = workspace, changed
        self.listing = Listing()
        self.is_idle = True
        self._query: Query | None = None
        self._head = 0
        self._cursor: int | None = None  # the selected `seq`; None follows the newest
        self._found: list[tuple[int, Any]] = []
        self._low = self._high = self._counted = self._seen = self._unseen = 0
        self._epoch = 0  # a stretch that was asked for in another one is dropped
        self._cue = asyncio.Event()

    def look_at(self, query: Query, head: int, cursor: int | None) -> None:
        wanted = query if query.of else None
        if not (wanted or self._query):
            return
        if (wanted, head, cursor) == (self._query, self._head, self._cursor):
            return
        afresh = wanted != self._query or head < self._head
        stepped = self._query is not None and self._query[:3] == query[:3]  # in replay
        self._query, self._head, self._cursor = wanted, head, None if afresh else cursor
        if afresh or (cursor is None and head - self._high > _FAR):
            self._begin_at(head)
        if afresh and not stepped:
            self.listing = Listing()
        if self._cursor is None or self._cursor > self._seen:
            self._seen = self._counted = self._cursor or self._high
            self._unseen = 0
        self.is_idle = False
        self._cue.set()

    async def jump_to_oldest(self) -> None:
        """If a filter leaves nothing near the start, the window stays, and grows as it is read."""
        query, epoch = self._query, self._epoch
        if query and self._low > 1:
            found, reached = await self._fetch(query, self._head, 0, later=True)
            if len(found) > 1 and epoch == self._epoch:
                self._begin_at(0)
                self._found, self._high, self._cursor = found, reached, found[-1][0]
                self._tell(searching=False)

    async def run(self) -> None:
        while True:
            await self._cue.wait()
            self._cue.clear()
            try:
                await self._fill()
            except Exception as error:
                self.listing = replace(self.listing, searched=None, problem=in_words(error))
                asyncio.get_running_loop().call_later(_RETRY, self._cue.set)
            self.is_idle = not self._cue.is_set()
            self._changed()

    async def _fill(self) -> None:
        told = 0.0
        while self._query and await self._step(self._query):
            if time.monotonic() - told > _TELL_EVERY:
                told = time.monotonic()
                self._tell(searching=True)
                self._changed()
        self._tell(searching=False)

    def _begin_at(self, seq: int) -> None:
        self._epoch += 1
        self._found, self._low, self._high = [], seq + 1, seq

    async def _step(self, query: Query) -> bool:
        """Read one stretch. False if nothing is lacking."""
        epoch, head, cursor = self._epoch, self._head, self._cursor
        above = 0 if cursor is None else sum(seq > cursor for seq, _ in self._found)
        if self._high < head and above < _AHEAD:
            again = self._found[:_UNSETTLED] if query.of == "cycles" else []
            edge = again[-1][0] - 1 if again else self._high
            found, reached = await self._fetch(query, head, edge, later=True)
            if epoch == self._epoch:
                self._found, self._high = found + self._found[len(again) :], reached
                if len(self._found) > _MOST:
                    self._found, self._low = self._found[:_MOST], self._found[_MOST - 1][0]
        elif self._low > 1 and len(self._found) - above < _AHEAD:
            found, reached = await self._fetch(query, head, self._low, later=False)
            if epoch == self._epoch:
                self._found, self._low = self._found + found, reached
                if len(self._found) > _MOST:
                    self._found, self._high = self._found[-_MOST:], self._found[-_MOST][0]
        elif cursor is not None and (edge := self._counted) < head:
            found, reached = await self._fetch(query, head, edge, later=True)
            if (epoch, edge) == (self._epoch, self._counted):
                self._unseen, self._counted = self._unseen + len(found), reached
        else:
            return False
        if self._cursor is None:
            self._seen = self._counted = self._high
        return True

    async def _fetch(self, query: Query, head: int, edge: int, *, later: bool) -> paging.Stretch:
        def read() -> paging.Stretch:
            workspace = self._workspace
            snapshot = (
                workspace.past(head) if query.upto else workspace.snapshot(workspace.read(head))
            )
            if query.of == "cycles":
                return paging.cycle_rows(snapshot, query.sieve, query.scope, edge, later)
            return paging.lines(
                workspace.ledger.backend, snapshot, query.sieve, query.scope, edge, later
            )

        return await apart(read)

    def _tell(self, *, searching: bool) -> None:
        sifting = searching and self._query is not None and self._query.sieve != Sieve()
        share = (self._high - self._low + 1) / max(1, self._head) if sifting else None
        if self._found or not searching or sifting:
            whole = self._low <= 1 and len(self._found) < _MOST
            self.listing = Listing(self._found, self._unseen, share, whole)
