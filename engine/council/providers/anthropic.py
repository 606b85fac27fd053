"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any

from killgate.engine.council.providers.adapter import (
    Advice,
    Completion,
    ModelPrompt,
    ProviderError,
    ending,
    total,
)
from killgate.engine.policy.settings import Seat

BASE_URL = "https://api.anthropic.com/v1"
PRICED_AS = ("anthropic", "default")


def headers(key: str | None) -> dict[str, str]:
    """The API's version, and the key if there is one."""
    return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}


def call(seat: Seat, prompt: ModelPrompt) -> tuple[str, dict[str, Any]]:
    """The path and body that ask for an answer in the prompt's schema."""
    effort = {"effort": seat.effort} if seat.effort else {}
    return "/messages", {
        "model": seat.model,
        "max_tokens": seat.max_tokens,
        "system": prompt.system,
        "messages": [{"role": "user", "content": prompt.user}],
        "output_config": {"format": {"type": "json_schema", "schema": prompt.schema}, **effort},
    }


def completion(body: Mapping[str, Any]) -> Completion:
    """Read the answer without the model's thinking. Raises ProviderError if it failed."""
    if body.get("error"):
        raise ProviderError(body["error"])
    stop, usage = body["stop_reason"], body.get("usage")
    if stop == "refusal":
        details = body.get("stop_details") or {}
        why = details.get("explanation") or details.get("category") or "it gave no reason"
        problem = f"the model refused: {why}"
    else:
        problem = ending(stop, whole="end_turn", cut_off="max_tokens")
    blocks = body.get("content") or ()
    return Completion(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        problem=problem,
        tokens_in=total(
            usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
        ),
        tokens_out=total(usage, "output_tokens"),
    )


def advice(error: Mapping[str, Any]) -> Advice:
    """Give up when the spending limit is reached."""
    code = (error.get("details") or {}).get("error_code")
    return Advice(final=code == "enforced_spend_limit_reached")
