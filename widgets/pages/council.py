"""The council page."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.overview import Focus
from killgate.widgets import council, ledger, queues
from killgate.widgets.page import EXCERPT, WIDE, Document, Draw, Page
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.text import BLANK, advice
from killgate.widgets.text_view import Block

_MOST_DECISIONS = 20  # of one cycle; its report has them all


class CouncilPage(Page):
    """Every cycle, each seat's whole explanation, the retry queue and the directives."""

    NAME, KEY, TITLE = "council", "2", "Council"
    SUMMARY = "council: cycles, votes, retries"
    LAYOUT = ("list", "detail", "retries", "directives", "scopes")
    LONG_LISTS = ("list",)
    SHORT_LISTS = LATE_PANES = ("retries", "directives")
    HINTS = {"open": "report", "filter": "filter", "replay": "replay", "what_if": "what if"}
    FILTER_EXAMPLE = "417  status:halted  seat:advocate  scope:main  since:2h  words"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "list": ledger.cycles,
            "detail": self._detail,
            "retries": queues.retries,
            "directives": queues.directives,
            "scopes": ledger.scopes,
        }

    def most_rows(self, room: Size) -> Mapping[str, int]:
        return {} if room.width >= WIDE else {"scopes": 0}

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
            return PaneContent("Votes", [advice("Each seat's explanation shows here.")])
        if cycle is None or cycle.name != picked.name:
            return PaneContent("Votes", [advice("Reading…")])
        title, foot = f"Cycle {cycle.name}", state.hint("open", "whole report")
        if not cycle.decisions:
            why = advice(f"No action was proposed in it. {cycle.error}")
            return PaneContent(title, [why], foot=foot)
        rows: list[Block] = []
        count = len(cycle.decisions)
        for decision in reversed(cycle.decisions[-_MOST_DECISIONS:]):
            rows += [BLANK, *council.in_full(decision, state.now, EXCERPT)]
        return PaneContent(
            title,
            rows[1:],
            detail=dotted(f"{count} decisions, newest first") if count > 1 else BLANK,
            note=council.gate_note(cycle.decisions[-1], room.width),
            foot=foot,
        )
