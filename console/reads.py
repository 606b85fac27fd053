"""Every read that the console makes of the engine. Each runs on a thread, off the event loop."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.structs import replace

from killgate.core.home import GLOBAL, Home
from killgate.core.threads import run_in_thread
from killgate.engine.history import whatif
from killgate.engine.history.whatif import Variation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views import cycle, overview, paging, report, stats, timeline
from killgate.engine.views.filters import Filter
from killgate.engine.views.inbox import Backlog
from killgate.engine.views.lever import LeverView, lever_view
from killgate.engine.views.overview import Focus, Overview, Present
from killgate.engine.views.recent import RecentLines
from killgate.engine.views.timeline import Timeline
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.store.feed import AiosqliteBackend, Feed, SqliteFeed
from killgate.store.ledger import Ledger
from killgate.store.record import Record, Redaction
from killgate.store.tail_reader import TailReader

if TYPE_CHECKING:
    from killgate.lever.switch import Preview

T = TypeVar("T")
TAIL = 240  # how many of the newest records are kept at hand for the overview
STATUS_FILE = status_file.FILE  # the watch rewrites it after each pass
_TIMEOUT = 0.25  # seconds to wait for a locked ledger
_CHECK_FILE_EVERY = 10.0
_FLIPS_KEPT = 200


class ListQuery(NamedTuple):
    """Which long list to page through."""

    of: str  # "records", "cycles" or "calls"; empty on a page that lists none
    filter: Filter
    scope: str | None
    upto: int | None  # in replay
    agent: str = ""  # whose calls


class LedgerQuery(NamedTuple):
    """A query that reads the whole ledger."""

    change: Variation | None  # a what-if, or None for the stats
    scope: str | None
    upto: int | None


def explained(error: Exception) -> str:
    """An error in words. A bug is shown too, as a crash would take the pause key away."""
    return str(error) if isinstance(error, FAULTS) else f"Internal error: {error!r}"


class EngineReads:
    """The console's read-only way into the engine. Methods raise one of the engine's `FAULTS`."""

    def __init__(self, home: Home, clock: Callable[[], float]) -> None:
        self.home, self.clock = home, clock
        self._workspace = _open_read_only(home, clock)
        # Searches and counts have their own connection, so that news never waits behind them.
        self._slow = _open_read_only(home, clock)
        self.host = self._workspace.author.host
        self.views = ViewBuilder(self._workspace)

    async def close(self) -> None:
        """Close the connections, unless a read that hangs is holding one."""
        closing = asyncio.gather(_in_thread(self._workspace.close), _in_thread(self._slow.close))
        with suppress(TimeoutError):
            await asyncio.wait_for(closing, 1)

    def open_feed(self) -> Feed:
        """A feed of the records as they are committed. The caller closes it."""
        backend = self._workspace.ledger.backend
        if backend.shared:
            from killgate.store.postgres_feed import PostgresFeed  # psycopg is optional

            return PostgresFeed(backend)
        return SqliteFeed(self.home.ledger, self.home.bells)

    async def results(
        self, query: ListQuery, head: int, edge: int, *, later: bool
    ) -> paging.ResultPage:
        """The next rows of a long list, on one side of `edge`."""

        def read() -> paging.ResultPage:
            workspace, wanted, scope = self._slow, query.filter, query.scope
            snapshot = (
                workspace.past(head) if query.upto else workspace.snapshot(workspace.read(head))
            )
            if query.of == "calls":
                return paging.call_rows(snapshot, wanted, query.agent, edge, later)
            if query.of == "cycles":
                return paging.cycle_rows(snapshot, wanted, scope, edge, later)
            return paging.lines(workspace.ledger.backend, snapshot, wanted, scope, edge, later)

        return await _in_thread(read)

    async def whole_ledger(
        self, query: LedgerQuery, progress: Callable[[int, int], None]
    ) -> stats.Stats | whatif.Sweep:
        """The stats, or a what-if. `progress` is called on the thread, and may raise to stop it."""

        def read() -> stats.Stats | whatif.Sweep:
            snapshot = _moment(self._slow, query.upto)
            if query.change is None:
                return stats.stats(snapshot, query.scope, progress)
            change, scope = query.change, query.scope
            return whatif.sweep(snapshot, change, scope, keep=_FLIPS_KEPT, progress=progress)

        return await _in_thread(read)

    async def cycle_report(self, name: str, upto: int | None) -> report.Report:
        """The report of a cycle, such as `main/417`."""

        def read() -> report.Report:
            snapshot = _moment(self._workspace, upto)
            extent = cycle.resolve(snapshot, name)
            return report.report(snapshot, extent.scope, extent.cycle)

        return await _in_thread(read)

    async def record_text(self, seq: int) -> str:
        """One record, as indented JSON."""
        return await self._read(lambda now: paging.record_text(now, seq))

    async def was_redacted(self, *, after: int) -> bool:
        """Whether any record has been redacted since a `seq`."""
        found = await self._read(lambda now: now.reader.find(Redaction.kind, after=after, limit=1))
        return bool(found)

    async def resume_plan(self, scope: str, revive: str | None) -> "Preview":
        """What resuming a scope would lift, and which jobs are frozen."""
        from killgate.engine.workspace import pausing

        return await _in_thread(lambda: pausing.preview(self.home, scope, revive=revive))

    async def newest_cycle_end(self, scope: str | None) -> int:
        """The `seq` at which replay starts by default."""

        def read(now: Snapshot) -> int:
            newest = timeline.cycle_at(now, now.reader.head.seq, scope)
            return newest.last if newest else now.reader.head.seq

        return await self._read(read)

    async def locate(self, place: str, scope: str | None) -> int:
        """The `seq` of a cycle, a time or a record, as the operator typed it."""
        return await self._read(lambda now: timeline.locate(now, place, scope))

    async def record_beside(self, seq: int, *, later: bool, steps: int = 1) -> int | None:
        """The `seq` so many records away, or as far as there are. None if there is not one."""

        def read(now: Snapshot) -> int | None:
            reached = seq
            for _ in range(steps):
                reached = timeline.record_beside(now, reached, later=later) or reached
            return None if reached == seq else reached

        return await self._read(read)

    async def cycle_beside(self, seq: int, scope: str | None, *, later: bool) -> int | None:
        """The `seq` at the end of the next or the previous cycle."""
        found = await self._read(
            lambda now: timeline.cycle_beside(now, seq, later=later, scope=scope)
        )
        return found.last if found else None

    async def halt_beside(self, seq: int, scope: str | None, *, later: bool) -> int | None:
        """The `seq` of the next or the previous halt."""
        return await self._read(
            lambda now: timeline.halt_beside(now, seq, later=later, scope=scope)
        )

    async def _read(self, read: Callable[[Snapshot], T]) -> T:
        return await _in_thread(lambda: read(self._workspace.snapshot()))


class ViewBuilder:
    """Builds the views for each frame, and keeps what the next one can use again.

    A `tail` is the newest records, the oldest first. Only one build runs at a time.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.forget()

    def forget(self) -> None:
        """Drop all that is kept, because the ledger's past has changed or cannot be trusted."""
        self.backlog, self._past_backlog = Backlog(), Backlog()
        self._reader: TailReader | None = None
        self._recent = RecentLines()
        self._timeline: Timeline | None = None
        self._file_version = (0, 0, 0)
        self.check_file_soon()

    def check_file_soon(self) -> None:
        """Have the next full build check that the ledger's file is whole."""
        self._checked_at = -math.inf

    async def news(self, view: Overview, focus: Focus, tail: list[Record]) -> Overview:
        """The view, with only those parts updated that must show a commit at once."""

        def read() -> Overview:
            now = self._now(tail)
            latest = self._with_lists(view, now, focus, tail, self.backlog)
            news = [record for record in tail if record.seq > view.seq]
            if len(news) == len(tail) or any(record.cycle for record in news):
                return overview.with_urgent_parts(latest, now, focus)
            return latest

        return await _in_thread(read)

    async def everything(
        self, view: Overview, focus: Focus, tail: list[Record]
    ) -> tuple[Overview, Present, Timeline | None]:
        """All that is being looked at, what needs a person now, and in replay the timeline."""
        return await _in_thread(lambda: self._everything(view, focus, tail))

    async def lever_alone(self) -> LeverView | None:
        """The flags and the jobs, which are known even with no ledger."""
        workspace = self._workspace
        with suppress(*FAULTS):
            return await _in_thread(
                lambda: lever_view(
                    None, workspace.home, workspace.node, workspace.clock(), live=True
                )
            )
        return None

    def _everything(
        self, view: Overview, focus: Focus, tail: list[Record]
    ) -> tuple[Overview, Present, Timeline | None]:
        workspace = self._workspace
        is_due = time.monotonic() - self._checked_at >= _CHECK_FILE_EVERY
        if is_due and not workspace.ledger.backend.shared:
            self._check_file()
        shown = now = self._now(tail)
        backlog, track = self.backlog, None
        if focus.upto is not None:
            shown, backlog = workspace.past(paging.settled(now, focus.upto)), self._past_backlog
            tail = shown.reader.find(limit=TAIL, newest_first=True)[::-1]
            track = self._timeline_of(now, focus.width - 2)
        view = self._with_lists(view, shown, focus, tail, backlog)
        view = overview.with_urgent_parts(view, shown, focus)
        view = overview.with_slow_parts(view, shown, workspace.home, focus)
        return view, overview.present(now, workspace.home, self.backlog.at(now)), track

    def _now(self, tail: list[Record]) -> Snapshot:
        """The present, through a reader that keeps what it has looked up."""
        if not tail:
            return self._workspace.snapshot()
        if self._reader:
            self._reader = self._reader.advanced(tail)
        else:
            self._reader = TailReader(self._workspace.ledger.backend, tail)
        return self._workspace.snapshot(self._reader)

    def _with_lists(
        self, view: Overview, snapshot: Snapshot, focus: Focus, tail: list[Record], backlog: Backlog
    ) -> Overview:
        recent = self._recent if focus.upto is None else RecentLines()
        lines = recent.at(snapshot.reader, tail)
        if focus.scope:
            lines = [line for line in lines if line.scope in (focus.scope, GLOBAL)]
        seq, pending = snapshot.reader.head.seq, backlog.at(snapshot)
        return replace(view, now=snapshot.now, seq=seq, lines=tuple(lines), pending=pending)

    def _timeline_of(self, now: Snapshot, columns: int) -> Timeline:
        kept = self._timeline
        if kept is None or (kept.last, kept.columns) != (now.reader.head.seq, columns):
            kept = self._timeline = timeline.timeline(now, columns)
        return kept

    def _check_file(self) -> None:
        ledger, found = self._workspace.ledger, self._workspace.home.ledger.stat()
        version = (found.st_mode, found.st_size, found.st_mtime_ns)
        if version != self._file_version:
            ledger.close()  # SQLite's cache would hide damage to the file
        ledger.require_whole()
        self._file_version, self._checked_at = version, time.monotonic()


def _open_read_only(home: Home, clock: Callable[[], float]) -> Workspace:
    workspace = Workspace(home, clock=clock, read_only=True, timeout=_TIMEOUT)
    if not workspace.ledger.backend.shared:
        workspace.ledger = Ledger(AiosqliteBackend(home.ledger), home.head, home.bells)
    return workspace


def _moment(workspace: Workspace, upto: int | None) -> Snapshot:
    return workspace.past(upto) if upto else workspace.snapshot()


async def _in_thread(read: Callable[[], T]) -> T:
    # Not a Textual thread worker: the exit would wait for one whose read hangs.
    return await asyncio.wrap_future(run_in_thread(read))
