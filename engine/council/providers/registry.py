"""Find a seat's adapter and address."""

import asyncio
import json
import re
from typing import Any
from urllib.parse import urlsplit

import httpx
from msgspec.structs import replace

from killgate.engine.council.providers import anthropic, gemini, ollama, openai
from killgate.engine.council.providers.adapter import Adapter, Prompt
from killgate.engine.policy.settings import Seat

ADAPTERS: dict[str, Adapter] = {
    "openai": openai,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
}


def base_url(seat: Seat) -> str:
    """The address under which the API lies, without the query, which may hold a secret.

    A bare host, as the providers' own clients take it, gets the usual version path.
    """
    usual = ADAPTERS[seat.provider].BASE_URL
    given = urlsplit(seat.base_url or usual)
    path = given.path.rstrip("/")
    if seat.provider == "ollama":
        path = path.removesuffix("/v1").removesuffix("/api") + "/api"
    return f"{given.scheme}://{given.netloc}{path or urlsplit(usual).path}"


def url(seat: Seat, path: str) -> str:
    """The address of one call, with the query that the seat's `base_url` has."""
    query = urlsplit(seat.base_url or "").query
    return base_url(seat) + path + (f"?{query}" if query else "")


def models_url(seat: Seat) -> str:
    """Where the server lists its models, which costs nothing to ask."""
    return url(seat, "/tags" if seat.provider == "ollama" else "/models")


_PROBE_TIMEOUT = 2.0
_NAMES_THE_FORMAT = re.compile(r"(?i)json.?(?:schema|object|mode)|response.?format|structured.?out")
_SIGNED_BY_OLLAMA = re.compile(r'(?<!\\)"system_fingerprint"\s*:\s*"fp_ollama"')
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class Dialect:
    """How to ask one seat, from what its server has answered so far."""

    def __init__(self, seat: Seat) -> None:
        self.seat = seat  # as it is asked: its provider becomes `ollama` if that is who answers
        self._configured = seat
        self._refused: set[str] = set()
        self._probed = False
        self._ollama_signed = False

    async def look_for_ollama(self, client: httpx.AsyncClient) -> None:
        """Ask a plain HTTP server for Ollama's version, once and with no key.

        That saves a wasted vote. Any other server is recognised by its first answer.
        """
        address = base_url(self.seat)
        if self._probed or not (address.startswith("http://") and address.endswith("/v1")):
            return
        as_ollama = replace(self.seat, provider="ollama")
        try:
            async with (
                asyncio.timeout(_PROBE_TIMEOUT),
                client.stream("GET", f"{base_url(as_ollama)}/version") as response,
            ):
                start = await anext(response.aiter_bytes(256), b"")
            if response.is_success and "version" in json.loads(start):
                self.seat = as_ollama
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL, UnicodeError):
            return  # it may be starting up, so ask again next time
        except (ValueError, TypeError):
            pass  # some other server
        self._probed = True

    def request(self, prompt: Prompt) -> tuple[str, dict[str, Any]]:
        """The URL and the body, without what the server is known to refuse."""
        path, body = ADAPTERS[self.seat.provider].call(self.seat, prompt)
        if self.seat.provider == "openai":
            # The prompt spells the schema out too, and every reply is validated here.
            if "json_object" in self._refused:
                del body["response_format"]
            elif "json_schema" in self._refused:
                body["response_format"] = {"type": "json_object"}
            if name := next((n for n in _OTHER_LIMIT if n in body and n in self._refused), None):
                body[_OTHER_LIMIT[name]] = body.pop(name)
        return url(self.seat, path), body

    def learn_from_answer(self, asked: Seat, text: str) -> bool:
        """Whether to ask again, because Ollama answered through an API that cuts prompts."""
        if asked.provider == "ollama" or not _SIGNED_BY_OLLAMA.search(text):
            return False
        self.seat, self._ollama_signed = replace(asked, provider="ollama"), True
        return True

    def learn_from_error(self, asked: Seat, sent: dict[str, Any], status: int, text: str) -> bool:
        """Whether to ask again at once, because the error shows a better way to ask."""
        if asked.provider != self._configured.provider:
            if status not in (404, 405) or self._ollama_signed:
                return False
            self.seat = self._configured  # it has a version, and yet it is not Ollama
            return True
        if asked.provider != "openai" or status not in (400, 422):
            return False
        if "response_format" in sent and _NAMES_THE_FORMAT.search(text):
            self._refused.add(sent["response_format"]["type"])
            return True
        for name, other in _OTHER_LIMIT.items():
            if name in sent and name in text and other not in self._refused:
                self._refused.add(name)
                return True
        return False
