"""Keeps the views fresh. A bell, a file event or the slow poll is only a cue to reread."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from killgate.console.fetcher import TAIL, Fetcher
from killgate.console.threads import apart, in_words
from killgate.engine.views.overview import Focus, Overview, Present
from killgate.engine.views.timeline import Timeline
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import Workspace
from killgate.store.feed import Feed, SqliteFeed
from killgate.store.record import Record

POLL = 10.0
HANG = 5.0
_RETRY = 1.0
_SETTLE = 0.05  # after a file has changed
_AFTER_NEWS = 0.15  # the news is painted before the rest is read
_BREATH = 0.2  # between readings, while commits pour in
_POURING = 3  # rings in a row that did not have to be waited for


def _open_feed(workspace: Workspace) -> Feed:
    if workspace.ledger.backend.shared:
        from killgate.store.postgres_feed import PostgresFeed

        return PostgresFeed(workspace.ledger.backend)
    return SqliteFeed(workspace.home.ledger, workspace.home.bells)


class Source:
    def __init__(self, workspace: Workspace, changed: Callable[[], None]) -> None:
        self._workspace, self._changed = workspace, changed
        self.focus = Focus()
        self.view, self.present = Overview(), Present()
        self.shown = self.focus  # what `view` was read for
        self.timeline: Timeline | None = None
        self.read_at: float | None = None
        self._fault = ""
        self._begun: float | None = None  # the reading under way
        self._tail: list[Record] = []
        self._fetcher = Fetcher(workspace)
        self._due = 0.0  # when to read everything
        self._cue = asyncio.Event()
        self.stopping = asyncio.Event()  # being cancelled does not end watchfiles' wait

    @property
    def fault(self) -> str:
        hangs = self._begun is not None and time.monotonic() - self._begun > HANG
        return self._fault or "It does not answer." * hangs

    def look_at(self, focus: Focus) -> None:
        if focus != self.focus:
            self.focus = focus
            self.reread()

    def reread(self) -> None:
        self._due = 0.0
        self._cue.set()

    async def run(self) -> None:
        feed, unwaited = _open_feed(self._workspace), 0
        try:
            while True:
                self._cue.clear()
                await self._read(feed)
                self._changed()
                if unwaited >= _POURING:
                    await self._wait(None, _BREATH)
                began = time.monotonic()
                await self._wait(feed, self._due - began)
                unwaited = unwaited + 1 if time.monotonic() - began < 0.01 else 0
        finally:
            await feed.close()

    async def watch_files(self) -> None:
        """The flags, config, jobs and pulse. Where they cannot be watched, the poll serves."""
        from watchfiles import awatch

        home = self._workspace.home

        def telling(_: object, path: str) -> bool:
            name = path.rpartition("/")[2]
            busy = (".", "ledger.", "operator-seen", "watch.")
            return name in (home.ledger.name, status_file.FILE) or not name.startswith(busy)

        folders = [path for path in (home.path, home.jobs, home.spool) if path.is_dir()]
        self._files_changed(ledger=True)  # for all that happened before the watch began
        with suppress(OSError, RuntimeError):
            async for changes in awatch(
                *folders,
                watch_filter=telling,
                debounce=200,
                step=100,
                rust_timeout=0,
                recursive=False,
                stop_event=self.stopping,
            ):
                self._files_changed(ledger=any(p.endswith(home.ledger.name) for _, p in changes))

    def _files_changed(self, *, ledger: bool) -> None:
        if ledger:
            self._fetcher.distrust_the_file()
        self._due_in(_SETTLE)
        self._cue.set()

    async def _wait(self, feed: Feed | None, seconds: float) -> None:
        cues = [self._cue.wait(), *([feed.rung()] if feed else [])]
        waits = [asyncio.ensure_future(cue) for cue in cues]
        try:
            await asyncio.wait(waits, timeout=max(0, seconds), return_when="FIRST_COMPLETED")
        finally:
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)

    async def _read(self, feed: Feed) -> None:
        focus, fetcher, self._begun = self.focus, self._fetcher, time.monotonic()
        everything = self._begun >= self._due or bool(self._fault)
        if everything:
            self._due = self._begun + self._poll()
        else:
            self._due_in(_AFTER_NEWS)
        try:
            await self._follow(feed)
            given = (self.view, focus, self._tail)
            if everything:
                fetched = await apart(lambda: fetcher.everything(*given))
                (self.view, self.present, self.timeline), self.shown = fetched, focus
            elif focus.upto is None:
                self.view = await apart(lambda: fetcher.news(*given))
            self._fault, self.read_at = "", self._workspace.clock()
            self._due_in(max(_RETRY, fetcher.backlog.first_deadline - self.read_at))
        except Exception as error:
            self._fault, self._tail = in_words(error), []
            self._due_in(_RETRY)
            fetcher.distrust_the_file()
            lever = await apart(fetcher.lever_alone)
            self.view = self.view if self.shown.upto else replace(self.view, lever=lever)
            self.present = replace(self.present, holds=lever.holds if lever else ())
        self._begun = None

    def _due_in(self, seconds: float) -> None:
        self._due = min(self._due, time.monotonic() + seconds)

    def _poll(self) -> float:
        """Each pass of a watch is a cue, so beside one the poll can be slower."""
        watch = self.present.watch
        return 2 * POLL if watch and watch.state == "running" else POLL

    async def _follow(self, feed: Feed) -> None:
        """The last known record is read again: if it differs, this is another ledger."""
        known = self._tail[-1:]
        found = await feed.tail(known[0].seq if known else 0, TAIL)
        if known and found[:1] == known:
            self._tail = (self._tail + found[1:])[-TAIL:]
        else:
            self._tail = await feed.tail(0, TAIL) if known else found
