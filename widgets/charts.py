"""Bars, sparklines and plots, in block characters. A missing value is a gap, never a zero."""

from collections.abc import Callable, Sequence

from textual.content import Content

from killgate.widgets.text import quiet, row, spread, styled

_BLOCKS = " ▁▂▃▄▅▆▇█"


def gauge(share: float | None, width: int, colour: str, mark: float | None = None) -> Content:
    """A thin bar on a track. The `mark` is a threshold, and the bar passes it only if it is met."""
    full = int(min(1.0, max(0.0, share or 0.0)) * width)
    if mark is None:
        return row(styled("━" * full, colour), styled("─" * (width - full), "line"))
    at = min(width - 1, int(mark * width))
    if share is not None and share >= mark:
        beyond = max(0, full - at - 1)
        bar = styled("━" * at + "╋" + "━" * beyond, colour)
        return row(bar, styled("─" * (width - at - 1 - beyond), "line"))
    full = min(full, at)
    return row(
        styled("━" * full, colour),
        styled("─" * (at - full), "line"),
        quiet("┼"),
        styled("─" * (width - at - 1), "line"),
    )


def sparkline(values: Sequence[float | None], colours: Sequence[str], top: float = 0.0) -> Content:
    """One cell for each value, each in its own colour. The scale reaches at least `top`."""
    top = max([top, *(value for value in values if value is not None)]) or 1.0
    cells = ["·" if value is None else _BLOCKS[max(1, round(7 * value / top))] for value in values]
    return row(*map(styled, cells, colours))


def plot(
    values: Sequence[float | None],
    size: tuple[int, int],
    label: Callable[[float], str],
    ends: tuple[str, str],
    colour: str = "accent",
) -> list[Content]:
    """Columns over an axis whose `ends` are named. If not all values fit, the last are shown."""
    width, height = size[0], max(1, size[1] - 1)
    top = max((value for value in values if value is not None), default=0.0)
    margin = len(label(top))
    values = values[-max(1, width - margin - 2) :]
    step = max(1, min(6, (width - margin - 2) // max(1, len(values))))
    eighths = [max(1, round(8 * height * v / top)) if v and top else 0 for v in values]
    rows = []
    for level in reversed(range(height)):
        blocks = (_BLOCKS[min(8, max(0, tall - 8 * level))] for tall in eighths)
        line = "".join((block * max(1, min(3, step - 1))).ljust(step) for block in blocks)
        tick = label(top) if level == height - 1 else "0" if level == 0 else ""
        axis = styled(" ┤" if tick else " │", "line")
        rows.append(row(quiet(tick.rjust(margin)), axis, styled(line, colour)))
    reach = min(width - margin - 2, max(step * len(values), len(ends[0]) + len(ends[1]) + 2))
    return [*rows, spread(quiet(ends[0]), quiet(ends[1]), reach).pad_left(margin + 2)]
