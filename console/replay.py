"""Replay: the ways to move about in the ledger's past."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace

from killgate.console.controller import ViewController
from killgate.console.dialogs import PromptDialog
from killgate.widgets.state import ReplayState

_SPEEDS = (1, 2, 4, 16, 64)
_RECORDS_A_SECOND = 2  # at the slowest speed
_MOST_FRAMES_A_SECOND = 8
_ABOUT = (
    "A cycle (417, main/417), a time (03:14, 2h ago, yesterday 14:00, 2026-04-02 09:30) "
    "or a record (#5120). Every pane then shows things as they were."
)


class ReplayCommands:
    """Each sets `view.replay`, and the panes follow."""

    def __init__(self, view: ViewController) -> None:
        self._view, self._reads = view, view.reads

    async def toggle(self) -> None:
        """Start at what is selected, or else at the newest cycle. In replay, go live again."""
        view = self._view
        selected = view.screen.page.selected_seq()
        if view.replay:
            self.stop()
        elif selected:
            if not view.screen.page.STAYS_IN_REPLAY:
                await view.screen.show_page("overview")
            self.seek(selected)
        else:
            await self._move(self._reads.newest_cycle_end(view.scope), "The ledger is empty.")

    def stop(self) -> None:
        """Go live, and drop any what-if."""
        self._view.replay = self._view.change = None

    def seek(self, seq: int) -> None:
        """Show things as they were at a record."""
        self._view.replay = replace(self._view.replay or ReplayState(seq), seq=seq)

    async def ask_where(self) -> None:
        """Ask for a cycle, a time or a record, and go there."""
        dialog = PromptDialog("Go to", about=_ABOUT, on_answer=self.visit, example="417")
        await self._view.ask(dialog)

    async def visit(self, place: str) -> None:
        """Go to a cycle, a time or a record, as the operator typed it."""
        await self._move(self._reads.locate(place, self._view.scope), "The ledger is empty.")
        if self._view.screen.page.counts() == "what-if":
            await self._view.screen.show_page("overview")

    async def step(self, *, later: bool) -> None:
        """Move by one record, and stop playing."""
        self._stop_playing()
        found = self._reads.record_beside(self._seq, later=later)
        await self._move(found, f"This is the {'newest' if later else 'first'} record.")

    async def step_cycle(self, *, later: bool) -> None:
        """Move to the next or the previous cycle."""
        found = self._reads.cycle_beside(self._seq, self._view.scope, later=later)
        await self._move(found, f"There is no {'later' if later else 'earlier'} cycle.")

    async def step_halt(self, *, later: bool) -> None:
        """Move to the next or the previous halt."""
        found = self._reads.halt_beside(self._seq, self._view.scope, later=later)
        await self._move(found, f"There is no {'later' if later else 'earlier'} halt.")

    def play(self) -> None:
        """Start or stop playing forwards."""
        view = self._view
        if view.replay:
            view.replay = replace(view.replay, playing=not view.replay.playing)
            view.app.run_worker(self._keep_playing(), group="play", exclusive=True)

    def change_speed(self, by: int) -> None:
        """Play one step faster, or with -1 slower."""
        replay = self._view.replay
        if replay:
            index = max(0, min(len(_SPEEDS) - 1, _SPEEDS.index(replay.speed) + by))
            self._view.replay = replace(replay, speed=_SPEEDS[index])

    @property
    def _seq(self) -> int:
        return self._view.replay.seq if self._view.replay else 0

    async def _keep_playing(self) -> None:
        view = self._view
        while view.replay and view.replay.playing:
            before = view.replay
            records = before.speed * _RECORDS_A_SECOND
            frames = min(_MOST_FRAMES_A_SECOND, records)
            try:
                seq = await self._reads.record_beside(
                    before.seq, later=True, steps=records // frames
                )
            except Exception:  # a banner tells of it
                self._stop_playing()
                seq = None
            if view.replay == before:  # or else a key has moved it meanwhile
                if seq:
                    self.seek(seq)
                else:
                    self._stop_playing()
                    view.say("Replay has reached the newest record.")
            view.draw()
            await asyncio.sleep(1 / frames)

    def _stop_playing(self) -> None:
        if self._view.replay:
            self._view.replay = replace(self._view.replay, playing=False)

    async def _move(self, found: Awaitable[int | None], otherwise: str) -> None:
        seq = await self._view.briefly(found)
        if seq:
            self.seek(seq)
        else:
            self._view.say(otherwise)
