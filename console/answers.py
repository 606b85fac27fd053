"""Approving, denying and extending. Each dialog holds on to the id that it opened on."""

from concurrent.futures import Future
from typing import TYPE_CHECKING

from killgate.console.dialogs import Aside, Confirm, Prompt, Then
from killgate.core import durations
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.core.text import one_line
from killgate.engine.records.escalations import Escalation
from killgate.engine.views.inbox import EscalationView, escalation_view
from killgate.widgets import inbox

if TYPE_CHECKING:
    from killgate.console.app import Console

_USUAL_EXTENSION = "12h"


class Answers:
    def __init__(self, app: "Console") -> None:
        self._app = app

    async def approve(self) -> None:
        if one := self._target():

            async def confirmed(choice: str) -> None:
                self._move_on(one)
                self._report(one, self._app.deeds.approve(one.id, choice or None, dialog.note))

            dialog = self._confirm(one, "Approve", confirmed)
            await self._app.ask(dialog)

    async def deny(self) -> None:
        if one := self._target():
            if one.choices:
                key = self._app.keymap.labels("approve")[0]
                raise KillgateError(f"{one.id} is a choice, not a yes or no. {key} picks one.")

            async def confirmed(_: str) -> None:
                self._move_on(one)
                self._report(one, self._app.deeds.deny(one.id, dialog.note))

            dialog = self._confirm(one, "Deny", confirmed)
            await self._app.ask(dialog)

    async def extend(self) -> None:
        app = self._app
        if one := self._target():

            async def typed(more: str) -> None:
                seconds = durations.seconds(more or _USUAL_EXTENSION)
                self._report(one, app.deeds.extend(one.id, seconds))

            about = f"{one_line(one.text, 200)}\nAs it stands: {one.timing(app.stage.scene.clock)}."
            example = f"{_USUAL_EXTENSION} longer, or type 30m, 2d…"
            prompt = Prompt(f"Extend {one.id}", about, typed, example=example)
            prompt.closes_on_typing = True
            await app.ask(prompt)

    def _target(self) -> EscalationView | None:
        """The selected one, else the most urgent."""
        app = self._app
        app.deeds.require_writable()
        view, selected = app.stage.scene.view, app.desk.page.selected_escalation()
        if app.stage.scene.travel:
            raise KillgateError("The present is still being read. Try again.")
        one = next((one for one in view.pending if selected in (None, one.id)), None)
        if one is None and app.stage.scene.fault:
            raise KillgateError("What waits for you is unknown: the ledger cannot be read.")
        if one is None:
            app.say(f"{selected} is settled already." if selected else "Nothing waits for you.")
        return one

    def _move_on(self, answered: EscalationView) -> None:
        page = self._app.desk.page
        if page.selected_escalation() != answered.id:
            return
        pane = page.panes["list" if page.id == "inbox" else "needs"]
        waiting = {one.id for one in self._app.stage.scene.view.pending}
        places = [*range(pane.place + 1, len(pane.drawing.ids)), *reversed(range(pane.place))]
        for place in places:
            if pane.drawing.ids[place] in waiting:
                pane.select(place)
                return

    def _confirm(self, one: EscalationView, verb: str, then: Then) -> Confirm:
        stage = self._app.stage
        return Confirm(
            f"{verb} {one.id}?",
            lambda width: inbox.in_full(one, stage.scene.clock, width),
            verb,
            then,
            options=one.choices,
            aside=Aside("note", "add a note", self._note),
        )

    async def _note(self, dialog: Confirm) -> None:
        async def typed(note: str) -> None:
            dialog.note = note

        await self._app.ask(Prompt("A note", "It goes on the ledger.", typed), over=True)

    def _report(self, asked: EscalationView, deed: Future[Escalation]) -> None:
        app = self._app

        def done(escalation: Escalation) -> None:
            view, scene = escalation_view(escalation), app.stage.scene
            if view.status == "pending":
                app.say(f"{view.id} is extended: {view.timing(scene.clock)}.", "good")
                return
            effect = view.effect
            said = f"{view.id} {view.answer}" + (f": {effect}." if effect else ".")
            held = any(hold.scope in (GLOBAL, view.scope) for hold in scene.present.holds)
            paused = view.status == "approved" and escalation.asked.grants and held
            app.say(said + " An approval never overrides a pause." * bool(paused), "good")

        app.report(deed, done, f"{asked.id} is not changed")
