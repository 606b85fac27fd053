"""A round: one action that was put to the gate, with its votes and what came of them."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from typing import Literal, get_args

from msgspec import Struct

from killgate.engine.parsing.limits import MAX_SEATS
from killgate.engine.records import imports
from killgate.engine.records.decisions import Halt, Outcome, Proposal, Ruling
from killgate.engine.records.votes import Reason, Vote, costs_of, judge, known_cost
from killgate.store.backend import Progress
from killgate.store.reader import Excerpt, Reader
from killgate.store.record import Body, Record

# The gravest first. silent: its process died before the ruling. none: nothing was put to the gate.
Status = Literal["halted", "voting", "authorized", "waiting", "paused", "silent", "none"]
_GRAVITY = get_args(Status).index
JUDGED: tuple[Status, ...] = ("authorized", "halted")


class Round(Struct, gc=False):
    reader: Reader
    seq: int  # of the proposal or, if imported, of the first vote
    time: str  # when it began; if imported, by the source's word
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
    def first(self) -> Record:
        """Fetched on demand, as a survey of the whole ledger has no use for it."""
        [record] = self.reader.find(after=self.seq - 1, limit=1)
        return record

    @property
    def began(self) -> float:
        return datetime.fromisoformat(self.time).timestamp()

    @property
    def roster(self) -> tuple[str, ...]:
        if self.proposal:
            return self.proposal.roster
        return (*[vote.seat for vote in self.votes], *self.awaited)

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
        return sum(cost is None for cost in costs_of(self.votes))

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
        overdue = any(one.proposal == self.seq and now > one.due for one in waiting)
        return "silent" if overdue else "voting"


def gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_GRAVITY, default="none")


def cycle_status(held: list[Round], now: float) -> Status:
    """A cycle is halted if any of its actions was."""
    return held[0].status(now) if len(held) == 1 else gravest(one.status(now) for one in held)


_LIVE: tuple[type[Body], ...] = (Proposal, Vote, Ruling)
_IMPORTED: tuple[type[Body], ...] = (Vote, Halt)
_STRIDE = 4000  # records that a survey holds at a time


class Gatherer:
    """Reads the rounds of one scope."""

    def __init__(self, reader: Reader, scope: str, *, outcomes: bool = True) -> None:
        self._reader, self._scope = reader, scope
        self._floors = imports.Floors(reader, scope)
        self.imported = imports.is_imported(reader, scope)
        self._shapes = {shape.kind: shape for shape in (_IMPORTED if self.imported else _LIVE)}
        if outcomes and not self.imported:
            self._shapes[Outcome.kind] = Outcome
        self._coming: dict[int | None, dict[str, None]] = {}  # in replay: seats, by cycle
        for record in reader.ahead(scope, Vote.kind, 2 * MAX_SEATS) if self.imported else ():
            self._coming.setdefault(record.cycle, {})[record.read(Vote).seat] = None

    def cycle(self, number: int, after: int = 0) -> list[Round]:
        records = self._reader.find(*self._shapes, scope=self._scope, cycle=number, after=after)
        excerpts = ((number, r.seq, r.time, r.read(self._shapes[r.kind])) for r in records)
        return self._rounds(number, excerpts)

    def between(self, low: int, high: int) -> Iterator[tuple[int, list[Round]]]:
        """Only cycles in which something was put to the gate."""
        excerpts = self._reader.in_cycles(self._scope, low, high, self._shapes)
        for number, own in groupby(excerpts, itemgetter(0)):
            yield number, self._rounds(number, own)

    def _rounds(self, number: int, excerpts: Iterable[Excerpt]) -> list[Round]:
        return self._imported(number, excerpts) if self.imported else self._live(excerpts)

    def _live(self, excerpts: Iterable[Excerpt]) -> list[Round]:
        rounds: dict[int | None, Round] = {}
        for _, seq, time, body in excerpts:
            if type(body) is Vote:
                if found := rounds.get(body.proposal):
                    found.votes.append(body)
            elif type(body) is Proposal:
                rounds[seq] = Round(self._reader, seq, time, body.min_confidence, [], body)
            elif type(body) is Ruling:
                if found := rounds.get(body.proposal):
                    found.ruling, found.ruled_at = body, seq
            elif type(body) is Outcome and (found := rounds.get(body.proposal)):
                found.outcome = body
        return list(rounds.values())

    def _imported(self, number: int, excerpts: Iterable[Excerpt]) -> list[Round]:
        """A seat's second vote in a cycle belongs to a second round."""
        rounds: list[Round] = []
        halts: list[tuple[Halt, Round]] = []  # each with a round for it, should it need its own
        cast: dict[str, int] = {}
        floor = None
        for _, seq, time, body in excerpts:
            if floor is None:
                floor = self._floors.at(seq)
            if type(body) is Vote:
                place = cast[body.seat] = cast.get(body.seat, -1) + 1
                if place == len(rounds):
                    rounds.append(Round(self._reader, seq, body.timestamp or time, floor, []))
                rounds[place].votes.append(body)
            elif type(body) is Halt:
                halts.append((body, Round(self._reader, seq, body.timestamp or time, floor, [])))
        for one in rounds:
            one.worked_out = tuple(judge(one.votes, (), one.floor))
        if halts:
            _attach(halts, rounds)
        if number in self._coming and rounds and not (last := rounds[-1]).worked_out:
            last.awaited = tuple(seat for seat in self._coming[number] if seat not in last.roster)
        return rounds


def survey(
    reader: Reader, scopes: Iterable[str], progress: Progress
) -> Iterator[tuple[str, int, list[Round]]]:
    """Each cycle in which something was put to the gate, without outcomes, in flat memory."""
    done = 0
    for scope in scopes:
        gatherer, low = Gatherer(reader, scope, outcomes=False), 0
        while low <= imports.HIGHEST_CYCLE:
            high = reader.cycle_after(scope, low, skip=_STRIDE) or imports.HIGHEST_CYCLE
            for number, held in gatherer.between(low, high):
                yield scope, number, held
            low, done = high + 1, done + _STRIDE
            progress(min(done, reader.head.seq), reader.head.seq)


def _attach(halts: list[tuple[Halt, Round]], rounds: list[Round]) -> None:
    """Each halt record goes to the next round that halted. It stands even if no vote says why."""
    unclaimed = iter([one for one in rounds if one.worked_out] or rounds[-1:])
    for halt, own in halts:
        one = next(unclaimed, own)
        if one is own:
            rounds.append(own)
        one.halt = halt
        blamed = halt.blocking_model.strip()
        unheard = blamed and blamed.casefold() not in map(str.casefold, one.roster)
        if unheard or not one.worked_out:
            one.worked_out += (Reason(blamed or "the source", "dissent", halt.halt_reason),)
