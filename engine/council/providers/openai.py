"""OpenAI's chat completions, and servers that copy them: OpenRouter, Ollama, llama.cpp, vLLM."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from killgate.engine.council.parsing import cost_of
from killgate.engine.council.providers.adapter import (
    Advice,
    Completion,
    Prompt,
    ProviderError,
    ending,
    total,
)
from killgate.engine.council.settings import Seat

BASE_URL = "https://api.openai.com/v1"
PRICED_AS = ("openai", "chat")


def headers(key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def call(seat: Seat, prompt: Prompt) -> tuple[str, dict[str, Any]]:
    host = urlsplit(seat.base_url or BASE_URL).hostname or ""
    # OpenAI's reasoning models reject the old name, and Ollama silently ignores the new one.
    official = host.endswith((".openai.com", ".azure.com"))
    body: dict[str, Any] = {
        "model": seat.model,
        "messages": [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "vote", "strict": True, "schema": prompt.schema},
        },
        "max_completion_tokens" if official else "max_tokens": seat.max_tokens,
    }
    if host == "openrouter.ai":
        body["provider"] = {"require_parameters": True}
        if seat.effort:
            body["reasoning"] = {"effort": seat.effort}
    elif seat.effort:
        body["reasoning_effort"] = seat.effort
    return "/chat/completions", body


def completion(body: Mapping[str, Any]) -> Completion:
    if not body.get("choices") and isinstance(body.get("provider"), dict):
        body = body["provider"]  # OpenRouter sometimes nests the completion
    if body.get("error") or not body.get("choices"):
        raise ProviderError(body.get("error") or "the reply holds no choices")
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    if finish == "error" or choice.get("error"):
        raise ProviderError(choice.get("error") or "the model failed while it was answering")
    if message.get("refusal"):
        problem = f"the model refused: {message['refusal']}"
    else:
        problem = ending(finish, whole="stop", cut_off="length")
    return Completion(
        message.get("content") or "",
        problem,
        total(usage, "prompt_tokens"),
        total(usage, "completion_tokens"),
        _cost(usage),
    )


def advice(error: Mapping[str, Any]) -> Advice:
    return Advice(final="insufficient_quota" in (error.get("code"), error.get("type")))


def _cost(usage: Mapping[str, Any]) -> Decimal | None:
    """OpenRouter's figure. Where it calls with the user's own key, that is only its fee."""
    charged = cost_of(usage.get("cost"))
    if not usage.get("is_byok"):
        return charged
    upstream = cost_of((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return None if upstream is None else upstream + (charged or 0)
