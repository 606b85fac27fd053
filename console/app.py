"""The console's Textual app. It wires the parts together, and passes on keys and clicks."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence

from textual import events
from textual.app import App
from textual.filter import ANSIToTruecolor, LineFilter
from textual.screen import Screen
from textual.widgets import Input

from killgate.console import keys, preferences, terminal
from killgate.console.actions import ConsoleActions
from killgate.console.commands import CommandRunner
from killgate.console.controller import ViewController
from killgate.console.dialogs import ConfirmDialog, PromptDialog
from killgate.console.palette import PaletteScreen
from killgate.console.reads import EngineReads
from killgate.console.typing_guard import TypingGuard
from killgate.core.home import Home
from killgate.themes.catalog import STYLESHEET, THEMES
from killgate.widgets.field import type_into
from killgate.widgets.pane import Pane
from killgate.widgets.state import ScreenState

_TYPING = "That looked like typing, so nothing was done."


class ConsoleApp(App[None], inherit_bindings=False):
    """The console for one home."""

    TITLE = "killgate"
    CSS_PATH = STYLESHEET
    ENABLE_COMMAND_PALETTE = False  # the `palette` command opens it, on keys that can be rebound

    def __init__(
        self,
        home: Home,
        *,
        read_only: bool = False,
        demo: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ)  # or Textual would paint in greys
        self.animation_level = "none"
        chosen, notices = preferences.load_or_defaults(home)
        for theme in THEMES.values():
            self.register_theme(theme)
        self._start_with_theme(chosen.theme)
        reads = EngineReads(home, clock)
        self.view = ViewController(
            self,
            reads=reads,
            actions=ConsoleActions(home, clock, read_only=read_only),
            preferences=chosen,
            initial=ScreenState(host=reads.host, notices=notices, read_only=read_only, demo=demo),
        )
        self.commands = CommandRunner(self.view)
        self.guard = TypingGuard()
        self._must_leave = False
        self._ticker: asyncio.TimerHandle | None = None

    def get_default_screen(self) -> Screen[None]:
        return self.view.screen

    async def on_mount(self) -> None:
        if not self.is_headless:
            terminal.ignore_job_control()
        if self.view.preferences.keys:
            self.set_keymap(self.view.keys.as_keymap())
        await self.view.start()
        self._tick()

    async def on_unmount(self) -> None:
        if self._ticker:
            self._ticker.cancel()
        await self.view.stop()

    def get_line_filters(self) -> Sequence[LineFilter]:
        """The themes name no ANSI colours, so no line need be searched for one."""
        return [one for one in super().get_line_filters() if not isinstance(one, ANSIToTruecolor)]

    def on_resize(self) -> None:
        self.call_next(self.view.draw)

    def leave(self) -> None:
        """End the console. Any thread may call this, even before the app runs."""
        self._must_leave = True
        self.post_message(events.Callback(self.exit))

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        for press in terminal.split_alt(event):
            self.view.note_operator()
            self.view.screen.message = None
            await self._take(press)
            self.view.note_operator()  # the key may have brought an escalation into sight

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Outside replay, the arrows fall through to their other binding."""
        is_replay_key = action == "key" and parameters[0] in keys.REPLAY_SHARES
        return self.view.replay is not None or not is_replay_key

    async def action_key(self, command: str) -> None:
        """Run the command of a key binding."""
        if self.guard.is_typing and command in keys.DELIBERATE:
            self._say_typing()
        else:
            await self.commands.run(command)

    def action_click(self, command: str) -> None:
        """Run a command that was clicked, after any keys that came before it."""
        self.view.screen.message = None
        self.call_later(self.commands.run, command)

    async def on_pane_touched(self, message: Pane.Touched) -> None:
        self.view.screen.stop_typing()
        self.view.screen.page.activate(message.pane)
        self.view.draw()
        if message.opened:
            await self.commands.run("open")

    def on_pane_resized(self, message: Pane.Resized) -> None:
        self.view.draw_resized(message.pane)

    def _start_with_theme(self, name: str) -> None:
        """Setting `theme` would have every stylesheet parsed again before the first frame."""
        self.set_reactive(App.theme, name)
        self.stylesheet.set_variables(self.get_css_variables())
        is_dark = self.current_theme.dark
        self.update_classes({"-dark-mode": is_dark, "-light-mode": not is_dark}, update=False)

    @property
    def _field(self) -> Input | None:
        """The field that is being typed in."""
        top, main = self.screen, self.view.screen
        if isinstance(top, PromptDialog | PaletteScreen):
            return top.field
        return main.field if top is main and main.typing else None

    async def _take(self, event: events.Key | events.Paste) -> None:
        """Give a key to the field that is being typed in, or to Textual's bindings."""
        commands, field = self.view.keys.commands_of(event), self._field
        self.guard.note(event, moves=not field and not commands.isdisjoint(keys.MOVING))
        if not self._passes_dialog(commands):
            return
        is_text = isinstance(event, events.Paste) or event.is_printable
        is_command = any(keys.FIELD in keys.COMMANDS[name].places for name in commands)
        if field and (is_text or not is_command):
            await type_into(field, event)
            self.commands.navigation.filter_as_typed()
            self.view.draw()
        elif commands:
            await super().on_event(event)
        else:
            self.view.screen.show_message()

    def _passes_dialog(self, commands: set[str]) -> bool:
        """Whether a key may go on. Stray typing closes a dialog that would change something."""
        dialog = self.view.dialog
        if dialog is None or not dialog.closes_on_typing:
            return True
        if not self.guard.is_typing:
            if isinstance(dialog, PromptDialog):
                dialog.closes_on_typing = False  # it has been seen, and now text is expected
            elif "yes" in commands:
                self.guard.forget()
            return True
        if not (isinstance(dialog, ConfirmDialog) and "yes" in commands):
            dialog.close()  # but a yes that was only too quick can be pressed again
        self._say_typing()
        return "pause" in commands

    def _say_typing(self) -> None:
        self.view.say(_TYPING, "warn")
        self.view.draw()

    def _tick(self) -> None:
        # The loop's own timer costs a fraction of a Textual one, and this is all an idle app does.
        self._ticker = asyncio.get_running_loop().call_later(1, self._tick)
        if self._must_leave:
            self.exit()
        self.view.tick()
