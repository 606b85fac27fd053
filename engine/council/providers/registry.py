"""Find a seat's adapter and address."""

from urllib.parse import urlsplit

from killgate.engine.council.providers import anthropic, gemini, ollama, openai
from killgate.engine.council.providers.adapter import Adapter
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
