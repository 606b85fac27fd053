"""The base of the console's pages: some panes, and a plan of where they stand."""

from collections.abc import Callable, Hashable, Mapping
from typing import ClassVar, NamedTuple

from textual.content import Content
from textual.geometry import Size
from textual.layout import Layout
from textual.widget import Widget

from killgate.engine.views.agents import AgentView, CallView
from killgate.engine.views.filters import EVERYTHING, Filter
from killgate.engine.views.overview import Focus
from killgate.widgets.layout import Plan, PlannedLayout
from killgate.widgets.pane import FRAME, Pane, PaneContent
from killgate.widgets.state import ScreenState
from killgate.widgets.text import advice

Draw = Callable[[ScreenState, Size], PaneContent]
EXCERPT = 4000  # the most characters of one text that a pane shows
_UNWRAPPED = 100_000


class Document(NamedTuple):
    """Something to read in full, in a dialog."""

    title: str
    rows: Callable[[int], list[Content]]  # for a width

    def text(self) -> str:
        """For the clipboard, so a command or a paragraph is not broken into lines."""
        return "\n".join(line.plain.rstrip() for line in self.rows(_UNWRAPPED))


class _Drawn(NamedTuple):
    """What a pane was last drawn from."""

    state: ScreenState
    room: Size
    was_active: bool


class Page(Widget):
    """One of the console's views. A subclass defines `pane_drawers` and `plan`."""

    ALLOW_SELECT = False
    NAME: ClassVar[str]  # also of the command that shows it
    KEY: ClassVar[str]
    TITLE: ClassVar[str]  # on its tab
    SUMMARY: ClassVar[str]  # in the help and the palette
    HINTS: ClassVar[Mapping[str, str]] = {}
    FILTER_EXAMPLE: ClassVar[str] = ""  # empty if the page has no filter
    FIRST_PANE: ClassVar[str] = "list"  # where the keys go at first
    ESCALATION_PANE: ClassVar[str] = ""  # the pane that lists escalations, if one does
    LEDGERLESS_PANES: ClassVar[tuple[str, ...]] = ()  # those that work with no ledger
    STAYS_IN_REPLAY: ClassVar[bool] = False  # or replay of its selection opens on the overview
    # For a pane that shows only a few fields of the view, their names. It is given no others,
    # and is drawn again only when they change.
    PANE_FIELDS: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    def __init__(self) -> None:
        self.state, self.draws = ScreenState(), self.pane_drawers()
        self.panes = {name: Pane(id=f"{self.NAME}-{name}") for name in self.draws}
        self._planned = PlannedLayout(self.panes)
        super().__init__(*self.panes.values(), id=self.NAME)
        self.active: Pane | None = None
        self._reached_by_tab = False
        self._drawn: dict[str, _Drawn] = {}
        self.activate(self.panes.get(self.FIRST_PANE))

    def pane_drawers(self) -> Mapping[str, Draw]:
        """The page's panes by name, in the order of Tab, each with the function that draws it."""
        raise NotImplementedError

    def plan(self, room: Size) -> Plan:
        """Where each pane stands, for `self.state` in this much room."""
        raise NotImplementedError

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
    def layout(self) -> Layout:
        return self._planned

    @property
    def placed(self) -> Plan:
        """The panes that are on the screen."""
        return self._planned.plan

    @property
    def active_name(self) -> str:
        """The name of the pane that the keys go to, or an empty string."""
        return next((name for name, pane in self.panes.items() if pane is self.active), "")

    @property
    def escalations(self) -> Pane | None:
        """The pane that lists escalations, if it is on the screen."""
        return self.panes[self.ESCALATION_PANE] if self.ESCALATION_PANE in self.placed else None

    def selected(self, name: str) -> Hashable:
        """The id under a pane's cursor."""
        return self.panes[name].selected

    def show(self, state: ScreenState, room: Size) -> None:
        """Lay the panes out, and draw each."""
        self.state = state.at(state.clock)
        plan = {name: at for name, at in self.plan(room).items() if at.height > FRAME.height}
        if self._reached_by_tab and self.active_name not in plan:  # it has no room of its own
            plan = {self.active_name: room.region}
        if plan != self.placed:
            self._planned.plan = plan
            for pane in self.panes.values():  # Textual arranges a page again only for a child
                pane.refresh(layout=True, repaint=False)
        for name in self.panes:  # in this order, as a detail pane depends on its list's cursor
            if name in plan:
                self._draw(name, state.clock)

    def tick(self, clock: float) -> None:
        """Draw again the panes whose ages or countdowns have changed."""
        for name, drawn in self._drawn.items():
            if name in self.placed and drawn.state.clock.is_outdated(clock):
                self._draw(name, clock)

    def activate(self, pane: Pane | None) -> None:
        """Send the keys to this pane."""
        self.active, self._reached_by_tab = pane, False
        for other in self.panes.values():
            other.active = other is pane

    def activate_next(self, by: int) -> None:
        """Send the keys to the next pane, or with -1 to the previous one."""
        panes = list(self.panes.values())
        index = panes.index(self.active) + by if self.active else min(0, by)
        self.activate(panes[index % len(panes)])
        self._reached_by_tab = True

    def move(self, by: int) -> None:
        """Move down by so many rows, or up if it is negative."""
        if self.active:
            self.active.move(by)

    def release(self) -> None:
        """Put every pane back on its first row."""
        for pane in self.panes.values():
            pane.release()
        self._drawn.clear()

    def as_text(self) -> str:
        """The panes on the screen, for the clipboard."""
        return "\n\n".join(self.panes[name].as_text() for name in self.placed)

    def enlarged(self, name: str, height: int) -> Document:
        """What a pane shows, drawn again with a dialog's room."""

        def rows(width: int) -> list[Content]:
            content = self.draws[name](self.state, Size(width, height))
            return [content.header, *content.rows] if content.header else list(content.rows)

        return Document(self.draws[name](self.state, Size(40, 1)).title, rows)

    def _draw(self, name: str, clock: float) -> None:
        self.state = state = self.state.at(clock)
        pane, outer, drawn = self.panes[name], self.placed[name].size, self._drawn.get(name)
        room = Size(max(1, outer.width - FRAME.width), max(0, outer.height - FRAME.height))
        if not state.view.seq and name not in self.LEDGERLESS_PANES:
            why = "Unknown: the ledger cannot be read." if state.fault else "Reading…"
            pane.show(
                PaneContent(self.draws[name](state, room).title, advice(room.width, why)), room
            )
            self._drawn.pop(name, None)
            return
        if name in self.PANE_FIELDS:
            state = state.only(self.PANE_FIELDS[name])
            if drawn and drawn.room == room and drawn.state.looks_like(state):
                if pane.active or drawn.was_active:  # its cursor or its border may have changed
                    pane.show(pane.content, room)
                    self._drawn[name] = drawn._replace(was_active=pane.active)
                return
        pane.show(self.draws[name](state, room), room)
        self._drawn[name] = _Drawn(state, room, was_active=pane.active)


def no_rows(state: ScreenState, width: int, message: str, step: str = "") -> list[Content]:
    """For an empty list. If a filter emptied it, that is said in place of the message."""
    if state.filter != EVERYTHING:
        return advice(width, "None matches. Esc clears the filter.")
    return advice(width, message, step)
