"""The overview page."""

from collections.abc import Mapping

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.overview import Focus
from killgate.widgets import agents, council, health, inbox, ledger, lever, queues, theses
from killgate.widgets.layout import NARROW, TALL, VERY_WIDE, Plan, RowNeed, split, stacked
from killgate.widgets.page import Document, Draw, Page

_COMMAND_ON_ENTER = {  # for the panes whose name is not a command already
    "thesis": "theses",
    "sre": "health",
    "needs": "inbox",
    "retries": "council",
    "directives": "council",
    "scopes": "scope",
}


class OverviewPage(Page):
    """Everything at a glance. The larger the screen, the more panes it has."""

    NAME, KEY, TITLE = "overview", "1", "Overview"
    SUMMARY = "overview"
    HINTS = {"replay": "replay", "filter": "search", "pause_scope": "pause scope"}
    FIRST_PANE = ""
    ESCALATION_PANE = "needs"
    LEDGERLESS_PANES = ("lever",)
    PANE_FIELDS = {
        "agents": ("busiest_agents", "agent_count"),
        "council": ("decision", "roster", "scopes"),
        "thesis": ("theses",),
        "sre": ("health",),
        "needs": ("pending",),
        "lever": ("lever",),
        "ledger": ("lines", "strip", "scopes", "hosts"),
        "retries": ("retries",),
        "directives": ("directives",),
        "scopes": ("scopes", "lever"),
    }

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "agents": agents.summary,
            "council": council.summary,
            "thesis": theses.summary,
            "sre": health.summary,
            "needs": inbox.summary,
            "lever": lever.summary,
            "ledger": ledger.summary,
            "retries": queues.retries,
            "directives": queues.directives,
            "scopes": ledger.scopes,
            "list": ledger.cycles,
        }

    def plan(self, room: Size) -> Plan:
        view = self.state.view
        seats = max(2, len(view.roster), len(view.decision.seats)) if view.decision else 1
        at_work = len(view.busiest_agents)
        above = [RowNeed("agents", 1, at_work + 1)] if at_work else []
        legs = max((len(one.legs) + (1 if one.ballots else 0) for one in view.theses), default=0)
        signals = max(1, len(view.health.in_use())) if view.health else 1
        pairs, waiting = (signals + 1) // 2, max(1, len(view.pending))
        signals_row = "thesis sre" if view.theses else "sre"
        if room.width < NARROW:
            needs = [
                *above,
                RowNeed("council", min(seats, 2), min(seats, 8)),
                RowNeed("needs", 1, min(waiting, 4)),
                RowNeed("lever", 1, 2 if room.height > 26 else 1),
                RowNeed("sre", 1, pairs),
            ]
            if view.theses:
                needs.append(RowNeed("thesis", 1, legs))
            if room.height > 30:
                return stacked(room.region, [*needs, RowNeed("ledger", 3, 3)], rest="ledger")
            return stacked(room.region, needs, rest="council")
        if room.height < TALL:
            rows = max(pairs, legs)
            needs = [
                *above,
                RowNeed("council", min(seats, 5 if room.height > 15 else 2), min(seats, 8)),
                RowNeed(signals_row, max(1, min(3, rows, room.height - 15)), rows),
                RowNeed("needs lever", 2 if room.height > 18 else 1, min(waiting, 3), share=0.6),
                RowNeed("ledger", 1, 3),
            ]
            return stacked(room.region, needs, rest="ledger")
        rows = max(signals, legs + len(view.theses))
        jobs = len(view.lever.jobs) + len(view.lever.holds) + 1 if view.lever else 1
        needs = [
            *above,
            RowNeed("council", min(seats, 8) + 1, min(seats, 32) + 3),
            RowNeed(signals_row, min(rows, 6), min(rows, 12)),
            RowNeed("needs lever", 3, min(max(waiting, jobs), 12)),
        ]
        if room.width < VERY_WIDE:
            return stacked(room.region, [*needs, RowNeed("ledger", 8, 8)], rest="ledger")
        left, right = split(room.region, 0.62)
        needs += [
            RowNeed(
                "retries directives", 3, min(max(len(view.retries), len(view.directives), 3), 10)
            ),
            RowNeed("scopes", 2, min(len(view.scopes), 8) + 1),
            RowNeed("list", 3, 3),
        ]
        return stacked(left, needs, rest="list") | {"ledger": right}

    def lists(self) -> str:
        return "cycles" if "list" in self.placed else ""

    def narrowed(self, focus: Focus) -> Focus:
        return replace(focus, queues="retries" in self.placed or "directives" in self.placed)

    def move(self, by: int) -> None:
        """The first arrow goes to what needs you. In a pane that cannot scroll, on to the next."""
        if self.active is None:
            self.activate(self.panes["needs" if self.state.view.pending else "council"])
        elif self.active.ids or self.active.max_scroll_y:
            self.active.move(by)
        else:
            shown = [pane for name, pane in self.panes.items() if name in self.placed]
            index = shown.index(self.active) if self.active in shown else 0
            self.activate(shown[(index + (1 if by > 0 else -1)) % len(shown)])

    def opened(self) -> Document | str | None:
        view, now, name = self.state.view, self.state.now, self.active_name or "council"
        decision, selected = view.decision, self.selected(name)
        if name == "council" and decision:
            title = f"Cycle {decision.name}"
            return Document(title, lambda width: council.in_full(decision, now, width, None))
        if name == "list":
            cycles = (cycle for seq, cycle in self.state.window.found if seq == selected)
            return next((f"report {cycle.name}" for cycle in cycles), "council")
        asked = next((one for one in view.pending if one.id == selected), None)
        if name == "needs" and asked:
            return Document(asked.id, lambda width: inbox.in_full(asked, self.state.now, width))
        return _COMMAND_ON_ENTER.get(name, name)
