"""Rounds, read back from the ledger. A round is one action, its votes, and what came of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Literal, get_args

from msgspec import Struct

from killgate.engine.parsing.limits import MAX_SEATS
from killgate.engine.records import imports
from killgate.engine.records.decisions import Halt, Outcome, Proposal, Ruling
from killgate.engine.records.votes import Reason, Vote, costs_of, judge, known_cost
from killgate.store.backend import Progress
from killgate.store.reader import Excerpt, Reader
from killgate.store.record import Body, Record

# The gravest comes first. `silent` means that its process died before the ruling, and `none` that
# nothing was put to the gate.
Status = Literal["halted", "voting", "shadow", "authorized", "waiting", "paused", "silent", "none"]
_GRAVEST_FIRST = get_args(Status)
JUDGED: tuple[Status, ...] = ("authorized", "halted")
_LIVE_BODIES: tuple[type[Body], ...] = (Proposal, Vote, Ruling)
_IMPORTED_BODIES: tuple[type[Body], ...] = (Vote, Halt)
_SURVEY_STRIDE = 4000  # the records that a survey holds in memory at a time


class Round(Struct, gc=False):
    """One action that was put to the gate, live or imported, with its votes and its ruling."""

    reader: Reader
    seq: int  # of the proposal or, if imported, of the first vote
    time: str  # when it began; if imported, the time that the source gave
    floor: Decimal
    votes: list[Vote]
    proposal: Proposal | None = None  # None if imported
    ruling: Ruling | None = None
    ruled_at: int | None = None  # the ruling's `seq`
    outcome: Outcome | None = None
    halt: Halt | None = None  # the source's own record of a halt, if imported
    worked_out: tuple[Reason, ...] = ()  # if imported, the reasons that follow from its votes
    awaited: tuple[str, ...] = ()  # if imported, the seats whose votes a replay is yet to reach

    @property
    def first(self) -> Record:
        """Fetch the round's first record. It is not kept, since a survey has no use for it."""
        [record] = self.reader.find(after=self.seq - 1, limit=1)
        return record

    @property
    def began(self) -> float:
        """Return when the round began, in seconds since the epoch."""
        return datetime.fromisoformat(self.time).timestamp()

    @property
    def roster(self) -> tuple[str, ...]:
        """Name the seats that were to vote."""
        if self.proposal:
            return self.proposal.roster
        return (*[vote.seat for vote in self.votes], *self.awaited)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """List what stands against the action. Before a ruling, that is by the votes so far."""
        if self.proposal is None:
            return self.worked_out
        return self.ruling.reasons if self.ruling else tuple(judge(self.votes, (), self.floor))

    @property
    def cost(self) -> Decimal | None:
        """Return what its votes are known to have cost, or None if no cost is known."""
        if self.halt and self.halt.cost_usd is not None:
            return self.halt.cost_usd
        return known_cost([vote.cost_usd for vote in self.votes])

    @property
    def unpriced(self) -> int:
        """Count the votes that may have cost something which is not in `cost`."""
        if self.halt and self.halt.cost_usd is not None:
            return 0
        return sum(cost is None for cost in costs_of(self.votes))

    @property
    def lone_dissenter(self) -> str | None:
        """Name the seat whose no was the only thing in the way, if there was one."""
        seats = {reason.seat for reason in self.reasons}
        dissenters = (
            vote.seat for vote in self.votes if vote.proceed is False and vote.seat in seats
        )
        return next(dissenters, None) if len(seats) == 1 else None

    def status(self, now: float) -> Status:
        """Tell how the round stands at the time `now`."""
        if self.proposal is None:
            if self.awaited:
                return "voting"
            return "halted" if self.worked_out else "authorized"
        if self.ruling:
            return self.ruling.status
        open_rounds = self.proposal.tally.rounds if self.proposal.tally else ()
        overdue = any(entry.proposal == self.seq and now > entry.due for entry in open_rounds)
        return "silent" if overdue else "voting"


