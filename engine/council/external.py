"""Read the answers that are handed in for `external` seats, and match each to its seat."""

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
_LIST_KEYS = ("votes", "ballots")


class ExternalVote(Struct, frozen=True):
    """An answer that was handed in, with the seat that its `model_id` names."""

    seat: str
    answer: Mapping[str, Any]
    problem: str = ""  # why it cannot count

    def as_vote(self, proposal: int) -> Vote:
        """The answer as a vote on a proposal. One with a problem is invalid, and so halts."""
        vote = vote_from(self.seat, self.answer, proposal=proposal)
        return replace(vote, fault="invalid", problem=self.problem) if self.problem else vote


def read_file(path: Path) -> Answers:
    """Read answers from a JSON array, an object with an array under `votes`, or JSON Lines."""
    text = unfenced(limits.read_text(path))
    try:
        document = strict_json.loads(text)
    except ValueError as error:
        try:
            document = [strict_json.loads(line) for line in text.split("\n") if line.strip()]
        except ValueError:
            raise KillgateError(f"{path}: this is not JSON: {error}.") from None
    if isinstance(document, dict):
        document = _listed_in(document, path)
    if not (isinstance(document, list) and document):
        raise KillgateError(f"{path}: expected a list of objects, one for each external seat.")
    return document


def match(answers: Answers, council: Council) -> list[ExternalVote]:
    """Match answers to the council's external seats by `model_id`.

    An answer from no known seat, or a seat's second answer, is kept and marked with a problem.
    """
    if len(answers) > 2 * limits.MAX_SEATS:
        raise KillgateError(f"{len(answers)} votes were handed in; a council has at most 32 seats.")
    if answers and not council.seats:
        raise KillgateError(
            "Votes were handed in, but the applied policy has no seats. Add seats with "
            'provider = "external" to killgate.toml, and run `killgate apply`.'
        )
    seats = {seat.name.casefold(): seat for seat in council.seats}
    matched: list[ExternalVote] = []
    voted = set()
    for place, answer in enumerate(answers, 1):
        name = _model_id(answer, place)
        seat = seats.get(name.casefold())
        if seat is None:
            stranger = clipped(text_of(name), 100)
            matched.append(ExternalVote(stranger, answer, "model_id is not on the roster"))
        elif seat.provider != "external":
            raise KillgateError(
                f"A vote was handed in for {seat.name}, a seat that killgate asks itself "
                f'({seat.provider}). Only provider = "external" takes votes from outside.'
            )
        else:
            problem = "this model_id voted more than once" if seat.name in voted else ""
            matched.append(ExternalVote(seat.name, answer, problem))
            voted.add(seat.name)
    return matched


def _listed_in(document: dict[str, Any], path: Path) -> object:
    """The answers in an object. One that names a seat is one answer, whatever others it quotes."""
    lists = [(key, value) for key in _LIST_KEYS for value in vote_keys.values_of(document, key)]
    if not lists or vote_keys.values_of(document, "model_id"):
        return [document]
    if len(lists) > 1:
        raise KillgateError(f"{path}: it has more than one list: {lists[0][0]} and {lists[1][0]}.")
    [(_, listed)] = lists
    try:
        vote_keys.require_no_stray_veto(document, listed if isinstance(listed, list) else ())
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
