"""Take the lever's spooled records into the ledger, each exactly once."""

from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

import msgspec

from killgate.core.home import GLOBAL, Home, is_scope
from killgate.engine.records import holds
from killgate.lever import spool
from killgate.store.backend import Backend
from killgate.store.record import Body
from killgate.store.writer import Writer

_MOST_AT_ONCE = 2000
_OPERATORS_TURN = 10


class Intake(Body, frozen=True):
    """Names the files taken, in case the writer dies before it can delete them."""

    kind: ClassVar[str] = "intake"
    files: tuple[str, ...]


def take_in(tx: Writer, home: Home, node: str, backend: Backend) -> list[str]:
    """Returns the names to discard once the transaction has committed."""
    names = spool.names(home)
    if not names:
        return []
    # A backlog of runs may wait its turn. A pause or resume may not.
    urgent = [name for name in names[_MOST_AT_ONCE:] if name.endswith((".pause", ".resume"))]
    last = tx.newest(f"intake:{node}", Intake)
    taken = set(last.files if last else ()).intersection(names)
    fresh = []
    for name in (*names[:_MOST_AT_ONCE], *urgent):
        entry = None if name in taken else spool.read(home, name)
        # An agent's database role cannot record a resume. The operator gets a moment to, and
        # after that the hold stands and its flag is put back.
        refused = entry and entry.kind == "resume" and not backend.may_govern
        if entry and refused and abs(tx.now - entry.data.get("at", 0)) < _OPERATORS_TURN:
            continue
        if entry and not refused:
            _take(tx, node, entry)
        if name not in taken:
            fresh.append(name)
    done = sorted(taken.union(fresh))
    if fresh:
        tx.append(Intake(tuple(done)), GLOBAL, key=f"intake:{node}")
    return done


def _take(tx: Writer, node: str, entry: spool.Spooled) -> None:
    """An entry that the lever did not write is dropped, or it would block every writer."""
    from killgate.engine.records import routines

    takers: dict[str, Callable[[Writer, str, spool.Spooled], None]]
    takers = {"pause": holds.take_pause, "resume": holds.take_resume}
    takers |= routines.TAKERS | routines.COVERAGE_TAKERS
    if entry.kind in takers and is_scope(entry.scope) and entry.actor.isprintable():
        with suppress(msgspec.ValidationError):
            takers[entry.kind](tx, node, entry)
