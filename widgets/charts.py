"""Bars, sparklines and plots, in block characters. A missing value is a gap, never a zero."""

from collections.abc import Callable, Sequence

from killgate.widgets.text import Row, Span, quiet, row, spread

_UP = " ▁▂▃▄▅▆▇█"


def gauge(share: float | None, width: int, ink: str, mark: float | None = None) -> Row:
    """A thin bar on a track. The `mark` is a threshold, and the bar passes it only if it is met."""
    full = int(min(1.0, max(0.0, share or 0.0)) * width)
    if mark is None:
        return [Span("━" * full, ink), Span("─" * (width - full), "line")]
    at = min(width - 1, int(mark * width))
    met = share is not None and share >= mark
    full = max(full, at + 1) if met else min(full, at)
    return [
        Span("━" * min(full, at), ink),
        Span("─" * (at - full), "line"),
        Span("╋" if met else "┼", ink if met else "quiet"),
        Span("━" * (full - at - 1), ink),
        Span("─" * (width - max(full, at + 1)), "line"),
    ]


def sparkline(values: Sequence[float | None], inks: Sequence[str], top: float = 0.0) -> Row:
    top = max([top, *(value for value in values if value is not None)]) or 1.0
    return [
        Span("·" if value is None else _UP[max(1, round(7 * value / top))], ink)
        for value, ink in zip(values, inks, strict=True)
    ]


def plot(
    values: Sequence[float | None],
    size: tuple[int, int],
    label: Callable[[float], str],
    ends: tuple[str, str],
    ink: str = "accent",
) -> list[Row]:
    """Columns over a labelled axis. Of more values than fit, the caller gives the newest."""
    width, height = size[0], max(1, size[1] - 1)
    top = max((value for value in values if value is not None), default=0.0)
    margin = len(label(top))
    values = values[-max(1, width - margin - 2) :]
    step = max(1, min(6, (width - margin - 2) // max(1, len(values))))
    eighths = [max(1, round(8 * height * v / top)) if v and top else 0 for v in values]
    rows = []
    for level in reversed(range(height)):
        blocks = (_UP[min(8, max(0, tall - 8 * level))] for tall in eighths)
        line = "".join((block * max(1, min(3, step - 1))).ljust(step) for block in blocks)
        tick = label(top) if level == height - 1 else "0" if level == 0 else ""
        axis = Span(" ┤" if tick else " │", "line")
        rows.append([quiet(tick.rjust(margin)), axis, Span(line, ink)])
    reach = min(width - margin - 2, max(step * len(values), len(ends[0]) + len(ends[1]) + 2))
    return [*rows, row(" " * (margin + 2), spread([quiet(ends[0])], [quiet(ends[1])], reach))]
