"""The main screen: the bars, one page, its filter and the footer."""

import asyncio
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import ActiveBinding
from textual.containers import Horizontal
from textual.geometry import Size
from textual.screen import Screen
from textual.widgets import ContentSwitcher, Footer, Static

from killgate.console import keys
from killgate.engine.views.filters import EVERYTHING, Filter
from killgate.widgets import bars, setup, timeline
from killgate.widgets.bars import Bar
from killgate.widgets.field import text_field
from killgate.widgets.page import NARROW, WIDE, Page
from killgate.widgets.pages import PAGES
from killgate.widgets.state import ScreenState
from killgate.widgets.tabs import PageTabs
from killgate.widgets.text import fitted, paragraph

# The footer's hints, the most wanted first: a command, or a pair of them, and a word.
_TYPING_HINTS = {"open": "keep the filter", "back": "clear it"}
_REPLAY_HINTS = {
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
_SPARE_HINTS = {"go": "go to", "what_if": "what if", "scope": "scope", "palette": "commands"}


class MainScreen(Screen[None], inherit_bindings=False):
    """Draws a `ScreenState`. It is always at the bottom of the stack, under any dialog."""

    AUTO_FOCUS = ""
    BINDINGS = keys.bindings(keys.PAGE)
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-medium"), (WIDE, "-wide")]

    def __init__(self) -> None:
        super().__init__()
        self.page: Page = PAGES["overview"]()
        self.field = text_field()
        self.typing = False  # in the filter's field
        self.filter: Filter = EVERYTHING
        self.message: tuple[str, str] | None = None  # its text and its colour
        self._pages = {self.page.NAME: self.page}
        self._switcher = ContentSwitcher()
        self._header, self._banners, self._foot = Bar(), Bar(), Bar()
        self._message_bar = Bar(id="message")
        self._tab_row, self._footer_row = Horizontal(id="tabs"), Horizontal(id="footer")
        self._tabs: PageTabs | None = None
        self._filter_bar = Horizontal(Static(" /", markup=False), self.field, id="filter")
        self._filter_bar.display = False
        self._footer = Footer(show_command_palette=False)
        self._top_state = ScreenState()
        self._hints: dict[str, tuple[str, str]] = {}  # by command: its key's label, and a word

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tab_row, self._banners, self._switcher)
        yield from (self._foot, self._footer_row, self._message_bar)

    async def mount_first_page(self) -> None:
        """Add the overview. If it is drawn before this, it is laid out and painted only once."""
        await self._switcher.mount(self.page)
        self._switcher.current = self.page.NAME

    async def mount_tabs_and_footer(self) -> None:
        """Add these two, whose rows are kept clear. They would delay the first frame."""
        titles = {name: page.TITLE for name, page in PAGES.items()}
        tabs = PageTabs(titles, self._top_state.keys, self.page.NAME)
        await asyncio.gather(self._tab_row.mount(tabs)(), self._footer_row.mount(self._footer)())
        self._tabs = tabs
        self._show_top(self._top_state)
        self.refresh_bindings()

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """What the footer shows: only the keys that matter now, in this page's words."""
        by_command = {one.binding.id: one for one in reversed(super().active_bindings.values())}
        shown = {}
        for command, (label, words) in self._hints.items():
            if command in by_command:
                active = by_command[command]
                binding = replace(active.binding, description=words, key_display=label, show=True)
                shown[binding.key] = active._replace(binding=binding)
        return shown

    async def show_page(self, name: str, pane: str = "") -> None:
        """Switch to a page, and to one of its panes. A page is built when first asked for."""
        if name not in self._pages:
            self._pages[name] = PAGES[name]()
            await self._switcher.add_content(self._pages[name])
        if name != self.page.NAME:
            self._switcher.current, self.page = name, self._pages[name]
            self.clear_filter()
        if pane:
            self.page.activate(self.page.panes[pane])

    def as_text(self) -> str:
        """What the banners and the page say."""
        foot = str(self._foot.content)
        banners = bars.banners(self._top_state, self.app.size.width)
        return "\n".join([*(line.plain for line in banners), self.page.as_text(whole=False), foot])

    async def start_typing(self) -> None:
        """Send the keys to the filter's field, which is mounted when it is first needed."""
        if not self._filter_bar.is_attached:
            await self.mount(self._filter_bar, after=self._switcher)
        self.typing, self._filter_bar.display = True, True
        self.field.placeholder = self.page.FILTER_EXAMPLE
        self.set_focus(self.field)

    def stop_typing(self) -> None:
        """Give the keys back to the page. A filter that has been typed stays in sight."""
        self.typing, self._filter_bar.display = False, bool(self.field.value.strip())
        self.set_focus(None)

    def clear_filter(self) -> None:
        """Show everything again."""
        self.field.value, self.filter = "", EVERYTHING
        self.stop_typing()

    def show(self, state: ScreenState) -> None:
        """Draw everything. Only what has changed is repainted."""
        width, height = self.app.size
        self._show_top(state.at(state.clock))
        if state.replay:
            self._foot.show(timeline.rows(state, state.replay, width))
        else:
            self._foot.show(setup.in_one_line(state, width) if self.page.NAME == "overview" else [])
        self.show_message()
        self._show_hints(state)
        taken = sum(bar.line_count for bar in (self._header, self._banners, self._foot))
        taken += 2  # the tabs and the footer
        if self._filter_bar.display:
            taken += 1
        self.page.show(state, Size(width, max(0, height - taken)))

    def tick(self, clock: float) -> None:
        """Draw again only the ages and countdowns that the time has changed."""
        if self._top_state.clock.is_outdated(clock):
            lines = self._banners.line_count
            self._show_top(self._top_state.at(clock))
            if (
                self._banners.line_count != lines
            ):  # a banner has come or gone, so the page must move
                self.show(self._top_state)
        self.page.tick(clock)

    def show_message(self) -> None:
        """Draw `message` over the foot of the page, or clear it."""
        lines = []
        if self.message:
            (text, colour), width = self.message, self.app.size.width
            for line in paragraph(text[:1000], colour).wrap(width - 1)[:4]:
                lines.append(fitted(line.pad_left(1), width).stylize(f"$ink-{colour} reverse"))
        self._message_bar.show(lines)

    def _show_top(self, state: ScreenState) -> None:
        self._top_state, width = state, self.app.size.width
        self._header.show([*bars.caption(state, width), bars.header(state, width)])
        self._banners.show(bars.banners(state, width))
        if self._tabs:
            self._tabs.mark(self.page.NAME, has_questions=bool(state.present.pending))

    def _show_hints(self, state: ScreenState) -> None:
        """As many as fit. Help and quit are the last to give way."""
        wanted, last = self._wanted_hints(state)
        hints = {}
        for names, words in (wanted | last).items():
            commands = names.split()
            if commands[-1] in state.keys:
                hints[commands[-1]] = ("".join(state.keys[name] for name in commands), words)
        optional = [command for command in hints if command not in last]
        room = self.app.size.width
        while optional and sum(len(key) + len(words) + 3 for key, words in hints.values()) > room:
            del hints[optional.pop()]
        if hints != self._hints:
            self._hints = hints
            if self.app.app_focus:
                self.refresh_bindings()
            elif self._footer.is_attached:
                # The footer ignores that signal while the terminal is not in front.
                self._footer.refresh(recompose=True)

    def _wanted_hints(self, state: ScreenState) -> tuple[dict[str, str], dict[str, str]]:
        if self.typing:
            return _TYPING_HINTS, {}
        hints = {"pause": "pause"}
        if state.present.holds:
            hints["resume"] = "resume"
        if state.present.pending:
            hints |= {"approve": "approve", "deny": "deny"}
        if self._filter_bar.display:
            hints["back"] = "clear filter"
        replaying = state.replay is not None and self.page.counts() != "what-if"
        hints |= _REPLAY_HINTS if replaying else self.page.hints()
        hints |= {name: words for name, words in _SPARE_HINTS.items() if name not in hints}
        return hints, {"help": "help"} if replaying else {"help": "help", "quit": "quit"}
