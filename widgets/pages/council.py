"""The council page."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.overview import Focus
from killgate.widgets import council, ledger, queues
from killgate.widgets.layout import NARROW, WIDE, Plan, RowNeed, split, stacked
from killgate.widgets.page import EXCERPT, Document, Draw, Page
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.text import BLANK, advice

_MOST_DECISIONS = 20  # of one cycle; its report has them all


class CouncilPage(Page):
    """Every cycle, each seat's whole explanation, the retry queue and the directives."""

    NAME, KEY, TITLE = "council", "2", "Council"
    SUMMARY = "council: cycles, votes, retries"
    HINTS = {"open": "report", "filter": "filter", "replay": "replay", "what_if": "what if"}
    FILTER_EXAMPLE = "417  status:halted  seat:advocate  scope:main  since:2h  words"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "list": ledger.cycles,
            "detail": self._detail,
            "retries": queues.retries,
            "directives": queues.directives,
        }

    def plan(self, room: Size) -> Plan:
        view = self.state.view
        retries, directives = max(1, len(view.retries)), max(1, len(view.directives))
        if room.width >= WIDE:
            left, right = split(room.region, 0.45)
            needs = [
                RowNeed("list", 5, 5),
                RowNeed("retries", 1, min(retries, 8)),
                RowNeed("directives", 1, min(directives, 8)),
            ]
            return stacked(left, needs, rest="list") | {"detail": right}
        needs = [RowNeed("list", 2, max(3, room.height // 5)), RowNeed("detail", 4, 10)]
        if room.width < NARROW:
            needs += [RowNeed("retries", 1, 1), RowNeed("directives", 1, 1)]
        else:
            needs += [RowNeed("retries directives", 1, min(2, max(retries, directives)))]
        return stacked(room.region, needs, rest="detail")

    def lists(self) -> str:
        return "cycles"

    def narrowed(self, focus: Focus) -> Focus:
        picked = self._picked()
        return replace(focus, queues=True, cycle=(picked.scope, picked.cycle) if picked else None)

    def opened(self) -> Document | str | None:
        view, picked = self.state.view, self._picked()
        for retry in view.retries if self.active_name == "retries" else ():
            if retry.seq == self.selected("retries"):
                return Document("Halt", partial(queues.retry_in_full, retry))
        for directive in view.directives if self.active_name == "directives" else ():
            if directive.id == self.selected("directives"):
                return Document(directive.id, partial(queues.directive_in_full, directive))
        return f"report {picked.name}" if picked else None

    def selected_seq(self) -> int | None:
        picked = self._picked()
        return picked.last if picked else None

    def _picked(self) -> CycleRow | None:
        selected = self.selected("list")
        return next((cycle for seq, cycle in self.state.window.found if seq == selected), None)

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        picked, cycle = self._picked(), state.view.cycle
        if picked is None:
            return PaneContent("Votes", advice(room.width, "Each seat's explanation shows here."))
        if cycle is None or cycle.name != picked.name:
            return PaneContent("Votes", advice(room.width, "Reading…"))
        title, foot = f"Cycle {cycle.name}", state.hint("open", "whole report")
        if not cycle.decisions:
            rows = advice(room.width, f"No action was proposed in it. {cycle.error}")
            return PaneContent(title, rows, foot=foot)
        rows, count = [], len(cycle.decisions)
        for decision in reversed(cycle.decisions[-_MOST_DECISIONS:]):
            rows += [BLANK, *council.in_full(decision, state.now, room.width, EXCERPT)]
        return PaneContent(
            title,
            rows[1:],
            detail=dotted(f"{count} decisions, newest first") if count > 1 else BLANK,
            note=council.gate_note(cycle.decisions[-1], room.width),
            foot=foot,
        )
