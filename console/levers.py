"""Pausing, resuming, and starting the watch."""

from typing import TYPE_CHECKING

from killgate.console.dialogs import Aside, Confirm, Picker, Prompt
from killgate.console.threads import apart
from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, GLOBAL, MAIN, is_scope
from killgate.engine.views import lever_text
from killgate.engine.views.lever import hold_view, job_view
from killgate.engine.views.words import counted, scope_words
from killgate.lever import switch
from killgate.widgets.lever import hold_row, hold_sentence
from killgate.widgets.text import Fact, Row, Span, facts, fitted, quiet, row

if TYPE_CHECKING:
    from killgate.console.app import Console

_FATES = {"thaw": "the frozen jobs go on where they stopped", "end": "the frozen jobs are ended"}


class Levers:
    def __init__(self, app: "Console") -> None:
        self._app = app

    def pause_all(self) -> None:
        self._pause(GLOBAL, "")

    async def pause_scope(self) -> None:
        app = self._app
        app.deeds.require_writable()
        known, held = self._scopes(), {hold.scope for hold in app.stage.scene.present.holds}

        def offer(typed: str) -> list[tuple[str, Row]]:
            name, _, reason = typed.partition(" ")
            names = [scope for scope in known if scope.startswith(name.lower())]
            names = sorted(names, key=lambda scope: scope != name.lower())
            names += [name] * (name not in known and is_scope(name))
            notes = {
                scope: "paused already" if scope in held else known.get(scope) for scope in names
            }
            return [
                (
                    f"{scope} {reason}",
                    row(
                        fitted([Span(scope)], max(16, len(scope) + 2)),
                        Span("nothing is known to run in it", "warn")
                        if note is None
                        else quiet(note),
                    ),
                )
                for scope, note in notes.items()
            ]

        async def chosen(text: str) -> None:
            self._pause(*text.split(" ", 1))

        await app.ask(
            Picker("Pause one scope", offer, chosen, "a scope, then a reason if you like")
        )

    async def resume(self) -> None:
        """The global pause first, and a kill last."""
        self._app.deeds.require_writable()
        holds = self._app.stage.scene.present.holds
        first = min(holds, key=lambda h: (h.kind == "kill", h.scope != GLOBAL), default=None)
        if first and first.kind == "kill" and len({hold.scope for hold in holds}) > 1:
            await self._pick_scope()
        else:
            await self._resume(first.scope if first else GLOBAL)

    def start_watch(self) -> None:
        app = self._app

        def done(pid: int) -> None:
            app.say(f"The watch runs (pid {pid}), and goes on when you quit.", "good")

        app.report(app.deeds.start_watch(), done, "No watch was started")
        app.say("Starting the watch…")

    def _pause(self, scope: str, reason: str) -> None:
        app = self._app

        def done(paused: switch.Paused) -> None:
            faults = [
                f"The mirror {m.path} is NOT SET." for m in paused.mirrors if m.state == "missing"
            ]
            faults += paused.faults
            app.say(
                " ".join([f"Paused {scope_words(scope)}.", *faults]), "bad" if faults else "warn"
            )

        try:
            app.report(app.deeds.pause(scope, reason.strip()), done, "NOT PAUSED")
        except KillgateError as error:
            raise KillgateError(f"NOT PAUSED: {error}") from None

    def _scopes(self) -> dict[str, str]:
        view = self._app.stage.scene.view
        names = {one.name for one in view.scopes if not one.imported}
        names |= {one.scope for one in view.theses}
        if view.lever:
            names |= {job.scope or GLOBAL for job in view.lever.jobs}
            names |= {routine.scope or GLOBAL for routine in view.lever.routines}
        known = {FLEET: "coding agents, by default", MAIN: "decisions and cycles, by default"}
        return known | dict.fromkeys(sorted(names - known.keys() - {GLOBAL}), "")

    async def _resume(self, scope: str, revive: str | None = None) -> None:
        """It lifts the holds that the dialog shows, and none that came after."""
        from killgate.engine.workspace import pausing

        app = self._app
        plan = await apart(lambda: pausing.preview(app.home, scope, revive=revive))
        if not plan.lifted and any(hold.scope == scope for hold in plan.staying):
            await self._ask_why(scope)
            return
        if not plan.lifted:
            app.say("Nothing is paused.")
            return
        now = app.stage.workspace.clock()
        entries = [
            *(Fact("Lifts", hold_sentence(hold_view(hold), now), "warn") for hold in plan.lifted),
            Fact("Because", revive),
            *(Fact("Frozen", lever_text.job_text(job_view(job), now)) for job in plan.frozen),
            *(Fact("Stays", hold_sentence(hold_view(hold), now), "quiet") for hold in plan.staying),
        ]

        async def confirmed(fate: str) -> None:
            choice: switch.Choice | None = "end" if fate == "end" else "thaw" if fate else None
            deed = app.deeds.resume(scope, [hold.id for hold in plan.lifted], revive, choice)
            app.report(deed, self._resumed, "Not resumed")

        verb = "Revive" if revive else "Resume"
        dialog = Confirm(
            f"{verb} {scope_words(scope)}?",
            lambda width: facts(entries, width),
            verb,
            confirmed,
            options=_FATES if plan.frozen else None,
            picked="thaw" if plan.frozen and not plan.needs_choice else "",
            aside=Aside("other", "another scope", self._pick_scope) if plan.staying else None,
        )
        await app.ask(dialog)

    async def _pick_scope(self, _: object = None) -> None:
        scene = self._app.stage.scene
        held = {hold.scope: hold for hold in scene.present.holds}

        def offer(typed: str) -> list[tuple[str, Row]]:
            return [(s, hold_row(h, scene.clock)) for s, h in held.items() if s.startswith(typed)]

        await self._app.ask(Picker("Resume which?", offer, self._resume, "a scope"))

    async def _ask_why(self, scope: str) -> None:
        async def given(reason: str) -> None:
            if not reason:
                raise KillgateError("A kill is lifted only with a reason.")
            await self._resume(scope, reason)

        about = f"Scope {scope} was killed. Say why it should live again; that goes on the ledger."
        await self._app.ask(Prompt(f"Revive {scope}", about, given, example="the reason"))

    def _resumed(self, resumed: switch.Resumed) -> None:
        skipped = (f"{name} {counted(runs, 'run')}" for name, runs in resumed.skipped.items())
        parts = {
            "Thawed": [one.job.name for one in resumed.thawed],
            "Ended": [one.job.name for one in resumed.ended],
            "Skipped": list(skipped),
            "STILL PAUSED": list(dict.fromkeys(scope_words(h.scope) for h in resumed.staying)),
        }
        said = [f"{label}: {', '.join(names)}." for label, names in parts.items() if names]
        opening = "Resumed." if resumed.lifted else "Those holds were lifted already."
        self._app.say(" ".join([opening, *said]), "warn" if resumed.staying else "good")
