"""The demo's story: five captioned steps, told with the console's own commands."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from textual import events
from textual.worker import Worker

from killgate.cli.demo import scenery
from killgate.console.app import ConsoleApp
from killgate.core.home import Home
from killgate.widgets.state import Caption

_SECONDS_A_WORD = 0.2
_DIALOG_SECONDS = 2
_PATIENCE = 20  # seconds; then the story goes on without what it was waiting for
_YOUR_TURN = Caption(
    "Your turn",
    "The agents work on, so try it: p pauses, u resumes, a approves, r replays, and U undoes "
    "a call in Agents. ? explains the screen.",
    "the next key hides this; q quits",
)


class DemoApp(ConsoleApp):
    """The console, steered by the story until that ends or the user presses a key."""

    def __init__(self, home: Home, cues: socket.socket, *, speed: float) -> None:
        """A byte sent on `cues` starts the agents' next scene, and one comes back when it ends."""
        super().__init__(home, demo=True)
        self._home, self._cues, self._speed = home, cues, speed
        self._cues.setblocking(False)
        self._telling: Worker[None] | None = None
        self._is_users_turn = False
        self._step = ""

    def on_ready(self) -> None:
        if not self._is_users_turn:
            self._telling = self.run_worker(self._tell)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self._interrupt()
        await super().on_event(event)

    def action_click(self, command: str) -> None:
        """A click on a command takes over, as a key does."""
        self._interrupt()
        super().action_click(command)

    async def _tell(self) -> None:
        steps = {
            "An agent at work": self._work,
            "A dissent": self._dissent,
            "An accident, undone": self._accident,
            "A pause": self._pause,
            "A replay": self._replay,
        }
        for number, (title, step) in enumerate(steps.items(), 1):
            self._step = f"{number}/{len(steps)} {title}"
            await step()
        self._hand_over()

    async def _work(self) -> None:
        await self.commands.run("agents")
        await self._scene(
            "A shop's support agent starts work. Your rules let it read tickets and make small "
            "refunds, and every call is recorded."
        )
        await self._scene(
            "Rules also set limits. Its fourth email this hour is refused, and a $900 refund "
            "waits for your answer."
        )

    async def _dissent(self) -> None:
        await self.commands.run("overview")
        await self._scene(
            "No rule covers a $120 refund, so a council of five models votes. (Here they are "
            "scripted.) All agree, and it runs."
        )
        await self._scene("Next it wants to merge 4,200 customer records. The council votes again.")
        await self._say("Four say yes, and one says no. One no is enough: the merge never runs.")

    async def _accident(self) -> None:
        await self.commands.run("agents")
        caption = (
            "Meanwhile a coding agent tidies up, and runs `rm -rf drafts`. There is no other "
            "copy of those files."
        )
        await asyncio.gather(self._scene(caption), self._select_coding_agent())
        await self._until(lambda: self.view.screen.page.call_to_undo())
        await self._say(f"{self._drafts()} But killgate saved a copy first. U undoes the call.")
        await self._confirmed("undo")
        await self._until(lambda: scenery.intact_drafts(self._home) == len(scenery.DRAFTS))
        await self._say(f"After the undo: {self._drafts()}")

    async def _pause(self) -> None:
        await self.commands.run("overview")
        await self.commands.run("pause")
        await self._until(lambda: self.view.state.present.holds)
        await self._say(
            "One key, p, stops everything. No agent may act, and running jobs are frozen where "
            "they stand. Only the backup is exempt."
        )

    async def _replay(self) -> None:
        await self.commands.run("replay")
        await self.commands.run("cycle_back")
        await self.commands.run("play")
        await self._say(
            "What happened earlier? r replays the record, and every pane shows things as they "
            "were. Here is the vote on the merge again, and the no that stopped it."
        )
        await self.commands.run("replay")
        await self._say("Back in the present, u resumes. The frozen jobs go on where they stopped.")
        await self._confirmed("resume")

    async def _confirmed(self, command: str) -> None:
        """Run a command that asks first, and say yes once its dialog has been seen."""
        await self.commands.run(command)
        await asyncio.sleep(_DIALOG_SECONDS / self._speed)
        await self.commands.run("yes")

    async def _select_coding_agent(self) -> None:
        await self._until(lambda: len(self.view.state.view.agents or ()) > 1)
        agents = self.view.state.view.agents or ()
        await self.commands.run(
            "last" if agents and agents[0].name == scenery.SUPPORT_AGENT else "first"
        )

    def _drafts(self) -> str:
        return (
            f"{scenery.intact_drafts(self._home)} of the {len(scenery.DRAFTS)} files are on disk."
        )

    async def _scene(self, caption: str) -> None:
        """Show a caption while the agents play their next scene."""
        await asyncio.gather(self._say(caption), self._cue())

    async def _cue(self) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):  # a time-out too
            await loop.sock_sendall(self._cues, b".")
            await asyncio.wait_for(loop.sock_recv(self._cues, 1), _PATIENCE)

    async def _say(self, text: str) -> None:
        """Show a caption for as long as it takes to read."""
        self._show(Caption(self._step, text, "any key takes over"))
        await asyncio.sleep((1 + len(text.split()) * _SECONDS_A_WORD) / self._speed)

    async def _until(self, condition: Callable[[], object]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while not condition():
                    await asyncio.sleep(0.05)

    def _show(self, caption: Caption | None) -> None:
        self.view.state = replace(self.view.state, caption=caption)
        self.view.draw()

    def _interrupt(self) -> None:
        """The user has acted: end the story or, if it is over, give the caption's rows back."""
        if self._is_users_turn:
            self._show(None)
            return
        if self._telling:
            self._telling.cancel()
        self._hand_over()

    def _hand_over(self) -> None:
        """Give the user the keys. With no more cues to wait for, the agents go on by themselves."""
        self._is_users_turn = True
        self._show(_YOUR_TURN)
        self.run_worker(self._free_the_agents, thread=True)

    def _free_the_agents(self) -> None:
        scenery.add_theses_and_repairs(self._home)
        with suppress(OSError):
            self._cues.shutdown(socket.SHUT_WR)
