"""A vote, and the rule that one dissent halts."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.store.record import Body

Fault = Literal["unavailable", "invalid"]
Kind = Literal["triggered", "dissent", "low_confidence", "unavailable", "invalid", "directive"]


class Vote(Body, frozen=True, omit_defaults=True):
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
        if self.self_halt:
            return "SELF-HALT"
        if self.triggered:
            return "TRIGGERED"
        return self.fault.upper() if self.fault else "PASS" if self.proceed else "BLOCK"


class Reason(Struct, frozen=True):
    seat: str
    kind: Kind
    detail: str = ""

    def __str__(self) -> str:
        return f"{'directive ' * (self.kind == 'directive')}{self.seat} {_VERBS[self.kind]}"


_VERBS = {
    "triggered": "says TRIGGERED",
    "dissent": "dissents",
    "low_confidence": "is not confident enough",
    "unavailable": "is unavailable",
    "invalid": "gave no valid vote",
    "directive": "forbids it",
}
_DETAIL = 500  # the vote's own record has it whole


def objections(vote: Vote, floor: Decimal) -> Iterator[Reason]:
    if vote.triggered:
        yield Reason(vote.seat, "triggered", vote.reasoning[:_DETAIL])
    if vote.fault or vote.confidence is None:
        yield Reason(vote.seat, vote.fault or "invalid", vote.problem[:_DETAIL])
        return
    if not vote.proceed or vote.self_halt:
        yield Reason(vote.seat, "dissent", vote.reasoning[:_DETAIL])
    if vote.confidence < floor:
        yield Reason(vote.seat, "low_confidence", f"{vote.confidence} is below {floor}")


def judge(
    votes: Sequence[Vote], roster: Iterable[str], floor: Decimal, silence: str = "no vote"
) -> list[Reason]:
    """Every reason to halt. None means that every seat on the roster said a confident yes."""
    heard = {vote.seat for vote in votes}
    absent = [Reason(seat, "unavailable", silence) for seat in roster if seat not in heard]
    return [reason for vote in votes for reason in objections(vote, floor)] + absent


def only_unavailable(reasons: Sequence[Reason]) -> bool:
    return bool(reasons) and all(reason.kind == "unavailable" for reason in reasons)


def summary(reasons: Iterable[Reason]) -> str:
    """Each objector once, by its gravest reason."""
    first: dict[str, Reason] = {}
    for reason in reasons:
        first.setdefault(reason.seat, reason)
    return "; ".join(map(str, first.values()))


def costs_of(votes: Iterable[Vote]) -> list[Decimal | None]:
    """A seat that was not reached cost nothing. For another, None is unknown."""
    return [vote.cost_usd for vote in votes if vote.fault != "unavailable"]


def explanation(reasons: Iterable[Reason], note: str) -> str:
    return "; ".join(filter(None, (summary(reasons), note)))


def known_cost(costs: Iterable[Decimal | None]) -> Decimal | None:
    """The sum of those that are known, or None if none is."""
    known = [cost for cost in costs if cost is not None]
    return sum(known, Decimal(0)) if known else None


def dollars(amount: Decimal | None) -> str:
    if amount is None:
        return "cost unknown"
    if 0 < amount < Decimal("0.1"):
        text = f"{amount:.6f}".rstrip("0")
        return "<$0.000001" if text == "0." else f"${text:0<4}"
    return f"${amount:,.2f}"


class Briefing(Body, frozen=True, omit_defaults=True):
    """All that a round's seats were told besides the action itself."""

    kind: ClassVar[str] = "briefing"
    context: dict[str, object]
    proposal: int | None = None
