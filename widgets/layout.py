"""Shares a page's rows among its panes, by what each has to show.

On 80x24 every row counts, and CSS cannot say "at least 2 rows, and up to one for each seat".
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.layout import ArrangeResult, Layout, WidgetPlacement
from textual.widget import Widget

from killgate.widgets.pane import FRAME

Plan = dict[str, Region]  # by pane; one that is left out is not shown
# The widths and the height at which pages change their plan.
NARROW = 72
WIDE = 110
VERY_WIDE = 170
TALL = 32


class RowNeed(NamedTuple):
    """How many rows a pane wants inside its border."""

    names: str  # of a pane, or of two that stand side by side
    least: int
    most: int
    share: float = 0.5  # of the width, for the first of two


class PlannedLayout(Layout):
    """A Textual layout that puts each pane where the plan says."""

    name = "planned"

    def __init__(self, panes: Mapping[str, Widget]) -> None:
        self._panes = panes
        self.plan: Plan = {}

    def arrange(
        self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True
    ) -> ArrangeResult:
        return [
            WidgetPlacement(region, NULL_OFFSET, NULL_SPACING, self._panes[name])
            for name, region in self.plan.items()
        ]


def stacked(area: Region, needs: Sequence[RowNeed], rest: str = "") -> Plan:
    """Panes one above another. Each gets its least, then a row at a time up to its most.

    The pane named by `rest`, or else the last, takes what is left. If even the least does not
    fit, the last panes are left out.
    """
    needs = list(needs)
    while len(needs) > 1 and sum(need.least + FRAME.height for need in needs) > area.height:
        needs.pop()
    heights = [min(area.height, need.least + FRAME.height) for need in needs]
    while True:
        short = [i for i, need in enumerate(needs) if heights[i] < need.most + FRAME.height]
        growing = short[: area.height - sum(heights)]
        if not growing:
            break
        for index in growing:
            heights[index] += 1
    taker = next((index for index, need in enumerate(needs) if need.names == rest), -1)
    heights[taker] += area.height - sum(heights)
    plan: Plan = {}
    for need, height in zip(needs, heights, strict=True):
        band, area = area.split_horizontal(height)
        names = need.names.split()
        regions = split(band, need.share) if len(names) == 2 else (band,)
        plan.update(zip(names, regions, strict=True))
    return plan


def split(area: Region, share: float) -> tuple[Region, Region]:
    """A left side that has this share of the width, and a right side."""
    return area.split_vertical(round(area.width * share))


def list_and_detail(room: Size, rows: int, share: float) -> Plan:
    """A list of so many rows, with the detail of its selection beside it or below it."""
    if room.width >= WIDE:
        left, right = split(room.region, share)
        return {"list": left, "detail": right}
    needs = [RowNeed("list", 1, min(rows, max(2, room.height // 3))), RowNeed("detail", 3, 3)]
    return stacked(room.region, needs, rest="detail")
