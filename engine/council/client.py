"""Ask all the seats at the same time, so that none sees another's answer."""

import asyncio
import resource
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import msgspec

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.threads import run_in_thread
from killgate.engine import programs
from killgate.engine.council import prompt
from killgate.engine.council.parsing import Reply
from killgate.engine.policy.settings import MODEL_PROVIDERS, Seat
from killgate.engine.records.votes import Fault
from killgate.lever.secrets import Secrets

if TYPE_CHECKING:
    from killgate.engine.council import http

_MOST_THREADS = 256
_POLL_SECONDS = 0.1
_CLOSED = "killgate was closed before the seats had voted."


class CouncilClient:
    """Asks seats, whether they are models or commands.

    It keeps one event loop, on a thread of its own, so that connections last from round to round.
    """

    def __init__(self, home: Home, secrets: Secrets) -> None:
        self._home = home
        self._secrets = secrets
        self._is_closed = False
        self._model_client: http.ModelClient | None = None
        # A model's call holds one file open and a command's several. Most stay free for the rest of
        # the program: macOS allows only 256.
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        open_files = min(open_files, 4096) if open_files > 0 else 4096
        self._most_model_calls = max(1, open_files // 4)
        self._model_turns = asyncio.Semaphore(self._most_model_calls)
        self._command_turns = asyncio.Semaphore(max(1, min(open_files // 16, _MOST_THREADS // 2)))
        self._loop = asyncio.new_event_loop()
        self._threads = futures.ThreadPoolExecutor(_MOST_THREADS)
        self._loop.set_default_executor(self._threads)
        self._loop_thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._loop_thread.start()

    def ask(
        self,
        seats: Sequence[Seat],
        request: Mapping[str, Any],
        timeout: float,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> Iterator[Iterator[Reply]]:
        """Yield a batch whenever a reply arrives, each within `timeout`. Mask `request` first.

        A batch is read lazily, so it also gives the replies that came while its reader was waiting.
        Once `is_cancelled` says so, the calls that are under way are dropped and the batches end.
        """
        if is_cancelled and is_cancelled():
            return
        if self._is_closed:
            raise KillgateError(_CLOSED)
        round_over = threading.Event()
        arrived = SimpleQueue[futures.Future[Reply]]()
        # Command seats go first, so that they can start while the HTTP library loads.
        in_order = sorted(seats, key=lambda seat: seat.command is None)
        unread = set()
        for seat in in_order:
            asking = self._ask_in_turn(seat, request, timeout, round_over)
            call = asyncio.run_coroutine_threadsafe(asking, self._loop)
            call.add_done_callback(arrived.put)
            unread.add(call)

        def batch(call: futures.Future[Reply]) -> Iterator[Reply]:
            while True:
                unread.remove(call)
                if call.cancelled():
                    raise KillgateError(_CLOSED)
                yield call.result()
                if arrived.empty():
                    return
                call = arrived.get()

        try:
            while unread:
                try:
                    call = arrived.get(timeout=_POLL_SECONDS if is_cancelled else None)
                except Empty:
                    if is_cancelled and is_cancelled():
                        return
                else:
                    yield batch(call)
        finally:
            round_over.set()
            for call in unread:
                call.cancel()

    def close(self) -> None:
        """Close the connections, and stop the event loop and its threads."""
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._threads.shutdown()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._loop_thread.join()
        self._loop.close()

    async def _hang_up(self) -> None:
        """End the calls under way, or their rounds would wait for ever on a stopped loop."""
        self._is_closed = True
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        if self._model_client:
            await self._model_client.close()

    async def _ask_in_turn(
        self, seat: Seat, request: Mapping[str, Any], timeout: float, round_over: threading.Event
    ) -> Reply:
        """Wait until there are files enough for the call. Only then does the seat's time start."""
        async with self._command_turns if seat.command else self._model_turns:
            return await self._ask(seat, request, timeout, round_over)

    async def _ask(
        self, seat: Seat, request: Mapping[str, Any], timeout: float, round_over: threading.Event
    ) -> Reply:
        key = self._secrets.get(seat.key_name) if seat.key_name else None
        if seat.provider in MODEL_PROVIDERS:
            client = self._models()
            began = time.monotonic()
            reply = await client.ask(seat, key, prompt.for_model(seat, request), timeout)
        else:
            began = time.monotonic()
            reply = await asyncio.to_thread(
                self._ask_command, seat, key, request, timeout=timeout, round_over=round_over
            )
        return msgspec.structs.replace(reply, latency_ms=round((time.monotonic() - began) * 1000))

    def _ask_command(
        self,
        seat: Seat,
        key: str | None,
        request: Mapping[str, Any],
        *,
        timeout: float,
        round_over: threading.Event,
    ) -> Reply:
        # A late vote does not count, even if it is late because killgate itself was suspended.
        deadline = time.monotonic() + timeout
        ran = programs.run(
            self._home,
            seat.command or (),
            timeout=timeout,
            scope=request.get("scope"),
            stdin=msgspec.json.encode(prompt.for_command(seat, request)) + b"\n",
            extra_environment={seat.key_name: key} if seat.key_name and key else None,
            cancelled=lambda: round_over.is_set() or time.monotonic() > deadline,
        )
        if not ran.problem:
            return Reply(seat.name, ran.stdout)
        fault: Fault = "invalid" if ran.flooded else "unavailable"
        return Reply(seat.name, ran.stdout, fault=fault, problem=ran.problem)

    def _models(self) -> "http.ModelClient":
        """The HTTP client, made on first use: a council of commands never loads httpx."""
        if self._model_client is None:
            from killgate.engine.council import http, pricing

            self._model_client = http.ModelClient(most_idle=self._most_model_calls)
            # Load the prices only once the requests are out, as importing blocks other threads.
            self._loop.call_later(0.1, run_in_thread, pricing.warm_up)
        return self._model_client
