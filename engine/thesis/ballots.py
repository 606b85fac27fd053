"""Read and count the A, B, C ballots on a thesis that failed its gate."""

from collections.abc import Mapping, Sequence
from typing import Any

from killgate.core.text import clipped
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
_TEXT_FIELDS = ("what_failed", "what_survives", "lesson", "intervention", "directive")
_LONGEST_TEXT = 2000


def cast(reader: Reader, gate: int) -> list[Ballot]:
    """The ballots that have been cast on a gate, oldest first."""
    return [record.read(Ballot) for record in reader.find(key=ballot_key(gate))]


def count(ballots: Sequence[Ballot], roster: Sequence[str]) -> Result:
    """The result of the ballots: A or B needs over half of the seats, and C needs all of them.

    Shares are of the whole roster, so a missing ballot never helps any choice.
    """
    by_seat = {ballot.seat: ballot.choice for ballot in reversed(ballots)}
    choices: list[str | None] = [by_seat.get(seat) for seat in roster]
    if choices and choices.count("C") == len(choices):
        return "kill"
    for choice in ("A", "B"):
        if 2 * choices.count(choice) > len(choices):
            return RESULTS[choice]
    return "waiting"


def needs_person(ballots: Sequence[Ballot]) -> bool:
    """Whether most of the seats that chose A say that their intervention needs a person."""
    asks = [ballot.needs_person for ballot in ballots if ballot.choice == "A"]
    return 2 * sum(asks) > len(asks)


def score(ballots: Sequence[Ballot], roster: Sequence[str]) -> str:
    """The count in words, such as "A 2, B 1, C 0, missing 1"."""
    choices: list[str] = [ballot.choice for ballot in ballots if ballot.choice]
    counts = [f"{choice} {choices.count(choice)}" for choice in CHOICES]
    invalid = [ballot for ballot in ballots if ballot.fault == "invalid"]
    missing = len(roster) - len(choices) - len(invalid)
    if missing > 0:
        counts.append(f"missing {missing}")
    if invalid:
        counts.append(f"invalid {len(invalid)}, as in: {invalid[0].problem[:80]}")
    return ", ".join(counts)


def from_reply(seat: str, reply: str) -> Ballot:
    """Read a seat's text as a ballot. Text that is no ballot gives an invalid one."""
    try:
        return from_answer(seat, parsing.sole_object(reply))
    except ValueError as error:
        return Ballot(seat, fault="invalid", problem=str(error), raw=reply)


def from_answer(seat: str, answer: Mapping[Any, Any]) -> Ballot:
    """Read an object as a ballot. Raises ValueError if it is not one."""
    fields = vote_keys.fields_of(answer)
    choice: Any = parsing.text_of(fields.get("choice")).strip().upper()
    if choice not in CHOICES:
        raise ValueError(f"choice must be A, B or C, not {choice[:40] or 'empty'}")
    if not isinstance(fields.get("needs_person"), bool | None):
        raise ValueError("needs_person must be true or false")
    has_confidence = "confidence" in fields or "confidence_score" in fields
    texts: dict[str, Any] = {
        name: clipped(parsing.text_of(fields.get(name)).strip(), _LONGEST_TEXT)
        for name in _TEXT_FIELDS
    }
    return Ballot(
        seat=seat,
        choice=choice,
        confidence=parsing.confidence_of(fields) if has_confidence else None,
        reasoning=parsing.reasoning_of(fields),
        needs_person=fields.get("needs_person") is True,
        cost_usd=parsing.cost_of(fields.get("cost_usd")),
        **texts,
    )
