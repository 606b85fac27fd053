"""The record of what a failed gate led to."""

import time
from collections.abc import Sequence
from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core.home import Home
from killgate.engine.parsing import numbers
from killgate.engine.records.theses import Result, Window
from killgate.engine.records.thesis_spec import Condition, Spec
from killgate.engine.records.votes import Fault
from killgate.store.reader import Reader
from killgate.store.record import Body, Record


class Verdict(Body, frozen=True, omit_defaults=True):
    """A gate has a second one if a person, or their silence, had the last word."""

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


def key(gate: int) -> str:
    return f"verdict:{gate}"


def latest(reader: Reader, scope: str | None = None, limit: int | None = None) -> list[Record]:
    """Each failed gate's last word, newest first."""
    records = reader.find(Verdict.kind, scope=scope, limit=limit and 3 * limit, newest_first=True)
    by_gate: dict[str | None, Record] = {}
    for record in records:
        by_gate.setdefault(record.key, record)
    return list(by_gate.values())[:limit]


def file_name(reader: Reader, home: Home, thesis: str, gate: int, now: float) -> str:
    """The gate's own, or else one that no other verdict has, on the ledger or on the disk."""
    if earlier := reader.newest(key(gate), Verdict):
        return earlier.file
    stem = f"{thesis}-verdict-{time.strftime('%Y-%m-%d', time.gmtime(now))}"
    taken = {r.read(Verdict).file.casefold() for r in reader.find(Verdict.kind)}
    name, number = f"{stem}.md", 1
    while name.casefold() in taken or (home.verdicts / name).exists():
        number += 1
        name = f"{stem}-{number}.md"
    return name


class Ballot(Body, frozen=True, omit_defaults=True):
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


def ballot_key(gate: int) -> str:
    return f"ballot:{gate}"


State = Literal["pass", "fail", "unknown"]


class MetricReading(Struct, frozen=True, omit_defaults=True):
    condition: str
    state: State
    value: Decimal | None = None  # with the state unknown, a value that has grown too old
    by: str = ""
    at: float | None = None

    @property
    def parsed(self) -> Condition:
        return Condition.parse(self.condition)

    @property
    def observed(self) -> str:
        if self.value is None:
            return "no data"
        text = numbers.shown(self.value, percent=self.parsed.percent)
        return f"{text} (too old)" if self.state == "unknown" else text


class LegResult(Struct, frozen=True):
    name: str
    mode: Literal["any", "all"]
    state: State
    readings: tuple[MetricReading, ...]


class Judgement(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "gate"
    spec: Spec
    window: Window
    closed_at: float
    legs: tuple[LegResult, ...]
    early: str = ""

    @property
    def passed(self) -> int:
        return sum(leg.state == "pass" for leg in self.legs)

    @property
    def state(self) -> State:
        return at_least(self.spec.need, [leg.state for leg in self.legs])


def at_least(need: int, states: Sequence[State]) -> State:
    """Unknown only where the unknowns could change it."""
    if states.count("pass") >= need:
        return "pass"
    return "unknown" if len(states) - states.count("fail") >= need else "fail"


class Publication(Body, frozen=True):
    kind: ClassVar[str] = "publication"
    file: str
    sha256: str
    evidence: dict[str, str]  # each file's name, by its SHA-256


class Receipt(Body, frozen=True):
    kind: ClassVar[str] = "published"
    file: str
    ok: bool
    receipt: str  # what the receiver answered, or why it failed


def publication_key(verdict_seq: int) -> str:
    return f"publication:{verdict_seq}"
