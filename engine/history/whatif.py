"""Judge past votes under another floor or roster. It calls no seat and writes nothing."""

from collections import Counter, deque
from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.text import counted, one_line
from killgate.engine.history import cycles, rounds
from killgate.engine.history.rounds import Gatherer, Round, Status, survey
from killgate.engine.parsing import numbers
from killgate.engine.policy import applied_policy
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason, judge, known_cost, only_unavailable, summary
from killgate.store.backend import Progress, unwatched

_NO_SEATS = "no seat is left, so a person decides"


class Variation(Struct, frozen=True):
    min_confidence: Decimal | None = None  # None: each ruling's own
    without: frozenset[str] = frozenset()  # case-folded

    @classmethod
    def of(cls, min_confidence: str | Decimal | None, without: Iterable[str] = ()) -> "Variation":
        floor = numbers.parse(min_confidence) if isinstance(min_confidence, str) else min_confidence
        if floor is not None and not 0 <= floor <= 1:
            raise KillgateError(f"A confidence floor is from 0 to 1, like 0.80, not {floor}.")
        return cls(floor, frozenset(seat.strip().casefold() for seat in without))

    def keeps(self, seat: str) -> bool:
        return seat.casefold() not in self.without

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
    cycles: int
    judged: int  # those that were authorised or halted; no other can flip
    flips: int
    halts_before: int
    halts_after: int
    newly_halted: int
    released: int
    to_a_person: int  # with no seat left
    objectors: tuple[tuple[str, int], ...]  # in the newly halted, the most frequent first
    saved_usd: Decimal | None  # what the dropped seats' votes cost
    flipped: tuple[Rejudged, ...]

    @property
    def among(self) -> str:
        """`842 cycles`, or `841 judged cycles` if some had no ruling."""
        return counted(self.judged, "cycle" if self.judged == self.cycles else "judged cycle")


def one_cycle(snapshot: Snapshot, scope: str, cycle: int, change: Variation) -> Rejudged:
    held = Gatherer(snapshot.reader, scope).cycle(cycle)
    was = rounds.cycle_status(held, snapshot.now)
    would_be, reasons = _cycle(held, change, snapshot.now)
    return _explained(scope, cycle, held, was, would_be, reasons)


def sweep(
    snapshot: Snapshot,
    change: Variation,
    scope: str | None = None,
    *,
    keep: int | None = None,
    progress: Progress = unwatched,
) -> Sweep:
    """`keep` limits the flips that are listed, to the last ones. All are counted."""
    reader, now = snapshot.reader, snapshot.now
    scopes = cycles.require_scopes(reader, scope)
    seats = set(applied_policy.in_force(reader, snapshot.node).policy.council.roster)
    moves: Counter[tuple[Status, Status]] = Counter()
    objectors: Counter[str] = Counter()
    flipped: deque[Rejudged] = deque(maxlen=keep)
    saved: Decimal | None = None
    for name, number, held in survey(reader, scopes, progress):
        if change.without:
            for one in held:
                seats.update(one.roster, [vote.seat for vote in one.votes])
                seats.update(reason.seat for reason in one.worked_out)
                dropped = [vote.cost_usd for vote in one.votes if not change.keeps(vote.seat)]
                saved = known_cost([saved, *dropped])
        if (was := rounds.cycle_status(held, now)) not in rounds.JUDGED:
            continue
        would_be, reasons = _cycle(held, change, now)
        moves[was, would_be] += 1
        if would_be != was:
            flipped.append(_explained(name, number, held, was, would_be, reasons))
            for seat in {reason.seat for reason in reasons}:
                objectors[seat] += 1
    _require_known(change, seats)
    return Sweep(
        cycles=sum(cycles.totals(reader, name)[0] for name in scopes),
        judged=moves.total(),
        flips=sum(count for (was, would_be), count in moves.items() if was != would_be),
        halts_before=sum(count for (was, _), count in moves.items() if was == "halted"),
        halts_after=sum(count for (_, would_be), count in moves.items() if would_be == "halted"),
        newly_halted=moves["authorized", "halted"],
        released=moves["halted", "authorized"],
        to_a_person=moves["authorized", "waiting"] + moves["halted", "waiting"],
        objectors=tuple((one_line(seat), count) for seat, count in objectors.most_common()),
        saved_usd=saved,
        flipped=tuple(flipped),
    )


def _cycle(held: list[Round], change: Variation, now: float) -> tuple[Status, list[Reason]]:
    if len(held) == 1:
        return _round(held[0], change, now)
    again = [_round(one, change, now) for one in held]
    reasons = [reason for _, found in again for reason in found]
    return rounds.gravest(status for status, _ in again), reasons


def _round(one: Round, change: Variation, now: float) -> tuple[Status, list[Reason]]:
    """A pause, a directive or a person's answer owes nothing to the votes, and stays as it was."""
    status, basis = one.status(now), one.ruling.basis if one.ruling else "votes"
    if status not in rounds.JUDGED or basis not in ("votes", "council_down"):
        return status, list(one.reasons)
    votes, roster = one.votes, one.roster
    if change.without:
        votes = [vote for vote in votes if change.keeps(vote.seat)]
        roster = tuple(filter(change.keeps, roster))
    floor = one.floor if change.min_confidence is None else change.min_confidence
    reasons = judge(votes, roster, floor)
    if one.halt:  # the source's word, where its votes do not show why
        shown = judge(one.votes, (), one.floor)
        reasons += [r for r in one.worked_out if r not in shown and change.keeps(r.seat)]
    if reasons and not (basis == "council_down" and only_unavailable(reasons)):
        return "halted", reasons
    return "authorized" if roster else "waiting", []


def _explained(
    scope: str, cycle: int, held: list[Round], was: Status, would_be: Status, reasons: list[Reason]
) -> Rejudged:
    if would_be == "waiting" != was:
        why = _NO_SEATS
    elif would_be == "authorized" != was:
        why = f"was: {summary(reason for one in held for reason in one.reasons)}"
    else:
        why = summary(reasons)
    return Rejudged(scope, cycle, was, would_be, one_line(why))


def _require_known(change: Variation, seats: set[str]) -> None:
    known = sorted({seat.casefold() for seat in seats})
    for seat in sorted(change.without.difference(known)):
        message = f"There is no seat {one_line(seat, 60)}. {cycles.hint(seat, known)}"
        raise KillgateError(message.strip())
