"""One round: every seat is asked at the same time, blind to the others."""

import asyncio
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from typing import TYPE_CHECKING, Any

import msgspec

from killgate.core.home import Home
from killgate.engine import programs
from killgate.engine.council import prompt
from killgate.engine.council.parsing import Reply
from killgate.engine.policy.settings import MODEL_PROVIDERS, Seat
from killgate.engine.workspace.scrubbing import Secrets

if TYPE_CHECKING:
    from killgate.engine.council import http

_MOST_THREADS = 256


class CouncilClient:
    """Keeps one event loop, on a thread of its own, so connections last from round to round."""

    def __init__(self, home: Home, secrets: Secrets) -> None:
        self._home = home
        self._secrets = secrets
        self._client: http.ModelClient | None = None
        self._loop = asyncio.new_event_loop()
        self._threads = futures.ThreadPoolExecutor(_MOST_THREADS)
        self._loop.set_default_executor(self._threads)
        self._keeper = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._keeper.start()

    def ask(
        self, seats: Sequence[Seat], request: Mapping[str, Any], timeout: float
    ) -> Iterator[Reply]:
        """Each seat's reply as it arrives, all within `timeout`. `request` is masked already."""
        over = threading.Event()
        calls = [  # programs first: they can start while the HTTP library loads
            asyncio.run_coroutine_threadsafe(self._ask(seat, request, timeout, over), self._loop)
            for seat in sorted(seats, key=lambda seat: seat.command is None)
        ]
        try:
            for call in futures.as_completed(calls):
                yield call.result()
        finally:
            over.set()
            for call in calls:
                call.cancel()

    def close(self) -> None:
        if self._client:
            asyncio.run_coroutine_threadsafe(self._client.close(), self._loop).result()
        self._threads.shutdown()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._keeper.join()
        self._loop.close()

    async def _ask(
        self, seat: Seat, request: Mapping[str, Any], timeout: float, over: threading.Event
    ) -> Reply:
        key = self._secrets.get(seat.key_name) if seat.key_name else None
        if seat.provider in MODEL_PROVIDERS:
            client = self._connections()
            began = time.monotonic()
            reply = await client.ask(seat, key, prompt.for_model(seat, request), timeout)
        else:
            began = time.monotonic()
            reply = await asyncio.to_thread(self._run, seat, key, request, timeout, over)
        return msgspec.structs.replace(reply, latency_ms=round((time.monotonic() - began) * 1000))

    def _run(
        self,
        seat: Seat,
        key: str | None,
        request: Mapping[str, Any],
        timeout: float,
        over: threading.Event,
    ) -> Reply:
        due = time.monotonic() + timeout  # a late vote is none, though killgate itself stood still
        ran = programs.run(
            self._home,
            seat.command or (),
            timeout=timeout,
            scope=request.get("scope"),
            stdin=msgspec.json.encode(prompt.for_command(seat, request)) + b"\n",
            extra_environment={seat.key_name: key} if seat.key_name and key else None,
            cancelled=lambda: over.is_set() or time.monotonic() > due,
        )
        if not ran.problem:
            return Reply(seat.name, ran.stdout)
        return Reply(
            seat.name, ran.stdout, "invalid" if ran.flooded else "unavailable", ran.problem
        )

    def _connections(self) -> "http.ModelClient":
        if self._client is None:
            from killgate.engine.council import http, pricing

            self._client = http.ModelClient()
            # Once the requests are out: importing holds the interpreter.
            self._loop.call_later(0.1, self._threads.submit, pricing.warm_up)
        return self._client
