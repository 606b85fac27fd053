"""Ask a model over HTTP. The retries and the reading of errors are the same for every provider."""

import asyncio
import json
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from killgate.core.text import span
from killgate.engine import web
from killgate.engine.council import pricing
from killgate.engine.council.parsing import text_of
from killgate.engine.council.providers.adapter import (
    Adapter,
    Advice,
    Prompt,
    ProviderError,
    shortening,
)
from killgate.engine.council.providers.registry import ADAPTERS, base_url
from killgate.engine.council.reply import Reply
from killgate.engine.council.settings import Seat
from killgate.engine.reading.limits import MAX_BYTES

_TRIES = 4
_LONGEST_MESSAGE = 20_000
_PASSING = {408, 409, 429, *range(500, 600)}
_HINTS = {401: "the key was refused", 402: "out of credit", 404: "no such model or base_url"}
# A server that answers with another shape than its API's is a failure, not a crash.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


class _Failure(NamedTuple):
    problem: str
    may_pass: bool
    wait: float | None = None


def new_client() -> httpx.AsyncClient:
    """Raises KillgateError."""
    # Rounds can be minutes apart. After four, some routers forget a connection without a word.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=200)
    with web.setting_up():
        return httpx.AsyncClient(
            timeout=None, limits=limits, headers=web.UNCOMPRESSED, verify=web.trust()
        )


async def ask(
    client: httpx.AsyncClient, seat: Seat, key: str | None, prompt: Prompt, timeout: float
) -> Reply:
    if seat.key_name and not key:
        missing = f"no key: {seat.key_name} is not in the environment or secrets.env"
        return Reply(seat.name, fault="unavailable", problem=missing)
    if key and not (key.isascii() and key.isprintable()):
        return Reply(seat.name, fault="unavailable", problem=f"{seat.key_name} is not a plain key")
    deadline, problem = time.monotonic() + timeout, ""
    for attempt in range(_TRIES):
        try:
            result = await _try_once(client, seat, key, prompt, deadline)
        except TimeoutError:
            problem = f"no answer within {span(timeout)}" + (problem and f", after {problem}")
            break
        if isinstance(result, Reply):
            return result
        problem = result.problem
        wait = result.wait or 0.5 * 2**attempt * random.uniform(0.75, 1)
        if not result.may_pass or attempt == _TRIES - 1 or time.monotonic() + wait >= deadline:
            break
        await asyncio.sleep(wait)
    return Reply(seat.name, fault="unavailable", problem=text_of(problem))


async def _try_once(
    client: httpx.AsyncClient, seat: Seat, key: str | None, prompt: Prompt, deadline: float
) -> Reply | _Failure:
    adapter = ADAPTERS[seat.provider]
    path, body = adapter.call(seat, prompt)
    content = bytearray()
    try:
        async with (
            asyncio.timeout(deadline - time.monotonic()),
            client.stream(
                "POST", base_url(seat) + path, json=body, headers=adapter.headers(key)
            ) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    return Reply(seat.name, "", "invalid", "its reply is over the limit of 1 MB")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return _Failure(f"cannot reach {base_url(seat)}: {web.cause(error)}", True)
    try:
        answer = json.loads(content, parse_float=Decimal)
        if not response.is_success:
            error_body = (answer[0] if isinstance(answer, list) else answer).get("error", answer)
            return _failure(adapter, response.status_code, response.headers, error_body)
        return await _reply(adapter, seat, prompt, answer)
    except ProviderError as failed:
        code = failed.error.get("code") if isinstance(failed.error, dict) else None
        status = code if isinstance(code, int) else 502
        return _failure(adapter, status, response.headers, failed.error, "the server failed")
    except _MISSHAPEN:
        text = content.decode(errors="replace")
        if not response.is_success:
            return _failure(adapter, response.status_code, response.headers, text)
        return Reply(seat.name, text, "invalid", f"the reply is not in {seat.provider}'s format")


async def _reply(adapter: Adapter, seat: Seat, prompt: Prompt, answer: Mapping[str, Any]) -> Reply:
    completion = adapter.completion(answer)
    # The providers' own servers refuse a prompt that is too long.
    problem = shortening(prompt, completion.tokens_in) if seat.base_url else ""
    problem = problem or completion.problem
    return Reply(
        seat.name,
        text_of(completion.text),
        "invalid" if problem else None,
        text_of(problem),
        await asyncio.to_thread(pricing.cost, seat, completion, answer),
        completion.tokens_in,
        completion.tokens_out,
    )


def _failure(
    adapter: Adapter, status: int, headers: httpx.Headers, error: object, opening: str = ""
) -> _Failure:
    advice, message = Advice(), str(error)
    if isinstance(error, dict):
        message = str(error.get("message", error))
        with suppress(*_MISSHAPEN):
            advice = adapter.advice(error)
        with suppress(*_MISSHAPEN):
            message += f" ({error['metadata']['raw']})"  # OpenRouter's upstream
    asked_wait = _retry_after(headers)
    may_pass = status in _PASSING or (status == 402 and asked_wait is not None)
    may_pass = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), may_pass)
    hint = f", {_HINTS[status]}" if status in _HINTS else ""
    problem = f"{opening or f'HTTP {status}'}{hint}: {message.strip()[:_LONGEST_MESSAGE]}"
    return _Failure(
        problem.removesuffix(": "), may_pass and not advice.final, asked_wait or advice.wait
    )


def _retry_after(headers: httpx.Headers) -> float | None:
    for name, read in (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    ):
        with suppress(KeyError, ValueError):
            return max(0.0, float(read(headers[name])))
    return None
