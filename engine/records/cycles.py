"""A cycle is one turn of a loop, numbered per scope. Cycles may overlap."""

from typing import ClassVar

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine.records import scope_totals
from killgate.engine.records.scope_totals import OpenCycle, ScopeTotals
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

MOST_OPEN = 64  # past that, the oldest is taken to be abandoned


class CycleStart(Body, frozen=True):
    """A cycle began. It carries the scope's new totals."""

    kind: ClassVar[str] = "cycle_start"
    tally: ScopeTotals


class CycleEnd(Body, frozen=True):
    """A cycle ended, with an error if it failed. It carries the scope's new totals."""

    kind: ClassVar[str] = "cycle_end"
    tally: ScopeTotals
    error: str = ""


def start(tx: Writer, scope: str, session: int | None = None) -> int:
    """Begin the scope's next cycle and return its number. `session` is the calling shell's."""
    totals = scope_totals.of(tx, scope)
    number = totals.cycles + 1
    still_open = (*totals.open_cycles, OpenCycle(number, tx.now, session))[-MOST_OPEN:]
    totals = replace(totals, cycles=number, open_cycles=still_open)
    tx.append(CycleStart(totals), scope, number, scope_totals.key(scope))
    return number


def end(tx: Writer, scope: str, number: int, error: str = "") -> None:
    """End an open cycle.

    One that ends in an error does not count as completed, so a loop that only crashes still lags.
    """
    totals = scope_totals.of(tx, scope)
    require_open(tx, scope, number)
    rest = tuple(cycle for cycle in totals.open_cycles if cycle.number != number)
    totals = replace(totals, open_cycles=rest)
    if not error:
        totals = totals.with_completion(tx.head.seq, tx.now)
    tx.append(CycleEnd(totals, error), scope, number, scope_totals.key(scope))


def require_open(reader: Reader, scope: str, number: int) -> None:
    """Raise KillgateError unless that cycle has started and has not ended."""
    totals = scope_totals.of(reader, scope)
    if any(cycle.number == number for cycle in totals.open_cycles):
        return
    # It may have dropped off the list of open ones. Then it has a start on record, and no end.
    marks = (CycleStart.kind, CycleEnd.kind)
    known = 0 < number <= totals.cycles
    if not known or len(reader.find(*marks, scope=scope, cycle=number)) != 1:
        why = "is over" if known else "was never started"
        raise KillgateError(f"Cycle {scope}/{number} {why}. Begin one with `killgate cycle start`.")


def begun_in(totals: ScopeTotals, session: int | None) -> int | None:
    """Return the open cycle that a shell session started, if there is exactly one."""
    mine = [c.number for c in totals.open_cycles if session is not None and c.session == session]
    return mine[0] if len(mine) == 1 else None


def implied_cycle(reader: Reader, scope: str, session: int) -> int:
    """Return the cycle that a command means when it names none, or raise if that is unclear."""
    totals = scope_totals.of(reader, scope)
    numbers = [cycle.number for cycle in totals.open_cycles]
    number = numbers[0] if len(numbers) == 1 else begun_in(totals, session)
    if number:
        return number
    if not numbers:
        raise KillgateError(f"No cycle is open in scope {scope}.")
    listed = ", ".join(map(str, numbers))
    raise KillgateError(f"Cycles {listed} are open in scope {scope}. Name one with --cycle.")
