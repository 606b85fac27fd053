"""Moving about, filtering, opening and copying."""

from contextlib import suppress

from killgate.console.controller import ViewController
from killgate.console.dialogs import Choices, PickerDialog, ReaderDialog
from killgate.console.replay import ReplayCommands
from killgate.core.errors import KillgateError
from killgate.core.text import counted
from killgate.engine.views import filters
from killgate.widgets import council
from killgate.widgets.page import Document
from killgate.widgets.text import paragraph, quiet, row

_MOST_COPIED = 70_000  # bytes; terminals silently drop a longer OSC 52
_ALL_THE_WAY = 10**9  # rows


class NavigationCommands:
    """These change what is looked at, and nothing else."""

    def __init__(self, view: ViewController, replay: ReplayCommands) -> None:
        self._view, self._screen, self._replay = view, view.screen, replay

    async def move(self, by: int) -> None:
        """Move one row down, or with -1 up."""
        view, page = self._view, self._screen.page
        if view.replay and page.NAME == "overview" and not (page.active or view.dialog):
            await self._replay.step(later=by < 0)  # up is later, as the newest record is on top
        else:
            (view.dialog or page).move(by)

    def move_page(self, by: int) -> None:
        """Move one screenful down, or with -1 up."""
        dialog, page = self._view.dialog, self._screen.page
        rows = dialog or page.active
        (dialog or page).move(by * max(2, rows.page_rows - 1) if rows else by)

    async def move_to_end(self, by: int) -> None:
        """Move to the bottom, or with -1 to the top."""
        view, page = self._view, self._screen.page
        if not view.dialog and page.lists() and page.active_name == "list":
            if by < 0:
                page.release()
                return
            await view.briefly(view.pager.jump_to_oldest())
            view.draw_page()
        (view.dialog or page).move(by * _ALL_THE_WAY)

    async def start_filter(self) -> None:
        """Type a filter. A page that has none gives way to the ledger."""
        if not self._screen.page.FILTER_EXAMPLE:
            await self._screen.show_page("ledger")
        await self._screen.start_typing()

    def filter_as_typed(self) -> None:
        """Apply the filter that is being typed, if it makes sense so far."""
        if self._screen.typing:
            with suppress(KillgateError):
                self._apply_filter()

    async def open(self) -> str | None:
        """Keep the typed filter, or open the selection. It may return a command to run."""
        if self._screen.typing:
            self._apply_filter()
            self._screen.stop_typing()
            return None
        opened = await self._opened()
        if not isinstance(opened, Document):
            return opened
        await self._view.ask(ReaderDialog(opened))
        return None

    async def back(self) -> None:
        """Undo one step, until the live overview of every scope is reached."""
        screen = self._screen
        if screen.typing or screen.field.value:
            screen.clear_filter()
        elif screen.page.NAME != "overview":
            await screen.show_page("overview")
        elif screen.page.active:
            screen.page.activate(None)
            screen.page.release()
        elif self._view.replay:
            self._replay.stop()
        else:
            self._view.scope = None

    async def pick_scope(self) -> None:
        """Ask which scope to look at."""
        views = self._view.state.view
        notes = {one.scope: "" for one in views.theses}
        notes |= {one.name: counted(one.cycles, "cycle") for one in views.scopes}

        def offer(typed: str) -> Choices:
            found = [(n, row(n, quiet(f"  {notes[n]}"))) for n in notes if typed.lower() in n]
            return found if typed else [("", row("every scope")), *found]

        async def chosen(name: str) -> None:
            self._view.scope = name or None

        await self._view.ask(
            PickerDialog("Look at one scope", offer=offer, on_answer=chosen, example="a scope")
        )

    async def copy(self) -> None:
        """Send what is open, or else what Enter would open, to the terminal's clipboard."""
        view, page = self._view, self._screen.page
        opened = view.dialog.document if view.dialog else await self._opened()
        text = opened.text() if isinstance(opened, Document) else (page.active or page).as_text()
        kept = text.encode()[:_MOST_COPIED].decode(errors="ignore")
        view.app.copy_to_clipboard(kept)
        cut = "" if kept == text else f", the first of {len(text):,}"
        view.say(f"Sent {counted(len(kept), 'character')}{cut} to the terminal's clipboard.")

    async def _opened(self) -> Document | str | None:
        """What Enter leads to. A page only names a report or a record, so it is read here."""
        view, opened = self._view, self._screen.page.opened()
        what, _, name = opened.partition(" ") if isinstance(opened, str) else ("", "", "")
        if what == "report":
            upto = view.replay.seq if view.replay else None
            report = await view.briefly(view.reads.cycle_report(name, upto))
            return Document(report.title, lambda: council.report_in_full(report))
        if what == "record":
            text = await view.briefly(view.reads.record_text(int(name)))
            return Document(f"Record {name}", lambda: [paragraph(text)])
        return opened

    def _apply_filter(self) -> None:
        wanted = filters.parse(self._screen.field.value, self._view.state.now)
        if wanted != self._screen.filter:
            self._screen.filter = wanted
            self._screen.page.release()
