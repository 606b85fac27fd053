"""What is paused, what that stopped, and what it would miss."""

from textual.geometry import Size

from killgate.widgets import lever
from killgate.widgets.page import VAST, Draw, Need, Page, Plan, Reading, split, stacked
from killgate.widgets.pane import FRAME
from killgate.widgets.text import Row

_DRAWS: dict[str, Draw] = {
    "holds": lever.holds,
    "jobs": lever.jobs,
    "routines": lever.routines,
    "reach": lever.coverage,
}


class LeverPage(Page):
    FILTERS = "status:frozen  scope:fleet  words"

    def __init__(self) -> None:
        super().__init__("lever", _DRAWS, "holds")

    def plan(self, room: Size) -> Plan:
        width = room.width // 2 if room.width >= VAST else room.width
        needs = {}
        for name, draw in _DRAWS.items():
            drawing = draw(self.scene, Size(max(8, width - FRAME.width), 1))
            rows = len(drawing.rows) + bool(drawing.head)
            needs[name] = Need(name, min(rows, 2), rows)
        if room.width < VAST:
            return stacked(room.region, list(needs.values()), "routines")
        left, right = split(room, 0.5)
        return stacked(left, [needs["holds"], needs["jobs"]]) | stacked(
            right, [needs["reach"], needs["routines"]]
        )

    def opened(self) -> Reading | str | None:
        name = next(name for name in self.panes if self.is_active(name))

        def rows(width: int) -> list[Row]:
            drawing = _DRAWS[name](self.scene, Size(width, 1))
            return [drawing.head] * bool(drawing.head) + list(drawing.rows)

        return Reading(name.capitalize(), rows)
