"""Read what a seat answered as a vote. Whatever is in doubt is invalid, never a yes."""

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

# The two vocabularies: the key, and its words for yes and no.
_DECISIONS = {"vote": ("PROCEED", "HALT"), "verdict": ("PASS", "BLOCK")}
_LEAD_IN = r"(?:sure[,.!] )?(?:here(?: is|'s) )?(?:my |the )?(?:final )?(?:vote|ballot|answer)"
_FENCED = rf"(?is)(?:{_LEAD_IN}(?: is)?[:.]\s*+)?```(?:json)?(.*)```"
_THOUGHT_TAG = r"(?i)[<\[](?P<closes>/?)(?P<name>(?:think|thinking|thought|reasoning)[>\]])"
_MOST_DOLLARS = 1_000_000

_Answer = TypeVar("_Answer", bound=Struct)  # a vote or a ballot


class Reply(Struct, frozen=True):
    """What came back from a seat, before it is read: its text, or why there is none to use."""

    seat: str
    text: str = ""
    fault: Fault | None = None
    problem: str = ""
    cost_usd: Decimal | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    latency_ms: int | None = None

    def read(
        self, shape: Callable[..., _Answer], parse: Callable[[str, str], _Answer], *, own_cost: bool
    ) -> _Answer:
        """Turn the reply into a vote or ballot: by `parse`, or as a faulty `shape` if it failed.

        With `own_cost` the answer may state its own cost. A command's may; a model's may not.
        """
        if self.fault:
            answer = shape(self.seat, fault=self.fault, problem=self.problem, raw=self.text)
        else:
            answer = parse(self.seat, self.text)
        return answer if own_cost else replace(answer, cost_usd=self.cost_usd)


def vote_from_reply(seat: str, reply: str) -> Vote:
    """Read a seat's text as a vote. Text that is no vote gives an invalid one."""
    try:
        return vote_from(seat, sole_object(reply), raw=reply)
    except ValueError as error:
        return Vote(seat, fault="invalid", problem=str(error), raw=reply)


def vote_from(
    seat: str, answer: Mapping[Any, Any], *, raw: str | None = None, proposal: int | None = None
) -> Vote:
    """Read an object as a vote, in either vocabulary. It is `seat`'s, whatever its `model_id`.

    `raw` is the text that the object was read from, which is kept if the vote is invalid.
    """
    fields: dict[str, Any] = {}
    problem = ""
    try:
        fields = fields_of(answer)
        proceed, confidence = _decision(fields), confidence_of(fields)
        _require_readable_vetoes(fields)
    except ValueError as error:
        proceed, confidence, problem = None, None, str(error)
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
        raw=_as_written(answer, raw) if problem else "",
        cost_usd=cost_of(fields.get("cost_usd")),
        timestamp=clipped(text_of(timestamp), 64) if timestamp else None,
        proposal=proposal,
    )


def sole_object(reply: str) -> dict[str, Any]:
    """The one JSON object that is the reply: bare, fenced, or after a think block.

    An object amid other prose may be a quotation, so it does not count. Raises ValueError.
    """
    try:
        return _json_object(reply)
    except ValueError:
        answer = _after_thoughts(reply)
        if answer == reply:
            raise
        return _json_object(answer)


def _after_thoughts(reply: str) -> str:
    """What follows the blocks of thought that a reply starts with. Only its own tag closes one."""
    if reply.lstrip().startswith(("{", "```")):  # after an answer, a tag may be a quotation
        return reply
    end, depth, block = 0, 0, ""
    for tag in re.finditer(_THOUGHT_TAG, reply):
        name, step = tag["name"].lower(), -1 if tag["closes"] else 1
        if not depth:
            if end and (tag["closes"] or reply[end : tag.start()].strip()):
                break
            block = name
        if name == block:
            depth = max(0, depth + step)  # some models leave out the first opening tag
            end = end if depth else tag.end()
    return reply[end:]


