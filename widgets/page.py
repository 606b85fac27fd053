"""One of the console's views: some panes, and a plan of where they stand."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.layout import ArrangeResult, Layout, WidgetPlacement
from textual.widget import Widget

from killgate.engine.views.overview import Focus
from killgate.engine.views.sieve import EVERYTHING
from killgate.widgets import inks
from killgate.widgets.now import Now
from killgate.widgets.pane import FRAME, Drawing, Pane
from killgate.widgets.scene import Scene
from killgate.widgets.sheet import Paint
from killgate.widgets.text import Row, Span, text_of

Plan = dict[str, Region]  # a pane that is left out is not shown
Draw = Callable[[Scene, Size], Drawing]
NARROW = 72
WIDE = 110
VAST = 170
TALL = 32
_UNWRAPPED = 100_000
EXCERPT = 4000  # characters of one text in a pane


class Reading(NamedTuple):
    """Something to read in full."""

    title: str
    rows: Callable[[int], list[Row]]  # for a width

    def text(self) -> str:
        """For the clipboard, so a command or a paragraph is not broken into lines."""
        return "\n".join(text_of(line).rstrip() for line in self.rows(_UNWRAPPED))


class Page(Widget):
    ALLOW_SELECT = False
    FILTERS: ClassVar[str] = ""  # an example of a filter, if the page has one

    def __init__(self, id: str, draws: Mapping[str, Draw], active: str | None = None) -> None:
        self.scene, self.draws = Scene(), draws
        self.panes = {name: Pane(f"{id}-{name}", self._drawer(name, draws[name])) for name in draws}
        super().__init__(*self.panes.values(), id=id)
        self.placed: Plan = {}
        self.active: Pane | None = None
        self._room = Size(0, 0)
        self._drawn_at: dict[str, Now] = {}
        self._planned = _Planned(self)
        self.activate(self.panes.get(active or ""))

    @property
    def layout(self) -> Layout:
        return self._planned

    def plan(self, room: Size) -> Plan:
        raise NotImplementedError

    def lists(self) -> str:
        """What its `list` pane pages through, if anything: records or cycles."""
        return ""

    def narrowed(self, focus: Focus) -> Focus:
        """With what the selection needs to have read."""
        return focus

    def opened(self) -> Reading | str | None:
        """What Enter leads to: something to read, or a command."""
        return None

    def selected_escalation(self) -> Hashable:
        return None

    def selected_seq(self) -> int | None:
        """Where replay should start, if the selection says."""
        return None

    def release(self) -> None:
        for pane in self.panes.values():
            pane.release()

    def as_text(self) -> str:
        return "\n\n".join(self.panes[name].as_text() for name in self.placed)

    def show(self, scene: Scene, room: Size | None = None) -> None:
        self.scene, self._room = scene.at(scene.clock), room or self._room
        plan = {name: at for name, at in self.plan(self._room).items() if at.height > FRAME.height}
        left_out = [name for name in self.panes if self.is_active(name) and name not in plan]
        if left_out and self._turned:  # a pane with no room of its own borrows the page
            plan = {left_out[0]: self._room.region}
        if plan != self.placed:
            self.placed = plan
            self.refresh(layout=True)
        self._drawn_at = {}
        for name in self.panes:  # in order: a detail follows its list
            if name in plan:
                self._redraw(name, scene.clock)

    def tick(self, clock: float, paint: Paint | None) -> None:
        """Only the time has changed."""
        for name, then in self._drawn_at.items():
            if then.is_outdated(clock):
                self._redraw(name, clock, paint)

    def activate(self, pane: Pane | None) -> None:
        self.active, self._turned = pane, False
        for other in self.panes.values():
            other.active = other is pane

    def turn(self, by: int) -> None:
        panes = list(self.panes.values())
        place = panes.index(self.active) + by if self.active else min(0, by)
        self.activate(panes[place % len(panes)])
        self._turned = True

    def move(self, by: int) -> None:
        if self.active:
            self.active.move(by)

    def is_active(self, name: str) -> bool:
        return self.active is self.panes[name]

    def selected(self, name: str) -> Hashable:
        return self.panes[name].selected

    def _redraw(self, name: str, clock: float, paint: Paint | None = None) -> None:
        self.scene = self.scene.at(clock)
        self._drawn_at[name] = self.scene.clock
        self.panes[name].redraw(self.placed[name].size, paint)

    def _drawer(self, name: str, draw: Draw) -> Callable[[Size], Drawing]:
        def drawn(room: Size) -> Drawing:
            drawing = draw(self.scene, room)
            if self.scene.view.seq or "lever" in (name, self.id):  # the lever needs no ledger
                return drawing
            why = "Unknown: the ledger cannot be read." if self.scene.fault else "Reading…"
            return Drawing(drawing.title[:1], inks.advice(room.width, why))

        return drawn


class _Planned(Layout):
    name = "planned"

    def __init__(self, page: Page) -> None:
        self._page = page

    def arrange(
        self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True
    ) -> ArrangeResult:
        return [
            WidgetPlacement(region, NULL_OFFSET, NULL_SPACING, self._page.panes[name])
            for name, region in self._page.placed.items()
        ]


class Need(NamedTuple):
    """Rows inside a frame."""

    names: str  # of a pane, or of two side by side
    least: int
    most: int
    share: float = 0.5  # of the width, for the first of two


def stacked(area: Region, needs: Sequence[Need], rest: str = "") -> Plan:
    """Each gets its least, then a row at a time up to its most. `rest` takes what is over.

    If even the least does not fit, the last are left out.
    """
    needs = list(needs)
    while len(needs) > 1 and sum(need.least + FRAME.height for need in needs) > area.height:
        needs.pop()
    heights = [min(area.height, need.least + FRAME.height) for need in needs]
    while short := [p for p, need in enumerate(needs) if heights[p] < need.most + FRAME.height]:
        if not (spare := area.height - sum(heights)):
            break
        for place in short[:spare]:
            heights[place] += 1
    taker = next((place for place, need in enumerate(needs) if need.names == rest), -1)
    heights[taker] += area.height - sum(heights)
    plan, y = {}, area.y
    for need, height in zip(needs, heights, strict=True):
        names = need.names.split()
        edges = [area.x, *[area.x + round(area.width * need.share)] * (len(names) - 1), area.right]
        for name, left, right in zip(names, edges, edges[1:], strict=False):
            plan[name] = Region(left, y, right - left, height)
        y += height
    return plan


def split(room: Size, share: float) -> tuple[Region, Region]:
    """Into a left and a right side."""
    return room.region.split_vertical(round(room.width * share))


def titled(name: str, *more: object) -> Row:
    rest = "".join(f" · {part}" for part in more if part)
    return [Span(name), Span(rest)] if rest else [Span(name)]


def no_rows(scene: Scene, width: int, state: str, step: str = "") -> list[Row]:
    """For a list that the filter applies to, where empty need not mean that there is none."""
    if scene.sieve != EVERYTHING:
        return inks.advice(width, "None matches. Esc clears the filter.")
    return inks.advice(width, state, step)


def beside_or_below(room: Size, rows: int, share: float) -> Plan:
    """A list of so many rows, and the detail of its selection."""
    if room.width >= WIDE:
        return dict(zip(("list", "detail"), split(room, share), strict=True))
    needs = [Need("list", 1, min(rows, max(2, room.height // 3))), Need("detail", 3, 3)]
    return stacked(room.region, needs, "detail")
