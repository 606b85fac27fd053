"""Find a seat's adapter and address."""

import re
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
_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")


def base_url(seat: Seat) -> str:
    """The address under which the API lies, without the query, which may hold a secret.

    A bare host, as the providers' own clients take it, gets the usual version path.
    """
    usual = ADAPTERS[seat.provider].BASE_URL
    given = urlsplit(seat.base_url or usual)
    path = given.path.rstrip("/")
    if seat.provider == "openai":
        path = path.removesuffix("/chat/completions")  # Azure's portal shows the whole address
        if (given.hostname or "").endswith(_AZURE_HOSTS) and path in ("", "/openai"):
            path = "/openai/v1"
    if seat.provider == "ollama":
        path = path.removesuffix("/v1").removesuffix("/api") + "/api"
    return f"{given.scheme}://{given.netloc}{path or urlsplit(usual).path}"


def headers(seat: Seat, key: str | None) -> dict[str, str]:
    """The headers of a seat's calls. Azure takes a key as `api-key`, and a token as a bearer."""
    usual = ADAPTERS[seat.provider].headers(key)
    return {**usual, "api-key": key} if key and _is_azure(seat) else usual


def url(seat: Seat, path: str) -> str:
    """The address of one call, with the query that the seat's `base_url` has."""
    query = urlsplit(seat.base_url or "").query
    return base_url(seat) + path + (f"?{query}" if query else "")


def models_url(seat: Seat) -> str:
    """Where the server lists its models, which costs nothing to ask."""
    if "/openai/deployments/" in base_url(seat):  # Azure lists them above the deployments
        return re.sub(r"/deployments/[^/?]+/models", "/models", url(seat, "/models"))
    return url(seat, "/tags" if seat.provider == "ollama" else "/models")


def _is_azure(seat: Seat) -> bool:
    """Whether the address is Azure OpenAI's, or that of a gateway which keeps its form."""
    given = urlsplit(seat.base_url or "")
    has_its_form = "/openai/deployments/" in given.path or "api-version=" in given.query
    is_its_host = (given.hostname or "").endswith(_AZURE_HOSTS)
    return seat.provider == "openai" and (is_its_host or has_its_form)
