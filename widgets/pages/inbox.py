"""The inbox page."""

from collections.abc import Mapping

from textual.geometry import Size

from killgate.engine.views.inbox import EscalationView
from killgate.widgets import inbox
from killgate.widgets.page import EXCERPT, WIDE, Document, Draw, Page, no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.text import BLANK, advice

_ABOUT = "A question shows here in full: what would run, and what happens if nobody answers."


class InboxPage(Page):
    """What waits for a person, then what was answered."""

    NAME, KEY, TITLE = "inbox", "5", "Inbox"
    SUMMARY = "inbox: questions for you"
    LAYOUT = ("list", "detail")
    LONG_LISTS = ("list",)
    HINTS = {
        "mark": "mark",
        "deny_many": "deny many",
        "extend": "extend",
        "open": "read",
        "filter": "filter",
    }
    FILTER_EXAMPLE = "status:pending  scope:main  seat:advocate  since:2h  words"
    ESCALATION_PANE = "list"

    def __init__(self) -> None:
        super().__init__()
        self._filtered: list[EscalationView] = []
        self._filtered_from: object = None

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {"list": self._list, "detail": self._detail}

    def most_rows(self, room: Size) -> Mapping[str, int]:
        return {} if room.width >= WIDE else {"list": len(self._found()) + 1}

    def opened(self) -> Document | str | None:
        picked = self._picked()
        if picked is None:
            return None
        return Document(picked.id, lambda: inbox.in_full(picked, self.state.now))

    def _picked(self) -> EscalationView | None:
        selected = self.selected("list")
        return next((one for one in self._found() if one.id == selected), None)

    def _found(self) -> list[EscalationView]:
        """Thousands may wait, so they are filtered again only when something has changed."""
        view = self.state.view
        inputs = (view.pending, view.answered, self.state.filter)
        if inputs != self._filtered_from:
            # One that has just been answered may be in both lists for a moment.
            by_id = {one.id: one for one in (*view.pending, *view.answered)}
            self._filtered = [one for one in by_id.values() if self._passes_filter(one)]
            self._filtered_from = inputs
        return self._filtered

    def _passes_filter(self, one: EscalationView) -> bool:
        return self.state.filter.admits(
            one.id,
            one.text,
            one.command,
            one.payload or "",
            one.agent,
            *one.evidence,
            *(text for _, text in one.sources),
            scope=one.scope,
            seats=one.objections,
            statuses=[one.status],
            kind=one.topic,
            cycle=one.cycle,
            at=one.opened_at,
        )

    def _list(self, state: ScreenState, room: Size) -> PaneContent:
        found, waiting = self._found(), dotted(f"{len(state.view.pending)} waiting")
        if not found:
            message = no_rows(state, "Nothing waits for you.")
            return PaneContent("Inbox", message, detail=waiting)
        table = inbox.listed(found, state.now, room.width, headed=True, marked=state.marked)
        ids = [one.id for one in found]
        return PaneContent("Inbox", table=table, ids=ids, detail=waiting)

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        picked = self._picked()
        if picked is None:
            return PaneContent("Question", [advice(_ABOUT, 'killgate escalate "TEXT"')])
        return PaneContent(
            picked.id,
            inbox.in_full(picked, state.now, EXCERPT),
            detail=dotted(picked.topic),
            note=inbox.timing(picked, state.now),
            foot=inbox.hints(state) if picked.status == "pending" else BLANK,
        )