class RoundReader:
    """Reads the rounds of one scope. With `outcomes=False` it is quicker, and leaves those out."""

    def __init__(self, reader: Reader, scope: str, *, outcomes: bool = True) -> None:
        self._reader = reader
        self._scope = scope
        self._floors = imports.ConfidenceFloors(reader, scope)
        self.imported = imports.is_imported(reader, scope)
        self._bodies = {
            body.kind: body for body in (_IMPORTED_BODIES if self.imported else _LIVE_BODIES)
        }
        if outcomes and not self.imported:
            self._bodies[Outcome.kind] = Outcome
        # An imported cycle has no roster. In replay, the votes just ahead show who is yet to vote.
        self._seats_to_come: dict[int | None, dict[str, None]] = {}
        if self.imported:
            for record in reader.ahead(scope, Vote.kind, 2 * MAX_SEATS):
                self._seats_to_come.setdefault(record.cycle, {})[record.read(Vote).seat] = None

    def cycle(self, number: int, after: int = 0) -> list[Round]:
        """Read the rounds of one cycle, from its records after the `seq` `after`."""
        records = self._reader.find(*self._bodies, scope=self._scope, cycle=number, after=after)
        excerpts = (
            (number, record.seq, record.time, record.read(self._bodies[record.kind]))
            for record in records
        )
        return self._rounds(number, excerpts)

    def between(self, low: int, high: int) -> Iterator[tuple[int, list[Round]]]:
        """Yield the number and rounds of each cycle from `low` to `high` that has any rounds."""
        bodies = dict(self._bodies)
        votes: defaultdict[int | None, list[Vote]] = defaultdict(list)
        if not self.imported:  # most records are votes, and a live one names its proposal
            del bodies[Vote.kind]
            cast = self._reader.bodies_in_cycles(self._scope, low, high, Vote)
            for proposal, on_it in groupby(cast, attrgetter("proposal")):
                votes[proposal] += on_it
        excerpts = self._reader.in_cycles(self._scope, low, high, bodies)
        for number, of_cycle in groupby(excerpts, itemgetter(0)):
            rounds = self._rounds(number, of_cycle)
            for round_ in rounds:
                round_.votes += votes.get(round_.seq, ())
            yield number, rounds

    def _rounds(self, number: int, excerpts: Iterable[Excerpt]) -> list[Round]:
        return (
            self._imported_rounds(number, excerpts)
            if self.imported
            else self._live_rounds(excerpts)
        )

    def _live_rounds(self, excerpts: Iterable[Excerpt]) -> list[Round]:
        rounds: dict[int | None, Round] = {}
        for _, seq, time, body in excerpts:
            if type(body) is Vote:
                if round_ := rounds.get(body.proposal):
                    round_.votes.append(body)
            elif type(body) is Proposal:
                rounds[seq] = Round(
                    self._reader, seq, time, floor=body.min_confidence, votes=[], proposal=body
                )
            elif type(body) is Ruling:
                if round_ := rounds.get(body.proposal):
                    round_.ruling, round_.ruled_at = body, seq
            elif type(body) is Outcome and (round_ := rounds.get(body.proposal)):
                round_.outcome = body
        return list(rounds.values())

    def _imported_rounds(self, number: int, excerpts: Iterable[Excerpt]) -> list[Round]:
        """Group imported votes into rounds. A seat's second vote in a cycle starts a second."""
        rounds: list[Round] = []
        halts: list[tuple[Halt, Round]] = []  # each with a spare round, in case none fits it
        last_place: dict[str, int] = {}  # by seat, the round of its last vote
        floor = None
        for _, seq, time, body in excerpts:
            if floor is None:
                floor = self._floors.at(seq)
            if type(body) is Vote:
                index = last_place[body.seat] = last_place.get(body.seat, -1) + 1
                if index == len(rounds):
                    rounds.append(Round(self._reader, seq, body.timestamp or time, floor, []))
                rounds[index].votes.append(body)
            elif type(body) is Halt:
                halts.append((body, Round(self._reader, seq, body.timestamp or time, floor, [])))
        for round_ in rounds:
            round_.worked_out = tuple(judge(round_.votes, (), round_.floor))
        if halts:
            _attach_halts(halts, rounds)
        if number in self._seats_to_come and rounds and not (last := rounds[-1]).worked_out:
            last.awaited = tuple(
                seat for seat in self._seats_to_come[number] if seat not in last.roster
            )
        return rounds


def gravest(statuses: Iterable[Status]) -> Status:
    """Pick the gravest of some statuses, or `none` if there are none."""
    return min(statuses, key=_GRAVEST_FIRST.index, default="none")


def cycle_status(rounds: list[Round], now: float) -> Status:
    """Tell how a cycle stands. It is halted if any of its rounds was."""
    return (
        rounds[0].status(now)
        if len(rounds) == 1
        else gravest(round_.status(now) for round_ in rounds)
    )


def survey(
    reader: Reader, scopes: Iterable[str], progress: Progress
) -> Iterator[tuple[str, int, list[Round]]]:
    """Yield the scope, number and rounds of every cycle that has any, without their outcomes.

    It reads a stretch at a time, so its memory does not grow with the ledger.
    """
    done = 0
    for scope in scopes:
        round_reader, low = RoundReader(reader, scope, outcomes=False), 0
        while low <= imports.HIGHEST_CYCLE:
            high = reader.cycle_after(scope, low, skip=_SURVEY_STRIDE) or imports.HIGHEST_CYCLE
            for number, rounds in round_reader.between(low, high):
                yield scope, number, rounds
            low, done = high + 1, done + _SURVEY_STRIDE
            progress(min(done, reader.head.seq), reader.head.seq)


def _attach_halts(halts: list[tuple[Halt, Round]], rounds: list[Round]) -> None:
    """Give each imported halt to the next round that halted. It counts even if no vote says why."""
    unclaimed = iter([round_ for round_ in rounds if round_.worked_out] or rounds[-1:])
    for halt, spare in halts:
        round_ = next(unclaimed, spare)
        if round_ is spare:
            rounds.append(spare)
        round_.halt = halt
        blamed = halt.blocking_model.strip()
        did_not_vote = blamed and blamed.casefold() not in map(str.casefold, round_.roster)
        if did_not_vote or not round_.worked_out:
            round_.worked_out += (Reason(blamed or "the source", "dissent", halt.halt_reason),)
