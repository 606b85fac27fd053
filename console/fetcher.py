"""One reading of the ledger and the home into views. It blocks, so it is called `apart`."""

import math
import time

from msgspec.structs import replace

from killgate.core.home import GLOBAL
from killgate.engine.records.record_summaries import Line
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views import overview, paging, timeline
from killgate.engine.views.inbox import Backlog
from killgate.engine.views.lever import LeverView, lever_view
from killgate.engine.views.overview import Focus, Overview, Present
from killgate.engine.views.timeline import Timeline
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.store.reader import Reader
from killgate.store.record import Record

TAIL = 240  # the newest records, of which the overview shows some
_CHECK_EVERY = 10.0


class Fetcher:
    """It keeps what the next reading may use again. A `tail` is the newest records, in order."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.backlog, self._past_backlog = Backlog(), Backlog()
        self._reader: Reader | None = None
        self._lines: dict[Record, Line | None] = {}
        self._timeline: Timeline | None = None
        self._file_version = (0, 0, 0)
        self._checked_at = -math.inf

    def distrust_the_file(self) -> None:
        self._checked_at = -math.inf

    def news(self, view: Overview, focus: Focus, tail: list[Record]) -> Overview:
        """Of the present, only what must be on the screen at once."""
        return self._with_news(view, self._now(tail), focus, tail, self.backlog)

    def everything(
        self, view: Overview, focus: Focus, tail: list[Record]
    ) -> tuple[Overview, Present, Timeline | None]:
        workspace = self._workspace
        if (
            time.monotonic() - self._checked_at >= _CHECK_EVERY
            and not workspace.ledger.backend.shared
        ):
            self._check_the_file()
        then = now = self._now(tail)
        backlog, scale = self.backlog, None
        if focus.upto is not None:
            then, backlog = workspace.past(paging.settled(now, focus.upto)), self._past_backlog
            tail = then.reader.find(limit=TAIL, newest_first=True)[::-1]
            scale = self._timeline_of(now, focus.width - 2)
        view = self._with_news(view, then, focus, tail, backlog)
        view = overview.with_rest(view, then, workspace.home, focus)
        return view, overview.present(now, workspace.home, self.backlog.at(now)), scale

    def lever_alone(self) -> LeverView | None:
        """With no ledger, the flags and the jobs are still known."""
        workspace = self._workspace
        try:
            return lever_view(None, workspace.home, workspace.node, workspace.clock(), live=True)
        except FAULTS:
            return None

    def _now(self, tail: list[Record]) -> Snapshot:
        """While no record is new, the reader stays, with all that it has looked up."""
        if not (tail and self._reader and self._reader.head.hash == tail[-1].hash):
            self._reader = self._workspace.read(tail[-1].seq if tail else None)
        return self._workspace.snapshot(self._reader)

    def _with_news(
        self, view: Overview, snapshot: Snapshot, focus: Focus, tail: list[Record], backlog: Backlog
    ) -> Overview:
        known = self._lines
        self._lines = {one: known[one] if one in known else paging.admit(one) for one in tail}
        lines = [line for line in reversed(self._lines.values()) if line]
        if focus.scope:
            lines = [line for line in lines if line.scope in (focus.scope, GLOBAL)]
        view = overview.with_news(view, snapshot, focus)
        return replace(view, lines=tuple(lines), pending=backlog.at(snapshot))

    def _timeline_of(self, now: Snapshot, columns: int) -> Timeline:
        kept = self._timeline
        if kept is None or (kept.last, kept.columns) != (now.reader.head.seq, columns):
            kept = self._timeline = timeline.timeline(now, columns)
        return kept

    def _check_the_file(self) -> None:
        ledger, found = self._workspace.ledger, self._workspace.home.ledger.stat()
        if (version := (found.st_mode, found.st_size, found.st_mtime_ns)) != self._file_version:
            ledger.close()  # its cache would hide a file that has been damaged since
        ledger.require_whole()
        self._file_version, self._checked_at = version, time.monotonic()
