"""The health page."""

from collections.abc import Mapping
from functools import partial

from textual.geometry import Size

from killgate.engine.records.health import quantity
from killgate.widgets import charts, health
from killgate.widgets.page import Document, Draw, Page
from killgate.widgets.pane import PaneContent
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import unwrapped
from killgate.widgets.text import BLANK

_ROWS_OF_FACTS = 5  # above the plot


class HealthPage(Page):
    """Each signal with its threshold, age and history; the repairs; the watch."""

    NAME, KEY, TITLE = "health", "4", "Health"
    SUMMARY = "health: signals, repairs"
    LAYOUT = ("list", "detail watch", "repairs")
    SHORT_LISTS = ("list", "repairs")
    LATE_PANES = ("repairs",)
    HINTS = {"open": "detail", "filter": "filter", "next": "pane"}
    FILTER_EXAMPLE = "status:breach  since:2h  words"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "list": health.signals,
            "detail": self._detail,
            "watch": health.watch,
            "repairs": health.repairs,
        }

    def most_rows(self, room: Size) -> Mapping[str, int]:
        view = self.state.view
        signals = len(view.health.signals) if view.health else 1
        return {"list": signals + 1, "repairs": len(view.repairs) + 1}

    def opened(self) -> Document | str | None:
        for repair in self.state.view.repairs if self.active_name == "repairs" else ():
            if repair.seq == self.selected("repairs"):
                return Document("Repair", partial(health.repair_in_full, repair))
        return self.enlarged("watch" if self.active_name == "watch" else "detail", height=14)

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        signals = state.view.health.signals if state.view.health else ()
        signal = next((one for one in signals if one.name == self.selected("list")), None)
        if signal is None:
            return PaneContent("Signal", [])
        rows = health.signal_in_full(signal, state.now)
        height = room.height - _ROWS_OF_FACTS
        if height > 3 and signal.limit is not None and any(signal.recent):
            label = partial(quantity, signal.name)
            ends = (f"{len(signal.recent)} checks ago", "latest")
            rows += [
                BLANK,
                unwrapped(charts.plot(signal.recent, (room.width, height), label, ends)),
            ]
        return PaneContent(signal.label, rows)
