"""Judge past votes under another floor or roster. It calls no seat and writes nothing."""

from collections import Counter, deque
from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from killgate.engine.council.votes import Reason, judge, known_cost, only_unavailable, summary
from killgate.engine.history import cycles, rounds
from killgate.engine.history.rounds import Gatherer, Progress, Round, Status
from killgate.engine.moment import Moment
from killgate.engine.policy import model
from killgate.engine.reading import numbers
from killgate.lever.errors import KillgateError
from killgate.lever.text import one_line

_NO_SEATS = "no seat is left, so a person decides"


class Change(Struct, frozen=True):
    min_confidence: Decimal | None = None  # None: each ruling's own
    without: frozenset[str] = frozenset()  # case-folded

    @classmethod
    def of(cls, min_confidence: str | Decimal | None, without: Iterable[str] = ()) -> "Change":
        floor = numbers.parse(min_confidence) if isinstance(min_confidence, str) else min_confidence
        if floor is not None and not 0 <= floor <= 1:
            raise KillgateError(f"A confidence floor is from 0 to 1, like 0.80, not {floor}.")
        return cls(floor, frozenset(seat.strip().casefold() for seat in without))

    def keeps(self, seat: str) -> bool:
        return not self.without or seat.casefold() not in self.without

    def __str__(self) -> str:
        floor = [] if self.min_confidence is None else [f"with a floor of {self.min_confidence}"]
        seats = [f"without {', '.join(sorted(self.without))}"] if self.without else []
        return one_line(" and ".join(floor + seats) or "with no change")


class Rejudged(Struct, frozen=True):
    scope: str
    cycle: int
    was: Status
    would_be: Status
    why: str  # what would stop it, or else what did

    @property
    def flips(self) -> bool:
        return self.was != self.would_be


class Sweep(Struct, frozen=True):
    judged: int  # cycles that were authorised or halted
    halts_before: int
    halts_after: int
    newly_halted: int
    released: int
    to_a_person: int  # with no seat left
    objectors: tuple[tuple[str, int], ...]  # in the newly halted, the most frequent first
    saved_usd: Decimal | None  # what the dropped seats' votes cost
    flipped: tuple[Rejudged, ...]


def one_cycle(moment: Moment, scope: str, cycle: int, change: Change) -> Rejudged:
    held = Gatherer(moment.reader, scope).cycle(cycle)
    return _cycle(scope, cycle, held, change, moment.now)[0]


def sweep(
    moment: Moment,
    change: Change,
    scope: str | None = None,
    *,
    keep: int | None = None,
    progress: Progress = rounds.unwatched,
) -> Sweep:
    """`keep` limits the flips that are listed, to the last ones. All are counted."""
    reader = moment.reader
    seats = set(model.in_force(reader, moment.node).policy.council.roster)
    moves: Counter[tuple[Status, Status]] = Counter()
    objectors: Counter[str] = Counter()
    flipped: deque[Rejudged] = deque(maxlen=keep)
    saved: Decimal | None = None
    for name, number, held in rounds.survey(reader, cycles.require_scopes(reader, scope), progress):
        result, reasons = _cycle(name, number, held, change, moment.now)
        moves[result.was, result.would_be] += 1
        if result.flips:
            flipped.append(result)
            objectors.update({reason.seat for reason in reasons})
        for one in held if change.without else ():
            seats.update(one.roster, (r.seat for r in one.worked_out), (v.seat for v in one.votes))
            saved = known_cost(
                [saved, *(v.cost_usd for v in one.votes if not change.keeps(v.seat))]
            )
    _require_known(change, seats)
    return Sweep(
        judged=sum(count for (was, _), count in moves.items() if was in rounds.JUDGED),
        halts_before=sum(count for (was, _), count in moves.items() if was == "halted"),
        halts_after=sum(count for (_, now), count in moves.items() if now == "halted"),
        newly_halted=moves["authorized", "halted"],
        released=moves["halted", "authorized"],
        to_a_person=moves["authorized", "waiting"] + moves["halted", "waiting"],
        objectors=tuple((one_line(seat), count) for seat, count in objectors.most_common()),
        saved_usd=saved,
        flipped=tuple(flipped),
    )


def _cycle(
    scope: str, cycle: int, held: list[Round], change: Change, now: float
) -> tuple[Rejudged, list[Reason]]:
    was = rounds.status_of([one.status(now) for one in held])
    again = [_round(one, change, now) for one in held]
    would_be = rounds.status_of([status for status, _ in again])
    reasons = [reason for _, found in again for reason in found]
    if would_be == "waiting" != was:
        why = _NO_SEATS
    elif would_be == "authorized" != was:
        why = f"was: {summary(reason for one in held for reason in one.reasons)}"
    else:
        why = summary(reasons) if reasons else ""
    return Rejudged(scope, cycle, was, would_be, one_line(why)), reasons


def _round(one: Round, change: Change, now: float) -> tuple[Status, list[Reason]]:
    """A pause, a directive or a person's answer owes nothing to the votes, and stays as it was."""
    basis = one.ruling.basis if one.ruling else None
    if one.proposal and basis not in ("votes", "council_down"):
        return one.status(now), list(one.reasons)
    votes = [vote for vote in one.votes if change.keeps(vote.seat)]
    roster = [seat for seat in one.roster if change.keeps(seat)]
    floor = one.floor if change.min_confidence is None else change.min_confidence
    reasons = judge(votes, roster, floor)
    if one.halt:  # the source's word, where its votes do not show why
        shown = judge(one.votes, (), one.floor)
        reasons += [r for r in one.worked_out if r not in shown and change.keeps(r.seat)]
    if reasons and not (basis == "council_down" and only_unavailable(reasons)):
        return "halted", reasons
    return "authorized" if roster else "waiting", []


def _require_known(change: Change, seats: set[str]) -> None:
    known = sorted({seat.casefold() for seat in seats})
    for seat in sorted(change.without.difference(known)):
        raise KillgateError(f"There is no seat {one_line(seat, 60)}.{cycles.nearest(seat, known)}")
