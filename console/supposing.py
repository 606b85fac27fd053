"""What if the floor were another, or a seat were gone?"""

import re
from decimal import Decimal
from typing import TYPE_CHECKING

from msgspec.structs import replace

from killgate.console.dialogs import Picker, Prompt
from killgate.core.errors import KillgateError
from killgate.engine.history.whatif import Variation
from killgate.widgets.text import Row, quiet, row

if TYPE_CHECKING:
    from killgate.console.app import Console

_STEP = Decimal("0.05")
_ABOUT = (
    "Another confidence floor (0.80), seats to do without (qwen), or both. Past votes are judged "
    "again; no model is called and nothing is written. Leave it empty to stop."
)


class Supposing:
    def __init__(self, app: "Console") -> None:
        self._app = app

    async def ask(self) -> None:
        await self._app.ask(Prompt("What if", _ABOUT, self._typed, example="0.80 without qwen"))

    def nudge(self, steps: int) -> None:
        change, view = self._change(), self._app.stage.scene.view
        floors = (change.min_confidence, view.decision.floor if view.decision else None, view.floor)
        floor = next((one for one in floors if one is not None), Decimal("0.70")) + steps * _STEP
        self._suppose(replace(change, min_confidence=max(Decimal(0), min(Decimal(1), floor))))

    async def drop_seat(self) -> None:
        view, change = self._app.stage.scene.view, self._change()
        voted = [seat.seat for seat in view.decision.seats] if view.decision else []
        seats = dict.fromkeys(name.casefold() for name in (*voted, *view.roster, *change.without))

        def offer(typed: str) -> list[tuple[str, Row]]:
            return [
                (seat, row(seat, quiet("  dropped; take it back" * (seat in change.without))))
                for seat in seats
                if typed.casefold() in seat
            ]

        async def chosen(seat: str) -> None:
            self._suppose(replace(change, without=change.without ^ {seat}))

        await self._app.ask(Picker("What if, without a seat", offer, chosen, "a seat"))

    async def _typed(self, text: str) -> None:
        words = re.split(r"\s+|,(?!\d)", text)
        words = [w for w in words if w.lower() not in ("", "floor", "of", "and", "without")]
        floors = [word for word in words if re.fullmatch(r"[-+]?[\d.,]+%?", word)]
        if len(floors) > 1:
            raise KillgateError("Give one floor, like 0.80.")
        seats = [word.removeprefix("-") for word in words if word not in floors]
        self._suppose(Variation.of(next(iter(floors), None), seats))
        if self._app.stage.change and not self._app.stage.travel:
            await self._app.desk.turn_to("flips")

    def _change(self) -> Variation:
        return self._app.stage.change or Variation()

    def _suppose(self, change: Variation) -> None:
        self._app.stage.change = None if change == Variation() else change
