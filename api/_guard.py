"""A block that runs only if it is authorised, and whose outcome is recorded."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache
from threading import Thread
from typing import TypeVar

from msgspec.structs import replace

from killgate._errors import Refused, plain_errors
from killgate.engine.deciding import action
from killgate.engine.deciding.decision import Decision, Motion
from killgate.engine.gate import Gate
from killgate.engine.site import FAULTS
from killgate.lever import processes

T = TypeVar("T")
_identify = lru_cache(maxsize=1)(processes.identify)


class Guard:
    def __init__(
        self, gate: Gate, motion: Motion, cycle: ContextVar[int | None], payload: object, wait: bool
    ) -> None:
        self._gate = gate
        self._motion = motion
        self._cycle = cycle
        self._payload = payload
        self._wait = wait
        self._given_up = False
        self._decisions: list[Decision] = []

    def __enter__(self) -> Decision:
        motion = replace(self._motion, cycle=self._cycle.get(), runner=_identify(os.getpid()))
        with plain_errors:
            decision = self._gate.decide(motion)
            if self._wait:
                decision = self._gate.wait(motion, decision, lambda: self._given_up)
            if decision.status == "authorized":
                decision = self._gate.last_look(decision, changed=self._payload_changed())
        if decision.status != "authorized":
            raise Refused(decision)
        self._decisions.append(decision)
        return decision

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        failure = failure_of(error) if error else ""
        with plain_errors:
            self._gate.finish(self._decisions.pop(), "failed" if failure else "done", failure)

    async def __aenter__(self) -> Decision:
        import asyncio

        entering = _in_a_thread(self.__enter__)
        try:
            return await asyncio.wrap_future(entering)
        except asyncio.CancelledError:
            # A vote under way cannot be called back. If it ends in a yes, record that nothing ran.
            self._given_up = True
            entering.add_done_callback(self._abandon)
            raise

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        import asyncio

        await asyncio.wrap_future(_in_a_thread(lambda: self.__exit__(kind, error, trace)))

    def _abandon(self, entered: Future[Decision]) -> None:
        if entered.exception() is None:
            with suppress(*FAULTS):
                self._gate.finish(self._decisions.pop(), "not_started", "its task was cancelled")

    def _payload_changed(self) -> bool:
        if isinstance(self._payload, str | bytes | None):
            return False
        judged = self._motion.action
        return action.propose(judged.scope, judged.text, payload=self._payload).case != judged.case


def failure_of(error: BaseException) -> str:
    if isinstance(error, SystemExit) and not error.code:
        return ""
    return f"{type(error).__name__}: {error}"[:2000].encode(errors="replace").decode()


def _in_a_thread(work: Callable[[], T]) -> Future[T]:
    """A thread each: a few guards that wait for a person would fill the loop's own pool."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(run,)).start()
    return future
