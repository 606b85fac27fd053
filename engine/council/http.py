"""Ask a model over HTTP. The retries and the reading of errors are the same for every provider."""

import asyncio
import json
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from killgate.core.errors import KillgateError
from killgate.core.text import clipped, span
from killgate.engine import web
from killgate.engine.council import pricing
from killgate.engine.council.connections import Connections
from killgate.engine.council.fair_clock import FairClock
from killgate.engine.council.parsing import Reply, text_of
from killgate.engine.council.providers import registry
from killgate.engine.council.providers.adapter import Adapter, Advice, ModelPrompt, ProviderError
from killgate.engine.council.providers.dialect import Dialect
from killgate.engine.council.providers.registry import ADAPTERS, base_url
from killgate.engine.parsing.limits import MAX_BYTES
from killgate.engine.policy.settings import Seat
from killgate.lever.secrets import NOT_SET

_TRIES = 4
_MOST_REWORDINGS = 6  # of one try, to suit the server
_TOO_LONG = re.compile(r"(?i)context (?:length|size|window)|prompt (?:is )?too long")
_LONGEST_MESSAGE = 20_000
_TEMPORARY_STATUSES = {408, 409, 429, *range(500, 600)}
_HINTS = {401: "the key was refused", 402: "out of credit", 404: "no such model or base_url"}
# What reading an answer raises when its shape is not the one that the API promises.
_SHAPE_ERRORS = (
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)


class _Failure(NamedTuple):
    """Why one try got no reply, and whether another try may get one."""

    problem: str
    retryable: bool
    wait: float | None = None  # seconds, if the server asked for a wait


class ModelClient:
    """Asks models, and keeps its connections and what it learns of each server between rounds."""

    def __init__(self, most_idle: int) -> None:
        self._connections = Connections(most_idle)
        self._dialects: dict[Seat, Dialect] = {}
        self._clock = FairClock()
        # Loading the certificates is slow, so do it before any seat is timed. If it fails, each
        # seat reports that when it is asked.
        with suppress(KillgateError):
            web.tls_context()

    async def ask(self, seat: Seat, key: str | None, prompt: ModelPrompt, timeout: float) -> Reply:
        """The seat's reply within `timeout`, or the reason why there is none."""
        dialect = self._dialects.setdefault(seat, Dialect(seat))
        try:
            async with self._connections.to(seat.base_url or base_url(seat)) as client:
                return await _ask_with_retries(
                    client, dialect, prompt, key=key, timeout=timeout, clock=self._clock
                )
        except KillgateError as error:
            return Reply(seat.name, fault="unavailable", problem=str(error))

    async def close(self) -> None:
        """Close the connections that were kept open."""
        await self._connections.close()


async def _ask_with_retries(
    client: httpx.AsyncClient,
    dialect: Dialect,
    prompt: ModelPrompt,
    *,
    key: str | None,
    timeout: float,
    clock: FairClock,
) -> Reply:
    seat = dialect.seat
    if seat.key_name and not key:
        missing = f"no key: {seat.key_name} {NOT_SET}"
        return Reply(seat.name, fault="unavailable", problem=missing)
    if key and not (key.isascii() and key.isprintable()):
        return Reply(seat.name, fault="unavailable", problem=f"{seat.key_name} is not a plain key")
    deadline, problem = clock.now() + timeout, ""
    for attempt in range(_TRIES):
        try:
            result = await _try_once(
                client, dialect, prompt, key=key, deadline=deadline, clock=clock
            )
        except TimeoutError:
            earlier = f", after {problem}" if problem else ""
            problem = f"no answer within {span(timeout)}{earlier}"
            break
        if isinstance(result, Reply):
            return result
        problem = result.problem
        wait = result.wait or 0.5 * 2**attempt * random.uniform(0.75, 1)
        if not result.retryable or attempt == _TRIES - 1 or clock.now() + wait >= deadline:
            break
        await asyncio.sleep(wait)
    return Reply(seat.name, fault="unavailable", problem=text_of(problem))