def unfenced(text: str) -> str:
    """The text inside a Markdown code fence, if that is all there is, or else the text as it is."""
    fenced = re.fullmatch(_FENCED, text.strip()) if "```" in text else None
    return fenced[1] if fenced else text


def reasoning_of(fields: Mapping[str, Any]) -> str:
    """Why the seat voted as it did, under any of the three names for that."""
    return text_of(fields.get("reasoning") or fields.get("rationale") or fields.get("explanation"))


def confidence_of(fields: Mapping[str, Any]) -> Decimal:
    """The seat's confidence, from 0 to 1, under either name for it. Raises ValueError."""
    confidence = None
    for name in ("confidence", "confidence_score"):
        if name in fields:
            number = _number(fields[name])
            if number is None or not 0 <= number <= 1:
                raise ValueError(_wrong_value(fields, name, "a number from 0 to 1"))
            if confidence not in (None, number):
                raise ValueError("confidence and confidence_score disagree")
            confidence = number
    if confidence is None:
        expected = "confidence_score" if "verdict" in fields else "confidence"
        raise ValueError(f"{expected} is missing")
    return confidence


def cost_of(value: object) -> Decimal | None:
    """A value as dollars, or None if it is no plausible cost."""
    number = _number(value)
    return number if number is not None and 0 <= number <= _MOST_DOLLARS else None


def text_of(value: object) -> str:
    """A value as text that can be stored. JSON can spell half a surrogate pair, which cannot."""
    text = "" if value is None else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _json_object(text: str) -> dict[str, Any]:
    text = text.lstrip("\ufeff").strip()
    if not text:
        raise ValueError("the reply is empty")
    try:
        document = strict_json.loads(unfenced(text))
    except ValueError as error:
        raise ValueError(f"the reply is not one JSON object and nothing else ({error})") from None
    if not isinstance(document, dict):
        raise ValueError("the reply is JSON, but not an object")
    return document


def _require_readable_vetoes(fields: Mapping[str, Any]) -> None:
    veto = word_of(fields.get("kill_gate_result"))
    if veto not in ("CLEAR", "TRIGGERED") and (veto is not None or "vote" in fields):
        raise ValueError(_wrong_value(fields, "kill_gate_result", "CLEAR or TRIGGERED"))
    if not isinstance(fields.get("self_halt"), bool | None):
        raise ValueError(_wrong_value(fields, "self_halt", "true or false"))


def _decision(fields: Mapping[str, Any]) -> bool:
    """Whether the seat said yes."""
    decisions = set()
    for name, (yes, no) in _DECISIONS.items():
        if name in fields:
            word = word_of(fields[name])
            if word not in (yes, no):
                raise ValueError(_wrong_value(fields, name, f"{yes} or {no}"))
            decisions.add(word == yes)
    if not decisions:
        raise ValueError("it has neither vote nor verdict")
    if len(decisions) > 1:
        raise ValueError("vote and verdict disagree")
    return decisions.pop()


def _number(value: object) -> Decimal | None:
    """A value as an exact number, or None if it is not a number or is absurdly large or small."""
    if isinstance(value, float):
        number = Decimal(float.__repr__(value))
    elif isinstance(value, (int, Decimal)) and not isinstance(value, bool):
        number = Decimal(value)
    else:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 400 else None


def _wrong_value(fields: Mapping[str, Any], name: str, wanted: str) -> str:
    if name not in fields:
        return f"{name} is missing"
    given = clipped(text_of(fields[name]), 60)
    if given and isinstance(fields[name], str):
        given = f'the text "{given}"'
    return f"{name} must be {wanted}, not {given or 'empty'}"


def _as_written(answer: Mapping[Any, Any], raw: str | None) -> str:
    if raw is not None:
        return text_of(raw)
    shown = (f"{json.dumps(str(key))}: {_as_json(value)}" for key, value in pairs_of(answer))
    return f"{{{', '.join(shown)}}}"


def _as_json(value: object) -> str:
    if isinstance(value, Decimal):
        return str(value)
    return json.dumps(value, default=str, skipkeys=True)
