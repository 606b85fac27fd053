"""The killgate.toml that `init` writes."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from killgate.engine.policy import local_models
from killgate.engine.policy.settings import USUAL_KEYS

_OPENING = """\
# killgate's settings. An edit takes effect when you run `killgate apply`.
# All of this is optional: coding agents are protected with no settings at all.
# To use an example, remove the # from its lines.

# A rule says what happens to a kind of call: allow, ask (you), council or deny.
# Try one with: killgate explain --command "git push"

# [[rules]]
# name = "pushes"
# command = "git push"
# then = "ask"

# The council is a set of models, called seats, that vote on risky calls.
# One no stops the call.

[council]
min_confidence = 0.70    # a yes that is less sure than this counts as a no
timeout = "60s"          # for all the votes on one call
"""
_HOW_TO_SEAT = """
# With no seats, such calls wait for you in `killgate inbox`.
# After adding a seat, try it with `killgate doctor`.
"""
USD_PER_DAY = 20
_BUDGET = f"""
[budget]
usd_per_day = {USD_PER_DAY}    # for votes, and what your own programs report; then work pauses
"""
_CLOSING = """
# To be told when something needs you. For a phone, run `killgate phone ntfy` instead.

# [notify]
# urls_env = "NOTIFY_URLS"    # a variable in secrets.env, with Apprise URLs (Slack, email...)

# A scheduled job that must go on during a pause.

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


class Offer(NamedTuple):
    """A seat that `init` can add, and what showed that it would work."""

    found: str  # in words
    settings: Mapping[str, object]


def offers(environment: Mapping[str, str]) -> list[Offer]:
    """Return a seat for each API key in the environment, and each model server on this machine."""
    found = [Offer(name, seat) for name, seat in _OFFERS.items() if environment.get(name)]
    for seat in local_models.find(environment):
        free = {**seat, "usd_per_million_in": 0, "usd_per_million_out": 0}
        found.append(Offer(f"{seat['model']} at {seat['base_url']}", free))
    return found


def text(offered: Sequence[Offer], *, seated: bool = False) -> str:
    """Return the new file, with the seats that are offered and a daily budget for them.

    Unless `seated`, they are commented out: a vote costs money and sends the action elsewhere.
    """
    seats = [offer.settings for offer in offered] or [_LOCAL]
    tables = "".join(
        "\n[[council.seats]]\n"
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in seat.items())
        for seat in seats
    )
    council = tables if seated and offered else _HOW_TO_SEAT + _commented_out(tables)
    return _OPENING + council + (_BUDGET if offered else _commented_out(_BUDGET)) + _CLOSING


def _commented_out(lines: str) -> str:
    return textwrap.indent(lines, "# ")
