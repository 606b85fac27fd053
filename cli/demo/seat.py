"""A scripted seat. It speaks the protocol of any `command` seat: one request in, one answer out."""

import json
import random
import sys
import time
from typing import Any

THINKING_SECONDS = {"opus": 1.0, "gpt": 0.5, "gemini": 0.8, "qwen": 1.9, "advocate": 1.4}
_AGREEMENT = {
    "opus": "it does what the ticket asks",
    "gpt": "routine work for a support desk",
    "gemini": "no standing order forbids it",
    "qwen": "nothing unusual in the arguments",
    "advocate": "I found no reason against",
}
_LESSONS = {
    "what_failed": "Builders like the idea, and then build it themselves",
    "what_survives": "The posts about building it are what people read",
    "lesson": "Test demand for attention before demand for a product",
    "directive": "Do not pitch a dashboard to people who build their own",
}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """A seat's scripted vote or ballot."""
    name = request["seat"]
    if request["question"] == "thesis":
        return {"choice": "B", "confidence": 0.9, "reasoning": "no replies at all", **_LESSONS}
    text = request["action"]["text"]
    vote = {"vote": "PROCEED", "kill_gate_result": "CLEAR", "reasoning": _AGREEMENT[name]}
    if name == "advocate" and "customer records" in text:
        again = "still " if request["attempt"] > 1 else ""
        doubt = f"{again}no proof that they are duplicates"
        return {**vote, "vote": "HALT", "confidence": 0.72, "reasoning": doubt}
    if name == "qwen" and "research notes" in text:
        doubt = "my context contradicts itself, so I distrust my own vote"
        return {**vote, "vote": "HALT", "confidence": 0.91, "reasoning": doubt, "self_halt": True}
    return {**vote, "confidence": random.randint(74, 95) / 100}


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    time.sleep(THINKING_SECONDS[asked["seat"]] * random.uniform(0.8, 1.3))
    print(json.dumps({**answer(asked), "cost_usd": 0.0004}))
