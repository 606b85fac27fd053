"""How a scope's thesis stands. Each change records the whole of it."""

from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.engine.records.thesis_spec import Spec
from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

# unsure: unknown metrics could change the gate. waiting: the ballot settled nothing.
Stage = Literal["observing", "unsure", "ballot", "waiting", "pivoted", "killed"]
Result = Literal["continue", "floor", "pivot", "kill", "waiting"]


class Window(Struct, frozen=True):
    """One period over which a thesis's metrics are gathered, before its gate is judged."""

    number: int
    seq: int  # the record before it opened
    at: float
    completed: int  # the scope's completed cycles when it opened


class BallotLease(Struct, frozen=True):
    """The process that is asking the seats for their ballots, so that only one does."""

    node: str
    process: Process | None
    due: float  # when its claim lapses


class Thesis(Body, frozen=True, omit_defaults=True):
    """A scope's thesis: what it claims, and how far it has come."""

    kind: ClassVar[str] = "thesis"
    spec: Spec
    stage: Stage
    opened_at: float
    opened_by: str
    window: Window
    result: Result | None = None  # of the last gate
    gate: int | None = None  # that gate's record
    floors: int = 0  # in a row
    intervention: tuple[str, ...] = ()
    escalation: str | None = None  # the one that blocks the scope
    plea: str | None = None  # a floor's escalation: if nobody answers, the scope is killed
    plea_gate: int | None = None  # the gate that led to that escalation
    teller: BallotLease | None = None  # who is collecting the ballots
    successor: Spec | None = None  # the thesis that opens if this one pivots
    successor_by: str = ""
    kill_hold: str | None = None  # the id of the hold that its kill set
    unfiled: tuple[int, ...] = ()  # gates whose verdict file is yet to be written

    @property
    def blocks_cycles(self) -> bool:
        """Whether new cycles must wait until its gate is settled."""
        return self.stage in ("unsure", "ballot", "waiting")

    @property
    def blocks_actions(self) -> bool:
        """Whether actions must wait, for its gate to be settled or for a new thesis."""
        return self.blocks_cycles or self.stage == "pivoted"

    @property
    def is_open(self) -> bool:
        """Whether it is still being tested."""
        return self.stage not in ("pivoted", "killed")

    @property
    def why_waiting(self) -> str:
        """Why it blocks work, in words for the caller."""
        name = self.spec.name
        if self.stage == "pivoted":
            return f"thesis {name} pivoted, and actions wait for `killgate thesis open FILE`"
        if self.stage == "unsure":
            return f"thesis {name} lacks metrics, and a person must judge its gate"
        return f"thesis {name} failed its gate, and the ballot is not settled"

    def for_seats(self) -> dict[str, object]:
        """Return what seats are told about it when they vote."""
        legs = {
            leg.name: {"any": leg.any} if leg.any else {"all": leg.all} for leg in self.spec.legs
        }
        return {
            "name": self.spec.name,
            "claim": self.spec.claim,
            "stage": self.stage,
            "need": self.spec.need,
            "legs": legs,
            "intervention": self.intervention,
        }


class Observation(Body, frozen=True, omit_defaults=True):
    """One measured value of a metric."""

    kind: ClassVar[str] = "observation"
    metric: str
    value: Decimal
    completed: int  # the scope's completed cycles at the time
    source: str = ""


class Evidence(Body, frozen=True, omit_defaults=True):
    """A note or a file that was handed in to support the observations."""

    kind: ClassVar[str] = "evidence"
    note: str = ""
    file: str = ""
    sha256: str = ""


def key(scope: str) -> str:
    """Return the key of a scope's thesis."""
    return f"thesis:{scope}"


def current(reader: Reader, scope: str) -> Thesis | None:
    """Return the scope's open thesis, or else the last to close."""
    return reader.newest(key(scope), Thesis)


def scopes(reader: Reader) -> list[str]:
    """Return the scopes that have or had a thesis."""
    return reader.keys(key(""))


def save(tx: Writer, scope: str, thesis: Thesis) -> None:
    """Record a thesis's new state."""
    tx.append(thesis, scope, key=key(scope))


def metric_key(scope: str, metric: str) -> str:
    """Return the key of one metric's observations."""
    return f"metric:{scope}:{metric}"


def evidence_key(scope: str) -> str:
    """Return the key of a scope's evidence."""
    return f"evidence:{scope}"
