"""What is remembered of each fix from one pass to the next."""

from typing import ClassVar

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


def load(reader: Reader, node: str, fix: str) -> Attempts:
    return reader.newest(f"attempts:{node}:{fix}", Attempts) or Attempts()


def save(tx: Writer, node: str, fix: str, attempts: Attempts) -> None:
    if attempts != load(tx, node, fix):
        tx.append(attempts, GLOBAL, key=f"attempts:{node}:{fix}", actor="killgate")


def tried(reader: Reader, node: str) -> list[str]:
    return reader.keys(f"attempts:{node}:")


def mended(reader: Reader, node: str, signal: str) -> int:
    """The `seq` of the signal's last good repair, or 0."""
    record = reader.last(f"mended:{node}:{signal}")
    return record.seq if record else 0


def note_mended(tx: Writer, node: str, signal: str) -> None:
    tx.append(Mended(signal), GLOBAL, key=f"mended:{node}:{signal}", actor="killgate")
