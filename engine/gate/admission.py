"""The limits on what may be under way at once in a scope, and the queue for requests past them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from killgate.core.errors import KillgateError
from killgate.engine.gate.budget import NoRoomYetError
from killgate.engine.records.scope_totals import ScopeTotals
from killgate.store.commit_signal import CommitListener

# A scope's totals list all that is under way, so these also bound the size of its records.
MOST_ROUNDS = 128
MOST_IN_FLIGHT = 256  # rounds and running actions together
_STALLED_AFTER = 30  # seconds
_POLL_SECONDS = 0.5

T = TypeVar("T")


def require_room(totals: ScopeTotals, now: float, *, needs_round: bool) -> None:
    """Raise NoRoomYetError if the scope is at a limit, or KillgateError if it seems stuck there.

    Every round ends by its deadline. A running action may never end, or be waiting for this one.
    """
    is_full = len(totals.running) + len(totals.rounds) >= MOST_IN_FLIGHT
    if is_full and not totals.rounds:
        last_start = max(run.at for run in totals.running)
        if abs(now - last_start) >= _STALLED_AFTER:
            raise KillgateError(
                f"{MOST_IN_FLIGHT} actions are under way, which is the limit, and none has ended "
                f"for {_STALLED_AFTER} seconds."
            )
    if is_full or (needs_round and len(totals.rounds) >= MOST_ROUNDS):
        raise NoRoomYetError


class AdmissionQueue:
    """Holds requests until there is room. Nothing of one is recorded or timed while it waits."""

    def __init__(self, bells: Path) -> None:
        self._bells = bells
        self._fronts: dict[str, threading.Lock] = {}  # by scope; held by the first in line

    def admit(self, scope: str, attempt: Callable[[], T]) -> T:
        """Return the result of `attempt`, as soon as it does not raise NoRoomYetError.

        Only the first in line tries again after each commit, so a long queue costs no more for
        each request than a short one.
        """
        with suppress(NoRoomYetError):
            return attempt()
        front = self._fronts.setdefault(scope, threading.Lock())
        with front, CommitListener(self._bells) as listener:
            while True:
                with suppress(NoRoomYetError):
                    return attempt()
                listener.wait(_POLL_SECONDS)
