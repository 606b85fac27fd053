"""Find cycles. Across scopes, they stand in the order in which the ledger first heard of each."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean, one_line
from killgate.engine.records import imports, scope_totals
from killgate.engine.records.decisions import Proposal
from killgate.store.reader import Reader


class Extent(Struct, frozen=True):
    """A cycle, and the `seq` of its first and last records."""

    scope: str
    cycle: int
    first: int
    last: int

    @property
    def name(self) -> str:
        return f"{self.scope}/{self.cycle}"


def scopes(reader: Reader, only: str | None = None) -> list[str]:
    """Those that have cycles, live or imported."""
    # In replay, a scope's first proposal comes before any record of its totals.
    newest = [record.scope for record in reader.find(Proposal.kind, limit=1, newest_first=True)]
    names = {*scope_totals.live_scopes(reader), *scope_totals.imported_scopes(reader), *newest}
    return sorted(name for name in names if only in (None, name))


def require_scopes(reader: Reader, only: str | None) -> list[str]:
    known = scopes(reader)
    if only is None:
        return known
    if only not in known:
        raise KillgateError(
            f"Scope {one_line(only, 60)} has no cycles. {hint(only, known)}".strip()
        )
    return [only]


def hint(name: str, known: list[str]) -> str:
    """The nearest of the known names, or else all of them."""
    listed = f"There are: {', '.join(known)}." if known else ""
    return one_line(did_you_mean(name.casefold(), known) or listed)


def extent(reader: Reader, scope: str, cycle: int) -> Extent | None:
    return next((Extent(scope, *row) for row in reader.extents(scope, cycle, cycle)), None)


def resolve(reader: Reader, name: str, scope: str | None = None) -> Extent:
    """From `417` or `main/417`."""
    typed = re.fullmatch(r"(?:([^/\s]+) ?/ ?|cycle )?#?([0-9]{1,18})", name.strip().lower())
    if typed is None:
        raise KillgateError(f"{name[:60]!r} names no cycle. Write it like 417 or main/417.")
    number, among = int(typed[2]), require_scopes(reader, typed[1] or scope)
    found = [one for place in among if (one := extent(reader, place, number))]
    if len(found) > 1:
        names = " or ".join(one.name for one in found)
        raise KillgateError(f"Cycle {number} is in more than one scope. Say {names}.")
    if found:
        return found[0]
    newest = beside(reader, reader.head.seq + 1, 1, scope=typed[1] or scope)
    instead = f"The newest is {newest[0].name}." if newest else "None is on the ledger yet."
    raise KillgateError(f"There is no cycle {typed[0]}. {instead}")


def beside(
    reader: Reader, seq: int, limit: int, *, later: bool = False, scope: str | None = None
) -> list[Extent]:
    """The cycles that began before `seq`, or after it, the nearest first."""
    walks = (
        _imported(reader, name, seq, later)
        if imports.is_imported(reader, name)
        else _live(reader, name, seq, later, limit)
        for name in scopes(reader, scope)
    )
    import heapq

    return list(islice(heapq.merge(*walks, key=lambda one: one.first, reverse=not later), limit))


def totals(reader: Reader, scope: str) -> tuple[int, int]:
    """Cycles, and those that halted."""
    if imports.is_imported(reader, scope):
        return imports.imported_totals(reader, scope)
    counted = scope_totals.of(reader, scope)
    # With votes handed in, the totals follow the proposal by a few records.
    uncounted = reader.find(Proposal.kind, scope=scope, cycle=counted.cycles + 1, limit=1)
    return counted.cycles + len(uncounted), counted.halts


def _live(reader: Reader, scope: str, seq: int, later: bool, limit: int) -> Iterator[Extent]:
    begun, _ = totals(reader.as_of(seq if later else seq - 1), scope)
    if later:
        rows = reader.extents(scope, begun + 1, min(begun + limit, totals(reader, scope)[0]))
    else:
        rows = reader.extents(scope, begun - limit + 1, begun)[::-1]
    return (Extent(scope, *row) for row in rows)


def _imported(reader: Reader, scope: str, seq: int, later: bool) -> Iterator[Extent]:
    for first in imports.openings(reader, scope, seq, later=later):
        record = reader.at(first)
        if record and record.cycle is not None and (found := extent(reader, scope, record.cycle)):
            yield found
