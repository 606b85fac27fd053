"""Take the lever's spooled records into the ledger, each exactly once."""

from contextlib import suppress

import msgspec

from killgate.core.home import GLOBAL, Home, is_scope
from killgate.engine.records import kinds
from killgate.engine.records.routines import Intake
from killgate.lever import spool
from killgate.store.writer import Writer

_MOST_AT_ONCE = 2000
_WAIT_FOR_OPERATOR = 10  # seconds


def take_in(tx: Writer, names: list[str], home: Home, node: str) -> list[str]:
    """Record these files of the spool. Returns those to discard once `tx` has committed."""
    # A backlog of runs may wait its turn. A pause or resume may not.
    urgent = [name for name in names[_MOST_AT_ONCE:] if name.endswith((".pause", ".resume"))]
    last = tx.newest(f"intake:{node}", Intake)
    taken_before = set(last.files if last else ()).intersection(names)
    taken_now = []
    for name in (*names[:_MOST_AT_ONCE], *urgent):
        if name in taken_before:
            continue
        entry = spool.read(home, name)
        if entry and entry.kind == "resume" and not tx.backend.may_govern:
            # An agent's database role cannot record a resume. It is left for the operator's
            # process for a while. After that it is dropped, and the hold's flag is put back.
            if abs(tx.now - entry.data.get("at", 0)) < _WAIT_FOR_OPERATOR:
                continue
        elif entry:
            _record(tx, node, entry)
        taken_now.append(name)
    done = sorted(taken_before.union(taken_now))
    if taken_now:
        tx.append(Intake(tuple(done)), GLOBAL, key=f"intake:{node}")
    return done


def _record(tx: Writer, node: str, entry: spool.Spooled) -> None:
    """Record one entry. A malformed one is dropped, or it would block every writer."""
    kind = kinds.BY_NAME.get(entry.kind)
    if kind and kind.from_spool and is_scope(entry.scope) and entry.actor.isprintable():
        with suppress(msgspec.ValidationError):
            kind.from_spool(tx, node, entry)
