"""OpenAI's chat completions, and servers that copy them: OpenRouter, llama.cpp, vLLM."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from killgate.engine.council.parsing import cost_of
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

BASE_URL = "https://api.openai.com/v1"
PRICED_AS = ("openai", "chat")
_REASONING_MODEL = re.compile(r"(?:^|/)(?:o[1-9]|gpt-[5-9])")


def headers(key: str | None) -> dict[str, str]:
    """The key, if there is one."""
    return bearer(key)


def call(seat: Seat, prompt: ModelPrompt) -> tuple[str, dict[str, Any]]:
    """The path and body that ask for an answer, in the form that the seat's server takes."""
    host = urlsplit(seat.base_url or BASE_URL).hostname or ""
    # OpenAI's reasoning models reject `max_tokens`; some other servers ignore its newer name.
    behind_gateway = host != "openrouter.ai" and _REASONING_MODEL.search(str(seat.model))
    uses_newer_name = host.endswith((".openai.com", ".azure.com")) or behind_gateway
    body: dict[str, Any] = {
        "model": seat.model,
        "messages": messages(prompt),
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "vote", "strict": True, "schema": prompt.schema},
        },
        "max_completion_tokens" if uses_newer_name else "max_tokens": seat.max_tokens,
    }
    if host == "openrouter.ai":
        body["provider"] = {"require_parameters": True}
        if seat.effort:
            body["reasoning"] = {"effort": seat.effort}
    elif seat.effort:
        body["reasoning_effort"] = seat.effort
    return "/chat/completions", body


def completion(body: Mapping[str, Any]) -> Completion:
    """Read the answer without the model's thinking. Raises ProviderError if it failed."""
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
        text=_text(message.get("content") or ""),
        problem=problem,
        tokens_in=total(usage, "prompt_tokens"),
        tokens_out=_tokens_out(usage),
        cost_usd=_cost(usage),
    )


def advice(error: Mapping[str, Any]) -> Advice:
    """Give up when the account is out of credit."""
    return Advice(final="insufficient_quota" in (error.get("code"), error.get("type")))


def _text(content: Any) -> str:
    """The answer without the thinking, which a list of parts may mark by type or by a flag."""
    if isinstance(content, str):
        return content
    return "".join(
        part["text"]
        for part in content
        if part.get("type", "text") in ("text", "output_text")
        and not (part.get("thought") or part.get("thinking") is True)
    )


def _tokens_out(usage: Mapping[str, Any]) -> int | None:
    """The tokens of the answer and of the reasoning, each counted once.

    OpenAI counts reasoning within `completion_tokens`. Other servers count it beside them.
    """
    answer = total(usage, "completion_tokens")
    if answer is None:
        return None
    details = usage.get("completion_tokens_details")
    reasoning = total(details, "reasoning_tokens") or total(usage, "reasoning_tokens") or 0
    prompt, everything = total(usage, "prompt_tokens"), total(usage, "total_tokens")
    unexplained = (
        0 if prompt is None or everything is None else max(0, everything - prompt - answer)
    )
    if not reasoning:
        return answer + unexplained  # some show their thinking only in the total
    is_beside = reasoning > answer or unexplained >= reasoning
    return answer + reasoning if is_beside else answer


def _cost(usage: Mapping[str, Any]) -> Decimal | None:
    """OpenRouter's figure. Where it calls with the user's own key, that is only its fee."""
    charged = cost_of(usage.get("cost"))
    if not usage.get("is_byok"):
        return charged
    upstream = cost_of((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return None if upstream is None else upstream + (charged or 0)
