"""What is remembered of each fix from one pass to the next."""

from typing import ClassVar, Literal

from killgate.core.home import GLOBAL
from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer


class Attempts(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "attempts"
    tries: tuple[float, ...] = ()  # when it was proposed, for as long as that counts to the cap
    runner: Process | None = None  # who is at it now
    until: float = 0  # when that claim lapses, though its process lives
    last: str = ""  # how the last try ended
    review: str | None = None  # the escalation that its last proposal waits on
    capped: str | None = None  # the escalation that asks whether to go on


class Mended(Body, frozen=True):
    """A repair of this signal ran well, which answers what was reported or went silent before."""

    kind: ClassVar[str] = "mended"
    signal: str


def load_attempts(reader: Reader, node: str, fix: str) -> Attempts:
    return reader.newest(f"attempts:{node}:{fix}", Attempts) or Attempts()


def save_attempts(tx: Writer, node: str, fix: str, attempts: Attempts) -> None:
    if attempts != load_attempts(tx, node, fix):
        tx.append(attempts, GLOBAL, key=f"attempts:{node}:{fix}", actor="killgate")


def tried(reader: Reader, node: str) -> list[str]:
    return reader.keys(f"attempts:{node}:")


def mended(reader: Reader, node: str, signal: str) -> int:
    """The `seq` of the signal's last good repair, or 0."""
    record = reader.last(f"mended:{node}:{signal}")
    return record.seq if record else 0


def note_mended(tx: Writer, node: str, signal: str) -> None:
    tx.append(Mended(signal), GLOBAL, key=f"mended:{node}:{signal}", actor="killgate")


class WatchEvent(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "watch"
    event: Literal["started", "stopped", "gap"]
    seconds: float = 0  # of a sleep or clock jump; below zero if the clock went back


def watch_key(node: str) -> str:
    return f"watch:{node}"


class Collecting(Body, frozen=True):
    kind: ClassVar[str] = "collecting"
    name: str


class KnownGaps(Body, frozen=True):
    kind: ClassVar[str] = "gaps"
    alarms: dict[str, str]  # by gap, the alarm that announced it; "" if it was there at first


class Overspent(Body, frozen=True):
    """The scope was paused for this day and cap, so a resume is not undone on the next pass."""

    kind: ClassVar[str] = "overspent"
    day: int
    cap: float


class OperatorSeen(Body, frozen=True):
    """On a shared ledger, a sign of life on one host counts on all."""

    kind: ClassVar[str] = "operator_seen"
    at: float


class Unlogged(Body, frozen=True):
    """Repairs stay off until the escalation is approved, which answers for all before this."""

    kind: ClassVar[str] = "unlogged"
    escalation: str
    why: str
