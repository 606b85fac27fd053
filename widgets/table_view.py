"""Textual's `DataTable`, for the short lists. The first screen has none, and does not import it."""

from collections.abc import Hashable

from rich.text import Text
from textual import events
from textual.widget import Widget
from textual.widgets import DataTable

from killgate.widgets.cursor import ListCursor
from killgate.widgets.tables import GAP, Table
from killgate.widgets.text import fitted, row
from killgate.widgets.text_view import fingerprint, rich_text


class TableView(DataTable[Text], can_focus=False, inherit_bindings=False):
    """Shows a `Table`, with a cursor."""

    def __init__(self, cursor: ListCursor) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable")
        self._cursor, self._table = cursor, Table((), ())
        self._shown: Hashable = None

    @property
    def page_rows(self) -> int:
        """How many rows are in sight at once."""
        return max(1, self.size.height - (1 if self._table.headed else 0))

    def show_table(self, table: Table, shift: int = 0) -> None:
        """Draw the table. A scrolled list moves by `shift` with its cursor, so the text stays."""
        self._table, top, index = table, self.scroll_offset.y, self._cursor.index
        # The pane's, since a table that was hidden has no size until the next layout.
        width = self.query_ancestor("Pane", Widget).size.width or self.app.size.width
        shown = (fingerprint([table]), width, self.app.theme)
        if shown != self._shown:
            self._shown = shown
            self._fill(table, table.widths(width - GAP))
            self.scroll_y = top + shift if top else 0
        self.show_cursor = self._cursor.is_shown
        self.move_cursor(row=index)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # the pane moves the cursor, and hears of a double click
        if event.style.meta.get("row", -1) >= 0:
            self._cursor.select(event.style.meta["row"])

    def _fill(self, table: Table, widths: dict[int, int]) -> None:
        self.clear(columns=True)
        self.show_header = table.headed
        header, *rows = (
            [
                rich_text(fitted(row(cells[i]), width, right=table.columns[i].right), self.app)
                for i, width in widths.items()
            ]
            for cells in (table.header(), *table.rows)
        )
        for label, width in zip(header, widths.values(), strict=True):
            self.add_column(label, width=width)
        self.add_rows(rows)
