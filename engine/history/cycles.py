"""Find cycles. Across scopes, they stand in the order in which the ledger first heard of each."""

import heapq
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from killgate.engine import tally
from killgate.engine.deciding.records import Proposal
from killgate.engine.importing import batches
from killgate.lever.errors import KillgateError
from killgate.lever.text import one_line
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
    names = {*tally.live_scopes(reader), *tally.imported_scopes(reader), *newest}
    return sorted(name for name in names if only in (None, name))


def require_scopes(reader: Reader, only: str | None) -> list[str]:
    known = scopes(reader)
    if only is None or only in known:
        return known if only is None else [only]
    raise KillgateError(f"Scope {one_line(only, 60)} has no cycles.{nearest(only, known)}")


def nearest(name: str, known: list[str]) -> str:
    """A sentence that helps with a name that is not among those known."""
    from difflib import get_close_matches

    if close := get_close_matches(name.casefold(), known, 1):
        return f" Did you mean {one_line(close[0])}?"
    return f" There are: {one_line(', '.join(known))}." if known else ""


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
    hint = f"The newest is {newest[0].name}." if newest else "None is on the ledger yet."
    raise KillgateError(f"There is no cycle {typed[0]}. {hint}")


def beside(
    reader: Reader, seq: int, limit: int, *, later: bool = False, scope: str | None = None
) -> list[Extent]:
    """The cycles that began before `seq`, or after it, the nearest first."""
    walks = (
        _imported(reader, name, seq, later)
        if batches.is_imported(reader, name)
        else _live(reader, name, seq, later, limit)
        for name in scopes(reader, scope)
    )
    return list(islice(heapq.merge(*walks, key=lambda one: one.first, reverse=not later), limit))


def totals(reader: Reader, scope: str) -> tuple[int, int]:
    """Cycles, and those that halted."""
    if batches.is_imported(reader, scope):
        return batches.totals(reader, scope)
    counted = tally.of(reader, scope)
    begun = bool(extent(reader, scope, counted.cycles + 1)) and _is_proposed(reader, scope, counted)
    return counted.cycles + begun, counted.halts


def _is_proposed(reader: Reader, scope: str, counted: tally.Tally) -> bool:
    """With votes handed in, the totals follow the proposal by a few records."""
    return bool(reader.find(Proposal.kind, scope=scope, cycle=counted.cycles + 1, limit=1))


def _live(reader: Reader, scope: str, seq: int, later: bool, limit: int) -> Iterator[Extent]:
    begun, _ = totals(reader.as_of(seq if later else seq - 1), scope)
    if later:
        rows = reader.extents(scope, begun + 1, min(begun + limit, totals(reader, scope)[0]))
    else:
        rows = reader.extents(scope, begun - limit + 1, begun)[::-1]
    return (Extent(scope, *row) for row in rows)


def _imported(reader: Reader, scope: str, seq: int, later: bool) -> Iterator[Extent]:
    for first in batches.openings(reader, scope, seq, later=later):
        record = reader.at(first)
        if record and record.cycle is not None and (found := extent(reader, scope, record.cycle)):
            yield found
