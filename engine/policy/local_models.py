"""Find a model server on this machine, for `init` to offer as a seat.

Nothing is probed blindly: only the address that a variable names, or Ollama's usual one if Ollama
is installed, and only if that address is on the loopback.
"""

import json
import re
import shutil
from collections.abc import Mapping
from urllib.parse import urlsplit

from killgate.core.errors import KillgateError

_OLLAMA_PORT = 11434
_TIMEOUT = 1.0
_PLAIN_NAME = re.compile(r"[\w./:@+-]{1,200}", re.ASCII)
_CANNOT_VOTE_HERE = re.compile(r"(?i)embed|rerank|[:-]cloud$")


def find(environment: Mapping[str, str]) -> list[dict[str, str]]:
    """Return the settings of a seat for each server that answers and has a model."""
    seats = []
    ollama = _ollama_address(environment)
    if ollama and (model := _first_model(f"{ollama}/api/tags", "models", "name")):
        seats.append({"name": "ollama", "provider": "ollama", "model": model, "base_url": ollama})
    other = environment.get("OPENAI_BASE_URL", "").rstrip("/")
    is_another = other and other != f"{ollama}/v1"
    if is_another and (model := _first_model(f"{other}/models", "data", "id")):
        seats.append({"name": "local", "provider": "openai", "model": model, "base_url": other})
    return seats


def _ollama_address(environment: Mapping[str, str]) -> str:
    named = environment.get("OLLAMA_HOST", "").strip()
    if not (named or shutil.which("ollama", path=environment.get("PATH"))):
        return ""
    try:
        parts = urlsplit(named if "://" in named else f"http://{named}")
        port = parts.port or _OLLAMA_PORT
    except ValueError:
        return ""
    host = parts.hostname if parts.hostname not in (None, "0.0.0.0", "::") else "127.0.0.1"
    return f"{parts.scheme}://{f'[{host}]' if ':' in str(host) else host}:{port}"


def _first_model(url: str, listed_under: str, named_by: str) -> str | None:
    from killgate.engine import web  # it loads httpx, which most runs of `init` never need

    if not web.is_loopback(url):
        return None
    try:
        listed = json.loads(web.fetch("GET", url, timeout=_TIMEOUT))[listed_under]
        names = [str(model[named_by]) for model in listed]
    except (KillgateError, ValueError, LookupError, TypeError, RecursionError):
        return None
    usable = (name for name in names if not _CANNOT_VOTE_HERE.search(name))
    return next(filter(_PLAIN_NAME.fullmatch, usable), None)
