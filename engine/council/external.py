"""Answers that are handed in for `external` seats, matched by `model_id`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.text import clipped
from killgate.engine.council import vote_keys
from killgate.engine.council.parsing import text_of, unfenced, vote_from
from killgate.engine.parsing import limits, strict_json
from killgate.engine.policy.settings import Council
from killgate.engine.records.votes import Vote

Answers = Sequence[Mapping[str, Any]]
_LISTS = ("votes", "ballots")


class ExternalVote(Struct, frozen=True):
    seat: str
    answer: Mapping[str, Any]
    problem: str = ""  # why it cannot count

    def as_vote(self, proposal: int) -> Vote:
        vote = vote_from(self.seat, self.answer, proposal=proposal)
        return replace(vote, fault="invalid", problem=self.problem) if self.problem else vote


def read_file(path: Path) -> Answers:
    """A JSON array, an object with such an array under `votes`, or JSON Lines."""
    text = unfenced(limits.read_text(path))
    try:
        found = strict_json.loads(text)
    except ValueError as whole:
        try:
            found = [strict_json.loads(line) for line in text.split("\n") if line.strip()]
        except ValueError:
            raise KillgateError(f"{path}: this is not JSON: {whole}.") from None
    if isinstance(found, dict):
        found = _listed_in(found, path)
    if not (isinstance(found, list) and found):
        raise KillgateError(f"{path}: expected a list of objects, one for each external seat.")
    return found


def match(answers: Answers, council: Council) -> list[ExternalVote]:
    """An answer from a stranger, or a seat's second, is kept with a problem, and so halts."""
    if len(answers) > 2 * limits.MAX_SEATS:
        raise KillgateError(f"{len(answers)} votes were handed in; a council has at most 32 seats.")
    if answers and not council.seats:
        raise KillgateError(
            "Votes were handed in, but the applied policy has no seats. Add seats with "
            'provider = "external" to killgate.toml, and run `killgate apply`.'
        )
    seats = {seat.name.casefold(): seat for seat in council.seats}
    matched: list[ExternalVote] = []
    heard = set()
    for place, answer in enumerate(answers, 1):
        name = _model_id(answer, place)
        seat = seats.get(name.casefold())
        if seat is None:
            matched.append(
                ExternalVote(clipped(text_of(name), 100), answer, "model_id is not on the roster")
            )
        elif seat.provider != "external":
            raise KillgateError(
                f"A vote was handed in for {seat.name}, a seat that killgate asks itself "
                f'({seat.provider}). Only provider = "external" takes votes from outside.'
            )
        else:
            twice = "this model_id voted more than once" if seat.name in heard else ""
            matched.append(ExternalVote(seat.name, answer, twice))
            heard.add(seat.name)
    return matched


def _listed_in(found: dict[str, Any], path: Path) -> object:
    """An object that names a seat is that seat's answer, whatever others it may quote."""
    lists = [(name, one) for name in _LISTS for one in vote_keys.values_of(found, name)]
    if not lists or vote_keys.values_of(found, "model_id"):
        return [found]
    if len(lists) > 1:
        raise KillgateError(f"{path}: it has more than one list: {lists[0][0]} and {lists[1][0]}.")
    [(_, listed)] = lists
    try:
        vote_keys.require_no_stray_veto(found, listed if isinstance(listed, list) else ())
    except ValueError as error:
        raise KillgateError(f"{path}: {error}.") from None
    return listed


def _model_id(answer: object, place: int) -> str:
    if not isinstance(answer, (dict, Mapping)):
        raise KillgateError(f"Vote {place} of those handed in is not an object.")
    name = next(iter(vote_keys.values_of(answer, "model_id")), None)
    if not (isinstance(name, str) and name.strip()):
        raise KillgateError(f"Vote {place} of those handed in has no model_id to name its seat.")
    if sum(len(value) for value in answer.values() if isinstance(value, str)) > limits.MAX_BYTES:
        raise KillgateError(f"Vote {place} of those handed in is over the limit of 1 MB.")
    return name.strip()
