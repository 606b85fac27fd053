"""A clock for timing seats, which stands still while killgate is too busy to hear their answers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICK = 0.05
# Seconds. A longer gap means that the process was suspended, and a late vote must not count.
_LONGEST_EXCUSED = 1.0


class FairClock:
    """Counts seconds, less those for which the event loop was behind with its work."""

    def __init__(self) -> None:
        self._lost = 0.0
        self._tick_due: float | None = None  # None while nothing is being timed
        self._limits = 0

    def now(self) -> float:
        """The time, from an arbitrary start."""
        return time.monotonic() - self._lost - self._lateness()

    @asynccontextmanager
    async def limit(self, deadline: float) -> AsyncIterator[None]:
        """As `asyncio.timeout_at`, for a deadline on this clock."""
        loop = asyncio.get_running_loop()
        next_check: asyncio.TimerHandle

        def check() -> None:
            nonlocal next_check
            left = deadline - self.now()
            if left > 0:
                next_check = loop.call_later(left, check)
            else:
                timeout.reschedule(loop.time())

        async with asyncio.timeout(None) as timeout:
            next_check = loop.call_later(deadline - self.now(), check)
            self._limits += 1
            if self._tick_due is None:
                self._tick()
            try:
                yield
            finally:
                self._limits -= 1
                next_check.cancel()

    def _tick(self) -> None:
        self._lost += self._lateness()
        self._tick_due = time.monotonic() + _TICK if self._limits else None
        if self._limits:
            asyncio.get_running_loop().call_later(_TICK, self._tick)

    def _lateness(self) -> float:
        late = 0.0 if self._tick_due is None else time.monotonic() - self._tick_due
        return min(late, _LONGEST_EXCUSED) if late > _TICK / 5 else 0.0
