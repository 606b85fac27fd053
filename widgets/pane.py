"""A pane: a list of rows inside a border with a title."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.message import Message

from killgate.widgets.line_view import MARGIN, LineView
from killgate.widgets.text import BLANK, fitted, joined, row, styled

FRAME = Size(2 + 2 * MARGIN, 2)  # the border and the margins
WHEEL_ROWS = 3
_LABEL_INSET = 6  # cells of a border that Textual keeps clear of its label
_LEAST_TITLE = 12


@dataclass
class PaneContent:
    """What a pane shows. A function of the screen's state and the pane's room returns one."""

    title: str
    rows: Sequence[Content]
    detail: Content = BLANK  # after the title
    note: Content = BLANK  # at the right of the top border
    foot: Content = BLANK  # in the bottom border
    header: Content = BLANK  # column names, which do not scroll
    ids: Sequence[Hashable] = ()  # of what each row stands for, if rows can be selected
    alert: str = ""  # "warn" or "bad" colours the border
    endless: bool = False  # more rows exist than it holds, so they cannot be counted
    follows: bool = False  # the cursor stays on the first row until it is moved


def dotted(*parts: object) -> Content:
    """For a pane's `detail`: each part that is not empty, after a dot."""
    return styled("".join(f" · {part}" for part in parts if part))


def border_label(left: Content, right: Content, width: int, colour: str) -> Content:
    """One label that shows a piece at each end of a border that is `width` cells wide."""
    if not right:
        return left
    room = width - _LABEL_INSET
    right = fitted(right, min(right.cell_length, room - min(left.cell_length, _LEAST_TITLE) - 2))
    left = fitted(left, min(left.cell_length, room - right.cell_length - 2))
    left = row(left, " ") if left else BLANK
    rule = "─" * (room - left.cell_length - right.cell_length - 1)
    return row(left, styled(rule, colour), " ", right)


def out_of_sight(view: LineView, *, endless: bool = False) -> Content:
    """Says how many rows are scrolled out of sight."""
    parts = []
    if view.top:
        parts.append("↑ newer" if endless else f"↑ {view.top:,}")
    if view.rows_below:
        parts.append("↓ older" if endless else f"↓ {view.rows_below:,} more")
    return styled("  ".join(parts), "accent")


class Pane(LineView):
    """Shows a `PaneContent`. Its border is in the stylesheet."""

    @dataclass
    class Touched(Message):
        """The mouse picked this pane. A double click has also `opened` the row."""

        pane: "Pane"
        opened: bool = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.content = PaneContent("", [])
        self._title = self._subtitle = BLANK
        self._colour = "line"

    def show(self, content: PaneContent, room: Size) -> None:
        """Replace the rows, and whatever has changed in the border."""
        self.content, self.follows = content, content.follows
        self.show_rows(content.rows, room, header=content.header, ids=content.ids)
        colour = content.alert or ("accent" if self.active else "line")
        if colour != self._colour:
            self.set_classes(f"-{colour}")
            self._colour = colour
        if self.active:
            name = styled(f"▸ {content.title}", "accent bold")
        else:
            name = styled(content.title, "text bold")
        width = room.width + FRAME.width
        title = border_label(row(name, content.detail), content.note, width, colour)
        beyond = out_of_sight(self, endless=content.endless)
        subtitle = border_label(content.foot, beyond, width, colour)
        # Setting either repaints the whole pane.
        if not title.is_same(self._title):
            self.border_title = self._title = title
        if not subtitle.is_same(self._subtitle):
            self.border_subtitle = self._subtitle = subtitle

    def as_text(self) -> str:
        """All that the pane holds, for the clipboard."""
        content = self.content
        lines = [joined([row(content.title, content.detail), content.note]), content.header]
        lines += [*content.rows, content.foot]
        return "\n".join(line.plain.rstrip() for line in lines)

    def on_click(self, event: events.Click) -> None:
        if "@click" in event.style.meta:
            return
        y = event.y - self.gutter.top - (1 if self.header else 0)
        if 0 <= y < len(self.in_sight()):
            self.select(self.top + y)
        self.post_message(self.Touched(self, opened=event.chain > 1))

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL_ROWS)
        self.post_message(self.Touched(self))

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL_ROWS)
        self.post_message(self.Touched(self))
