"""Keeps the views fresh. A commit, a file event or the slow poll is only a cue to read again."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from killgate.console.reads import STATUS_FILE, TAIL, EngineReads, explained
from killgate.engine.views.overview import Focus, Overview, Present
from killgate.engine.views.timeline import Timeline
from killgate.store.feed import Feed
from killgate.store.record import Record, Redaction

POLL = 10.0
HANG = 5.0  # seconds after which a read that has not come back counts as a fault
_RETRY = 1.0
_WATCH_FILES_AFTER = 0.3  # so that importing watchfiles does not delay the first paint
_AFTER_FILE_CHANGE = 0.05
_AFTER_NEWS = 0.15  # a commit is painted first, and what follows from it is read this much later
_FLOOD = 3  # commits in a row that were already waiting
_REST_IN_FLOOD = 0.2  # between reads, to leave time for keys


class LiveViews:
    """Holds the latest views, and calls `changed` after each read."""

    def __init__(self, reads: EngineReads, changed: Callable[[], None]) -> None:
        self._reads, self._builder, self._changed = reads, reads.views, changed
        self.focus = Focus()  # what is wanted
        self.shown = self.focus  # what `view` was read for
        self.view, self.present = Overview(), Present()
        self.timeline: Timeline | None = None
        self.read_at: float | None = None
        self.rewrites = 0  # how often old records have changed, by a redaction or a recovery
        self.has_read = asyncio.Event()  # once, or has failed to
        self.stopping = asyncio.Event()  # cancelling does not end watchfiles' wait; this does
        self._fault = ""
        self._reading_since: float | None = None
        self._tail: list[Record] = []
        self._full_read_due = 0.0
        self._cue = asyncio.Event()

    @property
    def fault(self) -> str:
        """Why the ledger cannot be read, or an empty string."""
        hangs = self._reading_since is not None and time.monotonic() - self._reading_since > HANG
        return self._fault or ("It does not answer." if hangs else "")

    def look_at(self, focus: Focus) -> None:
        """Read for this focus from now on."""
        if focus != self.focus:
            self.focus = focus
            self.reread()

    def reread(self) -> None:
        """Read everything again, at once."""
        self._full_read_due = 0.0
        self._cue.set()

    async def run(self) -> None:
        """Read, and wait for the next cue, until cancelled."""
        feed, already_waiting = self._reads.open_feed(), 0
        try:
            while True:
                self._cue.clear()
                await self._read(feed)
                self.has_read.set()
                self._changed()
                if already_waiting >= _FLOOD:
                    await self._wait(None, _REST_IN_FLOOD)
                began = time.monotonic()
                await self._wait(feed, self._full_read_due - began)
                already_waiting = already_waiting + 1 if time.monotonic() - began < 0.01 else 0
        finally:
            await feed.close()

    async def watch_files(self) -> None:
        """Cue a read when a flag, job or setting changes. Where that fails, the poll serves."""
        await asyncio.sleep(_WATCH_FILES_AFTER)
        from watchfiles import awatch

        home = self._reads.home

        def matters(_: object, path: str) -> bool:
            name = path.rpartition("/")[2]
            noisy = (".", "ledger.", "operator-seen", "watch.")
            return name in (home.ledger.name, STATUS_FILE) or not name.startswith(noisy)

        folders = [path for path in (home.path, home.jobs, home.spool) if path.is_dir()]
        self._files_changed(ledger=True)  # for whatever happened before the watching began
        with suppress(OSError, RuntimeError):
            async for changes in awatch(
                *folders,
                watch_filter=matters,
                debounce=200,
                step=100,
                rust_timeout=0,
                recursive=False,
                stop_event=self.stopping,
            ):
                self._files_changed(ledger=any(p.endswith(home.ledger.name) for _, p in changes))

    def _files_changed(self, *, ledger: bool) -> None:
        if ledger:
            self._builder.check_file_soon()
        self._full_read_within(_AFTER_FILE_CHANGE)
        self._cue.set()

    async def _wait(self, feed: Feed | None, seconds: float) -> None:
        waits: list[asyncio.Task[object]] = [asyncio.create_task(self._cue.wait())]
        if feed:
            waits.append(asyncio.create_task(feed.wait_for_commit()))
        try:
            await asyncio.wait(waits, timeout=max(0, seconds), return_when="FIRST_COMPLETED")
        finally:
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)

    async def _read(self, feed: Feed) -> None:
        focus, builder, self._reading_since = self.focus, self._builder, time.monotonic()
        is_full = self._reading_since >= self._full_read_due or bool(self._fault)
        if is_full:
            self._full_read_due = self._reading_since + self._poll_seconds()
        else:
            self._full_read_within(_AFTER_NEWS)
        try:
            await self._catch_up(feed)
            if is_full:
                built = await builder.everything(self.view, focus, self._tail)
                (self.view, self.present, self.timeline), self.shown = built, focus
            elif focus.upto is None:
                self.view = await builder.news(self.view, focus, self._tail)
            self._fault, self.read_at = "", self._reads.clock()
            self._full_read_within(max(_RETRY, builder.backlog.first_deadline - self.read_at))
        except Exception as error:
            self._fault, self._tail = explained(error), []
            self._full_read_within(_RETRY)
            self._forget_the_past()
            lever = await builder.lever_alone()
            if not self.shown.upto:
                self.view = replace(self.view, lever=lever)
            self.present = replace(self.present, holds=lever.holds if lever else ())
        self._reading_since = None

    def _full_read_within(self, seconds: float) -> None:
        self._full_read_due = min(self._full_read_due, time.monotonic() + seconds)

    def _poll_seconds(self) -> float:
        """Each pass of a watch is a cue, so beside one the poll can be slower."""
        watch = self.present.watch
        return 2 * POLL if watch and watch.state == "running" else POLL

    async def _catch_up(self, feed: Feed) -> None:
        """Extend the tail. Its last record is read again, to notice a ledger that was replaced."""
        if self._tail:
            last = self._tail[-1]
            found = await feed.tail(last.seq, TAIL)
            if found[:1] == [last] and not any(one.kind == Redaction.kind for one in found[1:]):
                self._tail = (self._tail + found[1:])[-TAIL:]
                return
            is_flood = len(found) == TAIL and found[0].seq > last.seq
            if not is_flood or await self._reads.was_redacted(after=last.seq):
                self._forget_the_past()
        self._tail = await feed.tail(0, TAIL)

    def _forget_the_past(self) -> None:
        self.rewrites += 1
        self._builder.forget()
