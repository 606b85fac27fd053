"""Every cycle, each seat's whole explanation, the retry queue and the directives."""

from functools import partial

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.overview import Focus
from killgate.widgets import council, inks, stream
from killgate.widgets.page import (
    EXCERPT,
    NARROW,
    WIDE,
    Need,
    Page,
    Plan,
    Reading,
    split,
    stacked,
    titled,
)
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene
from killgate.widgets.text import Row


class CouncilPage(Page):
    FILTERS = "417  status:halted  seat:advocate  scope:main  since:2h  words"

    def __init__(self) -> None:
        draws = {
            "list": stream.cycles,
            "detail": self._detail,
            "retries": council.retries,
            "directives": council.directives,
        }
        super().__init__("council", draws, "list")

    def plan(self, room: Size) -> Plan:
        view = self.scene.view
        retries, standing = max(1, len(view.retries)), max(1, len(view.directives))
        if room.width >= WIDE:
            left, right = split(room, 0.45)
            needs = [
                Need("list", 5, 5),
                Need("retries", 1, min(retries, 8)),
                Need("directives", 1, min(standing, 8)),
            ]
            return stacked(left, needs, "list") | {"detail": right}
        needs = [Need("list", 2, max(3, room.height // 5)), Need("detail", 4, 10)]
        if room.width < NARROW:
            needs += [Need("retries", 1, 1), Need("directives", 1, 1)]
        else:
            needs += [Need("retries directives", 1, min(2, max(retries, standing)))]
        return stacked(room.region, needs, "detail")

    def lists(self) -> str:
        return "cycles"

    def narrowed(self, focus: Focus) -> Focus:
        one = self._row()
        return replace(focus, queues=True, cycle=(one.scope, one.cycle) if one else None)

    def opened(self) -> Reading | str | None:
        view = self.scene.view
        for retry in view.retries if self.is_active("retries") else ():
            if retry.seq == self.selected("retries"):
                return Reading("Halt", partial(council.retry_in_full, retry))
        for one in view.directives if self.is_active("directives") else ():
            if one.id == self.selected("directives"):
                return Reading(one.id, partial(council.directive_in_full, one))
        return f"report {picked.name}" if (picked := self._row()) else None

    def selected_seq(self) -> int | None:
        return picked.last if (picked := self._row()) else None

    def _row(self) -> CycleRow | None:
        found = self.scene.listing.found
        return next((one for seq, one in found if seq == self.selected("list")), None)

    def _detail(self, scene: Scene, room: Size) -> Drawing:
        picked, cycle = self._row(), scene.view.cycle
        if picked is None or cycle is None or cycle.name != picked.name:
            said = "Each seat's explanation shows here." if picked is None else "Reading…"
            return Drawing(titled("Votes"), inks.advice(room.width, said))
        rows: list[Row] = []
        for decision in reversed(cycle.decisions[-20:]):
            rows += [[]] * bool(rows) + council.in_full(decision, scene.now, room.width, EXCERPT)
        if not cycle.decisions:
            rows = inks.advice(room.width, f"No action was proposed in it. {cycle.error}")
        several = f"{len(cycle.decisions)} decisions, newest first" * (len(cycle.decisions) > 1)
        note = council.gate_note(cycle.decisions[-1], room.width) if cycle.decisions else []
        foot = scene.offer("open", "whole report")
        return Drawing(titled(f"Cycle {cycle.name}", several), rows, note, foot)
