"""A pane: text or a list, inside a border with a title."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.message import Message

from killgate.widgets.cursor import ListCursor
from killgate.widgets.line_view import MARGIN, LineView
from killgate.widgets.tables import Table
from killgate.widgets.text import BLANK, fitted, joined, row, styled
from killgate.widgets.text_view import Block, TextView, plain_lines

if TYPE_CHECKING:
    from killgate.widgets.table_view import TableView

FRAME = Size(2 + 2 * MARGIN, 2)  # the border and the margins
_WHEEL_ROWS = 3
_LABEL_INSET = 6  # cells of a border that Textual keeps clear of its label
_LEAST_TITLE = 12


@dataclass
class PaneContent:
    """What a pane shows. A function of the screen's state and the pane's room returns one."""

    title: str
    blocks: Sequence[Block] = ()
    table: Table | None = None  # in place of the blocks, in a pane that holds a list
    ids: Sequence[Hashable] = ()  # of what each row of the table stands for, to select it by
    detail: Content = BLANK  # after the title
    note: Content = BLANK  # at the right of the top border
    foot: Content = BLANK  # in the bottom border
    alert: str = ""  # "warn" or "bad" colours the border
    endless: bool = False  # more rows exist than it holds, so they cannot be counted
    follows: bool = False  # the cursor stays on the first row until it is moved


def dotted(*parts: object) -> Content:
    """For a pane's `detail`: each part that is not empty, after a dot."""
    return styled("".join(f" · {part}" for part in parts if part))


def border_label(left: Content, right: Content, width: int, colour: str) -> Content:
    """A border has only one label, so join two with a piece of border, to stand at its ends."""
    if not right:
        return left
    room = width - _LABEL_INSET
    right = fitted(right, min(right.cell_length, room - min(left.cell_length, _LEAST_TITLE) - 2))
    left = fitted(left, min(left.cell_length, room - right.cell_length - 2))
    left = row(left, " ") if left else BLANK
    rule = "─" * (room - left.cell_length - right.cell_length - 1)
    return row(left, styled(rule, colour), " ", right)


def out_of_sight(above: int, below: int, *, endless: bool = False) -> Content:
    """Says how many rows are scrolled out of sight."""
    parts = []
    if above > 0:
        parts.append("↑ newer" if endless else f"↑ {above:,}")
    if below > 0:
        parts.append("↓ older" if endless else f"↓ {below:,} more")
    return styled("  ".join(parts), "accent")


class Pane(TextView):
    """Shows a `PaneContent`. Its border and its size are in the stylesheet."""

    @dataclass
    class Touched(Message):
        """The mouse picked this pane. A double click has also `opened` the row."""

        pane: "Pane"
        opened: bool = False

    @dataclass
    class Resized(Message):
        """The pane has other room than it was drawn for."""

        pane: "Pane"

    def __init__(self, list_class: "type[LineView | TableView] | None", *, id: str) -> None:
        """A pane that is to show tables needs a `list_class`."""
        self.cursor = ListCursor()
        self._list = list_class(self.cursor) if list_class else None
        super().__init__(*([self._list] if self._list else []), id=id)
        self.content = PaneContent("")
        self.room = Size(0, 0)  # inside the border and the margins, once it has been laid out
        self._title = self._subtitle = BLANK
        self._colour = "line"

    @property
    def page_rows(self) -> int:
        """How many rows are in sight at once."""
        return self._list.page_rows if self._list and self.content.table else self.room.height

    def show(self, content: PaneContent) -> None:
        """Replace what it shows. Only what has changed is repainted."""
        self.content = content
        shift = self.cursor.replace_rows(content.ids, follows=content.follows)
        if self._list:
            self._list.display, self.text.display = bool(content.table), not content.table
        if self._list and content.table:
            self._list.show_table(content.table, shift)
        else:
            self.show_blocks(content.blocks, self.room.width)
        self._show_border()

    def move(self, by: int) -> None:
        """Move the cursor by so many rows, or scroll if there is none."""
        if self.cursor.ids:
            self.cursor.select(self.cursor.index + by)
        else:
            self.scroll_rows(by)

    def release(self) -> None:
        """Go back to the first row."""
        self.cursor.release()
        self.scroll_rows(-self.scroll_offset.y)

    def in_sight(self) -> Sequence[Hashable]:
        """The ids of the rows on the screen."""
        return self.cursor.ids[self._top : self._top + self.page_rows]

    def as_text(self, *, whole: bool = True) -> str:
        """What the pane holds. Of a list, that is the `whole`, or else the rows in sight."""
        content, table = self.content, self.content.table
        if table and not whole:
            table = replace(table, rows=table.rows[self._top : self._top + self.page_rows])
        title = joined([row(content.title, content.detail), content.note])
        body = [table] if table else content.blocks
        return "\n".join(plain_lines([title, *body, content.foot])).rstrip()

    def on_mount(self) -> None:
        for scrolled in filter(None, (self, self._list)):
            self.watch(scrolled, "scroll_y", self._show_border, init=False)
        # Not the Resize event, which does not follow every change of layout.
        self.screen.screen_layout_refresh_signal.subscribe(self, self._note_room, immediate=True)
        self._note_room()

    def on_click(self, event: events.Click) -> None:
        if "@click" not in event.style.meta:
            self.post_message(self.Touched(self, opened=event.chain > 1))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._roll(event, _WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._roll(event, -_WHEEL_ROWS)

    @property
    def _top(self) -> int:
        return (self._list if self._list and self.content.table else self).scroll_offset.y

    def _note_room(self, _: object = None) -> None:
        outer = self.outer_size
        room = Size(max(1, outer.width - FRAME.width), max(1, outer.height - FRAME.height))
        if outer and room != self.room:
            self.room = room
            # A message stops at its sender, which would be the screen.
            self.post_message(self.Resized(self).set_sender(self))

    def _roll(self, event: events.MouseEvent, by: int) -> None:
        event.prevent_default().stop()
        self.move(by)
        self.post_message(self.Touched(self))

    def _show_border(self) -> None:
        content, active, table = self.content, self.cursor.active, self.content.table
        colour = content.alert or ("accent" if active else "line")
        if colour != self._colour:
            self.set_classes(f"-{colour}")
            self._colour = colour
        if active:
            name = styled(f"▸ {content.title}", "accent bold")
        else:
            name = styled(content.title, "text bold")
        title, subtitle = row(name, content.detail), content.foot
        if self.room:
            rows = len(table.rows) + (1 if table.headed else 0) if table else self.line_count
            below = rows - self._top - self.room.height
            beyond = out_of_sight(self._top, below, endless=content.endless)
            title = border_label(title, content.note, self.room.width + FRAME.width, colour)
            subtitle = border_label(subtitle, beyond, self.room.width + FRAME.width, colour)
        # Setting either repaints the whole pane.
        if not title.is_same(self._title):
            self.border_title = self._title = title
        if not subtitle.is_same(self._subtitle):
            self.border_subtitle = self._subtitle = subtitle
