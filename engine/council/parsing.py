"""From what a seat said to a vote. Whatever is in doubt is invalid, never a yes."""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.text import clipped
from killgate.engine.council.vote_keys import fields_of, pairs_of, vetoes_in, word_of
from killgate.engine.parsing import strict_json
from killgate.engine.records.votes import Fault, Vote

_DECISIONS = {"vote": ("PROCEED", "HALT"), "verdict": ("PASS", "BLOCK")}
_LEAD_IN = r"(?:sure[,.!] )?(?:here(?: is|'s) )?(?:my |the )?(?:final )?(?:vote|ballot|answer)"
_FENCED = rf"(?is)(?:{_LEAD_IN}(?: is)?[:.]\s*+)?```(?:json)?(.*)```"
_MOST_DOLLARS = 1_000_000


def sole_object(reply: str) -> dict[str, Any]:
    """The one JSON object that is the reply: bare, fenced, or after a think block.

    An object amid other prose may be a quotation, so it does not count. Raises ValueError.
    """
    try:
        return _unwrapped(reply)
    except ValueError:
        # Some models leave out the opening tag. But after an answer, the tag may be a quotation.
        thought, closed, answer = reply.partition("</think>")
        if not closed or thought.lstrip().startswith(("{", "```")):
            raise
        return _unwrapped(answer)


def unfenced(text: str) -> str:
    fenced = re.fullmatch(_FENCED, text.strip()) if "```" in text else None
    return fenced[1] if fenced else text


def _unwrapped(text: str) -> dict[str, Any]:
    text = text.lstrip("\ufeff").strip()
    if not text:
        raise ValueError("the reply is empty")
    try:
        found = strict_json.loads(unfenced(text))
    except ValueError as error:
        raise ValueError(f"the reply is not one JSON object and nothing else ({error})") from None
    if not isinstance(found, dict):
        raise ValueError("the reply is JSON, but not an object")
    return found


def vote_from_reply(seat: str, reply: str) -> Vote:
    try:
        return vote_from(seat, sole_object(reply), reply)
    except ValueError as error:
        return Vote(seat, fault="invalid", problem=str(error), raw=reply)


def vote_from(
    seat: str, answer: Mapping[Any, Any], raw: str | None = None, proposal: int | None = None
) -> Vote:
    """Reads either vocabulary. The vote is `seat`'s, whatever `model_id` it gives."""
    fields: dict[str, Any] = {}
    proceed = confidence = None
    problem = ""
    try:
        fields = fields_of(answer)
        decided = _decision(fields), confidence_of(fields)
        _require_readable_vetoes(fields)
        proceed, confidence = decided
    except ValueError as error:
        problem = str(error)
    vetoes = vetoes_in(answer)  # they hold even in a vote that is otherwise unreadable
    timestamp = fields.get("timestamp")
    return Vote(
        seat=seat,
        proceed=proceed,
        confidence=confidence,
        triggered=vetoes.triggered,
        self_halt=vetoes.self_halt,
        reasoning=reasoning_of(fields),
        fault="invalid" if problem else None,
        problem=problem,
        raw=_raw(answer, raw) if problem else "",
        cost_usd=cost_of(fields.get("cost_usd")),
        timestamp=clipped(text_of(timestamp), 64) if timestamp else None,
        proposal=proposal,
    )


def reasoning_of(fields: Mapping[str, Any]) -> str:
    """Why the seat voted as it did, under any of the three names for that."""
    return text_of(fields.get("reasoning") or fields.get("rationale") or fields.get("explanation"))


def confidence_of(fields: Mapping[str, Any]) -> Decimal:
    found = None
    for name in ("confidence", "confidence_score"):
        if name in fields:
            number = _number(fields[name])
            if number is None or not 0 <= number <= 1:
                raise ValueError(_wrong(fields, name, "a number from 0 to 1"))
            if found not in (None, number):
                raise ValueError("confidence and confidence_score disagree")
            found = number
    if found is None:
        raise ValueError(
            f"{'confidence_score' if 'verdict' in fields else 'confidence'} is missing"
        )
    return found


def cost_of(value: object) -> Decimal | None:
    number = _number(value)
    return number if number is not None and 0 <= number <= _MOST_DOLLARS else None


def text_of(value: object) -> str:
    """JSON can spell half a surrogate pair, which nothing can store."""
    text = "" if value is None else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _require_readable_vetoes(fields: Mapping[str, Any]) -> None:
    veto = word_of(fields.get("kill_gate_result"))
    if veto not in ("CLEAR", "TRIGGERED") and (veto is not None or "vote" in fields):
        raise ValueError(_wrong(fields, "kill_gate_result", "CLEAR or TRIGGERED"))
    if not isinstance(fields.get("self_halt"), bool | None):
        raise ValueError(_wrong(fields, "self_halt", "true or false"))


def _decision(fields: Mapping[str, Any]) -> bool:
    said = None
    for name, (yes, no) in _DECISIONS.items():
        if name in fields:
            word = word_of(fields[name])
            if word not in (yes, no):
                raise ValueError(_wrong(fields, name, f"{yes} or {no}"))
            if said not in (None, word == yes):
                raise ValueError("vote and verdict disagree")
            said = word == yes
    if said is None:
        raise ValueError("it has neither vote nor verdict")
    return said


def _number(value: object) -> Decimal | None:
    if isinstance(value, float):
        number = Decimal(float.__repr__(value))
    elif isinstance(value, (int, Decimal)) and not isinstance(value, bool):
        number = Decimal(value)
    else:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 400 else None


def _wrong(fields: Mapping[str, Any], name: str, wanted: str) -> str:
    if name not in fields:
        return f"{name} is missing"
    said = clipped(text_of(fields[name]), 60)
    if said and isinstance(fields[name], str):
        said = f'the text "{said}"'
    return f"{name} must be {wanted}, not {said or 'empty'}"


def _raw(answer: Mapping[Any, Any], raw: str | None) -> str:
    if raw is not None:
        return text_of(raw)
    shown = (f"{json.dumps(str(key))}: {_as_json(value)}" for key, value in pairs_of(answer))
    return f"{{{', '.join(shown)}}}"


def _as_json(value: object) -> str:
    return (
        str(value) if isinstance(value, Decimal) else json.dumps(value, default=str, skipkeys=True)
    )


Said = TypeVar("Said", bound=Struct)


class Reply(Struct, frozen=True):
    seat: str
    text: str = ""
    fault: Fault | None = None
    problem: str = ""
    cost_usd: Decimal | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    latency_ms: int | None = None

    def read(
        self, shape: Callable[..., Said], parse: Callable[[str, str], Said], *, own_cost: bool
    ) -> Said:
        """A program may say what its answer cost. A model's word on that is not taken."""
        if self.fault:
            said = shape(self.seat, fault=self.fault, problem=self.problem, raw=self.text)
        else:
            said = parse(self.seat, self.text)
        return said if own_cost else replace(said, cost_usd=self.cost_usd)
