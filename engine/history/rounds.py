"""A round: one action that was put to the gate, with its votes and what came of them."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Literal, get_args

from msgspec import Struct

from killgate.engine.council.votes import Reason, Vote, costs_of, judge, known_cost
from killgate.engine.deciding.records import Halt, Outcome, Proposal, Ruling
from killgate.store.reader import Reader
from killgate.store.record import Record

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
