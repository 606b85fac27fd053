"""What every adapter gives and gets."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from killgate.engine.policy.settings import Seat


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

    @property
    def PRICED_AS(self) -> tuple[str, str] | None:
        """genai-prices' provider and API flavour, if it has the provider."""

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


def bearer(key: str | None) -> dict[str, str]:
    """The usual header for a key, if there is one."""
    return {"Authorization": f"Bearer {key}"} if key else {}


def messages(prompt: Prompt) -> list[dict[str, str]]:
    """The prompt as a chat in which the instructions are the first message."""
    return [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]


def total(usage: object, *names: str) -> int | None:
    """The sum of the counts that are there, or None if none is."""
    fields = usage if isinstance(usage, dict) else {}
    counts = [n for name in names if type(n := fields.get(name)) is int and 0 <= n < 1 << 40]
    return sum(counts) if counts else None
