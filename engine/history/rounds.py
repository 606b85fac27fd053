"""A cycle's records, gathered into one round for each action that was put to the gate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from killgate.engine.council.votes import Reason, Vote, judge, known_cost
from killgate.engine.deciding.records import Halt, Outcome, Proposal, Ruling
from killgate.engine.importing import batches
from killgate.engine.reading.limits import MAX_SEATS
from killgate.store.reader import Reader
from killgate.store.record import Record

# silent: its process died before the ruling. none: nothing was put to the gate.
Status = Literal["halted", "voting", "authorized", "waiting", "paused", "silent", "none"]
_GRAVEST_FIRST: tuple[Status, ...] = (
    "halted",
    "voting",
    "authorized",
    "waiting",
    "paused",
    "silent",
)
JUDGED: tuple[Status, ...] = ("authorized", "halted")
MOST_CYCLES = 10**18 - 1
_STRIDE = 4000
_LIVE_KINDS = (Proposal.kind, Vote.kind, Ruling.kind, Outcome.kind)
_IMPORTED_KINDS = (Vote.kind, Halt.kind)


class Round(Struct, gc=False):
    first: Record  # the proposal, or if imported the first vote
    floor: Decimal
    votes: list[Vote]
    proposal: Proposal | None = None  # None if imported
    ruling: Ruling | None = None
    ruled_at: int | None = None  # the ruling's `seq`
    outcome: Outcome | None = None
    halt: Halt | None = None  # an imported system's own word
    worked_out: tuple[Reason, ...] = ()  # an imported round's reasons
    awaited: tuple[str, ...] = ()  # its seats whose votes a replay has yet to reach

    @property
    def roster(self) -> tuple[str, ...]:
        if self.proposal:
            return self.proposal.roster
        return (*(vote.seat for vote in self.votes), *self.awaited)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """Before the ruling, those of the votes so far."""
        if self.proposal is None:
            return self.worked_out
        return self.ruling.reasons if self.ruling else tuple(judge(self.votes, (), self.floor))

    @property
    def cost(self) -> Decimal | None:
        if self.halt and self.halt.cost_usd is not None:
            return self.halt.cost_usd
        return known_cost([vote.cost_usd for vote in self.votes])

    @property
    def unpriced(self) -> int:
        """Votes that may have cost something that is not in `cost`."""
        if self.halt and self.halt.cost_usd is not None:
            return 0
        return sum(vote.cost_usd is None and vote.fault != "unavailable" for vote in self.votes)

    @property
    def lone_dissenter(self) -> str | None:
        """The seat whose no was the only thing in the way."""
        seats = {reason.seat for reason in self.reasons}
        said_no = (vote.seat for vote in self.votes if vote.proceed is False and vote.seat in seats)
        return next(said_no, None) if len(seats) == 1 else None

    def status(self, now: float) -> Status:
        if self.proposal is None:
            return "voting" if self.awaited else "halted" if self.worked_out else "authorized"
        if self.ruling:
            return self.ruling.status
        waiting = self.proposal.tally.rounds if self.proposal.tally else ()
        overdue = any(one.proposal == self.first.seq and now > one.due for one in waiting)
        return "silent" if overdue else "voting"


def status_of(statuses: Iterable[Status]) -> Status:
    """A cycle is halted if any of its actions was."""
    return min(statuses, key=_GRAVEST_FIRST.index, default="none")


class Gatherer:
    """Reads the rounds of one scope."""

    def __init__(self, reader: Reader, scope: str) -> None:
        self._reader, self._scope = reader, scope
        self._floors = batches.Floors(reader, scope)
        self.imported = batches.is_imported(reader, scope)
        self._kinds = _IMPORTED_KINDS if self.imported else _LIVE_KINDS
        self._coming: dict[int | None, dict[str, None]] = {}  # seats, by cycle
        for record in reader.ahead(scope, Vote.kind, 2 * MAX_SEATS) if self.imported else ():
            self._coming.setdefault(record.cycle, {})[record.read(Vote).seat] = None

    def cycle(self, number: int, after: int = 0) -> list[Round]:
        records = self._reader.find(*self._kinds, scope=self._scope, cycle=number, after=after)
        return self._gathered(records)

    def between(self, low: int, high: int) -> Iterator[tuple[int, list[Round]]]:
        """Only cycles in which something was put to the gate."""
        records = self._reader.in_cycles(self._scope, low, high, *self._kinds)
        for number, group in groupby(records, attrgetter("cycle")):
            yield number, self._gathered(list(group))

    def everything(self, advance: Callable[[int], None]) -> Iterator[tuple[int, list[Round]]]:
        """In flat memory. `advance` hears how many records have been passed since it last did."""
        low = 0
        while high := self._reader.cycle_after(self._scope, low, skip=_STRIDE):
            yield from self.between(low, high)
            advance(_STRIDE)
            low = high + 1
        yield from self.between(low, MOST_CYCLES)

    def _gathered(self, records: Sequence[Record]) -> list[Round]:
        if self.imported and records:
            held = _imported(records, self._floors.at(records[0].seq))
            if not held[-1].worked_out and (coming := self._coming.get(records[0].cycle)):
                held[-1].awaited = tuple(seat for seat in coming if seat not in held[-1].roster)
            return held
        return _live(records)


Progress = Callable[[int, int], None]


def survey(
    reader: Reader, scopes: Iterable[str], progress: Progress
) -> Iterator[tuple[str, int, list[Round]]]:
    """Every cycle in which something was put to the gate, scope by scope."""
    done = 0

    def advance(records: int) -> None:
        nonlocal done
        done += records
        progress(min(done, reader.head.seq), reader.head.seq)

    for scope in scopes:
        for number, held in Gatherer(reader, scope).everything(advance):
            yield scope, number, held


def unwatched(done: int, total: int) -> None:
    """The progress of work that nobody looks at."""


def _live(records: Sequence[Record]) -> list[Round]:
    rounds: dict[int | None, Round] = {}
    for record in records:
        if record.kind == Vote.kind:
            vote = record.read(Vote)
            if found := rounds.get(vote.proposal):
                found.votes.append(vote)
        elif record.kind == Proposal.kind:
            proposal = record.read(Proposal)
            rounds[record.seq] = Round(record, proposal.min_confidence, [], proposal)
        elif record.kind == Ruling.kind:
            ruling = record.read(Ruling)
            if found := rounds.get(ruling.proposal):
                found.ruling, found.ruled_at = ruling, record.seq
        else:
            outcome = record.read(Outcome)
            if found := rounds.get(outcome.proposal):
                found.outcome = outcome
    return list(rounds.values())


def _imported(records: Sequence[Record], floor: Decimal) -> list[Round]:
    """A seat's second vote in a cycle belongs to a second round."""
    rounds: list[Round] = []
    halts: list[Record] = []
    cast: dict[str, int] = {}
    for record in records:
        if record.kind == Halt.kind:
            halts.append(record)
            continue
        vote = record.read(Vote)
        place = cast[vote.seat] = cast.get(vote.seat, -1) + 1
        if place == len(rounds):
            rounds.append(Round(record, floor, []))
        rounds[place].votes.append(vote)
    for one in rounds:
        one.worked_out = tuple(judge(one.votes, (), floor))
    if halts:
        _attach(halts, rounds, floor)
    return rounds


def _attach(halts: list[Record], rounds: list[Round], floor: Decimal) -> None:
    """Each halt record goes to the next round that halted. It stands even if no vote says why."""
    unclaimed = iter([one for one in rounds if one.worked_out] or rounds[-1:])
    for record in halts:
        one = next(unclaimed, None)
        if one is None:
            rounds.append(one := Round(record, floor, []))
        one.halt = halt = record.read(Halt)
        unheard = halt.blocking_model and halt.blocking_model not in one.roster
        if unheard or not one.worked_out:
            seat = halt.blocking_model or "the source"
            one.worked_out += (Reason(seat, "dissent", halt.halt_reason),)
