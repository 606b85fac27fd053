"""The A, B, C ballot on a thesis that failed its gate."""

from collections.abc import Mapping, Sequence
from typing import Any

from killgate.engine.council import parsing, vote_keys
from killgate.engine.records.theses import Result
from killgate.engine.records.verdicts import Ballot, ballot_key
from killgate.store.reader import Reader

CHOICES = {
    "A": "keep the thesis for another window, with an intervention",
    "B": "pivot: close the thesis",
    "C": "kill: stop the scope",
}
RESULTS: dict[str, Result] = {"A": "floor", "B": "pivot", "C": "kill"}
_WORDS = ("what_failed", "what_survives", "lesson", "intervention", "directive")
_LONGEST = 2000


def cast(reader: Reader, gate: int) -> list[Ballot]:
    return [record.read(Ballot) for record in reader.find(key=ballot_key(gate))]


def count(ballots: Sequence[Ballot], roster: Sequence[str]) -> Result:
    """Shares are of the whole roster, so a missing ballot never helps any choice."""
    by_seat = {ballot.seat: ballot.choice for ballot in reversed(ballots)}
    choices: list[str | None] = [by_seat.get(seat) for seat in roster]
    if choices and choices.count("C") == len(choices):
        return "kill"
    winner = next((c for c in "AB" if 2 * choices.count(c) > len(choices)), None)
    return RESULTS[winner] if winner else "waiting"


def needs_person(ballots: Sequence[Ballot]) -> bool:
    asks = [ballot.needs_person for ballot in ballots if ballot.choice == "A"]
    return 2 * sum(asks) > len(asks)


def score(ballots: Sequence[Ballot], roster: Sequence[str]) -> str:
    choices = [ballot.choice for ballot in ballots if ballot.choice]
    counts = [f"{choice} {sum(c == choice for c in choices)}" for choice in CHOICES]
    invalid = [ballot for ballot in ballots if ballot.fault == "invalid"]
    missing = len(roster) - len(choices) - len(invalid)
    counts += [f"missing {missing}"] if missing > 0 else []
    counts += [f"invalid {len(invalid)}, as in: {invalid[0].problem[:80]}"] if invalid else []
    return ", ".join(counts)


def from_reply(seat: str, reply: str) -> Ballot:
    try:
        return from_answer(seat, parsing.sole_object(reply))
    except ValueError as error:
        return Ballot(seat, fault="invalid", problem=str(error), raw=reply)


def from_answer(seat: str, answer: Mapping[Any, Any]) -> Ballot:
    """Raises ValueError."""
    fields = vote_keys.fields_of(answer)
    choice: Any = parsing.text_of(fields.get("choice")).strip().upper()
    if choice not in CHOICES:
        raise ValueError(f"choice must be A, B or C, not {choice[:40] or 'empty'}")
    if not isinstance(fields.get("needs_person"), bool | None):
        raise ValueError("needs_person must be true or false")
    confident = "confidence" in fields or "confidence_score" in fields
    words: dict[str, Any] = {n: parsing.text_of(fields.get(n)).strip()[:_LONGEST] for n in _WORDS}
    return Ballot(
        seat,
        choice,
        parsing.confidence_of(fields) if confident else None,
        parsing.reasoning_of(fields),
        needs_person=fields.get("needs_person") is True,
        cost_usd=parsing.cost_of(fields.get("cost_usd")),
        **words,
    )
