"""Learn how a seat's server wants to be asked.

Many servers copy OpenAI's API, each with its own gaps. One may refuse a JSON schema, or know the
token limit by only one of its names. One may really be Ollama, which must be asked through its own
API, since its copies of other APIs silently cut a long prompt.
"""

import asyncio
import json
import re
from typing import Any

import httpx
from msgspec.structs import replace

from killgate.engine.council.providers.adapter import ModelPrompt
from killgate.engine.council.providers.registry import ADAPTERS, base_url, url
from killgate.engine.policy.settings import Seat

_PROBE_TIMEOUT = 2.0
_NAMES_THE_FORMAT = re.compile(r"(?i)json.?(?:schema|object|mode)|response.?format|structured.?out")
_SIGNED_BY_OLLAMA = re.compile(r'(?<!\\)"system_fingerprint"\s*:\s*"fp_ollama"')
_OTHER_LIMIT_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class Dialect:
    """How to ask one seat, from what its server has answered so far."""

    def __init__(self, seat: Seat) -> None:
        self.seat = seat  # as it is asked: its provider becomes `ollama` if that is who answers
        self._configured = seat
        self._refused: set[str] = set()  # response formats, and names of the token limit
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

    def request(self, prompt: ModelPrompt) -> tuple[str, dict[str, Any]]:
        """The URL and the body, without what the server is known to refuse."""
        path, body = ADAPTERS[self.seat.provider].call(self.seat, prompt)
        if self.seat.provider == "openai":
            # The prompt spells the schema out too, and every reply is validated here.
            if "json_object" in self._refused:
                del body["response_format"]
            elif "json_schema" in self._refused:
                body["response_format"] = {"type": "json_object"}
            for name, other in _OTHER_LIMIT_NAME.items():
                if name in body and name in self._refused:
                    body[other] = body.pop(name)
                    break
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
        for name, other in _OTHER_LIMIT_NAME.items():
            if name in sent and name in text and other not in self._refused:
                self._refused.add(name)
                return True
        return False
