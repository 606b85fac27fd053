"""Keeps the views fresh. A bell, a file event or the slow poll is only a cue to reread."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from killgate.console.threads import apart, in_words
from killgate.engine.moment import Moment
from killgate.engine.site import FAULTS, Site
from killgate.engine.sre import pulse
from killgate.engine.views import overview, paging, timeline
from killgate.engine.views.backlog import Backlog
from killgate.engine.views.lever import lever_view
from killgate.engine.views.overview import Focus, Overview, Present
from killgate.engine.views.stream import Line
from killgate.engine.views.timeline import Timeline
from killgate.store.feed import Feed, SqliteFeed
from killgate.store.reader import Reader
from killgate.store.record import Record

POLL = 10.0
_HANG = 5.0
_RETRY = 1.0
_TAIL = 240  # records
_SETTLE = 0.05  # after a file has changed
_REST = 0.15  # after a commit: the news is painted before the rest is read
_BREATH = 0.2  # between readings, while commits pour in
_POURING = 3  # rings in a row that did not have to be waited for


def open_feed(site: Site) -> Feed:
    if site.ledger.backend.shared:
        from killgate.store.postgres_feed import PostgresFeed

        return PostgresFeed(site.ledger.backend)
    return SqliteFeed(site.home.ledger, site.home.bells)


class Source:
    def __init__(self, site: Site, changed: Callable[[], None]) -> None:
        self._site, self._changed = site, changed
        self.focus = Focus()
        self.view, self.present = Overview(), Present()
        self.shown = self.focus  # what `view` was read for
        self.timeline: Timeline | None = None
        self.read_at: float | None = None
        self._fault = ""
        self._begun: float | None = None  # the reading under way
        self._tail: list[Record] = []
        self._lines: dict[Record, Line | None] = {}
        self._reader: Reader | None = None
        self._backlog, self._past_backlog = Backlog(), Backlog()
        self._file_version = (0, 0, 0)
        self._due = 0.0  # when to read it all
        self._checked = -math.inf
        self._cue = asyncio.Event()
        self.stopping = asyncio.Event()  # being cancelled does not end watchfiles' wait

    @property
    def fault(self) -> str:
        hangs = self._begun is not None and time.monotonic() - self._begun > _HANG
        return self._fault or "It does not answer." * hangs

    def look_at(self, focus: Focus) -> None:
        if focus != self.focus:
            self.focus = focus
            self.reread()

    def reread(self) -> None:
        self._due = 0.0
        self._cue.set()

    async def run(self) -> None:
        feed, prompt = open_feed(self._site), 0
        try:
            while True:
                self._cue.clear()
                await self._read(feed)
                self._changed()
                if prompt >= _POURING:
                    await self._wait(None, _BREATH)
                began = time.monotonic()
                await self._wait(feed, self._due - began)
                prompt = prompt + 1 if time.monotonic() - began < 0.01 else 0
        finally:
            await feed.close()

    async def watch_files(self) -> None:
        """The flags, config, jobs and pulse. Where they cannot be watched, the poll serves."""
        from watchfiles import awatch

        home = self._site.home

        def telling(_: object, path: str) -> bool:
            name = path.rpartition("/")[2]
            busy = (".", "ledger.", "operator-seen", "watch.")
            return name in (home.ledger.name, pulse.FILE) or not name.startswith(busy)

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
        if ledger:  # it may have been damaged or replaced
            self._checked = -math.inf
        self._due = min(self._due, time.monotonic() + _SETTLE)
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
        focus, self._begun = self.focus, time.monotonic()
        whole = self._begun >= self._due or bool(self._fault)
        self._due = self._begun + self._poll() if whole else min(self._due, self._begun + _REST)
        try:
            await self._follow(feed)
            if whole:
                self.view, self.present, self.timeline = await apart(lambda: self._whole(focus))
                self.shown = focus
            elif focus.upto is None:
                self.view = await apart(lambda: self._news(self._live(), focus))
            self._fault, self.read_at = "", self._site.clock()
            expiry = max(_RETRY, self._backlog.first_deadline - self.read_at)
            self._due = min(self._due, time.monotonic() + expiry)
        except Exception as error:
            self._fault, self._tail = in_words(error), []
            self._due = min(self._due, time.monotonic() + _RETRY)
            self.view, self.present = await apart(self._without_ledger)
        self._begun = None

    def _poll(self) -> float:
        """Each pass of a watch is a cue, so beside one the poll can be slower."""
        watch = self.present.watch
        return 2 * POLL if watch and watch.state == "running" else POLL

    async def _follow(self, feed: Feed) -> None:
        """The last known record is read again: if it differs, this is another ledger."""
        known = self._tail[-1:]
        found = await feed.tail(known[0].seq if known else 0, _TAIL)
        if known and found[:1] == known:
            self._tail = (self._tail + found[1:])[-_TAIL:]
        else:
            self._tail = await feed.tail(0, _TAIL) if known else found

    def _live(self) -> Moment:
        """As far as the feed has come. While that stands, a reader keeps what it has looked up."""
        newest = self._tail[-1] if self._tail else None
        if not (newest and self._reader and self._reader.head.hash == newest.hash):
            self._reader = self._site.read(newest.seq if newest else None)
        return self._site.moment(self._reader)

    def _news(self, moment: Moment, focus: Focus) -> Overview:
        if focus.upto is None:
            records, backlog = self._tail[::-1], self._backlog
        else:
            records = moment.reader.find(limit=_TAIL, newest_first=True)
            backlog = self._past_backlog
        known = self._lines
        self._lines = {one: known[one] if one in known else paging.admit(one) for one in records}
        scopes = (focus.scope, "global")
        lines = (x for x in self._lines.values() if x and (not focus.scope or x.scope in scopes))
        view = overview.with_news(self.view, moment, focus)
        return replace(view, lines=tuple(lines), pending=backlog.at(moment))

    def _whole(self, focus: Focus) -> tuple[Overview, Present, Timeline | None]:
        site = self._site
        if time.monotonic() - self._checked >= POLL and not site.ledger.backend.shared:
            self._check_the_file()
        now = self._live()
        then = now if focus.upto is None else site.past(paging.settled(now, focus.upto))
        view = self._news(then, focus)
        scale, columns = self.timeline, focus.width - 2
        if focus.upto is None:
            scale = None
        elif scale is None or (scale.last, scale.columns) != (now.reader.head.seq, columns):
            scale = timeline.timeline(now, columns)
        view = overview.with_rest(view, then, site.home, focus)
        return view, overview.present(now, site.home, self._backlog.at(now)), scale

    def _check_the_file(self) -> None:
        ledger, found = self._site.ledger, self._site.home.ledger.stat()
        if (version := (found.st_mode, found.st_size, found.st_mtime_ns)) != self._file_version:
            ledger.close()  # its cache would hide a file that has been damaged since
        ledger.require_whole()
        self._file_version, self._checked = version, time.monotonic()

    def _without_ledger(self) -> tuple[Overview, Present]:
        """The flags and the jobs are still known."""
        site, self._checked = self._site, -math.inf
        try:
            lever = lever_view(None, site.home, site.node, site.clock(), live=True)
        except FAULTS:
            lever = None
        view = self.view if self.shown.upto else replace(self.view, lever=lever)
        return view, replace(self.present, holds=lever.holds if lever else ())
