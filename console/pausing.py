"""Pausing, resuming, and starting the watch."""

from textual.content import Content

from killgate.console.controller import ViewController
from killgate.console.dialogs import Choices, ConfirmDialog, PickerDialog, PromptDialog, SideCommand
from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, GLOBAL, MAIN, is_scope
from killgate.engine.views import lever_text
from killgate.engine.views.agents import AgentView
from killgate.engine.views.lever import hold_view, job_view
from killgate.engine.views.words import counted, scope_words
from killgate.lever import switch
from killgate.widgets.lever import hold_row, hold_sentence
from killgate.widgets.page import Document
from killgate.widgets.tables import Labelled, facts
from killgate.widgets.text import fitted, quiet, row, styled

_MOST_OFFERED = 30  # agents; typing narrows them
_FATES = {"thaw": "the frozen jobs go on where they stopped", "end": "the frozen jobs are ended"}


class PauseCommands:
    """A pause is never confirmed. A resume always is."""

    def __init__(self, view: ViewController) -> None:
        self._view, self._actions = view, view.actions

    def pause(self, scope: str = GLOBAL, reason: str = "") -> None:
        """Pause at once."""

        def done(paused: switch.Paused) -> None:
            unset = [mirror.path for mirror in paused.mirrors if mirror.state == "missing"]
            faults = [*(f"The mirror {path} is NOT SET." for path in unset), *paused.faults]
            sentences = [f"Paused {scope_words(scope)}.", *faults]
            if paused.finishing:
                jobs, key = (
                    counted(len(paused.finishing), "job"),
                    self._view.keys.labels("pause")[0],
                )
                sentences.append(f"{jobs} finishing: {key} again freezes at once.")
            text = " ".join(sentences)
            self._view.say(text, "bad" if faults else "warn")

        try:
            action = self._actions.pause(scope, reason.strip())
        except KillgateError as error:
            raise KillgateError(f"NOT PAUSED: {error}") from None
        self._view.report(action, done=done, failed="NOT PAUSED")

    async def pause_scope(self) -> None:
        """Ask which scope to pause, or among agents which of them. More words are the reason."""
        self._actions.require_writable()
        if agent := self._view.screen.page.selected_agent():
            await self._pause_agent(agent)
            return
        known = self._known_scopes()
        notes = known | {hold.scope: "paused already" for hold in self._view.state.present.holds}

        def line(scope: str) -> Content:
            name = fitted(styled(scope), max(16, len(scope) + 2))
            if scope in notes:
                return row(name, quiet(notes[scope]))
            return row(name, styled("nothing is known to run in it", "warn"))

        def offer(typed: str) -> Choices:
            name, _, reason = typed.partition(" ")
            scopes = [scope for scope in known if scope.startswith(name.lower())]
            scopes.sort(key=lambda scope: scope != name.lower())
            if name not in known and is_scope(name):
                scopes.append(name)
            return [(f"{scope} {reason}", line(scope)) for scope in scopes]

        async def chosen(text: str) -> None:
            self.pause(*text.split(" ", 1))

        example = "a scope, then a reason if you like"
        await self._view.ask(
            PickerDialog("Pause one scope", offer=offer, on_answer=chosen, example=example)
        )

    async def resume(self) -> None:
        """Ask whether to resume: what holds the selected agent, else the global pause first."""
        self._actions.require_writable()
        agent = self._view.screen.page.selected_agent()
        if agent and agent.paused_by:
            await self._confirm_resume(agent.paused_by)
            return
        holds = self._view.state.present.holds
        first = min(holds, key=lambda h: (h.kind == "kill", h.scope != GLOBAL), default=None)
        if first and first.kind == "kill" and len({hold.scope for hold in holds}) > 1:
            await self._pick_scope()
        else:
            await self._confirm_resume(first.scope if first else GLOBAL)

    def start_watch(self) -> None:
        """Start the watch as a process of its own."""

        def done(pid: int) -> None:
            self._view.say(f"The watch runs (pid {pid}), and goes on when you quit.", "good")

        self._view.report(self._actions.start_watch(), done=done, failed="No watch was started")
        self._view.say("Starting the watch…")

    async def _pause_agent(self, selected: AgentView) -> None:
        """The selected agent is offered first, and any other by its name."""
        if not selected.name:
            raise KillgateError(
                f"NOT PAUSED: these callers gave no name. Pause their scope, {selected.scope}, "
                "from another view."
            )
        known = {one.name: one for one in (selected, *(self._view.state.view.agents or ()))}

        def line(agent: AgentView) -> Content:
            name = fitted(styled(agent.name), max(16, len(agent.name) + 2))
            return row(name, quiet("paused already" if agent.state == "paused" else agent.doing))

        def offer(typed: str) -> Choices:
            start, _, reason = typed.partition(" ")
            names = [name for name in known if name and name.startswith(start.lower())]
            names.sort(key=lambda name: name != start.lower())
            return [(f"{name} {reason}", line(known[name])) for name in names[:_MOST_OFFERED]]

        async def chosen(text: str) -> None:
            name, _, reason = text.partition(" ")
            self.pause(known[name].flag_scope, reason)

        example = "an agent, then a reason if you like"
        await self._view.ask(
            PickerDialog("Pause one agent", offer=offer, on_answer=chosen, example=example)
        )

    def _known_scopes(self) -> dict[str, str]:
        """Each with a note on what runs in it."""
        view = self._view.state.view
        names = {one.name for one in view.scopes if not one.imported}
        names |= {one.scope for one in view.theses}
        if view.lever:
            names |= {job.scope or GLOBAL for job in view.lever.jobs}
            names |= {routine.scope or GLOBAL for routine in view.lever.routines}
        known = {FLEET: "coding agents, by default", MAIN: "decisions and cycles, by default"}
        return known | dict.fromkeys(sorted(names - known.keys() - {GLOBAL}), "")

    async def _confirm_resume(self, scope: str, revive: str | None = None) -> None:
        """A yes lifts the holds that the dialog shows, and none that came after."""
        view = self._view
        plan = await view.briefly(view.reads.resume_plan(scope, revive))
        if not plan.lifted and any(hold.scope == scope for hold in plan.staying):
            await self._ask_why_revive(scope)
            return
        if not plan.lifted:
            view.say("Nothing is paused.")
            return
        now = view.reads.clock()
        entries = [
            *(
                Labelled("Lifts", hold_sentence(hold_view(hold), now), "warn")
                for hold in plan.lifted
            ),
            Labelled("Because", revive),
            *(Labelled("Frozen", lever_text.job_text(job_view(job), now)) for job in plan.frozen),
            *(
                Labelled("Stays", hold_sentence(hold_view(hold), now), "quiet")
                for hold in plan.staying
            ),
        ]

        async def confirmed(fate: str) -> None:
            choice: switch.Choice | None = "end" if fate == "end" else "thaw" if fate else None
            action = self._actions.resume(scope, [hold.id for hold in plan.lifted], revive, choice)
            view.report(action, done=self._say_resumed, failed="Not resumed")

        verb = "Revive" if revive else "Resume"
        dialog = ConfirmDialog(
            Document(f"{verb} {scope_words(scope)}?", lambda: [facts(entries)]),
            verb=verb,
            on_yes=confirmed,
            options=_FATES if plan.frozen else None,
            picked="thaw" if plan.frozen and not plan.needs_choice else "",
            side=SideCommand("other", "another scope", self._pick_scope) if plan.staying else None,
        )
        await view.ask(dialog)

    async def _pick_scope(self, _: ConfirmDialog | None = None) -> None:
        state = self._view.state
        lines = {hold.scope: hold_row(hold, state.clock) for hold in state.present.holds}

        def offer(typed: str) -> Choices:
            return [(scope, line) for scope, line in lines.items() if typed in scope]

        await self._view.ask(
            PickerDialog(
                "Resume which?", offer=offer, on_answer=self._confirm_resume, example="a scope"
            )
        )

    async def _ask_why_revive(self, scope: str) -> None:
        async def given(reason: str) -> None:
            if not reason:
                raise KillgateError("A kill is lifted only with a reason.")
            await self._confirm_resume(scope, reason)

        about = f"Scope {scope} was killed. Say why it should live again; that goes on the ledger."
        await self._view.ask(
            PromptDialog(f"Revive {scope}", about=about, on_answer=given, example="the reason")
        )

    def _say_resumed(self, resumed: switch.Resumed) -> None:
        parts = {
            "Thawed": [one.job.name for one in resumed.thawed],
            "Ended": [one.job.name for one in resumed.ended],
            "Skipped": [f"{name} {counted(runs, 'run')}" for name, runs in resumed.skipped.items()],
            "STILL PAUSED": list(dict.fromkeys(scope_words(h.scope) for h in resumed.staying)),
        }
        sentences = ["Resumed." if resumed.lifted else "Those pauses were lifted already."]
        sentences += [f"{label}: {', '.join(names)}." for label, names in parts.items() if names]
        if resumed.skipped:
            sentences.append(f"{self._view.keys.labels('job')[0]} catches up.")
        self._view.say(" ".join(sentences), "warn" if resumed.staying else "good")
