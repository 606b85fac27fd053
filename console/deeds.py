"""All that the console can change. A read-only console is refused here, below any key."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from killgate.console import preferences
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.engine.records.escalations import Escalation
from killgate.engine.service.operator import Caller, Operator
from killgate.lever import authority, switch
from killgate.lever.flags import Hold

T = TypeVar("T")
_SIGN_EVERY = 30.0


class Deeds:
    """Each deed is under way once its method returns, and is finished even if the console quits."""

    def __init__(self, home: Home, clock: Callable[[], float], *, read_only: bool) -> None:
        self._home, self._clock, self._read_only = home, clock, read_only
        self._deeds = ThreadPoolExecutor(4, "deed")
        self._pauses = ThreadPoolExecutor(8, "pause")  # never behind a deed that waits for a lock
        self._signed_at: float | None = None

    def close(self) -> None:
        self._pauses.shutdown()
        self._deeds.shutdown()

    def require_writable(self) -> None:
        if self._read_only:
            raise KillgateError("This console is read-only, so nothing was changed.")

    def pause(self, scope: str, reason: str = "") -> Future[switch.Paused]:
        def pause() -> switch.Paused:
            paused = switch.pause(self._home, Hold.new(scope, reason, when=self._clock()))
            self._deeds.submit(self._record_spooled)
            return paused

        self.require_writable()
        return self._pauses.submit(pause)

    def resume(
        self, scope: str, seen: Collection[str], revive: str | None, choice: switch.Choice | None
    ) -> Future[switch.Resumed]:
        return self._operate(lambda o: o.resume(scope, seen=seen, revive=revive, choice=choice))

    def approve(self, name: str, choice: str | None, note: str) -> Future[Escalation]:
        return self._operate(lambda o: o.approve(name, choice=choice, note=note))

    def deny(self, name: str, note: str) -> Future[Escalation]:
        return self._operate(lambda o: o.deny(name, note=note))

    def extend(self, name: str, seconds: float) -> Future[Escalation]:
        return self._operate(lambda o: o.extend(name, seconds))

    def mark_shown(self, names: Collection[str]) -> Future[bool]:
        return self._operate(lambda o: o.mark_shown(names, "console"))

    def start_watch(self) -> Future[int]:
        """As its own process, which outlives the console. The result is its pid."""
        from killgate.engine.service import watch_process

        return self._do(lambda: watch_process.start(self._home).pid)

    def remember(self, name: str, value: str | bool) -> None:
        """A read-only console keeps its preferences only for as long as it runs."""
        if not self._read_only:
            preferences.save(self._home, name, value)

    def note_key(self) -> None:
        """A key is a sign of life for the dead-man switch, if it is the operator's."""

        def sign() -> None:
            if Caller.at_keyboard(self._home).is_operator:
                authority.note_operator(self._home)

        now = time.monotonic()
        if not self._read_only and (self._signed_at is None or now - self._signed_at > _SIGN_EVERY):
            self._signed_at = now
            self._do(sign)

    def _do(self, deed: Callable[[], T]) -> Future[T]:
        self.require_writable()
        return self._deeds.submit(deed)

    def _operate(self, change: Callable[[Operator], T]) -> Future[T]:
        def operate() -> T:
            with Operator(
                self._home, Caller.at_keyboard(self._home), clock=self._clock
            ) as operator:
                return change(operator)

        return self._do(operate)

    def _record_spooled(self) -> None:
        from killgate.engine.workspace import pausing

        pausing.record_spooled(self._home)  # if it fails, the spool keeps the record
