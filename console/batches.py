"""Answering several escalations at once. The dialog lists them, and no later one joins them."""

from dataclasses import replace
from typing import Literal

from killgate.console.controller import ViewController
from killgate.console.dialogs import ConfirmDialog, SideCommand
from killgate.core.errors import KillgateError
from killgate.core.text import counted
from killgate.engine.service.operator import Answered, OperatorReply
from killgate.engine.views import questions
from killgate.engine.views.inbox import EscalationView
from killgate.widgets import inbox
from killgate.widgets.page import Document


def toggle_mark(view: ViewController, one: EscalationView) -> None:
    """Mark an escalation for the next answer to several, or take its mark away."""
    if not questions.is_plain(one):
        raise KillgateError(f"{one.id} must be answered by itself.")
    waiting = {other.id for other in view.state.view.pending}
    view.state = replace(view.state, marked=(view.state.marked ^ {one.id}) & waiting)
    yes, no = (view.keys.labels(name)[0] for name in ("approve_many", "deny_many"))
    view.say(f"{len(view.state.marked)} marked. {yes} approves them, and {no} denies them.")


async def confirm(
    view: ViewController, one: EscalationView, verb: Literal["approve", "deny"], note: SideCommand
) -> None:
    """Ask whether to answer those that are marked or, with none, all from the asker of `one`."""
    pending = view.state.view.pending
    batch = [other for other in pending if other.id in view.state.marked]
    whose = "that you marked"
    if not batch:
        if not questions.is_plain(one):
            raise KillgateError(f"{one.id} must be answered by itself.")
        batch = questions.group_of(one, pending)
        whose = f"from agent {one.agent}" if one.agent else f"from scope {one.scope}"

    def say_result(results: list[Answered]) -> None:
        late = [result.too_late for result in results if result.too_late]
        done = "Approved" if verb == "approve" else "Denied"
        total = f"{done} {counted(len(results) - len(late), 'question')}."
        view.say(" ".join([total, *late]), "warn" if late else "good")

    async def confirmed(_: str) -> None:
        answering = view.actions.answer(
            [each.id for each in batch], OperatorReply(verb, note=dialog.note)
        )
        view.state = replace(view.state, marked=frozenset())
        view.report(answering, done=say_result, failed="Nothing was answered")

    title = f"{verb.capitalize()} {counted(len(batch), 'question')} {whose}?"
    dialog = ConfirmDialog(
        Document(title, lambda: inbox.in_brief(batch)),
        verb=f"{verb.capitalize()} {len(batch)}",
        on_yes=confirmed,
        side=note,
    )
    await view.ask(dialog)
