"""A vote, and the rule that one dissent halts."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core.text import clipped
from killgate.store.record import Body

Fault = Literal["unavailable", "invalid"]
Kind = Literal[
    "triggered", "dissent", "low_confidence", "unavailable", "invalid", "directive", "rule"
]
_VERBS = {
    "triggered": "says TRIGGERED",
    "dissent": "dissents",
    "low_confidence": "is not confident enough",
    "unavailable": "is unavailable",
    "invalid": "gave no valid vote",
    "directive": "forbids it",
    "rule": "refuses it",
}
_DETAIL = 500  # characters of a reason's detail; the vote's own record has it whole


class Vote(Body, frozen=True, omit_defaults=True, gc=False):
    """One seat's answer on one action or, with a `fault`, its failure to give one."""

    kind: ClassVar[str] = "vote"
    seat: str
    proceed: bool | None = None  # None if there is a fault
    confidence: Decimal | None = None
    triggered: bool = False
    self_halt: bool = False
    reasoning: str = ""
    fault: Fault | None = None
    problem: str = ""
    raw: str = ""  # the reply, kept when it was no vote
    cost_usd: Decimal | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    latency_ms: int | None = None
    timestamp: str | None = None  # as the voter gave it
    proposal: int | None = None  # None if imported

    @property
    def word(self) -> str:
        """The vote as the one word that screens and logs show."""
        if self.self_halt:
            return "SELF-HALT"
        if self.triggered:
            return "TRIGGERED"
        if self.fault:
            return self.fault.upper()
        return "PASS" if self.proceed else "BLOCK"


class Reason(Struct, frozen=True, gc=False):
    """One seat's, directive's or rule's objection to an action."""

    seat: str  # the objector: a seat's or a rule's name, or a directive's id
    kind: Kind
    detail: str = ""

    def __str__(self) -> str:
        if (self.seat, self.kind) == ("operator", "dissent"):
            return "the operator said no"
        if (self.seat, self.kind) == ("operator", "unavailable"):
            return "it has no approval"
        objector = f"{self.kind} {self.seat}" if self.kind in ("directive", "rule") else self.seat
        return f"{objector} {_VERBS[self.kind]}"


class Briefing(Body, frozen=True, omit_defaults=True):
    """All that a round's seats were told besides the action itself."""

    kind: ClassVar[str] = "briefing"
    context: dict[str, object]
    proposal: int | None = None


def objections(vote: Vote, floor: Decimal) -> Iterator[Reason]:
    """Yield each reason that a vote gives to halt. `floor` is the lowest confidence allowed."""
    if vote.triggered:
        yield Reason(vote.seat, "triggered", clipped(vote.reasoning, _DETAIL))
    if vote.fault or vote.confidence is None:
        yield Reason(vote.seat, vote.fault or "invalid", clipped(vote.problem, _DETAIL))
        return
    if not vote.proceed or vote.self_halt:
        yield Reason(vote.seat, "dissent", clipped(vote.reasoning, _DETAIL))
    if vote.confidence < floor:
        yield Reason(vote.seat, "low_confidence", f"{vote.confidence} is below {floor}")


def judge(
    votes: Sequence[Vote], roster: Iterable[str], floor: Decimal, silence: str = "no vote"
) -> list[Reason]:
    """Return every reason to halt. There is none only if the whole roster said a confident yes."""
    heard = {vote.seat for vote in votes}
    absent = [Reason(seat, "unavailable", silence) for seat in roster if seat not in heard]
    return [reason for vote in votes for reason in objections(vote, floor)] + absent


def only_unavailable(reasons: Sequence[Reason]) -> bool:
    """Whether the action was halted only because seats could not be reached."""
    return bool(reasons) and all(reason.kind == "unavailable" for reason in reasons)


def summary(reasons: Iterable[Reason]) -> str:
    """Name each objector once, with its gravest reason."""
    first: dict[str, Reason] = {}
    for reason in reasons:
        first.setdefault(reason.seat, reason)
    return "; ".join(map(str, first.values()))


def costs_of(votes: Iterable[Vote]) -> list[Decimal | None]:
    """Return each vote's cost, or None if unknown. Seats that were not reached are left out."""
    return [vote.cost_usd for vote in votes if vote.fault != "unavailable"]


def explanation(reasons: Iterable[Reason], note: str) -> str:
    """Say in one line why a ruling went as it did."""
    return "; ".join(filter(None, (summary(reasons), note)))


def known_cost(costs: Iterable[Decimal | None]) -> Decimal | None:
    """Add up the costs that are known. Returns None if none is."""
    known = [cost for cost in costs if cost is not None]
    return sum(known, Decimal(0)) if known else None


def dollars(amount: Decimal | None) -> str:
    """Format a cost, with more decimals if it is under ten cents."""
    if amount is None:
        return "cost unknown"
    if 0 < amount < Decimal("0.1"):
        text = f"{amount:.6f}".rstrip("0")
        return "<$0.000001" if text == "0." else f"${text:0<4}"
    return f"${amount:,.2f}"
