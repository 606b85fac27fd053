"""The records of a thesis's gate: the judgement, the ballots, the verdict and its publication."""

from collections.abc import Sequence
from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core import numbers
from killgate.core.home import Home
from killgate.engine.records.scope_totals import day_of
from killgate.engine.records.theses import Result, Window
from killgate.engine.records.thesis_spec import MetricCondition, Spec
from killgate.engine.records.votes import Fault
from killgate.store.reader import Reader
from killgate.store.record import Body, Record

State = Literal["pass", "fail", "unknown"]


class Verdict(Body, frozen=True, omit_defaults=True):
    """What a failed gate led to.

    A gate gets a second verdict when the operator answers its escalation, or lets it expire.
    """

    kind: ClassVar[str] = "verdict"
    thesis: str
    gate: int
    status: Result
    why: str
    file: str  # its name in the verdicts folder
    roster: tuple[str, ...]
    final: bool = True
    intervention: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()


class Ballot(Body, frozen=True, omit_defaults=True):
    """One seat's choice of what to do after a failed gate."""

    kind: ClassVar[str] = "ballot"
    seat: str
    choice: Literal["A", "B", "C"] | None = None  # None if there is a fault
    confidence: Decimal | None = None
    reasoning: str = ""
    what_failed: str = ""
    what_survives: str = ""
    lesson: str = ""
    intervention: str = ""
    directive: str = ""
    needs_person: bool = False
    fault: Fault | None = None
    problem: str = ""
    raw: str = ""
    cost_usd: Decimal | None = None


class MetricReading(Struct, frozen=True, omit_defaults=True):
    """One condition, with the observation by which it was judged."""

    condition: str
    state: State
    value: Decimal | None = None  # with the state unknown, a value that has grown too old
    by: str = ""
    at: float | None = None

    @property
    def parsed(self) -> MetricCondition:
        """The condition, parsed."""
        return MetricCondition(self.condition)

    @property
    def observed(self) -> str:
        """The observed value, in words."""
        if self.value is None:
            return "no data"
        text = numbers.shown(self.value, percent=self.parsed.percent)
        return f"{text} (too old)" if self.state == "unknown" else text


class LegResult(Struct, frozen=True):
    """How one leg fared at a gate."""

    name: str
    mode: Literal["any", "all"]
    state: State
    readings: tuple[MetricReading, ...]


class Judgement(Body, frozen=True, omit_defaults=True):
    """How a thesis fared at its gate, leg by leg."""

    kind: ClassVar[str] = "gate"
    spec: Spec
    window: Window
    closed_at: float
    legs: tuple[LegResult, ...]
    early: str = ""  # why it was judged before its window ended

    @property
    def passed(self) -> int:
        """The number of legs that passed."""
        return sum(leg.state == "pass" for leg in self.legs)

    @property
    def state(self) -> State:
        """Whether the gate passed, failed, or lacks the metrics to tell."""
        return at_least(self.spec.need, [leg.state for leg in self.legs])


class Publication(Body, frozen=True):
    """A verdict file is about to be published."""

    kind: ClassVar[str] = "publication"
    file: str
    sha256: str
    evidence: dict[str, str]  # each file's name, by its SHA-256


class Receipt(Body, frozen=True):
    """How an attempt to publish a verdict ended."""

    kind: ClassVar[str] = "published"
    file: str
    ok: bool
    receipt: str  # what the receiver answered, or why it failed


def key(gate: int) -> str:
    """Return the key of the verdicts on the gate at that `seq`."""
    return f"verdict:{gate}"


def latest(reader: Reader, scope: str | None = None, limit: int | None = None) -> list[Record]:
    """Return each failed gate's last verdict, the newest first."""
    records = reader.find(Verdict.kind, scope=scope, limit=limit and 3 * limit, newest_first=True)
    by_gate: dict[str | None, Record] = {}
    for record in records:
        by_gate.setdefault(record.key, record)
    return list(by_gate.values())[:limit]


def file_name(reader: Reader, home: Home, thesis: str, gate: int, now: float) -> str:
    """Return the name of a gate's verdict file: the one it has, or else one that is free."""
    if earlier := reader.newest(key(gate), Verdict):
        return earlier.file
    stem = f"{thesis}-verdict-{day_of(now)}"
    taken = {r.read(Verdict).file.casefold() for r in reader.find(Verdict.kind)}
    name, number = f"{stem}.md", 1
    while name.casefold() in taken or (home.verdicts / name).exists():
        number += 1
        name = f"{stem}-{number}.md"
    return name


def ballot_key(gate: int) -> str:
    """Return the key of the ballots on the gate at that `seq`."""
    return f"ballot:{gate}"


def at_least(need: int, states: Sequence[State]) -> State:
    """Judge whether `need` of the states pass. It is unknown only if the unknowns matter."""
    if states.count("pass") >= need:
        return "pass"
    return "unknown" if len(states) - states.count("fail") >= need else "fail"


def publication_key(verdict_seq: int) -> str:
    """Return the key of the attempts to publish the verdict at that `seq`."""
    return f"publication:{verdict_seq}"
