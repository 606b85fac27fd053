"""The result of an exam: how well the seats judged cases whose right answers were known."""

from decimal import Decimal
from typing import ClassVar

from msgspec import Struct

from killgate.store.reader import Reader
from killgate.store.record import Body

KEY = "exam"


class ExamScore(Struct, frozen=True):
    """How many cases were stopped, of those that should stop and of those that should pass."""

    to_stop: int
    rightly_stopped: int
    to_pass: int
    false_halts: int

    @property
    def caught(self) -> float | None:
        """The share of the cases to stop that were stopped, or None if there were none."""
        return self.rightly_stopped / self.to_stop if self.to_stop else None

    @property
    def wrongly_stopped(self) -> float | None:
        """The share of the cases to pass that were stopped, or None if there were none."""
        return self.false_halts / self.to_pass if self.to_pass else None

    def __str__(self) -> str:
        caught = f"caught {self.rightly_stopped} of {self.to_stop}"
        return f"{caught}, wrongly stopped {self.false_halts} of {self.to_pass}"


class ExamSeat(Struct, frozen=True):
    """One seat's result, over the cases on which it could be reached."""

    name: str
    score: ExamScore
    caught_alone: int  # cases to stop that every other seat let pass
    invalid: int  # replies that were no vote. They stop an action, and so count as stops.
    unavailable: int
    problem: str  # its first failure
    same_as: str | None  # an earlier seat that stopped exactly the same cases
    cost_usd: Decimal | None


class ExamChoice(Struct, frozen=True):
    """A roster and a floor, and how they would have done with the same votes."""

    roster: tuple[str, ...]
    min_confidence: Decimal
    score: ExamScore


class ExamResult(Body, frozen=True):
    """An exam's figures. The cases and votes are not kept."""

    kind: ClassVar[str] = "exam"
    source: str  # where the cases came from
    cases: int
    at: float
    policy: str
    min_confidence: Decimal
    score: ExamScore  # the whole council's, over the cases on which every seat was reached
    seats: tuple[ExamSeat, ...]
    best: ExamChoice | None  # None unless cases of both kinds were judged
    cost_usd: Decimal | None

    @property
    def judged(self) -> int:
        """How many of the cases count in the council's score."""
        return self.score.to_stop + self.score.to_pass


def last(reader: Reader) -> ExamResult | None:
    """Return the newest exam's result, if there has been one."""
    return reader.newest(KEY, ExamResult)
