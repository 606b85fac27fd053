"""The routines page."""

from collections.abc import Mapping

from textual.content import Content
from textual.geometry import Size

from killgate.widgets import routines
from killgate.widgets.layout import Plan, RowNeed, stacked
from killgate.widgets.page import Document, Draw, Page
from killgate.widgets.pane import PaneContent
from killgate.widgets.state import ScreenState

_LEAST_DETAIL_ROWS = 7


class RoutinesPage(Page):
    """The scheduled work: when it runs, how it went, and why it last failed."""

    NAME, KEY, TITLE = "routines", "R", "Routines"
    SUMMARY = "routines: schedules, failures"
    HINTS = {"open": "read", "job": "act", "filter": "filter"}
    FILTER_EXAMPLE = "status:failed  status:missed  scope:social  words"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {"list": routines.listing, "detail": self._detail}

    def plan(self, room: Size) -> Plan:
        rows = max(2, len(self.state.view.routines) + 1)
        needs = [
            RowNeed("list", 2, min(rows, max(2, room.height // 2))),
            RowNeed("detail", _LEAST_DETAIL_ROWS, _LEAST_DETAIL_ROWS),
        ]
        return stacked(room.region, needs, rest="detail")

    def opened(self) -> Document | str | None:
        name = self.selected("list")

        def rows(width: int) -> list[Content]:
            return list(routines.detail(self.state, Size(width, 1), name, whole=True).rows)

        return Document(str(name), rows) if name else None

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        return routines.detail(state, room, self.selected("list"))
