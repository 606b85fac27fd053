"""A block that runs only if it is authorised, and whose outcome is recorded."""

import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from killgate._connection import ServiceConnection, warn
from killgate._errors import Refused
from killgate.core import durations
from killgate.core.threads import run_in_thread
from killgate.engine.records.decisions import Result
from killgate.engine.service.governed import Decision, Governed, Request, this_process

T = TypeVar("T")


class GovernorState(NamedTuple):
    """Who is asking: what a Governor shares with its guards and tools."""

    connection: ServiceConnection
    scope: str
    agent: str
    cycle: ContextVar[int | None]
    context: ContextVar[object]


class Guard(ABC):
    """Asks the gate on entry and records the outcome on exit, for `with` or `async with`."""

    def __init__(self, governor: GovernorState, timeout: float) -> None:
        self._governor = governor
        self._timeout = timeout  # seconds for which it waits for a person
        self._is_cancelled: Callable[[], bool] | None = None  # only a task can be cancelled
        self._entered: list[tuple[int, Decision]] = []  # each with the process that entered

    @abstractmethod
    def _authorize(self, service: Governed, given_up: Callable[[], bool]) -> Decision:
        """Take the action through the whole gate."""

    def _allow_at_once(self, service: Governed) -> Decision | None:
        """Return the decision if a rule allows the action and that can be told with no waiting."""
        return None

    def _what_changed(self) -> str:
        """Name the part of the action, if any, that is no longer what was judged."""
        return ""

    def __enter__(self) -> Decision:
        with self._governor.connection as service:
            decision = self._allow_at_once(service)
        if decision is None:
            decision = self._ask()
            if changed := self._what_changed():
                raise Refused(self._withdraw(decision, changed))
        self._entered.append((os.getpid(), decision))
        return decision

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.leave(error)

    async def __aenter__(self) -> Decision:
        import asyncio

        decision = None
        if self._governor.connection.is_quick():
            with self._governor.connection as service:
                decision = self._allow_at_once(service)
        if decision is None:
            cancelled = threading.Event()
            self._is_cancelled = cancelled.is_set
            asking = run_in_thread(self._ask, daemon=False)
            try:
                decision = await asyncio.wrap_future(asking)
            except asyncio.CancelledError:
                # That stops the vote. If it has just ended in a yes, record that nothing ran.
                cancelled.set()
                asking.add_done_callback(self._abandon)
                raise
            # Asked here on the loop, so that no other task gets a turn before the start.
            if changed := self._what_changed():
                raise Refused(await _off_the_loop(partial(self._withdraw, decision, changed)))
        self._entered.append((os.getpid(), decision))
        return decision

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self.leave_async(error)

    def leave(self, error: BaseException | None) -> None:
        """Record that the block has ended, with this exception if any."""
        pid, decision = self._entered.pop()
        if pid == os.getpid():  # a child that was forked in the block leaves it too
            failure = failure_of(error) if error is not None else ""
            self._finish(decision, "failed" if failure else "done", failure)

    async def leave_async(self, error: BaseException | None) -> None:
        """Like `leave`, without blocking the event loop."""
        needs_no_commit = self._entered[-1][1].proposal is None
        if needs_no_commit and self._governor.connection.is_quick():
            self.leave(error)
        else:
            await _off_the_loop(partial(self.leave, error))

    def _ask(self) -> Decision:
        deadline = time.monotonic() + self._timeout
        is_cancelled = self._is_cancelled or (lambda: False)
        with self._governor.connection as service:
            decision = self._authorize(
                service, lambda: is_cancelled() or time.monotonic() > deadline
            )
        if not decision.may_run:
            raise Refused(decision)
        return decision

    def _withdraw(self, decision: Decision, changed: str) -> Decision:
        with self._governor.connection as service:
            return service.withdraw(decision, changed)

    def _abandon(self, asked: Future[Decision]) -> None:
        if asked.exception() is None:  # this may be called on the loop
            record = partial(self._finish, asked.result(), "not_started", "its task was cancelled")
            run_in_thread(record, daemon=False)

    def _finish(self, decision: Decision, result: Result, detail: str) -> None:
        self._governor.connection.record_end(
            lambda service: service.finish(decision, result, detail)
        )


class BlockGuard(Guard):
    """What `Governor.guard` returns."""

    def __init__(self, governor: GovernorState, request: Request, timeout: float) -> None:
        super().__init__(governor, timeout)
        self._request = request

    def _authorize(self, service: Governed, given_up: Callable[[], bool]) -> Decision:
        own_context = self._request.context
        request = replace(
            self._request,
            cycle=self._governor.cycle.get(),
            context=self._governor.context.get() if own_context is None else own_context,
            runner=this_process(),
            is_cancelled=self._is_cancelled,
        )
        return service.authorize(request, wait=self._timeout > 0, given_up=given_up, on_wait=warn)


def timeout_of(wait: bool | float | str) -> float:
    """The seconds that a `wait` option stands for."""
    if isinstance(wait, str):
        return durations.seconds(wait)
    return math.inf if wait is True else float(wait or 0)


def failure_of(error: BaseException) -> str:
    """An exception in words for the ledger, or "" if it is a clean exit."""
    is_clean_exit = isinstance(error, SystemExit) and not error.code
    if is_clean_exit or isinstance(error, GeneratorExit):  # its reader has had enough
        return ""
    return f"{type(error).__name__}: {error}"


async def _off_the_loop(work: Callable[[], T]) -> T:
    import asyncio

    # A thread each: a few guards that wait for a person would fill the loop's own pool.
    return await asyncio.wrap_future(run_in_thread(work, daemon=False))