async def _try_once(
    client: httpx.AsyncClient,
    dialect: Dialect,
    prompt: ModelPrompt,
    *,
    key: str | None,
    deadline: float,
    clock: FairClock,
) -> Reply | _Failure:
    """Make one try. The request is reworded at once while the server's answers show how."""
    for _ in range(_MOST_REWORDINGS):
        try:
            async with clock.limit(deadline):
                await dialect.look_for_ollama(client)
                seat = dialect.seat
                url, body = dialect.request(prompt)
                response, content = await _post(client, url, body, registry.headers(seat, key))
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            problem = f"cannot reach {base_url(dialect.seat)}: {web.cause(error)}"
            return _Failure(problem, retryable=True)
        if len(content) > MAX_BYTES:
            return Reply(seat.name, fault="invalid", problem="its reply is over the limit of 1 MB")
        text = content.decode(errors="replace")
        if response.is_success:
            ask_again = dialect.learn_from_answer(seat, text)
        else:
            ask_again = dialect.learn_from_error(seat, body, response.status_code, text)
        if not ask_again:
            return await _read_response(seat, response, text)
    return _Failure("the server refuses every form of the request", retryable=False)


async def _post(
    client: httpx.AsyncClient, url: str, body: object, headers: Mapping[str, str]
) -> tuple[httpx.Response, bytearray]:
    """Send a request and read its response, but not much past the limit of size."""
    content = bytearray()
    async with client.stream("POST", url, json=body, headers=headers) as response:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_BYTES:
                break
    return response, content


async def _read_response(seat: Seat, response: httpx.Response, text: str) -> Reply | _Failure:
    adapter = ADAPTERS[seat.provider]
    if seat.provider == "ollama" and response.status_code == 400 and _TOO_LONG.search(text):
        problem = "the prompt is longer than the model's context; raise OLLAMA_CONTEXT_LENGTH"
        # The server is up, so the vote is invalid and the seat is not down.
        return Reply(seat.name, text, fault="invalid", problem=problem)
    if seat.provider == "ollama" and response.status_code in (404, 405) and "model" not in text:
        problem = f"Ollama must be reachable at {base_url(seat)}/chat, and is not"
        return _Failure(problem, retryable=False)
    try:
        answer = json.loads(text.removeprefix("\ufeff"), parse_float=Decimal)
        if not response.is_success:
            error_body = (answer[0] if isinstance(answer, list) else answer).get("error", answer)
            return _failure(adapter, response.status_code, response.headers, error_body)
        return await _reply(adapter, seat, answer)
    except ProviderError as failed:
        code = failed.error.get("code") if isinstance(failed.error, dict) else None
        status = code if isinstance(code, int) else 502
        return _failure(
            adapter, status, response.headers, failed.error, opening="the server failed"
        )
    except _SHAPE_ERRORS:
        if not response.is_success:
            return _failure(adapter, response.status_code, response.headers, text)
        problem = f"the reply is not in {seat.provider}'s format"
        return Reply(seat.name, text, fault="invalid", problem=problem)


async def _reply(adapter: Adapter, seat: Seat, answer: Mapping[str, Any]) -> Reply:
    completion = adapter.completion(answer)
    return Reply(
        seat=seat.name,
        text=text_of(completion.text),
        fault="invalid" if completion.problem else None,
        problem=text_of(completion.problem),
        cost_usd=await asyncio.to_thread(pricing.cost, seat, completion, answer),
        tokens_in=completion.tokens_in,
        tokens_out=completion.tokens_out,
    )


def _failure(
    adapter: Adapter, status: int, headers: httpx.Headers, error: object, *, opening: str = ""
) -> _Failure:
    """Put a server's error into words, and work out whether and when to try again."""
    advice, message = Advice(), str(error)
    if isinstance(error, dict):
        message = str(error.get("message", error))
        with suppress(*_SHAPE_ERRORS):
            advice = adapter.advice(error)
        with suppress(*_SHAPE_ERRORS):
            message += f" ({error['metadata']['raw']})"  # OpenRouter quotes the provider there
    asked_wait = _retry_after(headers)
    retryable = status in _TEMPORARY_STATUSES or (status == 402 and asked_wait is not None)
    if headers.get("x-should-retry") in ("true", "false"):
        retryable = headers["x-should-retry"] == "true"
    hint = f", {_HINTS[status]}" if status in _HINTS else ""
    problem = f"{opening or f'HTTP {status}'}{hint}: {clipped(message.strip(), _LONGEST_MESSAGE)}"
    return _Failure(
        problem.removesuffix(": "),
        retryable=retryable and not advice.final,
        wait=asked_wait or advice.wait,
    )


def _retry_after(headers: httpx.Headers) -> float | None:
    """The seconds that the server asks us to wait, in any of the usual forms."""
    for name, read in (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    ):
        with suppress(KeyError, ValueError):
            return max(0.0, float(read(headers[name])))
    return None
