"""From a row's fields to the records that it stands for."""

from datetime import UTC, tzinfo
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine.council import parsing, vote_keys
from killgate.engine.council.parsing import text_of
from killgate.engine.importer import fields
from killgate.engine.parsing import strict_json, times
from killgate.engine.records import health
from killgate.engine.records.decisions import Halt
from killgate.engine.records.health import SIGNALS
from killgate.engine.records.votes import Vote
from killgate.engine.watch import reports
from killgate.store.record import stamp

Imported = Vote | Halt | health.Health | health.Fix
_CONFIDENCES = ("confidence", "confidence_score")
# What a vote says, as against what only accompanies it.
_STANCE = ("model_id", "vote", "verdict", *_CONFIDENCES, "kill_gate_result", "self_halt")
_COUNTS = ("latency_ms", "tokens_in", "tokens_out")
_CYCLES = ("cycle", "cycle_id")
_OTHERS = ("cost_usd", "halt_reason", "blocking_model", "type", "trigger")
# The names by which a CSV header is known.
COLUMNS = frozenset((*_STANCE, *_CYCLES, *fields.NAMES, *_OTHERS, *SIGNALS))
_USUAL = COLUMNS | {*_COUNTS, "reasoning", "rationale"}  # need no respelling
_LONGEST_SEAT = 100
_MOST_STANCES, _LONGEST_STANCE = 10_000, 300
_PACK = msgspec.msgpack.Encoder().encode


class Entry(msgspec.Struct, gc=False):
    body: Imported
    cycle: int | None
    at: float | None
    fingerprint: int
    problem: str = ""  # of a vote that can be kept as invalid


def named(written: dict[str, Any]) -> dict[str, Any]:
    """With each name in its one spelling."""
    if _USUAL.issuperset(written) and not isinstance(written, strict_json.Repeated):
        return written
    try:
        return vote_keys.fields_of(written)
    except ValueError as error:
        raise KillgateError(f"{error}.") from None


def unreadable_objection(written: dict[str, Any], problem: str) -> list[Entry]:
    """A bad row as an invalid vote, if it may be a no: without it, its cycle would look passed."""
    row = {vote_keys.name_of(key): value for key, value in written.items() if value != ""}
    if row.keys().isdisjoint(("vote", "verdict")):
        return []
    try:
        cycle, (vote, _) = fields.cycle(row), _read_vote(row)
    except KillgateError:
        return []
    try:
        named(written)
        if vote.word == "PASS":
            return []
    except KillgateError:
        pass  # of two spellings that disagree, either may be the no
    vetoes = vote_keys.vetoes_in(written)
    invalid = Vote(
        seat=vote.seat,
        triggered=vetoes.triggered,
        self_halt=vetoes.self_halt,
        reasoning=vote.reasoning,
        fault="invalid",
        problem=problem,
    )
    return (
        [] if cycle is None else [Entry(invalid, cycle, None, _fingerprint(invalid, cycle, None))]
    )


