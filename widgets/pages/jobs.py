"""The jobs page."""

from collections.abc import Mapping

from textual.content import Content
from textual.geometry import Size

from killgate.widgets import lever, routines
from killgate.widgets.layout import Plan, RowNeed, stacked
from killgate.widgets.page import Document, Draw, Page
from killgate.widgets.pane import FRAME, PaneContent
from killgate.widgets.state import ScreenState


class JobsPage(Page):
    """What is paused, what runs, what is scheduled, and what a pause would miss."""

    NAME, KEY, TITLE = "lever", "6", "Jobs"
    SUMMARY = "jobs, pauses and routines"
    HINTS = {"pause_scope": "pause scope", "job": "one job", "next": "pane", "filter": "filter"}
    FILTER_EXAMPLE = "status:frozen  status:failed  scope:fleet  words"
    FIRST_PANE = "holds"
    LEDGERLESS_PANES = ("holds", "jobs", "reach")

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "holds": lever.holds,
            "jobs": lever.jobs,
            "list": routines.listing,
            "detail": self._detail,
            "reach": lever.coverage,
        }

    def plan(self, room: Size) -> Plan:
        needs = [self._need(name, room.width) for name in ("holds", "jobs", "list")]
        last = "detail reach" if self.state.view.routines else "reach"
        return stacked(room.region, [*needs, RowNeed(last, 4, 6)])

    def opened(self) -> Document | str | None:
        name = self.selected("list")
        if self.active_name not in ("list", "detail") or not name:
            return self.enlarged(self.active_name, height=1)

        def rows(width: int) -> list[Content]:
            return list(routines.detail(self.state, Size(width, 1), name, whole=True).rows)

        return Document(str(name), rows)

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        return routines.detail(state, room, self.selected("list"))

    def _need(self, name: str, width: int) -> RowNeed:
        content = self.draws[name](self.state, Size(max(8, width - FRAME.width), 1))
        rows = len(content.rows) + (1 if content.header else 0)
        return RowNeed(name, min(rows, 2), rows)
