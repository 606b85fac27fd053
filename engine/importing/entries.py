"""From a row's fields to the records that it stands for."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from killgate.engine.council import parsing
from killgate.engine.council.parsing import text_of
from killgate.engine.council.votes import Vote
from killgate.engine.deciding.records import Halt
from killgate.engine.importing.batches import HIGHEST_CYCLE
from killgate.engine.importing.formats import column_name
from killgate.engine.reading import numbers, strict_json, times
from killgate.engine.sre import records as sre
from killgate.engine.sre.settings import SIGNALS
from killgate.lever.errors import KillgateError
from killgate.store.record import stamp

Imported = Vote | Halt | sre.Health | sre.Fix
_NUMBERS = ("confidence", "confidence_score", "cost_usd")
_COUNTS = ("latency_ms", "tokens_in", "tokens_out")
_COLUMNS = frozenset(
    (*SIGNALS, *_NUMBERS, "cycle", "cycle_id", "timestamp", "model_id", "vote", "verdict")
) | {"kill_gate_result", "halt_reason", "blocking_model", "type", "trigger"}
_USUAL = _COLUMNS | {*_COUNTS, "reasoning", "rationale", "self_halt"}  # need no respelling
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LONGEST_SEAT = 100
_GROUPED = r"([1-9][0-9]{0,2})[,.]([0-9]{3})"  # in a whole number, the mark can only group


class Entry(msgspec.Struct, gc=False):
    body: Imported
    cycle: int | None
    at: float | None
    fingerprint: int
    problem: str = ""  # of a vote that can be kept as invalid


def is_column(name: str) -> bool:
    return name in _COLUMNS


def named(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(fields, strict_json.Repeated):
        raise KillgateError(f"{text_of(fields.key)[:60]} is given twice.")
    if _USUAL.issuperset(fields):
        return fields
    found = dict(zip(map(column_name, fields), fields.values(), strict=True))
    if len(found) < len(fields):
        names = list(map(column_name, fields))
        raise KillgateError(f"{max(found, key=names[:1000].count)[:60]} is given twice.")
    return found


class Translator:
    """Raises KillgateError for a row that cannot be understood."""

    def __init__(
        self, thresholds: sre.Thresholds, day_first: bool | None, zone: tzinfo | None
    ) -> None:
        self.thresholds = thresholds
        self.day_first = day_first
        self._zone = zone
        self.assumed_utc = False

    def entries(self, written: dict[str, Any]) -> Iterator[Entry]:
        fields = named(written)
        # Truth is asked first, as comparing a Decimal with anything else is slow.
        given = {name: v for name, v in fields.items() if v or v not in (None, "")}
        if isinstance(votes := given.get("votes"), list) and votes:
            shared = {
                name: given[name] for name in ("cycle", "cycle_id", "timestamp") if name in given
            }
            for vote in votes:
                if not isinstance(vote, dict):
                    raise KillgateError("each of its votes must be an object.")
                yield from self.entries(shared | named(vote))
            return
        cycle, clock = _cycle(given), self._time(given.get("timestamp"))
        at = unzoned = None
        if clock and clock.tzinfo:
            at = unzoned = clock.timestamp()
        elif clock:
            self.assumed_utc |= self._zone is None
            at, unzoned = (clock.replace(tzinfo=z).timestamp() for z in (self._zone or UTC, UTC))
        body, problem = self._body(fields, given, cycle, None if at is None else stamp(at))
        yield Entry(body, cycle, at, _fingerprint(body, cycle, unzoned), problem)

    def _body(
        self, fields: dict[str, Any], given: dict[str, Any], cycle: int | None, when: str | None
    ) -> tuple[Imported, str]:
        if "vote" in given or "verdict" in given:
            _required(cycle)
            return _vote(given, when)
        if "halt_reason" in given or "blocking_model" in given:
            reason, seat = (text_of(given.get(name)) for name in ("halt_reason", "blocking_model"))
            text = text_of(given.get("text") or given.get("action"))
            return Halt(
                reason, seat[:_LONGEST_SEAT], _required(cycle), _cost(given), text, when
            ), ""
        if "type" in given and "trigger" in given:
            return sre.Fix(text_of(given["type"]), text_of(given["trigger"]), cycle, when), ""
        if not given.keys().isdisjoint(SIGNALS):
            return sre.from_report(fields, self.thresholds, cycle=cycle, timestamp=when), ""
        if "model_id" in given and cycle is not None:
            return _vote(given, when)  # an invalid one
        raise KillgateError(
            "it is no vote (model_id with vote or verdict), health check (such as loop_lag), "
            "fix (type and trigger) or halt (halt_reason)."
        )

    def _time(self, value: object) -> datetime | None:
        if value is None:
            return None
        text = str(value).strip()
        if (shown := times.day_comes_first(text)) is not None:
            if self.day_first not in (None, shown):
                order = "day" if self.day_first else "month"
                raise KillgateError(
                    f"timestamp {text!r} does not put the {order} first, as others do."
                )
            self.day_first = shown
        return times.saved(text, self.day_first)


def _fingerprint(body: Imported, cycle: int | None, at: float | None) -> int:
    """Of the meaning, so that a row is known however it is saved, and whatever the settings."""
    content: tuple[object, ...]
    if isinstance(body, Vote):
        amounts = [_rough(body.confidence), _rough(body.cost_usd)]
        content = (body.seat, body.word, body.proceed, body.reasoning, body.problem, amounts)
    elif isinstance(body, Halt):
        content = (body.halt_reason, body.blocking_model, body.text, _rough(body.cost_usd))
    elif isinstance(body, sre.Fix):
        content = (body.type, body.trigger)
    else:
        content = tuple((n, body.signals[n].value) for n in SIGNALS if n in body.signals)
    packed = msgspec.msgpack.encode((body.kind, cycle, at, content))
    return int.from_bytes(blake2b(packed, digest_size=8).digest(), signed=True)


def _rough(number: Decimal | None) -> float | None:
    return None if number is None else float(number)


def _vote(given: dict[str, Any], when: str | None) -> tuple[Vote, str]:
    seat = text_of(given.get("model_id")).strip()[:_LONGEST_SEAT]
    if not seat:
        raise KillgateError("the vote has no model_id.")
    unreadable = ""
    for name in _NUMBERS[:2]:
        try:
            if isinstance(given.get(name), str):
                given[name] = _number(given, name)
        except KillgateError as error:
            unreadable = str(error)
    if isinstance(truth := given.get("self_halt"), str):
        given["self_halt"] = _TRUTHS.get(truth.lower(), truth)
    given["cost_usd"], given["timestamp"] = _cost(given), when
    vote = parsing.vote_from(seat, given)
    if counts := {name: _whole(given, name) for name in _COUNTS if name in given}:
        vote = replace(vote, **counts)
    return vote, unreadable or (vote.problem and f"{vote.problem}.")


def _cycle(given: Mapping[str, Any]) -> int | None:
    found = {_whole(given, name) for name in ("cycle", "cycle_id") if name in given}
    if len(found) > 1:
        raise KillgateError("cycle and cycle_id disagree.")
    return found.pop() if found else None


def _required(cycle: int | None) -> int:
    if cycle is None:
        raise KillgateError("it has neither cycle nor cycle_id.")
    return cycle


def _cost(given: Mapping[str, Any]) -> Decimal | None:
    if "cost_usd" not in given:
        return None
    value = given["cost_usd"]
    cost = parsing.cost_of(_number(given, "cost_usd") if isinstance(value, str) else value)
    if cost is None:
        raise KillgateError(f"cost_usd must be dollars from 0 up, not {text_of(value)[:60]}.")
    return cost


def _whole(given: Mapping[str, Any], name: str) -> int:
    value = given[name]
    if type(value) is int:
        number: int | Decimal = value
    elif name == "latency_ms":
        number = round(_number(given, name))
    elif isinstance(value, str) and (grouped := re.fullmatch(_GROUPED, value)):
        if value.endswith(".000"):
            raise KillgateError(f"{name}: {value!r} is ambiguous. Write it with digits alone.")
        number = int(grouped[1] + grouped[2])
    else:
        number = _number(given, name)
    if not 0 <= number <= HIGHEST_CYCLE or number % 1:
        raise KillgateError(f"{name} must be a whole number from 0 up, not {text_of(value)[:60]}.")
    return int(number)


def _number(given: Mapping[str, Any], name: str) -> Decimal:
    text = str(given[name])
    if len(text) < 40 and text.isascii() and text.replace(".", "", 1).isdigit():
        return Decimal(text)
    try:
        return numbers.parse(text)
    except KillgateError as error:
        raise KillgateError(f"{name}: {error}") from None
