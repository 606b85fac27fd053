"""What waits for a person, then what was answered."""

from collections.abc import Hashable

from textual.geometry import Size

from killgate.engine.views.inbox import EscalationView
from killgate.widgets import inbox, inks
from killgate.widgets.page import EXCERPT, Page, Plan, Reading, beside_or_below, no_rows, titled
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene

_ABOUT = "Whatever waits for a person shows here, with what will run and what silence will do."


class InboxPage(Page):
    FILTERS = "status:pending  scope:main  seat:advocate  since:2h  words"

    def __init__(self) -> None:
        super().__init__("inbox", {"list": self._list, "detail": self._detail}, "list")
        self._sifted: tuple[object, list[EscalationView]] = (None, [])

    def plan(self, room: Size) -> Plan:
        return beside_or_below(room, len(self._found()) + 1, 0.5)

    def opened(self) -> Reading | str | None:
        if (one := self.picked()) is None:
            return None
        return Reading(one.id, lambda width: inbox.in_full(one, self.scene.now, width))

    def selected_escalation(self) -> Hashable:
        return self.selected("list")

    def picked(self) -> EscalationView | None:
        return next((one for one in self._found() if one.id == self.selected("list")), None)

    def _found(self) -> list[EscalationView]:
        basis = (self.scene.view.pending, self.scene.view.answered, self.scene.sieve)
        if basis != self._sifted[0]:
            self._sifted = basis, self._sift()
        return self._sifted[1]

    def _sift(self) -> list[EscalationView]:
        view = self.scene.view
        # One that has just been answered is in neither list for a moment, or in both.
        everyone = {one.id: one for one in (*view.pending, *view.answered)}.values()
        return [
            one
            for one in everyone
            if self.scene.sieve.admits(
                one.id,
                one.text,
                one.command,
                scope=one.scope,
                seats=one.objections,
                statuses=[one.status],
                kind=one.topic,
                cycle=one.cycle,
                at=one.opened_at,
            )
        ]

    def _list(self, scene: Scene, room: Size) -> Drawing:
        title = titled("Inbox", f"{len(scene.view.pending)} waiting")
        if not (found := self._found()):
            return Drawing(title, no_rows(scene, room.width, "Nothing waits for you."))
        head, rows = inbox.listed(found, scene.now, room.width, headed=True)
        return Drawing(title, rows, head=head, ids=[one.id for one in found])

    def _detail(self, scene: Scene, room: Size) -> Drawing:
        if (one := self.picked()) is None:
            rows = inks.advice(room.width, _ABOUT, 'killgate escalate "TEXT"')
            return Drawing(titled("Escalation"), rows)
        return Drawing(
            titled(one.id, one.topic),
            inbox.in_full(one, scene.now, room.width, EXCERPT),
            note=[inbox.timing(one, scene.now)],
            foot=inbox.offers(scene) if one.status == "pending" else [],
        )
