"""Turn a row's fields into the records that it stands for: votes, halts, health checks or fixes."""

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
# A vote's stance: the fields that say who voted and how, without its reasons, cost or time.
_STANCE = ("model_id", "vote", "verdict", *_CONFIDENCES, "kill_gate_result", "self_halt")
_COUNTS = ("latency_ms", "tokens_in", "tokens_out")
_CYCLES = ("cycle", "cycle_id")
_OTHER_NAMES = ("cost_usd", "halt_reason", "blocking_model", "type", "trigger")
# The names by which a CSV header is known.
COLUMNS = frozenset((*_STANCE, *_CYCLES, *fields.TIME_NAMES, *_OTHER_NAMES, *SIGNALS))
_USUAL_NAMES = COLUMNS | {*_COUNTS, "reasoning", "rationale"}  # need no respelling
_NESTED = frozenset((dict, list, strict_json.Repeated))
_LONGEST_SEAT = 100
_MOST_STANCES, _LONGEST_STANCE = 10_000, 300
_PACK = msgspec.msgpack.Encoder().encode


class Entry(msgspec.Struct, gc=False):
    """One record to import, with its cycle, its time and the fingerprint that identifies it."""

    body: Imported
    cycle: int | None
    at: float | None
    fingerprint: int
    problem: str = ""  # what makes a vote invalid, if it can still be kept


class Translator:
    """Turns the rows of one file into entries, and learns on the way how it writes dates."""

    def __init__(self, day_first: bool | None, zone: tzinfo | None) -> None:
        self.thresholds = reports.Thresholds()
        self.day_first = day_first
        self.assumed_utc = False
        self._zone = zone
        self._votes_by_stance: dict[str, Vote] = {}  # a cache: logs repeat a few stances

    def entries(self, written: dict[str, Any]) -> list[Entry]:
        """The entries for one row. Raises KillgateError if it cannot be understood."""
        row = respelled(written)
        # Leave out the empty fields. `value or` comes first, as comparing a Decimal is slow.
        given = {name: value for name, value in row.items() if value or value not in (None, "")}
        votes = given.get("votes")
        if votes and isinstance(votes, list):
            return self._listed_votes(given, votes)
        # In a row of the usual fields, no time or veto can be hidden, so none is searched for.
        is_usual = _USUAL_NAMES.issuperset(given) and _NESTED.isdisjoint(map(type, given.values()))
        cycle = fields.cycle(given)
        time = fields.named_time(given) if is_usual else fields.time_in(given)
        at, at_in_utc = self._parse_time(time) if time else (None, None)
        when = None if at is None else stamp(at)
        body: Imported
        if "vote" in given or "verdict" in given:
            _require_cycle(cycle)
            body, problem = self._vote(given, when, is_usual=is_usual)
        else:
            body, problem = self._other_body(row, given, cycle, when)
        fingerprint = _fingerprint(body, cycle, at_in_utc)
        return [Entry(body, cycle, at, fingerprint=fingerprint, problem=problem)]

    def _listed_votes(self, given: dict[str, Any], votes: list[Any]) -> list[Entry]:
        """The entries for an object that lists votes, which share its cycle and its time."""
        if not all(isinstance(vote, dict) for vote in votes):
            raise KillgateError("each of its votes must be an object.")
        wrapper = {name: value for name, value in given.items() if name != "votes"}
        try:
            vote_keys.require_no_stray_veto(wrapper, votes)
        except ValueError as error:
            raise KillgateError(f"{error}.") from None
        shared = {name: given[name] for name in _CYCLES if name in given}
        time, entries = fields.time_in(wrapper), []
        for vote in map(respelled, votes):
            entries += self.entries(shared | vote | {"timestamp": fields.time_in(vote) or time})
        if "halt_reason" in wrapper or "blocking_model" in wrapper:
            halt = {name: value for name, value in wrapper.items() if name not in _STANCE}
            entries += self.entries(halt)
        return entries

    def _other_body(
        self, row: dict[str, Any], given: dict[str, Any], cycle: int | None, when: str | None
    ) -> tuple[Imported, str]:
        """The record for a row with no vote in it, and the problem if it should have had one."""
        if "halt_reason" in given or "blocking_model" in given:
            _require_cycle(cycle)
            return _halt(given, cycle, when), ""
        if "type" in given and "trigger" in given:
            return health.Fix(text_of(given["type"]), text_of(given["trigger"]), cycle, when), ""
        if not given.keys().isdisjoint(SIGNALS):
            return reports.from_report(row, self.thresholds, cycle=cycle, timestamp=when), ""
        if "model_id" in given and cycle is not None:
            return self._vote(given, when, is_usual=False)  # an invalid one
        raise KillgateError(
            "it is no vote (model_id with vote or verdict), health check (such as loop_lag), "
            "fix (type and trigger) or halt (halt_reason)."
        )

    def _vote(self, given: dict[str, Any], when: str | None, *, is_usual: bool) -> tuple[Vote, str]:
        vetoes = () if is_usual else vote_keys.vetoes_in(given)
        stance = repr([*map(given.get, _STANCE), *vetoes])
        vote, problem = self._votes_by_stance.get(stance), ""
        if vote is None:
            vote, problem = _read_vote(given)
            has_room = len(self._votes_by_stance) < _MOST_STANCES and len(stance) < _LONGEST_STANCE
            if has_room and not problem:
                self._votes_by_stance[stance] = replace(vote, reasoning="")
        reasoning = parsing.reasoning_of(given)
        vote = replace(vote, reasoning=reasoning, cost_usd=fields.cost(given), timestamp=when)
        for name in _COUNTS:
            if name in given:
                vote = replace(vote, **{name: fields.whole(given, name)})
        return vote, problem

    def _parse_time(self, text: str) -> tuple[float, float]:
        """A written time as it is meant, and as it would be read without `--zone`.

        The fingerprint uses the second, so that it does not depend on that option.
        """
        is_day_first = times.day_comes_first(text)
        if is_day_first is not None:
            if self.day_first not in (None, is_day_first):
                order = "day" if self.day_first else "month"
                raise KillgateError(
                    f"timestamp {text!r} does not put the {order} first, as others do."
                )
            self.day_first = is_day_first
        when = times.saved(text, self.day_first)
        if when.tzinfo:
            at = when.timestamp()
            return at, at
        self.assumed_utc |= self._zone is None
        in_utc = when.replace(tzinfo=UTC).timestamp()
        return when.replace(tzinfo=self._zone).timestamp() if self._zone else in_utc, in_utc


