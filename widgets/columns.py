"""Lines cells up in columns, and drops the least important columns on a narrow screen."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from killgate.widgets.text import Piece, fitted, joined, quiet, row

Cells = Sequence[Piece]
REST = 0  # as a column's `most`: it takes all the room that is left
_GAP = "  "
_LEAST_REST = 12
_MOST_REST = 400


class Column(NamedTuple):
    """How one column is sized and aligned."""

    name: str = ""
    most: int = 24  # cells
    right: bool = False
    drop: int = 0  # when room is short, the highest is dropped first; 0 never is


class ColumnLayout:
    """Column widths that suit some sample rows. A column that is empty in all takes no room."""

    def __init__(
        self, columns: Sequence[Column], samples: Sequence[Cells], width: int, *, headed: bool
    ) -> None:
        self._columns = columns
        self._widths: dict[int, int] = {}  # by the index of each column that is shown
        for index, column in enumerate(columns):
            needed = max((row(cells[index]).cell_length for cells in samples), default=0)
            if needed:
                needed = max(needed, len(column.name)) if headed else needed
                self._widths[index] = min(needed, column.most or _LEAST_REST)
        self._fit(width)

    def header(self) -> Content:
        """The line of column names."""
        return self.line([quiet(column.name.upper()) for column in self._columns])

    def line(self, cells: Cells) -> Content:
        """One row's cells, each in its column."""
        parts = [
            fitted(row(cells[index]), width, right=self._columns[index].right)
            for index, width in self._widths.items()
        ]
        return joined(parts, _GAP)

    def _fit(self, width: int) -> None:
        columns, widths = self._columns, self._widths

        def left_over() -> int:
            return width - sum(widths.values()) - len(_GAP) * (len(widths) - 1)

        for index in sorted(widths, key=lambda index: -columns[index].drop):
            if left_over() < 0 and columns[index].drop:
                del widths[index]
        while left_over() < 0 and max(widths.values()) > 1:
            widths[max(widths, key=widths.__getitem__)] -= 1
        flexible = [index for index in widths if columns[index].most == REST]
        if flexible:
            widths[flexible[-1]] += max(0, min(_MOST_REST, left_over()))


def aligned(columns: Sequence[Column], rows: Sequence[Cells], width: int) -> list[Content]:
    """The rows in columns, with no header."""
    layout = ColumnLayout(columns, rows, width, headed=False)
    return [layout.line(cells) for cells in rows]


def table(
    columns: Sequence[Column], rows: Sequence[Cells], width: int
) -> tuple[Content, list[Content]]:
    """A header, and the rows in columns."""
    layout = ColumnLayout(columns, rows, width, headed=True)
    return layout.header(), [layout.line(cells) for cells in rows]
