"""The base of the console's pages: some panes, which the stylesheet sizes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from killgate.engine.views.agents import AgentView, CallView
from killgate.engine.views.filters import EVERYTHING, Filter
from killgate.engine.views.overview import Focus
from killgate.widgets.cursor import ListCursor
from killgate.widgets.line_view import LineView
from killgate.widgets.pane import FRAME, Pane, PaneContent
from killgate.widgets.state import ScreenState
from killgate.widgets.text import advice
from killgate.widgets.text_view import Block, plain_lines

Draw = Callable[[ScreenState, Size], PaneContent]
EXCERPT = 4000  # the most characters of one text that a pane shows
# The widths and the height at which pages change their layout.
NARROW = 72
WIDE = 110
TALL = 32
_CRAMPED = 15  # rows; in fewer, the panes keep one row each and the page scrolls
_DIALOG_WIDTH = 120


class Document(NamedTuple):
    """Something to read in full, in a dialog."""

    title: str
    blocks: Callable[[], Sequence[Block]]  # called again when a countdown in it changes

    def text(self) -> str:
        """For the clipboard, so a command or a paragraph is not broken into lines."""
        return "\n".join(plain_lines(self.blocks()))


class PanePair(Horizontal):
    """Two panes side by side, or on a narrow screen one above the other."""


class _Drawn(NamedTuple):
    """What a pane was last drawn from."""

    state: ScreenState
    room: Size
    cursor: ListCursor


class Page(VerticalScroll, can_focus=False, inherit_bindings=False):
    """One of the console's views. A subclass defines `pane_drawers` and `LAYOUT`."""

    ALLOW_SELECT = False
    NAME: ClassVar[str]  # also of the command that shows it
    KEY: ClassVar[str]
    TITLE: ClassVar[str]  # on its tab
    SUMMARY: ClassVar[str]  # in the help and the palette
    LAYOUT: ClassVar[tuple[str, ...]]  # the panes from the top; two in one string are a pair
    LONG_LISTS: ClassVar[tuple[str, ...]] = ()  # the panes whose table may have any length
    SHORT_LISTS: ClassVar[tuple[str, ...]] = ()  # the other panes whose rows can be selected
    HINTS: ClassVar[Mapping[str, str]] = {}
    FILTER_EXAMPLE: ClassVar[str] = ""  # empty if the page has no filter
    FIRST_PANE: ClassVar[str] = "list"  # where the keys go at first
    ESCALATION_PANE: ClassVar[str] = ""  # the pane that lists escalations, if one does
    LEDGERLESS_PANES: ClassVar[tuple[str, ...]] = ()  # those that work with no ledger
    LATE_PANES: ClassVar[tuple[str, ...]] = ()  # those whose data is read only for this page
    STAYS_IN_REPLAY: ClassVar[bool] = False  # or replay of its selection opens on the overview
    # For a pane that shows only a few fields of the view, their names. It is given no others,
    # and is drawn again only when they change.
    PANE_FIELDS: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    def __init__(self) -> None:
        super().__init__(id=self.NAME)
        self.state, self.draws = ScreenState(), self.pane_drawers()
        self.panes = {name: self._new_pane(name) for name in self.draws}
        self._pairs = {
            names: PanePair(*map(self.panes.__getitem__, names), id=f"{self.NAME}-{names[0]}-pair")
            for names in (tuple(entry.split()) for entry in self.LAYOUT)
            if len(names) > 1
        }
        self.active: Pane | None = None
        self._room = Size(0, 0)
        self._most_rows: Mapping[str, int] | None = None
        self._drawn: dict[str, _Drawn] = {}
        self.activate(self.panes.get(self.FIRST_PANE))

    def compose(self) -> ComposeResult:
        for entry in self.LAYOUT:
            yield self.panes[entry] if entry in self.panes else self._pairs[tuple(entry.split())]

    def pane_drawers(self) -> Mapping[str, Draw]:
        """The page's panes by name, in the order of Tab, each with the function that draws it."""
        raise NotImplementedError

    def most_rows(self, room: Size) -> Mapping[str, int]:
        """The most rows that panes can use for `self.state`, with 0 for one that is left out.

        The stylesheet shares the height among the panes. Those not named here take what is left.
        """
        return {}

    def tab_order(self) -> list[str]:
        """The panes that Tab visits."""
        return self.shown

    def hints(self) -> Mapping[str, str]:
        """For the footer: commands, with a word for each."""
        return self.HINTS

    def counts(self) -> str:
        """What it needs counted over the whole ledger: "stats", "what-if" or nothing."""
        return ""

    def lists(self) -> str:
        """What the pane named `list` pages through: "records", "cycles", "calls" or nothing."""
        return ""

    def list_filter(self, typed: Filter) -> Filter:
        """The filter of that list."""
        return typed

    def selected_agent(self) -> AgentView | None:
        """The agent that the keys for pausing, resuming and answering are about, if any."""
        return None

    def call_to_undo(self) -> CallView | None:
        """The saved call that the key for undoing is about, if any."""
        return None

    def narrowed(self, focus: Focus) -> Focus:
        """The focus, with whatever else must be read for this page's selection."""
        return focus

    def opened(self) -> Document | str | None:
        """What Enter leads to: something to read, or a command."""
        return None

    def selected_seq(self) -> int | None:
        """Where replay should start, if the selection tells."""
        return None

    @property
    def shown(self) -> list[str]:
        """The names of the panes that are not left out."""
        return [name for name in self.panes if (self._most_rows or {}).get(name) != 0]

    @property
    def active_name(self) -> str:
        """The name of the pane that the keys go to, or an empty string."""
        return next((name for name, pane in self.panes.items() if pane is self.active), "")

    @property
    def escalations(self) -> Pane | None:
        """The pane that lists escalations, if it is on the screen."""
        return self.panes[self.ESCALATION_PANE] if self.ESCALATION_PANE in self.shown else None

    def selected(self, name: str) -> Hashable:
        """The id under a pane's cursor."""
        return self.panes[name].cursor.selected

    def show(self, state: ScreenState, room: Size) -> None:
        """Set each pane's height, and draw it."""
        self.state = state.at(state.clock)
        most_rows = self.most_rows(room)
        if (most_rows, room.width) != (self._most_rows, self._room.width):
            self._limit_heights(most_rows, stacks_pairs=room.width < NARROW)
        self._most_rows, self._room = most_rows, room
        self.set_class(room.height < _CRAMPED, "-cramped")
        if self.active and self.active_name not in self.shown:
            self.activate(self.panes[self.shown[0]])
        for name in self.shown:  # in this order, as a detail pane depends on its list's cursor
            self._draw(name, state.clock)

    def draw_resized(self, pane: Pane) -> None:
        """Draw one pane again, for its new room."""
        for name in self.shown:
            if self.panes[name] is pane:
                self._draw(name, self.state.clock)

    def tick(self, clock: float) -> None:
        """Draw again the panes whose ages or countdowns have changed."""
        for name, drawn in self._drawn.items():
            if drawn.state.clock.is_outdated(clock) and name in self.shown:
                self._draw(name, clock)

    def activate(self, pane: Pane | None) -> None:
        """Send the keys to this pane."""
        self.active = pane
        for other in self.panes.values():
            other.cursor.active = other is pane
        if pane and self.max_scroll_y:  # a very small screen cannot hold all the panes
            self.scroll_to_widget(pane, animate=False)

    def activate_next(self, by: int) -> None:
        """Send the keys to the next pane, or with -1 to the previous one."""
        order = self.tab_order()
        index = order.index(self.active_name) + by if self.active_name in order else min(0, by)
        self.activate(self.panes[order[index % len(order)]])

    def move(self, by: int) -> None:
        """Move down by so many rows, or up if it is negative."""
        if self.active:
            self.active.move(by)

    def release(self) -> None:
        """Put every pane back on its first row."""
        for pane in self.panes.values():
            pane.release()

    def as_text(self, *, whole: bool = True) -> str:
        """The panes on the screen. Of a list, that is the `whole`, or else the rows in sight."""
        return "\n\n".join(self.panes[name].as_text(whole=whole) for name in self.shown)

    def enlarged(self, name: str, height: int = 1) -> Document:
        """What a pane shows, drawn again with a dialog's room."""
        room = Size(max(8, min(self._room.width - 2 * FRAME.width, _DIALOG_WIDTH)), height)

        def blocks() -> Sequence[Block]:
            content = self.draws[name](self.state, room)
            return [content.table] if content.table else content.blocks

        return Document(self.draws[name](self.state, room).title, blocks)

    def _new_pane(self, name: str) -> Pane:
        if name in self.SHORT_LISTS:
            from killgate.widgets.table_view import TableView  # it would slow the first screen

            return Pane(TableView, id=f"{self.NAME}-{name}")
        return Pane(LineView if name in self.LONG_LISTS else None, id=f"{self.NAME}-{name}")

    def _limit_heights(self, most_rows: Mapping[str, int], *, stacks_pairs: bool) -> None:
        def limit(widget: Widget, rows: int | None) -> None:
            widget.display = rows != 0
            widget.styles.max_height = rows

        heights = {name: rows + FRAME.height if rows else 0 for name, rows in most_rows.items()}
        paired = {name for names in self._pairs for name in names}
        for name, pane in self.panes.items():
            fills_pair = name in paired and not stacks_pairs and heights.get(name) != 0
            limit(pane, None if fills_pair else heights.get(name))
        for names, pair in self._pairs.items():
            known = [heights[name] for name in names if name in heights]
            combine = sum if stacks_pairs else max
            limit(pair, combine(known) if len(known) == len(names) else None)

    def _draw(self, name: str, clock: float) -> None:
        self.state = state = self.state.at(clock)
        pane, drawn = self.panes[name], self._drawn.get(name)
        # Until Textual has laid the pane out, guess. It is drawn again when it is resized.
        room = pane.room or Size(max(1, self._room.width - FRAME.width), self._room.height // 3)
        is_late = name in self.LATE_PANES and state.view.page != self.NAME
        if is_late or (not state.view.seq and name not in self.LEDGERLESS_PANES):
            why = "Unknown: the ledger cannot be read." if state.fault else "Reading…"
            pane.show(PaneContent(self.draws[name](state, room).title, [advice(why)]))
            self._drawn.pop(name, None)
            return
        if name in self.PANE_FIELDS:
            state = state.only(self.PANE_FIELDS[name])
            if drawn and drawn.room == pane.room and drawn.state.looks_like(state):
                if drawn.cursor != pane.cursor:
                    pane.show(pane.content)
                    self._drawn[name] = drawn._replace(cursor=copy(pane.cursor))
                return
        pane.show(self.draws[name](state, room))
        self._drawn[name] = _Drawn(state, pane.room, copy(pane.cursor))


def no_rows(state: ScreenState, message: str, step: str = "") -> list[Content]:
    """For an empty list. If a filter emptied it, that is said in place of the message."""
    if state.filter != EVERYTHING:
        return [advice("None matches. Esc clears the filter.")]
    return [advice(message, step)]
