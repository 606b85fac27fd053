"""What every adapter gives and gets."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from killgate.engine.council.settings import Seat


class Prompt(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]


class Completion(NamedTuple):
    text: str = ""
    problem: str = ""  # why the text is not a whole answer
    tokens_in: int | None = None  # cached ones included
    tokens_out: int | None = None  # thinking included
    cost_usd: Decimal | None = None  # the provider's own figure


class Advice(NamedTuple):
    """What an error's body says about trying again."""

    final: bool = False
    wait: float | None = None


class ProviderError(Exception):
    """A failure that came with HTTP 200."""

    def __init__(self, error: object) -> None:
        self.error = error


class Adapter(Protocol):
    BASE_URL: str
    PRICED_AS: tuple[str, str]  # genai-prices' provider and API flavour

    def headers(self, key: str | None) -> dict[str, str]: ...

    def call(self, seat: Seat, prompt: Prompt) -> tuple[str, dict[str, Any]]:
        """The path under the base URL, and the body."""

    def completion(self, body: Mapping[str, Any]) -> Completion: ...

    def advice(self, error: Mapping[str, Any]) -> Advice: ...


def ending(reason: str | None, *, whole: str, cut_off: str) -> str:
    """The problem with an answer that ended so. Any reason but `whole` is one, known or not."""
    if reason == cut_off:
        return "the answer was cut off at the token limit; raise the seat's max_tokens"
    return "" if reason == whole else f"the answer ended with {reason or 'no reason given'}"


def shortening(prompt: Prompt, tokens_read: int | None) -> str:
    """The problem, if a server cut the prompt to fit its context. Ollama does, without a word.

    The signs are fewer tokens than words, or a count that sits on a context's size or half of one.
    """
    if tokens_read is None or tokens_read < 1024:  # less than any context
        return ""
    words = len(prompt.system.split()) + len(prompt.user.split())
    if tokens_read >= words and tokens_read % 2048 > 5:
        return ""
    return (
        f"the server seems to have cut the prompt to {tokens_read:,} tokens; "
        "raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
    )


def total(usage: object, *names: str) -> int | None:
    """The sum of the counts that are there, or None if none is."""
    fields = usage if isinstance(usage, dict) else {}
    counts = [n for name in names if type(n := fields.get(name)) is int and 0 <= n < 1 << 40]
    return sum(counts) if counts else None
