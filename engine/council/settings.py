"""The `[council]`, `[briefing]` and `[budget]` tables."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct

from killgate.engine.policy.values import Argv, EnvName, Name, Url, Words
from killgate.engine.reading.durations import Duration
from killgate.engine.reading.limits import MAX_SEATS

USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
MODEL_PROVIDERS = (*USUAL_KEYS, "ollama")  # those that killgate asks over HTTP


class Seat(Struct, frozen=True):
    name: Name
    provider: Literal["openai", "anthropic", "gemini", "ollama", "command", "external"]
    model: Words | None = None
    base_url: Url | None = None
    api_key_env: EnvName | None = None
    role: Literal["devils-advocate"] | None = None
    command: Argv | None = None
    restart: Argv | None = None
    max_tokens: Annotated[int, Meta(ge=1)] = 8192  # thinking counts against it
    effort: Words | None = None
    usd_per_million_in: Decimal | None = None
    usd_per_million_out: Decimal | None = None

    def __post_init__(self) -> None:
        if (self.provider == "command") != (self.command is not None):
            raise ValueError('`command` and provider = "command" go together')
        if self.provider in MODEL_PROVIDERS and not self.model:
            raise ValueError(f"a seat on {self.provider} needs `model`")
        prices = (self.usd_per_million_in, self.usd_per_million_out)
        if prices.count(None) == 1 or any(price and price < 0 for price in prices):
            raise ValueError("give both usd_per_million_in and usd_per_million_out, from 0 up")

    @property
    def key_name(self) -> str | None:
        """A provider's usual key is never sent to another server."""
        return self.api_key_env or (None if self.base_url else USUAL_KEYS.get(self.provider))


class Council(Struct, frozen=True):
    min_confidence: Decimal = Decimal("0.70")
    timeout: Duration = "60s"
    charter: str = ""
    seats: tuple[Seat, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")
        if len(self.seats) > MAX_SEATS:
            raise ValueError(f"{len(self.seats)} seats are over the limit of {MAX_SEATS}")
        names = [seat.name.casefold() for seat in self.seats]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two seats are named {twice}")

    @property
    def roster(self) -> tuple[str, ...]:
        return tuple(seat.name for seat in self.seats)


class Briefing(Struct, frozen=True):
    file: Words | None = None
    command: Argv | None = None
    hindsight_url: Url | None = None
    bank: Words = "default"
    api_key_env: EnvName | None = None
    timeout: Duration = "30s"

    def __post_init__(self) -> None:
        if sum(map(bool, (self.file, self.command, self.hindsight_url))) != 1:
            raise ValueError("give exactly one of file, command and hindsight_url")


class Budget(Struct, frozen=True):
    usd_per_day: Decimal | None = None

    def __post_init__(self) -> None:
        if self.usd_per_day is not None and self.usd_per_day < 0:
            raise ValueError("usd_per_day cannot be below 0")
