"""What the watch remembers from one pass to the next."""

from typing import ClassVar, Literal

from killgate.core.home import GLOBAL
from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer


class Attempts(Body, frozen=True, omit_defaults=True):
    """The recent tries of one fix on one host, and whether one is under way."""

    kind: ClassVar[str] = "attempts"
    tries: tuple[float, ...] = ()  # when it was proposed, for as long as that counts to the cap
    runner: Process | None = None  # the process that is running it now
    until: float = 0  # when another may take over, even if that process is still alive
    last: str = ""  # how the last try ended
    review: str | None = None  # the escalation that its last proposal waits on
    capped: str | None = None  # the escalation that asks whether to go on


class Repaired(Body, frozen=True):
    """A repair of this signal succeeded, so earlier breaches and silences no longer count."""

    kind: ClassVar[str] = "mended"
    signal: str


class WatchEvent(Body, frozen=True, omit_defaults=True):
    """The watch started, stopped, or noticed that it had missed some time."""

    kind: ClassVar[str] = "watch"
    event: Literal["started", "stopped", "gap"]
    seconds: float = 0  # of a sleep or clock jump; below zero if the clock went back


class Collecting(Body, frozen=True):
    """A `[metrics]` command was started. The record's time tells when it is next due."""

    kind: ClassVar[str] = "collecting"
    name: str


class KnownGaps(Body, frozen=True):
    """The scheduled jobs that a pause is known not to cover, so that each is announced once."""

    kind: ClassVar[str] = "gaps"
    alarms: dict[str, str]  # by gap, the alarm that announced it; "" if it was there at first


class Overspent(Body, frozen=True):
    """The scope was paused for this day and cap, so a resume is not undone on the next pass."""

    kind: ClassVar[str] = "overspent"
    day: int
    cap: float


class OperatorSeen(Body, frozen=True):
    """When the operator was last active. On a shared ledger, that counts on every host."""

    kind: ClassVar[str] = "operator_seen"
    at: float


class Unlogged(Body, frozen=True):
    """A repair ran with no fix on record, so repairs are off until the escalation is approved.

    The approval also covers every such repair from before this record.
    """

    kind: ClassVar[str] = "unlogged"
    escalation: str
    why: str


def load_attempts(reader: Reader, node: str, fix: str) -> Attempts:
    """Return what is on record of one fix's tries."""
    return reader.newest(f"attempts:{node}:{fix}", Attempts) or Attempts()


def save_attempts(tx: Writer, node: str, fix: str, attempts: Attempts) -> None:
    """Record a fix's tries, if they have changed."""
    if attempts != load_attempts(tx, node, fix):
        tx.append(attempts, GLOBAL, key=f"attempts:{node}:{fix}", actor="killgate")


def tried_fixes(reader: Reader, node: str) -> list[str]:
    """Return the names of the fixes that a host has ever tried."""
    return reader.keys(f"attempts:{node}:")


def last_repair_seq(reader: Reader, node: str, signal: str) -> int:
    """Return the `seq` of the signal's last successful repair, or 0."""
    record = reader.last(f"mended:{node}:{signal}")
    return record.seq if record else 0


def record_repaired(tx: Writer, node: str, signal: str) -> None:
    """Record that a repair of the signal succeeded."""
    tx.append(Repaired(signal), GLOBAL, key=f"mended:{node}:{signal}", actor="killgate")


def watch_key(node: str) -> str:
    """Return the key of one host's watch events."""
    return f"watch:{node}"
