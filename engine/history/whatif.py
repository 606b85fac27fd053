"""Judge past votes under another floor or roster. It calls no seat and writes nothing."""

from collections import Counter, deque
from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from killgate.core import numbers
from killgate.core.errors import KillgateError
from killgate.core.text import counted, one_line
from killgate.engine.history import cycles, rounds
from killgate.engine.history.rounds import Round, RoundReader, Status, survey
from killgate.engine.policy import applied_policy
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason, judge, known_cost, only_unavailable, summary
from killgate.store.backend import Progress, ignore_progress

_NO_SEATS = "no seat is left, so a person decides"
_Flip = tuple[str, int, list[Round], Status, Status, list[Reason]]  # the arguments of `_worded`


class Variation(Struct, frozen=True):
    """A change of rules to try on past votes: another confidence floor, or fewer seats."""

    min_confidence: Decimal | None = None  # None keeps the floor that each ruling had
    without: frozenset[str] = frozenset()  # the seats to leave out, case-folded

    @classmethod
    def of(cls, min_confidence: str | Decimal | None, without: Iterable[str] = ()) -> "Variation":
        """Build a variation from what a user typed. A bad floor raises KillgateError."""
        floor = numbers.parse(min_confidence) if isinstance(min_confidence, str) else min_confidence
        if floor is not None and not 0 <= floor <= 1:
            raise KillgateError(f"A confidence floor is from 0 to 1, like 0.80, not {floor}.")
        return cls(floor, frozenset(seat.strip().casefold() for seat in without))

    def keeps(self, seat: str) -> bool:
        """Tell whether a seat's votes still count."""
        return seat.casefold() not in self.without

    def __str__(self) -> str:
        floor = [] if self.min_confidence is None else [f"with a floor of {self.min_confidence}"]
        seats = [f"without {', '.join(sorted(self.without))}"] if self.without else []
        return one_line(" and ".join(floor + seats) or "with no change")


class Rejudged(Struct, frozen=True):
    """How one cycle was ruled, and how it would be under a variation."""

    scope: str
    cycle: int
    was: Status
    would_be: Status
    why: str  # what would stop it, or else what did

    @property
    def flips(self) -> bool:
        """Tell whether the variation changes the ruling."""
        return self.was != self.would_be


class Sweep(Struct, frozen=True):
    """What a variation would have done to every cycle."""

    cycles: int
    judged: int  # those that were authorised or halted; no other can flip
    flips: int
    halts_before: int
    halts_after: int
    newly_halted: int
    released: int
    to_a_person: int  # those that would be left with no seat
    objectors: tuple[tuple[str, int], ...]  # seats behind the new halts, most frequent first
    saved_usd: Decimal | None  # what the dropped seats' votes cost
    flipped: tuple[Rejudged, ...]

    @property
    def among(self) -> str:
        """Say what was looked at: `842 cycles`, or `841 judged cycles` if some had no ruling."""
        return counted(self.judged, "cycle" if self.judged == self.cycles else "judged cycle")


def one_cycle(snapshot: Snapshot, scope: str, cycle: int, change: Variation) -> Rejudged:
    """Judge one cycle again under a variation."""
    cycle_rounds = RoundReader(snapshot.reader, scope).cycle(cycle)
    was = rounds.cycle_status(cycle_rounds, snapshot.now)
    would_be, reasons = _rejudge_cycle(cycle_rounds, change, snapshot.now)
    return _worded(scope, cycle, cycle_rounds, was, would_be, reasons)


