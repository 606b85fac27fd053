"""What goes into the kill gate, and what comes out."""

from decimal import Decimal

from msgspec import Struct

from killgate.engine.council.handed import Answers
from killgate.engine.council.votes import Reason, Vote, explanation
from killgate.engine.deciding.action import Action
from killgate.engine.deciding.records import Basis, Purpose, Status
from killgate.lever.processes import Process


class Motion(Struct, frozen=True):
    action: Action
    votes: Answers = ()  # handed in for the external seats
    cycle: int | None = None  # None: it is a cycle of its own
    runner: Process | None = None  # who will start it, and owes an outcome
    session: int | None = None  # a shell's, whose one open cycle it joins if it names none
    purpose: Purpose = "action"
    recused: tuple[str, ...] = ()  # seats that do not vote on their own restart
    when_council_down: bool = False
    awaited: str | None = None  # the escalation that the caller has been waiting on


class Call(Struct, frozen=True):
    """How a rule calls a motion, before it is recorded."""

    status: Status
    note: str = ""
    reasons: tuple[Reason, ...] = ()
    escalation: str | None = None
    basis: Basis = "rule"


class Decision(Struct, frozen=True):
    status: Status
    scope: str
    cycle: int | None  # None only if it was paused and the ledger could not say so
    reasons: tuple[Reason, ...] = ()
    escalation: str | None = None
    note: str = ""
    policy: str | None = None
    votes: tuple[Vote, ...] = ()
    cost_usd: Decimal | None = None
    proposal: int | None = None

    def __str__(self) -> str:
        return f"{self.status}: {explanation(self.reasons, self.note)}".removesuffix(": ")
