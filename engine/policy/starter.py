"""The killgate.toml that `init` writes."""

from collections.abc import Mapping

from killgate.engine.policy.settings import USUAL_KEYS

_OPENING = """\
# An edit takes effect when you run `killgate apply`. Every table is optional.

[council]
min_confidence = 0.70    # a yes below this halts the action
timeout = "60s"          # for the whole round

# With no seats, you are the council: each action waits in `killgate inbox`.
# Remove the # from a seat to add it, then try it with `killgate doctor`.
"""
_CLOSING = """
# [budget]
# usd_per_day = 20

# [sre]
# loop_lag = "30m"    # raise an alarm after this long with no decision

# [notify]
# urls_env = "NOTIFY_URLS"    # Apprise URLs, kept in secrets.env

# [routines.backup]
# command = ["restic", "backup", "/srv"]
# exempt = "an incident needs a recovery point"
"""
_OFFERS = {
    USUAL_KEYS["anthropic"]: {
        "name": "claude",
        "provider": "anthropic",
        "model": "claude-sonnet-5",
    },
    USUAL_KEYS["openai"]: {"name": "gpt", "provider": "openai", "model": "gpt-6.1-terra"},
    USUAL_KEYS["gemini"]: {
        "name": "gemini",
        "provider": "gemini",
        "model": "gemini-3.5-flash-lite",
    },
    "OPENROUTER_API_KEY": {
        "name": "openrouter",
        "provider": "openai",
        "model": "qwen/qwen3-32b",
        "base_url": "https://openrouter.ai/api/v1",
        "api_key_env": "OPENROUTER_API_KEY",
    },
}
_LOCAL = {
    "name": "advocate",
    "provider": "ollama",
    "model": "qwen3",
    "role": "devils-advocate",
}


def keys_found(environment: Mapping[str, str]) -> list[str]:
    """Return the API keys in the environment for which a seat can be offered."""
    return [name for name in _OFFERS if environment.get(name)]


def text(environment: Mapping[str, str]) -> str:
    """Return the new file, with a seat for each API key that was found.

    The seats are commented out, because a vote costs money and sends the action elsewhere.
    """
    seats = [_OFFERS[name] for name in keys_found(environment)] or [_LOCAL]
    tables = (
        "\n# [[council.seats]]\n" + "".join(f'# {key} = "{value}"\n' for key, value in seat.items())
        for seat in seats
    )
    return _OPENING + "".join(tables) + _CLOSING
