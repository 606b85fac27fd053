"""Rounds, read back from the ledger. A round is one action, its votes, and what came of them."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby, starmap
from operator import attrgetter, itemgetter
from typing import Literal, get_args

from msgspec import Struct

from killgate.engine.parsing.limits import MAX_SEATS
from killgate.engine.records import imports
from killgate.engine.records.decisions import Halt, Outcome, Proposal, Ruling
from killgate.engine.records.votes import Reason, Vote, costs_of, judge, known_cost
from killgate.store.backend import Progress
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.stretch import Excerpt, Stretch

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
        return len([cost for cost in costs_of(self.votes) if cost is None])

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


Cycle = tuple[int, list[Round]]  # its number and its rounds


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
        excerpts = [
            (number, record.seq, record.time, record.read(self._bodies[record.kind]))
            for record in records
        ]
        if self.imported:
            return self._imported_rounds(number, excerpts)
        votes = [body for *_, body in excerpts if type(body) is Vote]
        return self._live_cycles(excerpts, votes).get(number, [])

    def between(self, low: int, high: int) -> list[Cycle]:
        """List the number and rounds of each cycle from `low` to `high` that has any rounds."""
        return self.cycles_in(self.fetch(low, high))

    def fetch(self, low: int, high: int) -> Stretch:
        """The first half of `between`, which is the database's work."""
        # Most records are votes. A live one names its proposal, so its own place is not needed.
        bare = [] if self.imported else [Vote]
        placed = [body for body in self._bodies.values() if body not in bare]
        return self._reader.in_cycles(self._scope, low, high, placed=placed, bare=bare)

    def cycles_in(self, stretch: Stretch) -> list[Cycle]:
        """The second half of `between`, which is Python's work."""
        excerpts = stretch.excerpts()
        if self.imported:
            return [
                (number, self._imported_rounds(number, of_cycle))
                for number, of_cycle in groupby(excerpts, itemgetter(0))
            ]
        return list(self._live_cycles(excerpts, stretch.bodies(Vote)).items())

    def _live_cycles(
        self, excerpts: Iterable[Excerpt], votes: Iterable[Vote]
    ) -> dict[int, list[Round]]:
        """Put live rounds together, and return them by the number of their cycle."""
        cycles: dict[int, list[Round]] = {}
        rounds: dict[int | None, Round] = {}  # by the proposal's `seq`
        for number, seq, time, body in excerpts:
            if type(body) is Proposal:
                rounds[seq] = Round(self._reader, seq, time, body.min_confidence, [], body)
                cycles.setdefault(number, []).append(rounds[seq])
            elif type(body) is Ruling:
                if round_ := rounds.get(body.proposal):
                    round_.ruling, round_.ruled_at = body, seq
            elif type(body) is Outcome and (round_ := rounds.get(body.proposal)):
                round_.outcome = body
        for proposal, on_it in groupby(votes, attrgetter("proposal")):
            if round_ := rounds.get(proposal):
                round_.votes += on_it
        return cycles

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
) -> Iterator[tuple[str, list[Cycle]]]:
    """Yield every cycle that has any rounds, without their outcomes, under the name of its scope.

    They come a stretch at a time, so that memory does not grow with the ledger.
    """
    from killgate.store.read_ahead import read_ahead  # `status` loads this module, and no threads

    done = 0
    for scope in scopes:
        round_reader = RoundReader(reader, scope, outcomes=False)
        for stretch in read_ahead(starmap(round_reader.fetch, _strides(reader, scope))):
            yield scope, round_reader.cycles_in(stretch)
            done += _SURVEY_STRIDE
            progress(min(done, reader.head.seq), reader.head.seq)


def _strides(reader: Reader, scope: str) -> Iterator[tuple[int, int]]:
    """Cut a scope into runs of whole cycles, and yield the first and last number of each."""
    low = 0
    while low <= imports.HIGHEST_CYCLE:
        high = reader.cycle_after(scope, low, skip=_SURVEY_STRIDE) or imports.HIGHEST_CYCLE
        yield low, high
        low = high + 1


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