class Translator:
    """Raises KillgateError for a row that cannot be understood."""

    def __init__(self, day_first: bool | None, zone: tzinfo | None) -> None:
        self.thresholds = reports.Thresholds()
        self.day_first = day_first
        self.assumed_utc = False
        self._zone = zone
        self._stances: dict[str, Vote] = {}  # a log repeats a few, and reading one is slow

    def entries(self, written: dict[str, Any]) -> list[Entry]:
        row = named(written)
        # Truth is asked first, as comparing a Decimal with anything else is slow.
        given = {name: value for name, value in row.items() if value or value not in (None, "")}
        if isinstance(votes := given.get("votes"), list) and votes:
            return self._listed(given, votes)
        cycle, time = fields.cycle(given), fields.time_in(given)
        at, unzoned = self._times(time) if time else (None, None)
        body, problem = self._body(row, given, cycle, None if at is None else stamp(at))
        return [Entry(body, cycle, at, _fingerprint(body, cycle, unzoned), problem)]

    def _listed(self, given: dict[str, Any], votes: list[Any]) -> list[Entry]:
        """The votes that one object lists share its cycle and its time."""
        if not all(isinstance(vote, dict) for vote in votes):
            raise KillgateError("each of its votes must be an object.")
        beside = {name: value for name, value in given.items() if name != "votes"}
        try:
            vote_keys.require_no_stray_veto(beside, votes)
        except ValueError as error:
            raise KillgateError(f"{error}.") from None
        shared = {name: given[name] for name in _CYCLES if name in given}
        time, found = fields.time_in(beside), []
        for vote in map(named, votes):
            found += self.entries(shared | vote | {"timestamp": fields.time_in(vote) or time})
        if "halt_reason" in beside or "blocking_model" in beside:
            found += self.entries({k: v for k, v in beside.items() if k not in _STANCE})
        return found

    def _body(
        self, row: dict[str, Any], given: dict[str, Any], cycle: int | None, when: str | None
    ) -> tuple[Imported, str]:
        if "vote" in given or "verdict" in given:
            _require(cycle)
            return self._vote(given, when)
        if "halt_reason" in given or "blocking_model" in given:
            _require(cycle)
            return _halt(given, cycle, when), ""
        if "type" in given and "trigger" in given:
            return health.Fix(text_of(given["type"]), text_of(given["trigger"]), cycle, when), ""
        if not given.keys().isdisjoint(SIGNALS):
            return reports.from_report(row, self.thresholds, cycle=cycle, timestamp=when), ""
        if "model_id" in given and cycle is not None:
            return self._vote(given, when)  # an invalid one
        raise KillgateError(
            "it is no vote (model_id with vote or verdict), health check (such as loop_lag), "
            "fix (type and trigger) or halt (halt_reason)."
        )

    def _vote(self, given: dict[str, Any], when: str | None) -> tuple[Vote, str]:
        stance, problem = repr([*map(given.get, _STANCE), *vote_keys.vetoes_in(given)]), ""
        if (vote := self._stances.get(stance)) is None:
            vote, problem = _read_vote(given)
            has_room = len(self._stances) < _MOST_STANCES and len(stance) < _LONGEST_STANCE
            if has_room and not problem:
                self._stances[stance] = replace(vote, reasoning="")
        reasoning = parsing.reasoning_of(given)
        vote = replace(vote, reasoning=reasoning, cost_usd=fields.cost(given), timestamp=when)
        for name in _COUNTS:
            if name in given:
                vote = replace(vote, **{name: fields.whole(given, name)})
        return vote, problem

    def _times(self, text: str) -> tuple[float, float]:
        """As it is meant, and as it would be read with no zone given."""
        if (shown := times.day_comes_first(text)) is not None:
            if self.day_first not in (None, shown):
                order = "day" if self.day_first else "month"
                raise KillgateError(
                    f"timestamp {text!r} does not put the {order} first, as others do."
                )
            self.day_first = shown
        clock = times.saved(text, self.day_first)
        if clock.tzinfo:
            return (at := clock.timestamp()), at
        self.assumed_utc |= self._zone is None
        in_utc = clock.replace(tzinfo=UTC).timestamp()
        return clock.replace(tzinfo=self._zone).timestamp() if self._zone else in_utc, in_utc


def _read_vote(given: dict[str, Any]) -> tuple[Vote, str]:
    """And what makes it invalid, if anything does."""
    seat = text_of(given.get("model_id")).strip()[:_LONGEST_SEAT]
    if not seat:
        raise KillgateError("the vote has no model_id.")
    typed, unreadable = dict(given), ""
    for name in _CONFIDENCES:
        try:
            if isinstance(given.get(name), str):
                typed[name] = fields.number(name, given[name])
        except KillgateError as error:
            unreadable = str(error)
    if isinstance(truth := given.get("self_halt"), str):
        typed["self_halt"] = vote_keys.TRUTHS.get(truth.lower(), truth)
    vote = parsing.vote_from(seat, typed)
    return vote, unreadable or vote.problem


def _halt(given: dict[str, Any], cycle: int | None, when: str | None) -> Halt:
    return Halt(
        halt_reason=text_of(given.get("halt_reason")),
        blocking_model=text_of(given.get("blocking_model"))[:_LONGEST_SEAT],
        cycle_id=cycle,
        cost_usd=fields.cost(given),
        text=text_of(given.get("text") or given.get("action")),
        timestamp=when,
    )


def _require(cycle: int | None) -> None:
    if cycle is None:
        raise KillgateError("it has neither cycle nor cycle_id.")


def undated_fingerprint(entry: Entry) -> int:
    """What the same row is known by, if it was imported without its time."""
    return _fingerprint(entry.body, entry.cycle, None)


def _fingerprint(body: Imported, cycle: int | None, at: float | None) -> int:
    """Of the meaning, so that a row is known however it is saved, and whatever the settings.

    Ledgers hold these, so the recipe must not change.
    """
    content: tuple[object, ...]
    if isinstance(body, Vote):
        amounts = [None if n is None else float(n) for n in (body.confidence, body.cost_usd)]
        content = (body.seat, body.word, body.proceed, body.reasoning, body.problem, amounts)
    elif isinstance(body, Halt):
        cost = None if body.cost_usd is None else float(body.cost_usd)
        content = (body.halt_reason, body.blocking_model, body.text, cost)
    elif isinstance(body, health.Fix):
        content = (body.type, body.trigger)
    else:
        content = tuple((n, body.signals[n].value) for n in SIGNALS if n in body.signals)
    packed = _PACK((body.kind, cycle, at, content))
    return int.from_bytes(blake2b(packed, digest_size=8).digest(), signed=True)
