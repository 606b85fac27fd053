"""Approving, denying, granting and extending. Each dialog holds on to the id that it opened on."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Literal

from msgspec.structs import replace

from killgate.console import batches
from killgate.console.controller import ViewController
from killgate.console.dialogs import ConfirmDialog, PromptDialog, SideCommand
from killgate.core import durations
from killgate.core.errors import KillgateError
from killgate.core.text import one_line
from killgate.engine.records.escalations import Escalation
from killgate.engine.views.inbox import EscalationView, escalation_view, pause_warning
from killgate.widgets import inbox
from killgate.widgets.page import Document
from killgate.widgets.text import advice, paragraph

_USUAL_EXTENSION = "12h"
_GRANT_LENGTHS = {"15m": "a quarter of an hour", "1h": "an hour", "8h": "eight hours"}


class AnswerCommands:
    """Each acts on the selected escalation, or else on the most urgent."""

    def __init__(self, view: ViewController) -> None:
        self._view, self._actions = view, view.actions

    async def approve(self) -> None:
        """Ask whether to approve, and for a choice, which option."""
        one = self._target()
        if one:
            approve = self._actions.approve
            await self._confirm(one, "Approve", lambda choice, note: approve(one.id, choice, note))

    async def deny(self) -> None:
        """Ask whether to deny."""
        one = self._target()
        if one and one.choices:
            key = self._view.keys.labels("approve")[0]
            raise KillgateError(f"{one.id} is a choice, not a yes or no. {key} picks one.")
        if one:
            await self._confirm(one, "Deny", lambda _, note: self._actions.deny(one.id, note))

    def mark(self) -> None:
        """Mark the selected escalation, or take its mark away, and move on."""
        one = self._target()
        if one:
            batches.toggle_mark(self._view, one)
            self._select_next(one)

    async def answer_many(self, verb: Literal["approve", "deny"]) -> None:
        """Ask whether to answer those that are marked, or else the whole group."""
        state = self._view.state
        self._actions.require_writable()
        marked = next((one for one in state.view.pending if one.id in state.marked), None)
        one = marked or self._target()
        if one:
            note = SideCommand("note", "add a note", self._ask_for_note)
            await batches.confirm(self._view, one, verb, note)

    async def grant(self) -> None:
        """Ask whether to approve, and for how long to allow further calls like it."""
        one = self._target()
        if one is None:
            return
        if not (one.agent and one.rule):
            raise KillgateError("Only a named agent's call under one of your rules can be granted.")
        covered = f"every further call of this tool by {one.agent} under rule {one.rule}"
        covered += ", WHATEVER its arguments"

        async def confirmed(length: str, note: str) -> None:
            said = f"{one.id} approved. For {length}, so is {covered}."
            self._view.report(
                self._actions.grant(one.id, durations.seconds(length), note),
                done=lambda _: self._view.say(said, "good"),
                failed=f"{one.id} is not changed",
            )

        await self._ask(
            replace(one, on_approve="", on_deny="", on_silence=""),
            "Grant",
            confirmed,
            options={short: f"for {words}" for short, words in _GRANT_LENGTHS.items()},
            warning=f"This approves the call and, for the time that you pick, {covered}.",
        )

    async def show_grants(self) -> None:
        """List the grants in force, and offer to revoke one."""
        view = self._view
        grants = await view.briefly(asyncio.wrap_future(self._actions.grants()))
        if not grants:
            view.say("No grant is in force.")
            return

        async def revoke(name: str) -> None:
            view.report(
                self._actions.revoke(name),
                done=lambda _: view.say(f"The grant from {name} is revoked.", "good"),
                failed="Nothing was revoked",
            )

        about = Document("Grants", lambda: [advice("Pick one to revoke it.")])
        options = {grant.id: grant.text(view.state.clock) for grant in grants}
        await view.ask(ConfirmDialog(about, verb="Revoke", on_yes=revoke, options=options))

    async def extend(self) -> None:
        """Ask how much longer the deadline should be."""
        one = self._target()
        if one is None:
            return

        async def extend_by(length: str) -> None:
            seconds = durations.seconds(length or _USUAL_EXTENSION)
            self._report(one, self._actions.extend(one.id, seconds))

        dialog = PromptDialog(
            f"Extend {one.id}",
            about=f"{one_line(one.text, 200)}\nAs it stands: {one.timing(self._view.state.clock)}.",
            on_answer=extend_by,
            example=f"{_USUAL_EXTENSION} longer, or type 30m, 2d…",
        )
        dialog.closes_on_typing = True
        await self._view.ask(dialog)

    def _target(self) -> EscalationView | None:
        self._actions.require_writable()
        state, pane = self._view.state, self._view.screen.page.escalations
        if state.replay:
            raise KillgateError("The present is still being read. Try again.")
        selected = pane.cursor.selected if pane and pane.cursor.is_shown else None
        if agent := self._view.screen.page.selected_agent():
            selected = agent.escalation
        one = next((one for one in state.view.pending if selected in (None, one.id)), None)
        if one is None and state.fault:
            raise KillgateError("What waits for you is unknown: the ledger cannot be read.")
        if one is None and not state.view.pending:
            self._view.say("Nothing waits for you.")
        elif one is None:
            self._view.say(f"{selected} is settled already. Move up to one that waits.")
        return one

    async def _confirm(
        self,
        one: EscalationView,
        verb: str,
        answer: Callable[[str | None, str], Future[Escalation]],
    ) -> None:
        async def confirmed(choice: str, note: str) -> None:
            self._report(one, answer(choice or None, note))

        await self._ask(one, verb, confirmed, options=one.choices)

    async def _ask(
        self,
        one: EscalationView,
        verb: str,
        on_yes: Callable[[str, str], Awaitable[None]],
        *,
        options: dict[str, str],
        warning: str = "",
    ) -> None:
        """Show an escalation in full. `on_yes` is given the option that was picked, and a note."""
        view, pane = self._view, self._view.screen.page.escalations
        waiting, title = view.state.view.pending, f"{verb} {one.id}?"
        if len(waiting) > 1 and waiting[0].id == one.id and not (pane and pane.cursor.is_shown):
            inbox_key = view.keys.labels("inbox")[0]
            title += f" The first of {len(waiting):,}; pick others in the inbox ({inbox_key})"
        above = [paragraph(warning, "warn bold")] if warning else []

        async def confirmed(choice: str) -> None:
            await on_yes(choice, dialog.note)
            self._select_next(one)

        dialog = ConfirmDialog(
            Document(title, lambda: [*above, *inbox.in_full(one, view.state.clock)]),
            verb=verb,
            on_yes=confirmed,
            options=options,
            side=SideCommand("note", "add a note", self._ask_for_note),
        )
        await view.ask(dialog)

    def _select_next(self, answered: EscalationView) -> None:
        """Move the cursor to the next one that waits. After the last, to the nearest above."""
        pane = self._view.screen.page.escalations
        cursor = pane.cursor if pane else None
        if cursor is None or not cursor.is_shown or cursor.selected != answered.id:
            return
        waiting = {one.id for one in self._view.state.view.pending}
        for index in (
            *range(cursor.index + 1, len(cursor.ids)),
            *reversed(range(cursor.index)),
        ):
            if cursor.ids[index] in waiting:
                cursor.select(index)
                return

    async def _ask_for_note(self, dialog: ConfirmDialog) -> None:
        async def keep(note: str) -> None:
            dialog.note = note

        prompt = PromptDialog("A note", about="It goes on the ledger.", on_answer=keep)
        await self._view.ask(prompt, over=True)

    def _report(self, asked: EscalationView, action: Future[Escalation]) -> None:
        self._view.report(action, done=self._say_result, failed=f"{asked.id} is not changed")

    def _say_result(self, escalation: Escalation) -> None:
        one, state = escalation_view(escalation), self._view.state
        if one.status == "pending":
            self._view.say(f"{one.id} is extended: {one.timing(state.clock)}.", "good")
            return
        warning = pause_warning(escalation, [hold.scope for hold in state.present.holds])
        self._view.say(f"{one.outcome(state.clock)} {warning}".rstrip(), "good")
