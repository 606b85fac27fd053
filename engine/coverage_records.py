"""What the ledger keeps of audits and drills."""

from collections.abc import Callable
from typing import ClassVar

import msgspec

from killgate.lever.coverage import Coverage, Drill, Gap
from killgate.lever.spool import Spooled
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer


class Uncovered(msgspec.Struct, frozen=True):
    name: str
    status: str
    where: str


class Audited(Body, frozen=True):
    kind: ClassVar[str] = "audit"
    at: float
    guarded: int
    exempt: int
    gaps: tuple[Uncovered, ...]


class Tried(msgspec.Struct, frozen=True):
    name: str
    result: str
    ms: int | None = None


class Drilled(Body, frozen=True):
    kind: ClassVar[str] = "drill"
    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int
    routines: tuple[Tried, ...] = ()


def at(reader: Reader, node: str) -> Coverage:
    """As the ledger knew it. An audit is recorded when its result changes, and dated then."""
    audit = reader.newest(f"audit:{node}", Audited)
    last = reader.newest(f"drill:{node}", Drilled)
    drill = Drill(last.at, last.stopped, last.failed, last.exempt, last.untested) if last else None
    if audit is None:
        return Coverage(drill=drill)
    gaps = tuple(Gap(gap.name, gap.status, gap.where) for gap in audit.gaps)
    return Coverage(audit.at, audit.guarded, audit.exempt, gaps, drill)


def _taker(shape: type[Body]) -> Callable[[Writer, str, Spooled], None]:
    def take(tx: Writer, node: str, entry: Spooled) -> None:
        body = msgspec.convert(entry.data, shape)
        tx.append(body, entry.scope, key=f"{shape.kind}:{node}", actor=entry.actor)

    return take


# By the kind of spooled entry. Each is given the transaction and this home's node.
TAKERS = {shape.kind: _taker(shape) for shape in (Audited, Drilled)}
