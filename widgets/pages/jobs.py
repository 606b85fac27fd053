"""The jobs page."""

from collections.abc import Mapping

from textual.geometry import Size

from killgate.widgets import lever, routines
from killgate.widgets.page import TALL, Document, Draw, Page
from killgate.widgets.pane import FRAME, PaneContent
from killgate.widgets.state import ScreenState
from killgate.widgets.text import styled


class JobsPage(Page):
    """What is paused, what runs, what is scheduled, and what a pause would miss."""

    NAME, KEY, TITLE = "lever", "6", "Jobs"
    SUMMARY = "jobs, pauses and routines"
    LAYOUT = ("holds", "jobs", "list", "detail reach")
    SHORT_LISTS = ("list",)
    LATE_PANES = ("list",)
    HINTS = {
        "next": "pane",
        "open": "read",
        "job": "one job",
        "pause_scope": "pause scope",
        "filter": "filter",
    }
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

    def most_rows(self, room: Size) -> Mapping[str, int]:
        view = self.state.view
        holds, jobs = (view.lever.holds, view.lever.jobs) if view.lever else ((), ())
        sentences = [styled(lever.hold_sentence(hold, self.state.now)) for hold in holds]
        lines = sum(len(one.wrap(max(8, room.width - FRAME.width))) for one in sentences)
        most = {
            "holds": max(1, lines) + len(view.hosts),
            "jobs": len(jobs) + 1,
            "list": len(view.routines) + 1,
        }
        if not view.routines:
            return most | {"detail": 0}
        if room.height >= TALL:
            return most
        # A low screen cannot hold it all, so the routines have it to themselves while in use.
        if self.active_name in ("list", "detail"):
            return most | {"holds": 0, "jobs": 0, "reach": 0}
        del most["list"]
        return most | {"detail": 0, "reach": 3}

    def tab_order(self) -> list[str]:
        return [name for name in self.panes if name != "detail" or self.state.view.routines]

    def opened(self) -> Document | str | None:
        name = self.selected("list")
        if self.active_name not in ("list", "detail") or not name:
            return self.enlarged(self.active_name)
        return Document(
            str(name), lambda: routines.detail(self.state, Size(0, 0), name, whole=True).blocks
        )

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        return routines.detail(state, room, self.selected("list"))
