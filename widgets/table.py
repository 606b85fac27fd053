"""Columns that use the room there is, and give way in a set order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from killgate.widgets.text import Piece, Row, Span, fitted, quiet, row, width_of

Cells = Sequence[Piece]
_GAP = 2
_LEAST_FLEX = 12
_MOST_FLEX = 400


class Column(NamedTuple):
    name: str
    most: int = 24  # cells; 0 takes what is left
    right: bool = False
    spare: int = 0  # on a narrow screen, the highest is dropped first; 0 never is


class Table(NamedTuple):
    head: Row
    rows: list[Row]


def table(
    columns: Sequence[Column], cells: Sequence[Cells], width: int, *, headed: bool = True
) -> Table:
    lay = layout(columns, cells, width, headed=headed)
    return Table(lay(names(columns)) if headed else [], [*map(lay, cells)])


def names(columns: Sequence[Column]) -> Cells:
    return [quiet(column.name.upper()) for column in columns]


def layout(
    columns: Sequence[Column], widest: Sequence[Cells], width: int, *, headed: bool
) -> Callable[[Cells], Row]:
    """What lays out a row, in columns that are as wide as the `widest` rows need."""
    widths = {}
    for place, column in enumerate(columns):
        # A column with nothing in it takes no room.
        if needed := max((width_of(row(line[place])) for line in widest), default=0):
            widths[place] = min(max(needed, len(column.name) * headed), column.most or _LEAST_FLEX)

    def left_over() -> int:
        return width - sum(widths.values()) - _GAP * (len(widths) - 1)

    for place in sorted(widths, key=lambda place: -columns[place].spare):
        if left_over() < 0 and columns[place].spare:
            del widths[place]
    while left_over() < 0 and max(widths.values()) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1
    if flexible := [place for place in widths if not columns[place].most]:
        widths[flexible[-1]] += max(0, min(_MOST_FLEX, left_over()))

    def lay(line: Cells) -> Row:
        spans: Row = []
        for place, size in widths.items():
            cell = fitted(row(line[place]), size, right=columns[place].right)
            spans += [Span(" " * _GAP), *cell] if spans else cell
        return spans

    return lay
