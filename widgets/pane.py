"""A framed list of rows that scrolls, and keeps its selection on the thing selected."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from textual import events
from textual.geometry import Size
from textual.message import Message

from killgate.widgets.sheet import Paint, Sheet
from killgate.widgets.text import Row, Span, clipped, fitted, quiet, row, text_of, width_of

T = TypeVar("T")
FRAME = Size(4, 2)  # the border, and a cell of padding on each side
WHEEL = 3


@dataclass
class Drawing:
    title: Row
    rows: Sequence[Row]
    note: Row = field(default_factory=list)  # at the right of the title
    foot: Row = field(default_factory=list)
    head: Row = field(default_factory=list)  # column names, which do not scroll
    tail: Sequence[Row] = ()  # nor do these, at the bottom
    ids: Sequence[Hashable] = ()  # of what each row stands for, if rows can be selected
    ink: str = ""  # of the frame, when the pane has something to say
    endless: bool = False  # more rows exist than it holds, so they cannot be counted
    follows: bool = False  # whether the selection stays on the first row until it is moved


class LazyRows(Sequence[Row]):
    """Of a long list, only the rows in sight are ever drawn."""

    def __init__(self, things: Sequence[T], draw: Callable[[T], Row]) -> None:
        self._things, self._draw = things, draw

    def __len__(self) -> int:
        return len(self._things)

    def __getitem__(self, place: Any) -> Any:
        return self._draw(self._things[place])


class Pane(Sheet):
    @dataclass
    class Touched(Message):
        """By the mouse."""

        pane: "Pane"
        opened: bool = False

    def __init__(self, id: str, draw: Callable[[Size], Drawing]) -> None:
        super().__init__(id=id)
        self._draw = draw
        self.drawing = Drawing([], [])
        self.room = Size(0, 0)
        self.active = False
        self.selected: Hashable = None
        self.pinned = False  # the selection was put where it is
        self.top = 0
        self.place = 0

    @property
    def page_rows(self) -> int:
        return max(1, self.room.height - bool(self.drawing.head) - len(self.drawing.tail))

    def redraw(self, outer: Size, paint: Paint | None = None) -> None:
        self.room = Size(max(1, outer.width - FRAME.width), max(0, outer.height - FRAME.height))
        self.drawing = self._draw(self.room)
        self._keep_selection()
        self.repaint(paint)

    def repaint(self, paint: Paint | None = None) -> None:
        drawing, width = self.drawing, self.room.width
        self.top = max(0, min(self.top, len(drawing.rows) - self.page_rows))
        ink = drawing.ink or ("accent" if self.active else "line")
        rows = [drawing.head] * bool(drawing.head)
        rows += [
            drawing.rows[place] if place < len(drawing.rows) else []
            for place in range(self.top, self.top + self.page_rows)
        ]
        rows += drawing.tail
        inside = [_framed(tuple(line), width, ink) for line in rows]
        if drawing.ids and self.shows_selection() and 0 <= self.place - self.top < self.page_rows:
            y = self.place - self.top + bool(drawing.head)
            inside[y] = _banded(inside[y], "accent" if self.active else "quiet")
        title = drawing.title[:]
        if title:
            name = title[0].text
            title[0] = Span(f"▸ {name}", "accent bold") if self.active else Span(name, "text bold")
        top = _border("╭╮", title, drawing.note, width, ink)
        self.put([top, *inside, _border("╰╯", drawing.foot, self.beyond(), width, ink)], paint)

    def shows_selection(self) -> bool:
        return self.active or self.pinned

    def beyond(self) -> Row:
        """What is scrolled out of sight."""
        below = len(self.drawing.rows) - self.top - self.page_rows
        parts = [f"↑ {self.top:,}"] * (self.top > 0) + [f"↓ {below:,} more"] * (below > 0)
        if self.drawing.endless:
            parts = ["↑ newer"] * (self.top > 0) + ["↓ older"] * (below > 0)
        return [Span("  ".join(parts), "accent")] if parts else []

    def move(self, by: int) -> None:
        if ids := self.drawing.ids:
            self.select(max(0, min(len(ids) - 1, self.place + by)))
        else:
            self.top += by
            self.repaint()

    def select(self, place: int) -> None:
        self.place, self.selected = place, self.drawing.ids[place]
        self.pinned = place > 0 or not self.drawing.follows
        self.top = min(place, max(self.top, place - self.page_rows + 1))
        self.repaint()

    def release(self) -> None:
        """Back to the first row."""
        self.selected, self.pinned, self.place, self.top = None, False, 0, 0

    def in_sight(self) -> Sequence[Hashable]:
        return self.drawing.ids[self.top : self.top + self.page_rows]

    def as_text(self) -> str:
        rows = [self.drawing.title, self.drawing.head, *self.drawing.rows]
        return "\n".join(text_of(line).rstrip() for line in rows)

    def on_click(self, event: events.Click) -> None:
        if self.command_at(event.x, event.y):
            return
        y = event.y - 1 - bool(self.drawing.head)
        if 0 <= y < self.page_rows and self.top + y < len(self.drawing.ids):
            self.select(self.top + y)
        self.post_message(self.Touched(self, opened=event.chain > 1))

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL)
        self.post_message(self.Touched(self))

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL)
        self.post_message(self.Touched(self))

    def _keep_selection(self) -> None:
        """Rows come and go around it. Only if its own row goes does it pass to a neighbour."""
        ids, before = self.drawing.ids, self.place
        if not ids:
            self.selected, self.pinned, self.place = None, False, 0
            return
        stays = self.pinned or (self.active and not self.drawing.follows)
        if stays and self.selected in ids:
            self.place = ids.index(self.selected)
        else:
            self.place = min(before, len(ids) - 1) if stays else 0
        self.selected = ids[self.place]
        top = self.top + self.place - before if self.top else 0
        self.top = min(self.place, max(top, self.place - self.page_rows + 1))


@lru_cache(maxsize=256)  # from one frame to the next, most rows stay as they are
def _framed(line: tuple[Span, ...], width: int, ink: str) -> Row:
    edge, gap = Span("│", ink), Span(" ")
    return [edge, gap, *fitted(list(line), width), gap, edge]


def _banded(framed: Row, ink: str) -> Row:
    edge, _, *inside, _ = framed
    spans = (Span("▌", ink), *inside)
    return [edge, *(span._replace(ink=f"{span.ink} band") for span in spans), edge]


def _border(corners: str, left: Row, right: Row, width: int, ink: str) -> Row:
    right = _padded(clipped(right, max(0, width - min(width_of(left), 12) - 3)))
    left = _padded(clipped(left, width - width_of(right) - 1))
    rule = Span("─" * (width + 2 - width_of(left) - width_of(right)), ink)
    return row(Span(corners[0], ink), left, rule, right, Span(corners[1], ink))


def _padded(spans: Row) -> Row:
    return [quiet(" "), *spans, quiet(" ")] if spans else []
