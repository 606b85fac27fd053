"""Moving about, filtering, opening and copying."""

from contextlib import suppress
from typing import TYPE_CHECKING

from killgate.console.dialogs import Picker, Reader
from killgate.console.replay import Replay
from killgate.console.threads import apart
from killgate.core.errors import KillgateError
from killgate.core.text import counted
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views import cycle, paging, sieve
from killgate.widgets.page import Reading
from killgate.widgets.text import Row, quiet, row, wrapped

if TYPE_CHECKING:
    from killgate.console.app import Console

_MOST_COPIED = 70_000  # bytes: terminals drop a longer OSC 52 without a word


class Looking:
    def __init__(self, app: "Console", replay: Replay) -> None:
        self._app, self._desk, self._stage, self._replay = app, app.desk, app.stage, replay

    async def move(self, by: int, *, paged: bool = False, to_the_end: bool = False) -> None:
        dialog, page = self._app.dialog, self._desk.page
        pane = dialog.pane if dialog else page.active
        by *= max(2, pane.page_rows - 1) if paged and pane else 1
        if dialog:
            dialog.move(by)
        elif self._stage.travel and page.id == "overview" and pane is None and abs(by) == 1:
            await self._replay.step(later=by < 0)  # as the records stand: the newest on top
        elif to_the_end and page.lists() and page.is_active("list") and by < 0:
            self.follow()
        elif to_the_end and page.lists() and page.is_active("list") and pane:
            await self._stage.for_a_key(self._stage.pager.jump_to_oldest())
            self._stage.redraw_page()
            pane.move(by)
        else:
            page.move(by)

    def follow(self) -> None:
        self._desk.page.release()

    async def filter(self) -> None:
        if not self._desk.page.FILTERS:
            await self._desk.turn_to("ledger")
        self._desk.start_typing()

    def typed(self) -> None:
        """A filter that is half typed may make no sense yet."""
        if self._desk.typing and not self._app.dialog:
            with suppress(KillgateError):
                self._sift()

    async def open(self) -> None:
        if self._desk.typing:
            self._sift()
            self._desk.stop_typing()
        elif isinstance(opened := await self._opened(), Reading):
            await self._app.ask(Reader(opened))
        elif opened:
            await self._app.perform(opened)

    async def back(self) -> None:
        """One step at a time, until the live overview of every scope."""
        desk, stage = self._desk, self._stage
        if desk.typing or desk.field.value:
            desk.clear_filter()
        elif desk.page_name != "overview":
            await desk.turn_to("overview")
        elif desk.page.active:
            desk.page.activate(None)
            desk.page.release()
        elif stage.travel:
            self._replay.stop()
        else:
            stage.scope = None

    async def scope(self) -> None:
        view = self._stage.scene.view
        notes = {one.scope: "" for one in view.theses}
        notes |= {one.name: counted(one.cycles, "cycle") for one in view.scopes}

        def offer(typed: str) -> list[tuple[str, Row]]:
            found = [(n, row(n, quiet(f"  {notes[n]}"))) for n in notes if typed.lower() in n]
            return [("", row("every scope"))] * (not typed) + found

        async def chosen(name: str) -> None:
            self._stage.scope = name or None

        await self._app.ask(Picker("Look at one scope", offer, chosen, "a scope"))

    async def copy(self) -> None:
        """What is open, or else what Enter would open. The terminal puts it on its clipboard."""
        app, page = self._app, self._desk.page
        if app.dialog:
            text = app.dialog.text()
        elif isinstance(opened := await self._opened(), Reading):
            text = opened.text()
        else:
            text = page.active.as_text() if page.active else page.as_text()
        kept = text.encode()[:_MOST_COPIED].decode(errors="ignore")
        app.copy_to_clipboard(kept)
        cut = f", the first of {len(text):,}" * (kept != text)
        app.say(f"Sent {counted(len(kept), 'character')}{cut} to the terminal's clipboard.")

    async def _opened(self) -> Reading | str | None:
        """A report or a record has to be read first."""
        opened = self._desk.page.opened()
        what, _, name = opened.partition(" ") if isinstance(opened, str) else ("", "", "")
        if what == "report":
            return await self._stage.for_a_key(apart(lambda: self._report(name)))
        if what == "record":
            reading = apart(lambda: paging.record_text(self._moment(), int(name)))
            text = await self._stage.for_a_key(reading)
            return Reading(f"Record {name}", lambda width: wrapped(text, width))
        return opened

    def _report(self, name: str) -> Reading:
        from killgate.engine.views.report import report
        from killgate.widgets.report import rows

        snapshot = self._moment()
        extent = cycle.resolve(snapshot, name)
        told = report(snapshot, extent.scope, extent.cycle)
        return Reading(told.title, lambda width: rows(told, width))

    def _moment(self) -> Snapshot:
        workspace, travel = self._stage.workspace, self._stage.travel
        return workspace.past(travel.seq) if travel else workspace.snapshot()

    def _sift(self) -> None:
        sifted = sieve.parse(self._desk.field.value, self._stage.scene.now)
        if sifted != self._desk.sieve:
            self._desk.sieve = sifted
            self._desk.page.release()
