"""The records of one decision: proposal, votes, ruling, outcome."""

from decimal import Decimal
from typing import ClassVar, Literal

from killgate.engine.council.votes import Reason
from killgate.engine.deciding.action import Action
from killgate.engine.tally import Tally
from killgate.store.record import Body

Status = Literal["authorized", "halted", "paused", "waiting"]
Purpose = Literal["action", "repair", "thesis"]
Basis = Literal["votes", "approval", "council_down", "rule"]
Result = Literal["done", "failed", "not_started", "unknown"]


class Proposal(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "proposal"
    action: Action
    policy: str
    roster: tuple[str, ...]  # empty if no vote was taken
    min_confidence: Decimal
    session: str  # the council's state before the vote
    purpose: Purpose = "action"
    attempt: int = 1
    tally: Tally | None = None  # when seats are being asked, and the ruling comes later
    repeats: dict[str, int] = {}  # the action's fields that an earlier proposal holds whole


class Ruling(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "ruling"
    proposal: int
    status: Status
    reasons: tuple[Reason, ...]
    policy: str
    basis: Basis
    tally: Tally
    note: str = ""
    escalation: str | None = None
    cost_usd: Decimal | None = None
    starts: bool = False  # killgate or a guard runs it, so an outcome must follow


class Outcome(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "outcome"
    proposal: int
    result: Result
    tally: Tally
    detail: str = ""
    exit_code: int | None = None
    escalation: str | None = None  # where a person settles an unknown one

    def __str__(self) -> str:
        code = f", exit {self.exit_code}" if self.exit_code else ""
        words = "outcome unknown" if self.result == "unknown" else self.result.replace("_", " ")
        return f"{words}{code}: {self.detail}".removesuffix(": ")


class Halt(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "halt"
    halt_reason: str
    blocking_model: str
    cycle_id: int | None
    cost_usd: Decimal | None
    text: str = ""
    timestamp: str | None = None  # if imported


class Finding(Body, frozen=True):
    """What the SRE found out about a halt. The next attempt's seats see it."""

    kind: ClassVar[str] = "finding"
    halt: int
    text: str


def halts_key(scope: str) -> str:
    return f"halts:{scope}"


def finding_key(halt: int) -> str:
    return f"finding:{halt}"
