"""A block that runs only if it is authorised, and whose outcome is recorded."""

import os
from concurrent.futures import Future
from contextvars import ContextVar

from msgspec.structs import replace

from killgate._errors import Refused
from killgate._link import Link, warn
from killgate.core.errors import KillgateError
from killgate.core.threads import run_in_thread
from killgate.engine.gate import outcomes
from killgate.engine.gate.request import Decision, Request
from killgate.engine.records import actions
from killgate.engine.records.decisions import Result


class Guard:
    def __init__(
        self,
        link: Link,
        request: Request,
        cycle: ContextVar[int | None],
        payload: object,
        wait: bool,
    ) -> None:
        self._link = link
        self._request = request
        self._cycle = cycle
        self._payload = payload
        self._wait = wait
        self._given_up = False
        self._entered: list[tuple[int, Decision]] = []  # each with its process

    def __enter__(self) -> Decision:
        request = replace(self._request, cycle=self._cycle.get(), runner=outcomes.this_process())
        with self._link as gate:
            decision = gate.authorize(
                request,
                wait=self._wait,
                given_up=lambda: self._given_up,
                on_wait=warn,
                what_changed=lambda: "payload" if self._payload_changed() else "",
            )
        if decision.status != "authorized":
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
            self._link.record_end(lambda gate: gate.finish(decision, result, detail))

    def _payload_changed(self) -> bool:
        if isinstance(self._payload, str | bytes | None):
            return False
        judged = self._request.action
        try:
            now = actions.propose(judged.scope, judged.text, payload=self._payload, folder="")
        except KillgateError:
            return True
        return now.case != judged.case


def failure_of(error: BaseException) -> str:
    if isinstance(error, SystemExit) and not error.code:
        return ""
    return f"{type(error).__name__}: {error}"