def respelled(written: dict[str, Any]) -> dict[str, Any]:
    """A row with each name in its usual spelling. Raises KillgateError if two disagree."""
    if _USUAL_NAMES.issuperset(written) and not isinstance(written, strict_json.Repeated):
        return written
    try:
        return vote_keys.fields_of(written)
    except ValueError as error:
        raise KillgateError(f"{error}.") from None


def unreadable_objection(written: dict[str, Any], problem: str) -> list[Entry]:
    """An invalid vote in place of a bad row that may be a no, or else nothing.

    If such a row were just left out, its cycle would look as if it had passed.
    """
    row = {vote_keys.name_of(key): value for key, value in written.items() if value != ""}
    if row.keys().isdisjoint(("vote", "verdict")):
        return []
    try:
        cycle = fields.cycle(row)
        vote, _ = _read_vote(row)
    except KillgateError:
        return []
    if cycle is None:
        return []
    try:
        respelled(written)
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
    return [Entry(invalid, cycle, at=None, fingerprint=_fingerprint(invalid, cycle, None))]


def undated_fingerprint(entry: Entry) -> int:
    """The fingerprint that an entry would have if it had been imported without its time."""
    return _fingerprint(entry.body, entry.cycle, None)


def _read_vote(given: dict[str, Any]) -> tuple[Vote, str]:
    """The vote in a row, and what makes it invalid, if anything does."""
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
    self_halt = given.get("self_halt")
    if isinstance(self_halt, str):
        typed["self_halt"] = vote_keys.TRUTHS.get(self_halt.lower(), self_halt)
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


def _require_cycle(cycle: int | None) -> None:
    if cycle is None:
        raise KillgateError("it has neither cycle nor cycle_id.")


def _fingerprint(body: Imported, cycle: int | None, at: float | None) -> int:
    """A hash of what a row means, so that it is known again however it is saved.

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
        content = tuple(
            (name, body.signals[name].value) for name in SIGNALS if name in body.signals
        )
    packed = _PACK((body.kind, cycle, at, content))
    return int.from_bytes(blake2b(packed, digest_size=8).digest(), signed=True)
