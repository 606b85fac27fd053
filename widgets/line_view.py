"""The list for what grows without limit. With Textual's Line API, only the rows in sight cost."""

from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from killgate.widgets.cursor import ListCursor
from killgate.widgets.tables import GAP, Cells, Table
from killgate.widgets.text import BLANK, fitted, joined, row, styled

MARGIN = 1  # cells on each side of a row; the cursor's mark stands in the left one


class LineView(ScrollView, can_focus=False):
    """Shows a `Table` of any length, with a cursor."""

    ALLOW_SELECT = False

    def __init__(self, cursor: ListCursor) -> None:
        super().__init__()
        self.auto_links = False
        self._cursor, self._table = cursor, Table((), ())
        self._room = Size(0, 0)
        self._lines: list[Content] = []
        self._strips: LRUCache[object, Strip] = LRUCache(128)

    @property
    def page_rows(self) -> int:
        """How many rows are in sight at once."""
        return max(1, self._room.height - (1 if self._table.headed else 0))

    @property
    def max_scroll_y(self) -> int:
        # Worked out here, as setting `virtual_size` would lay the screen out for each new row.
        return max(0, len(self._table.rows) - self.page_rows)

    def show_table(self, table: Table, shift: int = 0) -> None:
        """Draw the table. A scrolled list moves by `shift` with its cursor, so the text stays."""
        self._table, top, index = table, self.scroll_offset.y, self._cursor.index
        top = top + shift if top else 0
        self.scroll_y = min(index, max(top, index - self.page_rows + 1))
        before, self._lines = self._lines, self._lines_in_sight()
        changed = [
            Region(0, y, self._room.width, 1)
            for y, (old, new) in enumerate(zip_longest(before, self._lines, fillvalue=BLANK))
            if not new.is_same(old)
        ]
        if changed:
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.size != self._room:  # Textual paints a new layout before it tells anyone of it
            self._room = self.size
            with suppress(Exception):  # the pane is drawn again next, and that reports it
                self.show_table(self._table)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line, width = self._lines[y] if y < len(self._lines) else BLANK, self._room.width
        key = (line.plain, tuple(line.spans), width)
        if key not in self._strips:
            [strip] = Visual.to_strips(self, fitted(line, width), width, 1, self.visual_style)
            self._strips[key] = strip
        return self._strips[key]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def on_click(self, event: events.Click) -> None:
        index = self.scroll_offset.y + event.y - (1 if self._table.headed else 0)
        if self.scroll_offset.y <= index < len(self._cursor.ids):
            self._cursor.select(index)

    def _lines_in_sight(self) -> list[Content]:
        width, top, cursor = self._room.width - 2 * MARGIN, self.scroll_offset.y, self._cursor
        if width <= 0:
            return []
        table = replace(self._table, rows=self._table.rows[top : top + self.page_rows])
        widths = table.widths(width)

        def line(cells: Cells, *, is_marked: bool = False) -> Content:
            parts = [
                fitted(row(cells[index]), length, right=table.columns[index].right)
                for index, length in widths.items()
            ]
            text = fitted(joined(parts, " " * GAP), width)
            if not is_marked:
                return text.pad_left(MARGIN)
            mark = styled("▌", "accent" if cursor.active else "quiet")
            return row(mark, text, " ").stylize("on $ink-band")

        lines = [
            line(cells, is_marked=cursor.is_shown and index == cursor.index)
            for index, cells in enumerate(table.rows, top)
        ]
        return [line(table.header()), *lines] if table.headed else lines