def sweep(
    snapshot: Snapshot,
    change: Variation,
    scope: str | None = None,
    *,
    keep: int | None = None,
    progress: Progress = ignore_progress,
) -> Sweep:
    """Judge every cycle again. All flips are counted, but only the last `keep` are listed."""
    reader, now = snapshot.reader, snapshot.now
    scopes = cycles.require_scopes(reader, scope)
    seats = set(applied_policy.in_force(reader, snapshot.node).policy.council.roster)
    transitions: Counter[tuple[Status, Status]] = Counter()
    objectors: Counter[str] = Counter()
    flipped: list[Rejudged] = []
    # Wording a flip takes longer than finding it, so the newest wait here until they are final.
    unworded: deque[_Flip] = deque(maxlen=keep)
    saved: Decimal | None = None
    surveyed = (
        (name, *cycle) for name, stretch in survey(reader, scopes, progress) for cycle in stretch
    )
    for name, number, cycle_rounds in surveyed:
        if change.without:
            for round_ in cycle_rounds:
                seats.update(round_.roster, [vote.seat for vote in round_.votes])
                seats.update(reason.seat for reason in round_.worked_out)
                dropped = [vote.cost_usd for vote in round_.votes if not change.keeps(vote.seat)]
                saved = known_cost([saved, *dropped])
        was = rounds.cycle_status(cycle_rounds, now)
        if was not in rounds.JUDGED:
            continue
        would_be, reasons = _rejudge_cycle(cycle_rounds, change, now)
        transitions[was, would_be] += 1
        if would_be != was:
            unworded.append((name, number, cycle_rounds, was, would_be, reasons))
            if keep is None:
                flipped.append(_worded(*unworded.pop()))
            for seat in {reason.seat for reason in reasons}:
                objectors[seat] += 1
    flipped += [_worded(*flip) for flip in unworded]
    _require_known_seats(change, seats)
    return Sweep(
        cycles=sum(cycles.totals(reader, name)[0] for name in scopes),
        judged=transitions.total(),
        flips=sum(count for (was, would_be), count in transitions.items() if was != would_be),
        halts_before=sum(count for (was, _), count in transitions.items() if was == "halted"),
        halts_after=sum(
            count for (_, would_be), count in transitions.items() if would_be == "halted"
        ),
        newly_halted=transitions["authorized", "halted"],
        released=transitions["halted", "authorized"],
        to_a_person=transitions["authorized", "waiting"] + transitions["halted", "waiting"],
        objectors=tuple((one_line(seat), count) for seat, count in objectors.most_common()),
        saved_usd=saved,
        flipped=tuple(flipped),
    )


def _rejudge_cycle(
    cycle_rounds: list[Round], change: Variation, now: float
) -> tuple[Status, list[Reason]]:
    if len(cycle_rounds) == 1:
        return _rejudge_round(cycle_rounds[0], change, now)
    results = [_rejudge_round(round_, change, now) for round_ in cycle_rounds]
    reasons = [reason for _, of_round in results for reason in of_round]
    return rounds.gravest(status for status, _ in results), reasons


def _rejudge_round(round_: Round, change: Variation, now: float) -> tuple[Status, list[Reason]]:
    """Judge a round again. A ruling by a pause, a directive or a person stays as it was."""
    status, basis = round_.status(now), round_.ruling.basis if round_.ruling else "votes"
    if status not in rounds.JUDGED or basis not in ("votes", "council_down"):
        return status, list(round_.reasons)
    votes, roster = round_.votes, round_.roster
    if change.without:
        votes = [vote for vote in votes if change.keeps(vote.seat)]
        roster = tuple(filter(change.keeps, roster))
    floor = round_.floor if change.min_confidence is None else change.min_confidence
    reasons = judge(votes, roster, floor)
    if round_.halt:  # keep the reason that the source gave, where its votes show none
        by_votes = judge(round_.votes, (), round_.floor)
        reasons += [
            reason
            for reason in round_.worked_out
            if reason not in by_votes and change.keeps(reason.seat)
        ]
    if reasons and not (basis == "council_down" and only_unavailable(reasons)):
        return "halted", reasons
    return "authorized" if roster else "waiting", []


def _worded(
    scope: str,
    cycle: int,
    cycle_rounds: list[Round],
    was: Status,
    would_be: Status,
    reasons: list[Reason],
) -> Rejudged:
    why = _why(cycle_rounds, was, would_be, reasons)
    return Rejudged(scope, cycle, was=was, would_be=would_be, why=why)


def _why(cycle_rounds: list[Round], was: Status, would_be: Status, reasons: list[Reason]) -> str:
    if would_be != was and would_be == "waiting":
        return _NO_SEATS
    if would_be != was and would_be == "authorized":
        old_reasons = (reason for round_ in cycle_rounds for reason in round_.reasons)
        return one_line(f"was: {summary(old_reasons)}")
    return one_line(summary(reasons))


def _require_known_seats(change: Variation, seats: set[str]) -> None:
    known = sorted({seat.casefold() for seat in seats})
    for seat in sorted(change.without.difference(known)):
        message = f"There is no seat {one_line(seat, 60)}. {cycles.hint(seat, known)}"
        raise KillgateError(message.strip())
