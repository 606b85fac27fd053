"""Which function runs for each command."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable

from killgate.console.answers import AnswerCommands
from killgate.console.controller import ViewController
from killgate.console.dialogs import ReaderDialog
from killgate.console.help import help_blocks
from killgate.console.jobs import JobCommands
from killgate.console.keys import COMMANDS
from killgate.console.navigation import NavigationCommands
from killgate.console.palette import PaletteScreen
from killgate.console.pausing import PauseCommands
from killgate.console.reads import explained
from killgate.console.replay import ReplayCommands
from killgate.console.undoing import undo
from killgate.console.what_if import WhatIfCommands
from killgate.core.errors import KillgateError
from killgate.themes.catalog import THEMES
from killgate.widgets.page import Document
from killgate.widgets.pages import PAGES

# While a dialog is open, these commands run its actions.
_DIALOG_ACTIONS = {
    "open": "open",
    "back": "back",
    "yes": "yes",
    "no": "back",
    "next": "next",
    "previous": "next",
    "note": "side('note')",
    "other": "side('other')",
}
_PALETTE_MOVES = {"up": -1, "down": 1, "page_up": -10, "page_down": 10}


class CommandRunner:
    """Runs the commands that keys, clicks and the palette ask for."""

    def __init__(self, view: ViewController) -> None:
        self._view, screen = view, view.screen
        pausing, answers, what_if = PauseCommands(view), AnswerCommands(view), WhatIfCommands(view)
        replay = ReplayCommands(view)
        self.navigation = navigation = NavigationCommands(view, replay)
        self._handlers: dict[str, Callable[..., Awaitable[None] | None]] = {
            **{name: partial(screen.show_page, name) for name in PAGES},
            "lever": partial(screen.show_page, "lever", "holds"),
            "stats": partial(screen.show_page, "stats", "seats"),
            "flips": partial(screen.show_page, "stats", "changed"),
            "routines": partial(screen.show_page, "lever", "list"),
            "pause": pausing.pause,
            "pause_scope": pausing.pause_scope,
            "resume": pausing.resume,
            "undo": partial(undo, view),
            "job": JobCommands(view).pick,
            "start_watch": pausing.start_watch,
            "approve": answers.approve,
            "deny": answers.deny,
            "mark": answers.mark,
            "approve_many": partial(answers.answer_many, "approve"),
            "deny_many": partial(answers.answer_many, "deny"),
            "grant": answers.grant,
            "grants": answers.show_grants,
            "extend": answers.extend,
            "up": partial(navigation.move, -1),
            "down": partial(navigation.move, 1),
            "page_up": partial(navigation.move_page, -1),
            "page_down": partial(navigation.move_page, 1),
            "first": partial(navigation.move_to_end, -1),
            "last": partial(navigation.move_to_end, 1),
            "next": lambda: screen.page.activate_next(1),
            "previous": lambda: screen.page.activate_next(-1),
            "follow": lambda: screen.page.release(),
            "open": self._open,
            "back": navigation.back,
            "filter": navigation.start_filter,
            "scope": navigation.pick_scope,
            "copy": navigation.copy,
            "replay": replay.toggle,
            "go": replay.ask_where,
            "visit": replay.visit,
            "seek": lambda seq: replay.seek(int(seq)),
            "earlier": partial(replay.step, later=False),
            "later": partial(replay.step, later=True),
            "cycle_back": partial(replay.step_cycle, later=False),
            "cycle_on": partial(replay.step_cycle, later=True),
            "halt_back": partial(replay.step_halt, later=False),
            "halt_on": partial(replay.step_halt, later=True),
            "play": replay.play,
            "slower": partial(replay.change_speed, -1),
            "faster": partial(replay.change_speed, 1),
            "what_if": what_if.ask,
            "lower": partial(what_if.move_floor, -1),
            "higher": partial(what_if.move_floor, 1),
            "drop_seat": what_if.drop_seat,
            "palette": lambda: view.app.push_screen(PaletteScreen(view.state.keys)),
            "help": self._help,
            "theme": self._set_theme,
            "bell": self._toggle_bell,
            "quit": view.app.exit,
        }

    async def run(self, command: str) -> None:
        """Run a command, such as `pause` or `seek 417`, and draw. An error becomes a message."""
        try:
            await self._run(command)
        except Exception as error:
            self._view.say(explained(error), "bad")
        self._view.draw()

    async def _run(self, command: str) -> None:
        view, (name, *arguments) = self._view, command.split(" ", 1)
        top = view.app.screen
        if isinstance(top, PaletteScreen) and name in _PALETTE_MOVES:
            top.move(_PALETTE_MOVES[name])
        elif isinstance(top, PaletteScreen) and name in ("open", "back"):
            chosen = top.chosen()
            view.app.pop_screen()
            if name == "open":
                await self._run(chosen)
        elif view.dialog and name in _DIALOG_ACTIONS:
            await view.dialog.run_action(_DIALOG_ACTIONS[name])
        elif name in COMMANDS and not view.allows(name):
            key = view.keys.labels("replay")[0]
            if COMMANDS[name].needs == "live":
                raise KillgateError(f"Replay runs nothing and answers nothing. {key} goes live.")
            view.say(f"That key is for replay, which {key} starts.")
        elif name in self._handlers:  # a second click on a button may come after its dialog closed
            started = self._handlers[name](*arguments)
            if isawaitable(started):
                await started

    async def _open(self) -> None:
        command = await self.navigation.open()
        if command:
            await self._run(command)

    async def _help(self) -> None:
        view = self._view
        shown = view.dialog.document.text() if view.dialog else view.screen.as_text()
        blocks = help_blocks(view.keys, view.state, shown=shown, width=view.app.size.width)
        await view.ask(ReaderDialog(Document("Help", lambda: blocks)))

    def _set_theme(self, name: str = "") -> None:
        app, names = self._view.app, list(THEMES)
        app.theme = name or names[(names.index(app.theme) + 1) % len(names)]
        self._view.say(f"Theme: {app.theme}." + (" NO_COLOR hides it." if app.no_color else ""))
        self._view.actions.remember("theme", app.theme)

    def _toggle_bell(self) -> None:
        view = self._view
        view.preferences.bell = is_on = not view.preferences.bell
        view.say("The bell rings when something new needs you." if is_on else "The bell is off.")
        view.actions.remember("bell", is_on)
