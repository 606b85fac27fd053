"""Time travel: a place on the ledger, and the ways to move it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from killgate.console.dialogs import Prompt
from killgate.console.threads import apart
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views import timeline
from killgate.engine.workspace.workspace import FAULTS
from killgate.widgets.scene import Travel

if TYPE_CHECKING:
    from killgate.console.app import Console

SPEEDS = (1, 2, 4, 16, 64)
_PER_SECOND = 2  # records, at the slowest
_MOST_FRAMES = 8  # a second
_ABOUT = (
    "A cycle (417, main/417), a time (03:14, 2h ago, yesterday 14:00, 2026-04-02 09:30) "
    "or a record (#5120). Every pane then shows things as they were."
)


class Replay:
    def __init__(self, app: "Console") -> None:
        self._app, self._stage = app, app.stage

    async def toggle(self) -> None:
        """It starts at what is selected, else at the newest cycle."""
        stage = self._stage
        if stage.travel:
            self.stop()
        elif seq := self._app.desk.page.selected_seq():
            await self._app.desk.turn_to("overview")
            self.seek(seq)
        else:

            def newest(snapshot: Snapshot, _: int) -> int:
                cycle = timeline.cycle_at(snapshot, snapshot.reader.head.seq, stage.scope)
                return cycle.last if cycle else snapshot.reader.head.seq

            await self._move(newest, "The ledger is empty.")

    def stop(self) -> None:
        self._stage.travel = self._stage.change = None

    def seek(self, seq: int) -> None:
        self._stage.travel = replace(self._stage.travel or Travel(seq), seq=seq)

    async def go(self) -> None:
        await self._app.ask(Prompt("Go to", _ABOUT, self.visit, example="417"))

    async def visit(self, place: str) -> None:
        await self._move(
            lambda snapshot, _: timeline.locate(snapshot, place, self._stage.scope), ""
        )
        if self._app.desk.page_name == "flips":
            await self._app.desk.turn_to("overview")

    async def step(self, *, later: bool) -> None:
        self._hold()
        edge = f"This is the {'newest' if later else 'first'} record."
        await self._move(lambda now, seq: timeline.record_beside(now, seq, later=later), edge)

    async def cycle(self, *, later: bool) -> None:
        def beside(snapshot: Snapshot, seq: int) -> int | None:
            found = timeline.cycle_beside(snapshot, seq, later=later, scope=self._stage.scope)
            return found.last if found else None

        await self._move(beside, f"There is no {'later' if later else 'earlier'} cycle.")

    async def halt(self, *, later: bool) -> None:
        def beside(snapshot: Snapshot, seq: int) -> int | None:
            return timeline.halt_beside(snapshot, seq, later=later, scope=self._stage.scope)

        await self._move(beside, f"There is no {'later' if later else 'earlier'} halt.")

    def play(self) -> None:
        if travel := self._stage.travel:
            self._stage.travel = replace(travel, playing=not travel.playing)
            self._app.run_worker(self._playing(), group="play", exclusive=True)

    def pace(self, by: int) -> None:
        if travel := self._stage.travel:
            place = max(0, min(len(SPEEDS) - 1, SPEEDS.index(travel.speed) + by))
            self._stage.travel = replace(travel, speed=SPEEDS[place])

    async def _playing(self) -> None:
        stage = self._stage
        while (travel := stage.travel) and travel.playing:
            frames = min(_MOST_FRAMES, travel.speed * _PER_SECOND)
            try:
                seq = await apart(
                    partial(self._ahead, travel.seq, travel.speed * _PER_SECOND // frames)
                )
            except FAULTS:
                seq = travel.seq
            if stage.travel == travel and seq == travel.seq:
                self._hold()
                self._app.say("Replay has reached the newest record.")
            elif stage.travel == travel:  # or a key has moved it meanwhile
                self.seek(seq)
            stage.draw()
            await asyncio.sleep(1 / frames)

    def _ahead(self, seq: int, records: int) -> int:
        snapshot = self._stage.workspace.snapshot()
        for _ in range(records):
            seq = timeline.record_beside(snapshot, seq, later=True) or seq
        return seq

    def _hold(self) -> None:
        if travel := self._stage.travel:
            self._stage.travel = replace(travel, playing=False)

    async def _move(self, find: Callable[[Snapshot, int], int | None], otherwise: str) -> None:
        stage = self._stage
        here = stage.travel.seq if stage.travel else 0
        if seq := await stage.for_a_key(apart(lambda: find(stage.workspace.snapshot(), here))):
            self.seek(seq)
        else:
            self._app.say(otherwise)
