"""Drive the console with Textual's pilot, on a real ledger and real flags."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.binding import Binding
from textual.color import TRANSPARENT
from textual.renderables.background_screen import BackgroundScreen

from killgate.console.app import ConsoleApp


class ConsoleUser:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    def screen(self):
        """What is painted, dialogs included."""
        painted = BackgroundScreen(self.app.screen, TRANSPARENT)
        return "".join(part.text for part in self.app.console.render(painted)).removesuffix("\n")

    async def press(self, *keys):
        """Each on purpose, after a look at the screen."""
        for key in keys:
            self.app.guard.forget()
            await self.pilot.press(key)

    async def type(self, text):
        """Keys pressed a second apart, which queue up behind a busy console. \\n is Enter."""
        named = {"\n": "enter", " ": "space", "\b": "backspace", ",": "comma"}
        self.app.guard.forget()
        for age, letter in enumerate(text, -len(text)):
            [binding] = Binding.make_bindings([(named.get(letter, letter), "")])
            key = events.Key(binding.key, letter)
            key.time += age
            self.app.post_message(key)
        done = asyncio.Event()
        self.app.call_later(done.set)
        await done.wait()

    async def click(self, words, **options):
        for y, line in enumerate(self.screen().split("\n")):
            if words in line:
                await self.pilot.click(offset=(line.index(words), y), **options)
                return
        raise AssertionError(f"{words!r} is not on the screen:\n{self.screen()}")

    async def until(self, condition):
        gives_up = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < gives_up, f"gave up waiting:\n{self.screen()}"
            await asyncio.sleep(0.03)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen() for text in texts))

    async def sees_no(self, text):
        await self.until(lambda: text not in self.screen())

    async def settled(self):
        """All that is being looked at has been read and painted."""
        view = self.app.view

        def is_read():
            studied = view.query.state.result or view.query.state.problem
            awaits_study = view.screen.page.counts() == "stats" or view.change
            fresh = view.live.shown == view.live.focus and view.live.read_at
            return fresh and view.pager.is_idle and (studied or not awaits_study)

        await self.pilot.pause()
        await self.until(is_read)
        await self.until(lambda: self.app.view.screen.query("PageTabs Tab.-active, FooterKey"))
        for _ in ("laid out", "drawn for that room", "painted"):
            await self.pilot.pause()


@asynccontextmanager
async def opened(world, size=(80, 24), **options):
    """With the token, since a test has no terminal to show that it is the operator."""
    app = ConsoleApp(world.home, clock=world.clock, **options)
    with world.as_operator():
        async with app.run_test(size=size) as pilot:
            user = ConsoleUser(pilot)
            await user.until(lambda: app.view.live.read_at or app.view.live.fault)
            await pilot.pause()
            yield user
