"""Find a seat's adapter and address."""

from urllib.parse import urlsplit

from killgate.engine.council.providers import anthropic, gemini, openai
from killgate.engine.council.providers.adapter import Adapter
from killgate.engine.council.settings import Seat

ADAPTERS: dict[str, Adapter] = {"openai": openai, "anthropic": anthropic, "gemini": gemini}


def base_url(seat: Seat) -> str:
    """A bare host, as the providers' own clients take it, gets the usual version path."""
    usual = ADAPTERS[seat.provider].BASE_URL
    given = (seat.base_url or usual).rstrip("/")
    return given if urlsplit(given).path else given + urlsplit(usual).path
