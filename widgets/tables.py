"""Tables, as a pane describes them. A `TextView`, a `TableView` or a `LineView` draws one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from textual.content import Content

from killgate.widgets.text import Piece, paragraph, quiet, row

T = TypeVar("T")
Cells = Sequence[Piece]
REST = 0  # as a column's `most`: it takes all the room that is left
GAP = 2  # cells between columns


class Column(NamedTuple):
    """How one column is sized and aligned."""

    name: str = ""
    most: int = 24  # cells
    right: bool = False
    drop: int = 0  # when room is short, the highest is dropped first; 0 never is
    wraps: bool = False  # or else a long cell is cut. Only a `TextView` wraps
    least: int = 12  # cells that a `REST` column needs


@dataclass(frozen=True)
class Table:
    """Rows of cells. A column that is empty in every row takes no room."""

    columns: Sequence[Column]
    rows: Sequence[Cells]
    headed: bool = False

    def header(self) -> list[Content]:
        """The columns' names."""
        return [quiet(column.name.upper()) for column in self.columns]

    def widths(self, width: int) -> dict[int, int]:
        """The columns to show in this much room, by index, each with its width."""
        columns, widths = self.columns, {}
        for index, column in enumerate(columns):
            needed = max((row(cells[index]).cell_length for cells in self.rows), default=0)
            if needed:
                needed = max(needed, len(column.name)) if self.headed else needed
                widths[index] = min(needed, column.most or column.least)

        def left_over() -> int:
            return width - sum(widths.values()) - GAP * (len(widths) - 1)

        for index in sorted(widths, key=lambda index: -columns[index].drop):
            if left_over() < 0 and columns[index].drop:
                del widths[index]
        for index in widths:
            if columns[index].most == REST:
                widths[index] = max(1, widths[index] + left_over())
        return widths


class LazyRows(Sequence[Cells]):
    """The rows for a long list of things, each made only when it is asked for."""

    def __init__(self, things: Sequence[T], cells: Callable[[T], Cells]) -> None:
        self._things, self._cells = things, cells

    def __len__(self) -> int:
        return len(self._things)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._cells(thing) for thing in self._things[index]]
        return self._cells(self._things[index])


class Labelled(NamedTuple):
    """A label and its text, for `facts`."""

    label: str
    text: str | None
    style: str = "text"


def facts(entries: Iterable[Labelled], *, wraps: bool = True) -> Table:
    """Labels on the left, and beside each its text. Those with no text are left out."""
    columns = (Column(most=20, wraps=wraps), Column(most=REST, wraps=wraps))
    rows = [(quiet(one.label), paragraph(one.text, one.style)) for one in entries if one.text]
    return Table(columns, rows)


def in_pairs(cells: Sequence[Content], width: int) -> Table:
    """Two cells to a row, in a pane that is this wide."""
    columns = (Column(most=max(width // 2, width - 12)), Column(most=REST))
    return Table(columns, list(zip_longest(cells[::2], cells[1::2])))


def unwrapped(lines: Iterable[Content]) -> Table:
    """Lines that are cut where they are too long."""
    return Table([Column(most=REST)], [[line] for line in lines])
