"""What if the confidence floor were another, or a seat were gone?"""

import re
from decimal import Decimal

from msgspec.structs import replace

from killgate.console.controller import ViewController
from killgate.console.dialogs import Choices, PickerDialog, PromptDialog
from killgate.core.errors import KillgateError
from killgate.engine.history.whatif import Variation
from killgate.widgets.text import quiet, row

_STEP = Decimal("0.05")
_USUAL_FLOOR = Decimal("0.70")
_FILLER_WORDS = ("", "floor", "of", "and", "without")
_ABOUT = (
    "Another confidence floor (0.80), seats to do without (qwen), or both. Past votes are judged "
    "again; no model is called and nothing is written. Leave it empty to stop."
)


class WhatIfCommands:
    """Each sets `view.change`, and the panes follow."""

    def __init__(self, view: ViewController) -> None:
        self._view = view

    async def ask(self) -> None:
        """Ask for a floor, seats to do without, or both."""
        example = "0.80 without qwen"
        await self._view.ask(
            PromptDialog("What if", about=_ABOUT, on_answer=self._apply_typed, example=example)
        )

    async def move_floor(self, steps: int) -> None:
        """Raise the floor by one step, or with -1 lower it."""
        change, views = self._view.change or Variation(), self._view.state.view
        floors = (
            change.min_confidence,
            views.decision.floor if views.decision else None,
            views.floor,
        )
        floor = next((one for one in floors if one is not None), _USUAL_FLOOR) + steps * _STEP
        await self._apply(replace(change, min_confidence=max(Decimal(0), min(Decimal(1), floor))))

    async def drop_seat(self) -> None:
        """Ask which seat to do without, or to take back."""
        change, views = self._view.change or Variation(), self._view.state.view
        voted = [seat.seat for seat in views.decision.seats] if views.decision else []
        seats = dict.fromkeys(name.casefold() for name in (*voted, *views.roster, *change.without))

        def offer(typed: str) -> Choices:
            dropped = quiet("  dropped; take it back")
            return [
                (seat, row(seat, dropped if seat in change.without else None))
                for seat in seats
                if typed.casefold() in seat
            ]

        async def chosen(seat: str) -> None:
            await self._apply(replace(change, without=change.without ^ {seat}))

        await self._view.ask(
            PickerDialog("What if, without a seat", offer=offer, on_answer=chosen, example="a seat")
        )

    async def _apply_typed(self, text: str) -> None:
        words = [w for w in re.split(r"\s+|,(?!\d)", text) if w.lower() not in _FILLER_WORDS]
        floors = [word for word in words if re.fullmatch(r"[-+]?[\d.,]+%?", word)]
        if len(floors) > 1:
            raise KillgateError("Give one floor, like 0.80.")
        seats = [word.removeprefix("-") for word in words if word not in floors]
        await self._apply(Variation.of(floors[0] if floors else None, seats))

    async def _apply(self, change: Variation) -> None:
        view = self._view
        view.change = None if change == Variation() else change
        if view.change and (not view.replay or view.screen.page.counts()):
            await view.screen.show_page("stats", "changed")
