"""The lever page."""

from collections.abc import Mapping

from textual.geometry import Size

from killgate.widgets import lever
from killgate.widgets.layout import VERY_WIDE, Plan, RowNeed, split, stacked
from killgate.widgets.page import Document, Draw, Page
from killgate.widgets.pane import FRAME


class LeverPage(Page):
    """What is paused, what that stopped, and what it would miss."""

    NAME, KEY, TITLE = "lever", "6", "Lever"
    SUMMARY = "lever: holds, jobs, routines"
    HINTS = {"pause_scope": "pause scope", "job": "one job", "filter": "filter", "next": "pane"}
    FILTER_EXAMPLE = "status:frozen  scope:fleet  words"
    FIRST_PANE = "holds"
    LEDGERLESS_PANES = ("holds", "jobs", "routines", "reach")

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "holds": lever.holds,
            "jobs": lever.jobs,
            "routines": lever.routines,
            "reach": lever.coverage,
        }

    def plan(self, room: Size) -> Plan:
        width = room.width // 2 if room.width >= VERY_WIDE else room.width
        holds, jobs, routines, reach = (self._need(name, width) for name in self.panes)
        if room.width < VERY_WIDE:
            return stacked(room.region, [holds, jobs, routines, reach], rest="routines")
        left, right = split(room.region, 0.5)
        return stacked(left, [holds, jobs]) | stacked(right, [reach, routines])

    def opened(self) -> Document | str | None:
        return self.enlarged(self.active_name, height=1)

    def _need(self, name: str, width: int) -> RowNeed:
        content = self.draws[name](self.state, Size(max(8, width - FRAME.width), 1))
        rows = len(content.rows) + (1 if content.header else 0)
        return RowNeed(name, min(rows, 2), rows)
