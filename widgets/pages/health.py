"""Each signal with its threshold, age and history; the repairs; the watch."""

from functools import partial

from textual.geometry import Size

from killgate.engine.records.health import quantity
from killgate.engine.views.health import SignalView
from killgate.widgets import charts, health
from killgate.widgets.page import NARROW, Need, Page, Plan, Reading, stacked, titled
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene


class HealthPage(Page):
    FILTERS = "status:breach  since:2h  words"

    def __init__(self) -> None:
        draws = {
            "list": health.signals,
            "detail": self._detail,
            "watch": health.watch,
            "repairs": health.repairs,
        }
        super().__init__("health", draws, "list")

    def plan(self, room: Size) -> Plan:
        signals = len(self.scene.view.health.signals) if self.scene.view.health else 6
        needs = [Need("list", min(signals, 6) + 1, signals + 1)]
        if room.width < NARROW:
            needs += [Need("watch", 2, 5), Need("repairs", 2, 4), Need("detail", 3, 4)]
        else:
            needs += [Need("detail watch", 3, max(5, room.height // 3)), Need("repairs", 2, 3)]
        return stacked(room.region, needs, "repairs")

    def opened(self) -> Reading | str | None:
        for one in self.scene.view.repairs if self.is_active("repairs") else ():
            if one.seq == self.selected("repairs"):
                return Reading("Repair", partial(health.repair_in_full, one))
        draw = health.watch if self.is_active("watch") else self._detail
        title = draw(self.scene, Size(40, 1)).title[0].text
        return Reading(title, lambda width: list(draw(self.scene, Size(width, 14)).rows))

    def _signal(self) -> SignalView | None:
        signals = self.scene.view.health.signals if self.scene.view.health else ()
        return next((one for one in signals if one.name == self.selected("list")), None)

    def _detail(self, scene: Scene, room: Size) -> Drawing:
        signal = self._signal()
        if signal is None:
            return Drawing(titled("Signal"), [])
        rows = health.signal_in_full(signal, scene.now, room.width)
        height = room.height - len(rows) - 1
        if height > 3 and signal.limit is not None and any(signal.recent):
            label = partial(quantity, signal.name)
            ends = (f"{len(signal.recent)} checks ago", "latest")
            rows += [[], *charts.plot(signal.recent, (room.width, height), label, ends)]
        return Drawing(titled(signal.name), rows)
