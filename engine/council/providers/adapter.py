"""What an adapter for a model server must provide, and the helpers that the adapters share."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from killgate.engine.policy.settings import Seat

_MOST_TOKENS = 1 << 40  # a larger count is nonsense


class ModelPrompt(NamedTuple):
    """What a model is asked: its instructions, the quoted request, and its answer's schema."""

    system: str
    user: str
    schema: dict[str, Any]


class Completion(NamedTuple):
    """A model's answer, in the same form for every provider."""

    text: str = ""
    problem: str = ""  # why the text is not a whole answer
    tokens_in: int | None = None  # cached ones included
    tokens_out: int | None = None  # thinking included
    cost_usd: Decimal | None = None  # the provider's own figure


class Advice(NamedTuple):
    """What an error's body says about trying again."""

    final: bool = False  # no retry can help
    wait: float | None = None  # seconds


class ProviderError(Exception):
    """A failure that came with HTTP 200."""

    def __init__(self, error: object) -> None:
        self.error = error


class Adapter(Protocol):
    """What each provider's module defines."""

    BASE_URL: str

    @property
    def PRICED_AS(self) -> tuple[str, str] | None:
        """genai-prices' provider and API flavour, if it has the provider."""

    def headers(self, key: str | None) -> dict[str, str]:
        """The HTTP headers, with the key if there is one."""

    def call(self, seat: Seat, prompt: ModelPrompt) -> tuple[str, dict[str, Any]]:
        """The request that asks a seat: its path under the base URL, and its body."""

    def completion(self, body: Mapping[str, Any]) -> Completion:
        """Read a successful response. Raises ProviderError if it reports a failure."""

    def advice(self, error: Mapping[str, Any]) -> Advice:
        """Read from an error whether, and when, to try again."""


def ending(reason: str | None, *, whole: str, cut_off: str) -> str:
    """What is wrong with an answer that ended for `reason`, or "" if nothing is.

    `whole` and `cut_off` are the provider's words for a finished answer and for the token limit.
    """
    if reason == cut_off:
        return "the answer was cut off at the token limit; raise the seat's max_tokens"
    return "" if reason == whole else f"the answer ended with {reason or 'no reason given'}"


def bearer(key: str | None) -> dict[str, str]:
    """The usual header for a key, if there is one."""
    return {"Authorization": f"Bearer {key}"} if key else {}


def messages(prompt: ModelPrompt) -> list[dict[str, str]]:
    """The prompt as a chat in which the instructions are the first message."""
    return [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]


def total(usage: object, *names: str) -> int | None:
    """The sum of the named token counts in `usage`, or None if it has none of them."""
    fields = usage if isinstance(usage, dict) else {}
    values = (fields.get(name) for name in names)
    counts = [value for value in values if type(value) is int and 0 <= value < _MOST_TOKENS]
    return sum(counts) if counts else None
