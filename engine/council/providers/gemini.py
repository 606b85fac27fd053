"""Google's Gemini `generateContent`."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from killgate.engine.council.providers.adapter import (
    Advice,
    Completion,
    ModelPrompt,
    ProviderError,
    ending,
    total,
)
from killgate.engine.policy.settings import Seat

BASE_URL = "https://generativelanguage.googleapis.com/v1beta"
PRICED_AS = ("google", "default")


def headers(key: str | None) -> dict[str, str]:
    """The key, if there is one."""
    return {"x-goog-api-key": key} if key else {}


def call(seat: Seat, prompt: ModelPrompt) -> tuple[str, dict[str, Any]]:
    """The path and body that ask for an answer in the prompt's schema."""
    thinking = {"thinkingConfig": {"thinkingLevel": seat.effort}} if seat.effort else {}
    model = quote(str(seat.model).removeprefix("models/"), safe="")
    return f"/models/{model}:generateContent", {
        "systemInstruction": {"parts": [{"text": prompt.system}]},
        "contents": [{"role": "user", "parts": [{"text": prompt.user}]}],
        "generationConfig": {
            "responseMimeType": "application/json",
            "responseJsonSchema": prompt.schema,
            "maxOutputTokens": seat.max_tokens,
            **thinking,
        },
    }


def completion(body: Mapping[str, Any]) -> Completion:
    """Read the answer without the model's thinking. Raises ProviderError if it failed."""
    blocked = (body.get("promptFeedback") or {}).get("blockReason")
    if body.get("error") or not (blocked or body.get("candidates")):
        raise ProviderError(body.get("error") or "the reply holds no candidates")
    candidate = (body.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or ()
    usage = body.get("usageMetadata")
    problem = ending(candidate.get("finishReason"), whole="STOP", cut_off="MAX_TOKENS")
    return Completion(
        text="".join(part.get("text", "") for part in parts if not part.get("thought")),
        problem=f"the prompt was blocked: {blocked}" if blocked else problem,
        tokens_in=total(usage, "promptTokenCount"),
        tokens_out=total(usage, "candidatesTokenCount", "thoughtsTokenCount"),
    )


def advice(error: Mapping[str, Any]) -> Advice:
    """Give up on a daily quota, and otherwise wait as long as the server asks."""
    details = error.get("details") or ()
    violations = [violation for detail in details for violation in detail.get("violations", ())]
    quotas = [str(violation.get("quotaId")) for violation in violations]
    delays = [detail["retryDelay"] for detail in details if "retryDelay" in detail]
    return Advice(
        final=any("PerDay" in quota or "Daily" in quota for quota in quotas),
        wait=float(delays[0].removesuffix("s")) if delays else None,
    )
