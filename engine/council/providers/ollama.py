"""Ollama's own chat API. Its copies of other APIs cut a long prompt to fit, and do not say so."""

from collections.abc import Mapping
from typing import Any

from killgate.engine.council.providers.adapter import (
    Advice,
    Completion,
    ModelPrompt,
    ProviderError,
    bearer,
    ending,
    messages,
    total,
)
from killgate.engine.policy.settings import Seat

BASE_URL = "http://127.0.0.1:11434/api"
PRICED_AS = None


def headers(key: str | None) -> dict[str, str]:
    """The key, if a proxy in front of Ollama needs one."""
    return bearer(key)


def call(seat: Seat, prompt: ModelPrompt) -> tuple[str, dict[str, Any]]:
    """The path and body that ask for an answer, and forbid cutting the prompt."""
    body: dict[str, Any] = {
        "model": seat.model,
        "messages": messages(prompt),
        "format": prompt.schema,
        "stream": False,
        "truncate": False,  # refuse a prompt that does not fit
        "shift": False,  # and do not forget its start to make room for the answer
        "options": {"num_predict": seat.max_tokens},
    }
    if seat.effort:
        body["think"] = False if seat.effort == "none" else seat.effort
    return "/chat", body


def completion(body: Mapping[str, Any]) -> Completion:
    """Read the answer without the model's thinking. Raises ProviderError if it failed."""
    if body.get("error"):
        raise ProviderError(body["error"])
    problem = ending(body.get("done_reason"), whole="stop", cut_off="length")
    if body.get("done_reason") == "length":
        problem += ", or OLLAMA_CONTEXT_LENGTH"
    return Completion(
        text=body["message"].get("content") or "",
        problem=problem,
        tokens_in=total(body, "prompt_eval_count"),
        tokens_out=total(body, "eval_count"),
    )


def advice(error: Mapping[str, Any]) -> Advice:
    """No advice: Ollama's errors say nothing about trying again."""
    return Advice()
