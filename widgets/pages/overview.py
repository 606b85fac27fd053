"""Everything at a glance."""

from collections.abc import Hashable

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.overview import Focus
from killgate.widgets import council, health, inbox, lever, stream, theses
from killgate.widgets.page import NARROW, TALL, VAST, Need, Page, Plan, Reading, split, stacked
from killgate.widgets.text import Row

_LEADS_TO = {
    "thesis": "theses",
    "sre": "health",
    "needs": "inbox",
    "stream": "ledger",
    "retries": "council",
    "directives": "council",
    "scopes": "scope",
}


class OverviewPage(Page):
    def __init__(self) -> None:
        draws = {
            "council": council.glance,
            "thesis": theses.glance,
            "sre": health.glance,
            "needs": inbox.glance,
            "lever": lever.glance,
            "stream": stream.glance,
            "retries": council.retries,
            "directives": council.directives,
            "scopes": stream.scopes,
            "list": stream.cycles,
        }
        super().__init__("overview", draws)

    def plan(self, room: Size) -> Plan:
        view = self.scene.view
        seats = max(2, len(view.roster), len(view.decision.seats) if view.decision else 0)
        legs = max((len(one.legs) + bool(one.ballots) for one in view.theses), default=2)
        signals = len(view.health.signals) if view.health else 6
        pairs, waiting = (signals + 1) // 2, max(1, len(view.pending))
        if room.width < NARROW:
            needs = [
                Need("council", min(seats, 2), min(seats, 8)),
                Need("needs", 1, min(waiting, 4)),
                Need("lever", 1, 1 + (room.height > 26)),
                Need("sre", 1, pairs),
                Need("thesis", 1, legs if view.theses else 1),
                *[Need("stream", 3, 3)] * (room.height > 30),
            ]
            return stacked(room.region, needs, "stream" if room.height > 30 else "council")
        if room.height < TALL:
            needs = [
                Need("council", min(seats, 5 if room.height > 15 else 2), min(seats, 8)),
                Need("thesis sre", max(1, min(3, room.height - 15)), max(pairs, legs)),
                Need("needs lever", 2 if room.height > 18 else 1, min(waiting, 3), 0.6),
                Need("stream", 1, 3),
            ]
            return stacked(room.region, needs, "stream")
        jobs = len(view.lever.jobs) + len(view.lever.holds) + 1 if view.lever else 1
        upper = [
            Need("council", min(seats, 8) + 1, min(seats, 32) + 3),
            Need("thesis sre", min(signals, 6), min(max(signals, legs + len(view.theses)), 12)),
            Need("needs lever", 3, min(max(waiting, jobs), 12)),
        ]
        if room.width < VAST:
            return stacked(room.region, [*upper, Need("stream", 8, 8)], "stream")
        left, right = split(room, 0.62)
        queued = min(max(len(view.retries), len(view.directives), 3), 10)
        scopes = Need("scopes", 2, min(len(view.scopes), 8) + 1)
        upper += [Need("retries directives", 3, queued), scopes, Need("list", 3, 3)]
        return stacked(left, upper, "list") | {"stream": right}

    def lists(self) -> str:
        return "cycles" * ("list" in self.placed)

    def narrowed(self, focus: Focus) -> Focus:
        return replace(focus, queues="retries" in self.placed or "directives" in self.placed)

    def move(self, by: int) -> None:
        """With no pane picked, the arrows go to what needs you."""
        if self.active is None:
            self.activate(self.panes["needs" if self.scene.view.pending else "council"])
        elif self.active.drawing.ids or self.active.beyond():
            self.active.move(by)
        else:
            shown = [pane for name, pane in self.panes.items() if name in self.placed]
            place = shown.index(self.active) if self.active in shown else 0
            self.activate(shown[(place + (1 if by > 0 else -1)) % len(shown)])

    def selected_escalation(self) -> Hashable:
        return self.selected("needs") if self.panes["needs"].shows_selection() else None

    def opened(self) -> Reading | str | None:
        scene, name = self.scene, next((n for n in self.panes if self.is_active(n)), "council")
        decision = scene.view.decision
        asked = next((one for one in scene.view.pending if one.id == self.selected("needs")), None)
        if name == "council" and decision:

            def rows(width: int) -> list[Row]:
                return council.in_full(decision, scene.now, width, None)

            return Reading(f"Cycle {decision.name}", rows)
        if name == "list":
            picked = (one for seq, one in scene.listing.found if seq == self.selected("list"))
            return next((f"report {one.name}" for one in picked), "council")
        if name == "needs" and asked:
            return Reading(asked.id, lambda width: inbox.in_full(asked, scene.now, width))
        return _LEADS_TO.get(name, name)
