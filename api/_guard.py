"""A block that runs only if it is authorised, and whose outcome is recorded."""

import os
from concurrent.futures import Future
from contextvars import ContextVar

from msgspec.structs import replace

from killgate._connection import Connection, warn
from killgate._errors import Refused
from killgate.core.threads import run_in_thread
from killgate.engine.records.decisions import Result
from killgate.engine.service.governed import Decision, Request, this_process


class Guard:
    """What `Governor.guard` returns, for use with `with` or `async with`."""

    def __init__(
        self, connection: Connection, request: Request, cycle: ContextVar[int | None], *, wait: bool
    ) -> None:
        self._connection = connection
        self._request = request
        self._cycle = cycle
        self._wait = wait
        self._given_up = False
        self._entered: list[tuple[int, Decision]] = []  # each with the process that entered

    def __enter__(self) -> Decision:
        request = replace(self._request, cycle=self._cycle.get(), runner=this_process())
        with self._connection as service:
            decision = service.authorize(
                request, wait=self._wait, given_up=lambda: self._given_up, on_wait=warn
            )
        if not decision.may_run:
            raise Refused(decision)
        self._entered.append((os.getpid(), decision))
        return decision

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        failure = failure_of(error) if error else ""
        self._finish("failed" if failure else "done", failure)

    async def __aenter__(self) -> Decision:
        import asyncio

        # A thread each: a few guards that wait for a person would fill the loop's own pool.
        entering = run_in_thread(self.__enter__, daemon=False)
        try:
            return await asyncio.wrap_future(entering)
        except asyncio.CancelledError:
            # A vote under way cannot be called back. If it ends in a yes, record that nothing ran.
            self._given_up = True
            entering.add_done_callback(self._abandon)
            raise

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        import asyncio

        leaving = run_in_thread(lambda: self.__exit__(kind, error, trace), daemon=False)
        await asyncio.wrap_future(leaving)

    def _abandon(self, entered: Future[Decision]) -> None:
        if entered.exception() is None:
            self._finish("not_started", "its task was cancelled")

    def _finish(self, result: Result, detail: str) -> None:
        pid, decision = self._entered.pop()
        if pid == os.getpid():  # a child that was forked in the block leaves it too
            self._connection.record_end(lambda service: service.finish(decision, result, detail))


def failure_of(error: BaseException) -> str:
    """An exception in words for the ledger, or "" if it is a clean exit."""
    if isinstance(error, SystemExit) and not error.code:
        return ""
    return f"{type(error).__name__}: {error}"
