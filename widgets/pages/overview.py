"""The overview page."""

from collections.abc import Mapping

from textual.geometry import Size

from killgate.widgets import agents, council, health, inbox, ledger, lever, theses
from killgate.widgets.page import NARROW, TALL, Document, Draw, Page
from killgate.widgets.pane import FRAME

_COMMAND_ON_ENTER = {"thesis": "theses", "sre": "health", "needs": "inbox"}  # or the pane's name
_MOST_LISTED = 10  # rows for questions, jobs or signals


class OverviewPage(Page):
    """What this user has, at a glance. A pane for something that they lack is left out."""

    NAME, KEY, TITLE = "overview", "1", "Overview"
    SUMMARY = "overview"
    LAYOUT = ("agents", "council", "needs lever", "thesis sre", "ledger")
    LONG_LISTS = ("agents", "needs", "ledger")
    HINTS = {"replay": "replay", "filter": "search", "pause_scope": "pause scope"}
    FIRST_PANE = ""
    ESCALATION_PANE = "needs"
    LEDGERLESS_PANES = ("lever",)
    PANE_FIELDS = {
        "agents": ("busiest_agents", "agent_count"),
        "council": ("decision", "roster", "scopes"),
        "thesis": ("theses",),
        "sre": ("health", "roster"),
        "needs": ("pending",),
        "lever": ("lever",),
        "ledger": ("lines", "strip", "scopes", "hosts", "roster", "decision"),
    }

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "agents": agents.summary,
            "council": council.summary,
            "needs": inbox.summary,
            "lever": lever.summary,
            "thesis": theses.summary,
            "sre": health.summary,
            "ledger": ledger.summary,
        }

    def most_rows(self, room: Size) -> Mapping[str, int]:
        view, is_tall = self.state.view, room.height >= TALL
        seats = len(view.decision.seats) if view.decision else 0
        legs = max((len(one.legs) + (1 if one.ballots else 0) for one in view.theses), default=0)
        signals = len(health.in_summary(view))
        jobs = len(view.lever.holds + view.lever.jobs + view.lever.routines) if view.lever else 0
        counts = 3 if view.lever and view.lever.routines else 1  # rows, above the list of jobs
        most = {
            "agents": len(view.busiest_agents),
            "council": max(2, seats + (3 if is_tall else 0)) if view.decision else 1,
            "needs": max(1, min(len(view.pending), _MOST_LISTED)),
            "lever": min(counts + jobs, _MOST_LISTED),
            "thesis": legs + len(view.theses) - 1 if view.theses else 0,
            "sre": max(1, min(signals if is_tall else (signals + 1) // 2, _MOST_LISTED)),
        }
        # Each other pane keeps a row. After the votes and the agents, the ledger may have none.
        others = (4 if room.width < NARROW else 2) + (1 if most["agents"] else 0)
        spare = room.height - others * (FRAME.height + 1) - FRAME.height
        most["council"] = max(1, min(most["council"], spare))
        spare -= most["council"]
        if most["agents"]:
            spare -= min(most["agents"], 3) - 1 + (2 if seats else 0)
        if spare <= FRAME.height:
            del most["agents" if view.busiest_agents else "needs"]  # it takes what is left
            most["ledger"] = 0
        return most

    def move(self, by: int) -> None:
        """The first arrow goes to what needs you. In a pane that cannot scroll, on to the next."""
        if self.active is None:
            self.activate(self.panes["needs" if self.state.view.pending else "council"])
        elif self.active.cursor.ids or self.active.max_scroll_y:
            self.active.move(by)
        else:
            self.activate_next(1 if by > 0 else -1)

    def opened(self) -> Document | str | None:
        view, now, name = self.state.view, self.state.now, self.active_name or "council"
        decision, selected = view.decision, self.selected(name)
        if name == "council" and decision:
            title = f"Cycle {decision.name}"
            return Document(title, lambda: council.in_full(decision, now, None))
        asked = next((one for one in view.pending if one.id == selected), None)
        if name == "needs" and asked:
            return Document(asked.id, lambda: inbox.in_full(asked, self.state.now))
        return _COMMAND_ON_ENTER.get(name, name)
