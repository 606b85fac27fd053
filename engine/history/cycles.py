"""Finds cycles on the ledger. Those of different scopes are ordered by their first records."""

import heapq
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
        """Name the cycle as a user would type it: `main/417`."""
        return f"{self.scope}/{self.cycle}"


def scopes(reader: Reader, only: str | None = None) -> list[str]:
    """List the scopes that have cycles, live or imported. With `only`, list at most that one."""
    # In replay, a scope's first proposal comes before any record of its totals.
    newest = [record.scope for record in reader.find(Proposal.kind, limit=1, newest_first=True)]
    names = {*scope_totals.live_scopes(reader), *scope_totals.imported_scopes(reader), *newest}
    return sorted(name for name in names if only in (None, name))


def require_scopes(reader: Reader, only: str | None) -> list[str]:
    """List scopes as `scopes` does, but raise KillgateError if `only` has no cycles."""
    known = scopes(reader)
    if only is None:
        return known
    if only not in known:
        raise KillgateError(
            f"Scope {one_line(only, 60)} has no cycles. {hint(only, known)}".strip()
        )
    return [only]


def hint(name: str, known: list[str]) -> str:
    """Suggest the known name that is nearest to `name`, or else list them all."""
    listed = f"There are: {', '.join(known)}." if known else ""
    return one_line(did_you_mean(name.casefold(), known) or listed)


def extent(reader: Reader, scope: str, cycle: int) -> Extent | None:
    """Find where a cycle lies on the ledger, or return None if it has not begun."""
    return next((Extent(scope, *row) for row in reader.extents(scope, cycle, cycle)), None)


def resolve(reader: Reader, name: str, scope: str | None = None) -> Extent:
    """Find the cycle that `417` or `main/417` names. Raises KillgateError unless just one fits."""
    typed = re.fullmatch(r"(?:([^/\s]+) ?/ ?|cycle )?#?([0-9]{1,18})", name.strip().lower())
    if typed is None:
        raise KillgateError(f"{name[:60]!r} names no cycle. Write it like 417 or main/417.")
    number, scope = int(typed[2]), typed[1] or scope
    in_each_scope = (extent(reader, known, number) for known in require_scopes(reader, scope))
    candidates = [candidate for candidate in in_each_scope if candidate]
    if len(candidates) > 1:
        names = " or ".join(candidate.name for candidate in candidates)
        raise KillgateError(f"Cycle {number} is in more than one scope. Say {names}.")
    if candidates:
        return candidates[0]
    newest = beside(reader, reader.head.seq + 1, 1, scope=scope)
    advice = f"The newest is {newest[0].name}." if newest else "None is on the ledger yet."
    raise KillgateError(f"There is no cycle {typed[0]}. {advice}")


def beside(
    reader: Reader, seq: int, limit: int, *, later: bool = False, scope: str | None = None
) -> list[Extent]:
    """List the cycles that began before `seq`, or after it if `later`, the nearest first."""
    by_scope = (
        _imported_beside(reader, name, seq, later=later)
        if imports.is_imported(reader, name)
        else _live_beside(reader, name, seq, later=later, limit=limit)
        for name in scopes(reader, scope)
    )
    merged = heapq.merge(*by_scope, key=lambda cycle: cycle.first, reverse=not later)
    return list(islice(merged, limit))


def totals(reader: Reader, scope: str) -> tuple[int, int]:
    """Count a scope's cycles, and how many of them halted."""
    if imports.is_imported(reader, scope):
        return imports.imported_totals(reader, scope)
    recorded = scope_totals.of(reader, scope)
    # In replay, the newest proposal may be a few records ahead of the totals that count it.
    uncounted = reader.find(Proposal.kind, scope=scope, cycle=recorded.cycles + 1, limit=1)
    return recorded.cycles + len(uncounted), recorded.halts


def _live_beside(
    reader: Reader, scope: str, seq: int, *, later: bool, limit: int
) -> Iterator[Extent]:
    begun, _ = totals(reader.as_of(seq if later else seq - 1), scope)
    if later:
        rows = reader.extents(scope, begun + 1, min(begun + limit, totals(reader, scope)[0]))
    else:
        rows = reader.extents(scope, begun - limit + 1, begun)[::-1]
    return (Extent(scope, *row) for row in rows)


def _imported_beside(reader: Reader, scope: str, seq: int, *, later: bool) -> Iterator[Extent]:
    for first in imports.openings(reader, scope, seq, later=later):
        record = reader.at(first)
        if record and record.cycle is not None and (found := extent(reader, scope, record.cycle)):
            yield found
