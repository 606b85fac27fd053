"""The main screen: the bars, one page, and its filter."""

from importlib import import_module

from rich.control import Control
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Offset, Size
from textual.screen import Screen
from textual.strip import Strip

from killgate.engine.views.sieve import EVERYTHING, Sieve
from killgate.widgets import bars, timeline
from killgate.widgets.field import Field
from killgate.widgets.page import Page
from killgate.widgets.pages.overview import OverviewPage
from killgate.widgets.scene import Scene
from killgate.widgets.sheet import Sheet
from killgate.widgets.text import Row, Span, fitted, row, wrapped

PAGES = {
    "overview": "Overview",
    "council": "Council",
    "theses": "Theses",
    "health": "Health",
    "inbox": "Inbox",
    "lever": "Lever",
    "ledger": "Ledger",
    "stats": "Stats",
    "flips": "What if",
}
_ACTS = {"pause": "pause", "resume": "resume", "approve": "approve", "deny": "deny"}
_HINTS = {
    "overview": {"replay": "replay", "filter": "search", "pause_scope": "pause scope"},
    "council": {"open": "report", "filter": "filter", "replay": "replay", "what_if": "what if"},
    "theses": {"open": "read", "filter": "filter", "copy": "copy"},
    "health": {"open": "detail", "filter": "filter", "next": "pane"},
    "inbox": {"extend": "extend", "open": "read", "filter": "filter"},
    "lever": {"pause_scope": "pause scope", "filter": "filter", "next": "pane"},
    "ledger": {"filter": "filter", "open": "record", "replay": "replay", "follow": "follow"},
    "stats": {"what_if": "what if", "open": "detail", "scope": "scope"},
    "flips": {"lower": "lower", "higher": "higher", "drop_seat": "drop seat", "what_if": "type"},
}
_LATER = {"go": "go to", "what_if": "what if", "scope": "scope", "palette": "commands"}
_REPLAY = {
    "earlier later": "step",
    "cycle_back cycle_on": "cycle",
    "play": "play",
    "go": "go to",
    "what_if": "what if",
    "replay": "live",
    "halt_back halt_on": "halt",
    "slower faster": "speed",
    "lower higher": "floor",
}


class Desk(Screen[None]):
    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__()
        self.page: Page = OverviewPage()
        self.pages = {"overview": self.page}
        self.field = Field()
        self.typing = False
        self.sieve: Sieve = EVERYTHING
        self.message: tuple[str, str] | None = None  # with its ink
        self._top, self._slash, self._timeline = Sheet(id="top"), Sheet(), Sheet(id="timeline")
        self._on_top = Scene()
        self._flash, self._hints = Sheet(id="flash"), Sheet(id="hints")
        self._filter = Horizontal(self._slash, self.field, id="filter")

    @property
    def page_name(self) -> str:
        return str(self.page.id)

    def compose(self) -> ComposeResult:
        yield from (self._top, self.page, self._filter, self._timeline, self._flash, self._hints)

    async def turn_to(self, name: str) -> None:
        """A page is imported and built when it is first asked for."""
        if name == self.page_name:
            return
        if name not in self.pages:
            module = import_module(f"killgate.widgets.pages.{name}")
            self.pages[name] = page = getattr(module, f"{name.capitalize()}Page")()
            page.display = False
            await self.mount(page, before=self._filter)
        self.page.display, self.page = False, self.pages[name]
        self.page.display = True
        self.clear_filter()

    def start_typing(self) -> None:
        self.typing, self._filter.display = True, True
        self.field.placeholder = self.page.FILTERS
        self.set_focus(self.field)

    def stop_typing(self) -> None:
        self.typing, self._filter.display = False, bool(self.field.value.strip())
        self.set_focus(None)

    def clear_filter(self) -> None:
        self.field.value, self.sieve = "", EVERYTHING
        self.stop_typing()

    def show(self, scene: Scene) -> None:
        width, height = self.app.size
        self._show_top(scene.at(scene.clock))
        self._timeline.put(timeline.rows(scene, scene.travel, width) if scene.travel else [])
        self._slash.put([[Span(" /", "accent bold")]])
        self._flash.put(self._flashed(width))
        self._hints.put([self._hinted(scene, width)])
        taken = len(self._top.rows) + len(self._timeline.rows) + self._filter.display + 1
        self.page.show(scene, Size(width, max(0, height - taken)))

    def tick(self, clock: float) -> None:
        """Only the time has changed, so only the ages and countdowns that it moved are drawn."""
        if self._on_top.clock.is_outdated(clock):
            lines = len(self._top.rows)
            self._show_top(self._on_top.at(clock))
            if len(self._top.rows) != lines:  # a banner has come with time, and takes room
                self.show(self._on_top)
        uncovered = self.is_active and not (self.message or self.typing)
        self.page.tick(clock, self._paint if uncovered else None)

    def show_fault(self, text: str) -> None:
        self.message = (text, "bad")
        self._flash.put(self._flashed(self.app.size.width))

    def _paint(self, at: Offset, strip: Strip) -> None:
        """Straight to the terminal: for one digit, Textual would render every pane on the page."""
        if self.app.is_running and (driver := self.app._driver):
            driver.write(Control.move_to(*at).segment.text + strip.render(self.app.console))

    def _show_top(self, scene: Scene) -> None:
        self._on_top, here, width = scene, self.page_name, self.app.size.width
        tabs = [tab for tab in PAGES.items() if tab[0] != "flips" or here == "flips" or width > 90]
        top = [bars.header(scene, width), bars.tabs(scene, tabs, here, width)]
        self._top.put(top + bars.banners(scene, width))

    def _flashed(self, width: int) -> list[Row]:
        if self.message is None:
            return []
        text, ink = self.message
        lines = wrapped(text[:1000], width - 2, f"{ink} badge")[:4]
        lines = [row(" ", line) for line in lines]
        return [[s._replace(ink=f"{ink} badge") for s in fitted(line, width)] for line in lines]

    def _hinted(self, scene: Scene, width: int) -> Row:
        def offer(names: str, words: str) -> Row:
            *others, last = names.split()
            return row(*(scene.offer(name, "")[:1] for name in others), scene.offer(last, words))

        if self.typing:
            return bars.hints(
                [offer("open", "keep the filter"), offer("back", "clear it")], [], width
            )
        wanted = {"resume": scene.present.holds, "approve": scene.present.pending}
        wanted["deny"] = wanted["approve"]
        hints = {name: words for name, words in _ACTS.items() if wanted.get(name, True)}
        hints |= {"back": "clear filter"} if self._filter.display else {}
        replaying = scene.travel and self.page_name != "flips"
        hints |= _REPLAY if replaying else _HINTS[self.page_name]
        hints |= {name: words for name, words in _LATER.items() if name not in hints}
        last = [offer("help", "help"), offer("quit", "quit")][: 1 if replaying else 2]
        return bars.hints([offer(*hint) for hint in hints.items()], last, width)
