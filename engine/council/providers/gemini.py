"""Google's Gemini `generateContent`."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from killgate.engine.council.providers.adapter import (
    Advice,
    Completion,
    Prompt,
    ProviderError,
    ending,
    total,
)
from killgate.engine.policy.settings import Seat

BASE_URL = "https://generativelanguage.googleapis.com/v1beta"
PRICED_AS = ("google", "default")


def headers(key: str | None) -> dict[str, str]:
    return {"x-goog-api-key": key} if key else {}


def call(seat: Seat, prompt: Prompt) -> tuple[str, dict[str, Any]]:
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
    blocked = (body.get("promptFeedback") or {}).get("blockReason")
    if body.get("error") or not (blocked or body.get("candidates")):
        raise ProviderError(body.get("error") or "the reply holds no candidates")
    candidate, usage = (body.get("candidates") or [{}])[0], body.get("usageMetadata")
    finish, parts = candidate.get("finishReason"), (candidate.get("content") or {}).get("parts")
    problem = ending(finish, whole="STOP", cut_off="MAX_TOKENS")
    return Completion(
        "".join(part.get("text", "") for part in parts or () if not part.get("thought")),
        f"the prompt was blocked: {blocked}" if blocked else problem,
        total(usage, "promptTokenCount"),
        total(usage, "candidatesTokenCount", "thoughtsTokenCount"),
    )


def advice(error: Mapping[str, Any]) -> Advice:
    details = error.get("details") or ()
    quotas = [str(v.get("quotaId")) for detail in details for v in detail.get("violations", ())]
    delays = [detail["retryDelay"] for detail in details if "retryDelay" in detail]
    return Advice(
        final=any("PerDay" in quota or "Daily" in quota for quota in quotas),
        wait=float(delays[0].removesuffix("s")) if delays else None,
    )
