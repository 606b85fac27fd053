"""Read a vote's keys however they are spelt, for replies, handed-in votes, ballots and imports."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from killgate.engine.parsing import strict_json

TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_COMPOUND_NAMES = (
    "blocking_model",
    "confidence_score",
    "cost_usd",
    "cycle_id",
    "halt_reason",
    "kill_gate_result",
    "latency_ms",
    "model_id",
    "needs_person",
    "self_halt",
    "tokens_in",
    "tokens_out",
    "what_failed",
    "what_survives",
)
_WITHOUT_UNDERSCORES = {name.replace("_", ""): name for name in (*_COMPOUND_NAMES, "timestamp")}


class Vetoes(NamedTuple):
    """The two things in a vote that halt whatever else it says."""

    triggered: bool
    self_halt: bool


@lru_cache(maxsize=256)
def name_of(key: str) -> str:
    """The usual spelling of a key: `Model ID`, `modelId` and `MODELID` are all `model_id`."""
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", key).strip("_").lower()
    return _WITHOUT_UNDERSCORES.get(name.replace("_", ""), name)


def pairs_of(answer: Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    """Every key and value as written, including those of a key that JSON gave twice."""
    return answer.pairs if isinstance(answer, strict_json.Repeated) else answer.items()


def fields_of(answer: Mapping[Any, Any]) -> dict[str, Any]:
    """The answer under the usual spellings. Raises ValueError if two of one key disagree."""
    fields: dict[str, Any] = {}
    for key, value in pairs_of(answer):
        name = name_of(str(key))
        if name in fields and repr(word_of(fields[name])) != repr(word_of(value)):
            raise ValueError(f"{name[:60]} is given twice, with different values")
        fields[name] = value
    return fields


def values_of(answer: Mapping[Any, Any], name: str) -> list[Any]:
    """What the answer holds under any spelling of one key."""
    return [value for key, value in pairs_of(answer) if name_of(str(key)) == name]


def word_of(value: object) -> object:
    """Text stripped and in upper case, for comparing. Any other value is left as it is."""
    return value.strip().upper() if isinstance(value, str) else value


def vetoes_in(answer: Mapping[Any, Any]) -> Vetoes:
    """Find a veto however its key is spelt, and however deep it is nested.

    `{"checks": {"killGate": {"result": "TRIGGERED"}}}` is one. A nested object that names another
    seat is a quotation of that seat's vote, and is passed over.
    """
    triggered = self_halt = False
    seen = {id(answer)}  # a dictionary that is handed in from Python may contain itself
    to_visit = [
        (str(key), value, False)
        for key, value in pairs_of(answer)
        if not isinstance(value, (str, float)) or _may_name_a_veto(str(key))
    ]
    own_names = values_of(answer, "model_id") if to_visit else []
    while to_visit:
        key, value, under_gate = to_visit.pop()
        name = name_of(key)
        under_gate = under_gate or _names_the_gate(name)
        if isinstance(value, (str, int)):
            if under_gate:
                triggered |= word_of(value) == "TRIGGERED"
                triggered |= name.endswith("triggered") and _is_true(value)
            self_halt |= name == "self_halt" and _is_true(value)
        elif isinstance(value, (list, tuple, Mapping)) and id(value) not in seen:
            seen.add(id(value))
            if not isinstance(value, Mapping):
                to_visit += [(key, item, under_gate) for item in value]
            elif all(seat in own_names for seat in values_of(value, "model_id")):
                to_visit += [(str(inner), item, under_gate) for inner, item in pairs_of(value)]
    return Vetoes(triggered, self_halt)


def require_no_stray_veto(wrapper: Mapping[str, Any], votes: Iterable[object]) -> None:
    """Raises ValueError if an object that lists votes has a veto that none of them has."""
    listed = (vote for vote in votes if isinstance(vote, Mapping))
    if _has_veto(wrapper) and not any(map(_has_veto, listed)):
        raise ValueError("a veto stands beside the list of votes. Put it in a seat's vote")


@lru_cache(maxsize=256)
def _may_name_a_veto(key: str) -> bool:
    return name_of(key) == "self_halt" or _names_the_gate(name_of(key))


def _names_the_gate(name: str) -> bool:
    return "killgate" in name.replace("_", "")


def _has_veto(answer: Mapping[Any, Any]) -> bool:
    vetoes = vetoes_in(answer)
    return vetoes.triggered or vetoes.self_halt


def _is_true(value: object) -> bool:
    return TRUTHS.get(str(value).strip().lower(), False)
