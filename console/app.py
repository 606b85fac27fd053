"""The console. It wires the source to the screen, and each key to its command."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen

from killgate.console import keys, preferences
from killgate.console.commands import Commands
from killgate.console.deeds import Deeds
from killgate.console.desk import Desk
from killgate.console.dialogs import Dialog
from killgate.console.stage import Stage
from killgate.console.threads import in_words
from killgate.console.typing_guard import TypingGuard
from killgate.core.home import Home
from killgate.engine.workspace.workspace import FAULTS
from killgate.themes.catalog import STYLESHEET, THEMES
from killgate.widgets.field import Field
from killgate.widgets.pane import Pane
from killgate.widgets.sheet import Pressed

T = TypeVar("T")
_MESSAGE_SECONDS = 6


class Console(App[None], inherit_bindings=False):
    TITLE = "killgate"
    CSS_PATH = STYLESHEET
    ENABLE_COMMAND_PALETTE = False  # ours is made from the table of commands

    def __init__(
        self,
        home: Home,
        *,
        read_only: bool = False,
        demo: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ)  # or Textual would paint in greys
        self.home, self.read_only, self.demo = home, read_only, demo
        self.notices: tuple[str, ...] = ()
        try:
            self.preferences = preferences.load(home)
        except FAULTS as error:  # the pause key must not wait for a typo to be mended
            self.preferences = preferences.Preferences()
            self.notices = (f"Using the defaults. {error}",)
        for theme in THEMES.values():
            self.register_theme(theme)
        self.theme = self.preferences.theme
        self.keymap = keys.Keymap(self.preferences.keys)
        self.deeds = Deeds(home, clock, read_only=read_only)
        self.desk = Desk()
        self.stage = Stage(self, clock)
        self.commands = Commands(self)
        self.guard = TypingGuard()
        self._said_at = 0.0
        self._left = False
        self._ticker: asyncio.TimerHandle | None = None

    @property
    def dialog(self) -> Dialog | None:
        top = self.screen_stack[-1] if self.screen_stack else None
        return top if isinstance(top, Dialog) else None

    @property
    def field(self) -> Field | None:
        """The one being typed in."""
        return self.dialog.field if self.dialog else self.desk.field if self.desk.typing else None

    def get_default_screen(self) -> Screen[None]:
        return self.desk

    def on_mount(self) -> None:
        self.stage.start()
        self._tick()

    async def on_unmount(self) -> None:
        if self._ticker:
            self._ticker.cancel()
        await self.stage.stop()
        self.deeds.close()

    def on_resize(self) -> None:
        self.call_next(self.stage.draw)

    async def on_event(self, event: events.Event) -> None:
        """Each key is done with before the next is looked at, however fast they come."""
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
            return
        if isinstance(event, events.Key) and event.key.startswith("alt+") and event.is_printable:
            # Over a slow link, Esc and the next letter arrive together and read as Alt.
            await self.on_event(events.Key("escape", None))
            event = events.Key(event.key.removeprefix("alt+"), event.character)
        self.deeds.note_key()
        field, self.desk.message = self.field, None
        place = keys.FIELD if field else self.dialog.PLACE if self.dialog else keys.PAGE
        found = self.keymap.commands_for(event, place) if isinstance(event, events.Key) else []
        self.guard.note(event, moves=any(name in keys.MOVING for name in found))
        self.stage.mark_shown()
        if self._is_stray(found):
            self.say("That looked like typing, so nothing was done.", "warn")
            self.stage.draw()
        elif found:
            await self.perform(next((n for n in found if self.stage.allows(n)), found[0]))
        elif field:
            await field.take(event)
            await self.perform("typed")
        self.stage.mark_shown()

    def _is_stray(self, found: list[str]) -> bool:
        dialog = self.dialog
        if not self.guard.is_typing:
            if dialog:
                dialog.closes_on_typing = dialog.PLACE == keys.QUESTION
            if "yes" in found:
                self.guard.forget()
            return False
        if dialog and dialog.closes_on_typing:
            if found != ["yes"]:
                dialog.close()
            return "pause" not in found
        return any(name in keys.DELIBERATE for name in found)

    async def on_pressed(self, message: Pressed) -> None:
        self.desk.message = None
        await self.perform(message.command)

    async def on_pane_touched(self, message: Pane.Touched) -> None:
        if not self.dialog:
            self.desk.stop_typing()
            self.desk.page.activate(message.pane)
        await self.perform("open" if message.opened else "typed")

    async def perform(self, command: str) -> None:
        try:
            await self.commands.perform(command)
        except Exception as error:
            self.say(in_words(error), "bad")
        self.stage.draw()

    def leave(self) -> None:
        """From any thread."""
        self._left = True
        self.post_message(events.Callback(self.exit))

    async def ask(self, dialog: Dialog, *, over: bool = False) -> None:
        """It takes the place of any other, unless it is put `over` it."""
        if self.dialog and not over:
            self.dialog.close()
        dialog.show(self.stage.scene)
        await self.push_screen(dialog)
        dialog.set_focus(dialog.field)

    def say(self, text: str, ink: str = "accent") -> None:
        """A fault stays until the next key."""
        self.desk.message = (text, ink)
        self._said_at = float("inf") if ink == "bad" else time.monotonic()

    def report(self, deed: Future[T], done: Callable[[T], object], failed: str) -> None:
        """Say what came of a deed, whenever that is known."""

        async def wait() -> None:
            try:
                done(await asyncio.shield(asyncio.wrap_future(deed)))
            except Exception as error:
                self.say(f"{failed}: {in_words(error)}", "bad")
            self.stage.source.reread()

        self.run_worker(wait())

    def _tick(self) -> None:
        """On the loop's own timer, which costs a fraction of Textual's."""
        self._ticker = asyncio.get_running_loop().call_later(1, self._tick)
        if self._left:  # asked before it was running
            self.exit()
        if self.desk.message and time.monotonic() - self._said_at > _MESSAGE_SECONDS:
            self.desk.message = None
            self.stage.draw()
        self.stage.tick()
