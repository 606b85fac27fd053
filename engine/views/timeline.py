"""Finds the places that replay can jump to: cycles, halts, times, and marks on its timeline.

Each function takes a snapshot of the present, so that it can look later as well as earlier.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine.history import cycles
from killgate.engine.history.cycles import Extent
from killgate.engine.parsing import times
from killgate.engine.records import imports, scope_totals
from killgate.engine.records.decisions import Halt, Ruling
from killgate.engine.records.kinds import BOOKKEEPING
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.store.reader import Reader
from killgate.store.record import Record

MarkKind = Literal["halt", "pause", "fix", "verdict"]
_MARK_KINDS: tuple[MarkKind, ...] = get_args(MarkKind)
_CYCLE_KINDS = ("cycle_start", "proposal", "vote", "ruling", "outcome", "cycle_end")
_RECORDS_AT_ONCE = 16


class Mark(Struct, frozen=True):
    """Shows that a column of the timeline holds a halt, a pause, a fix or a verdict."""

    column: int
    kind: MarkKind
    seq: int  # the first of that kind in the column


class Timeline(Struct, frozen=True):
    """The whole ledger, by `seq`, cut into columns."""

    last: int
    columns: int
    marks: tuple[Mark, ...]

    def column_of(self, seq: int) -> int:
        """Find the column that holds a record."""
        return max(0, seq - 1) * self.columns // max(1, self.last)

    def seq_of(self, column: int) -> int:
        """Find the first record in a column."""
        return -(-column * self.last // self.columns) + 1  # the division rounds up


def timeline(snapshot: Snapshot, columns: int) -> Timeline:
    """Build the timeline. The cost grows with the number of columns, not with the ledger."""
    reader = snapshot.reader
    scale = Timeline(reader.head.seq, max(1, columns), ())
    marks: dict[tuple[int, MarkKind], int] = {}
    sources: list[tuple[MarkKind, str | None]] = [(kind, None) for kind in _MARK_KINDS]
    sources += [
        ("halt", imports.halted_key(scope)) for scope in scope_totals.imported_scopes(reader)
    ]
    for kind, key in sources:
        kinds = [] if key else [kind]  # imported halts are found by their key alone
        after = 0
        while found := reader.find(*kinds, key=key, after=after, limit=1):
            seq = found[0].seq
            column = scale.column_of(seq)
            marks[column, kind] = min(seq, marks.get((column, kind), seq))
            after = scale.seq_of(column + 1) - 1
    in_order = (Mark(column, kind, seq) for (column, kind), seq in sorted(marks.items()))
    return replace(scale, marks=tuple(in_order))


def cycle_at(snapshot: Snapshot, seq: int, scope: str | None = None) -> Extent | None:
    """Find the cycle of the record `seq`, or else the last to begin before it."""
    record = snapshot.reader.at(seq)
    if (
        record
        and record.cycle is not None
        and record.scope in cycles.scopes(snapshot.reader, scope)
    ):
        own = cycles.extent(snapshot.reader, record.scope, record.cycle)
        return _trimmed(snapshot.reader, own) if own else None
    return _first_trimmed(snapshot.reader, cycles.beside(snapshot.reader, seq + 1, 1, scope=scope))


def cycle_beside(
    snapshot: Snapshot, seq: int, *, later: bool, scope: str | None = None
) -> Extent | None:
    """Find the cycle before or after the one at `seq`."""
    here = cycle_at(snapshot, seq, scope)
    found = cycles.beside(snapshot.reader, here.first if here else seq, 1, later=later, scope=scope)
    return _first_trimmed(snapshot.reader, found)


def record_beside(snapshot: Snapshot, seq: int, *, later: bool) -> int | None:
    """Find the record before or after `seq`, skipping the bookkeeping ones."""
    while page := _records_beside(snapshot.reader, seq, later=later, limit=_RECORDS_AT_ONCE):
        if shown := [record.seq for record in page if record.kind not in BOOKKEEPING]:
            return shown[0]
        seq = page[-1].seq
    return None


def halt_beside(
    snapshot: Snapshot, seq: int, *, later: bool, scope: str | None = None
) -> int | None:
    """Find the nearest ruling or imported row that halts, before or after `seq`."""
    found = (
        next(_halts(snapshot.reader, name, seq, later=later), None)
        for name in cycles.scopes(snapshot.reader, scope)
    )
    nearest = min if later else max
    return nearest(filter(None, found), default=None)


def seq_at(snapshot: Snapshot, when: float, scope: str | None = None) -> int:
    """Find the last record by `when`, or else the first. Imported rows go by their own times."""
    reader, imported = snapshot.reader, scope_totals.imported_scopes(snapshot.reader)
    dated = [
        (happened_at(row), row.seq)
        for name in imported
        if scope in (None, name)
        for row in imports.rows_near(reader, name, when)
    ]
    if scope not in imported:
        committed = bisect_right(
            range(1, reader.head.seq + 1), when, key=lambda seq: _time_of(reader, seq)
        )
        dated.append((_time_of(reader, max(1, committed)), max(1, committed)))
    by_then = [row for row in dated if row[0] <= when]
    return max(by_then)[1] if by_then else min(dated, default=(0, 1))[1]


def locate(snapshot: Snapshot, text: str, scope: str | None = None) -> int:
    """Find the `seq` for a typed cycle (its end), `#seq` or time. Raises KillgateError."""
    text = text.strip()
    if re.fullmatch(r"#[0-9]{1,18}", text):
        return max(1, min(int(text[1:]), snapshot.reader.head.seq))
    if re.fullmatch(r"(?i)(?:[\w-]*[a-z_-][\w-]*/|cycle )?[0-9]{1,8}", text):
        return _trimmed(snapshot.reader, cycles.resolve(snapshot.reader, text, scope)).last
    if not text:
        raise KillgateError("Name a cycle, like 417, or a time, like 2026-04-02 09:30 or 2h ago.")
    return seq_at(snapshot, times.typed(text, snapshot.now), scope)


def _first_trimmed(reader: Reader, found: Iterable[Extent]) -> Extent | None:
    return next((_trimmed(reader, extent) for extent in found), None)


def _trimmed(reader: Reader, extent: Extent) -> Extent:
    """End a cycle at its own last step, and not at an answer or finding that came days later."""
    if imports.is_imported(reader, extent.scope):
        return extent
    own = reader.find_last(*_CYCLE_KINDS, scope=extent.scope, cycle=extent.cycle)
    return replace(extent, last=own.seq) if own else extent


def _records_beside(
    reader: Reader,
    seq: int,
    *kinds: str,
    later: bool,
    limit: int,
    key: str | None = None,
    scope: str | None = None,
) -> list[Record]:
    after, before = (seq, None) if later else (0, seq)
    return reader.find(
        *kinds,
        key=key,
        scope=scope,
        after=after,
        before=before,
        limit=limit,
        newest_first=not later,
    )


def _halts(reader: Reader, scope: str, seq: int, *, later: bool) -> Iterator[int]:
    if imports.is_imported(reader, scope):
        rows = _records_beside(reader, seq, later=later, limit=1, key=imports.halted_key(scope))
        yield from (row.seq for row in rows)
        return
    # A halt record comes just before its ruling, so `seq` may stand between the two.
    behind = 1 if later else 2
    halts = _records_beside(reader, seq + 1, Halt.kind, later=False, limit=behind, scope=scope)
    if later:
        halts += _records_beside(reader, seq, Halt.kind, later=True, limit=1, scope=scope)
    for halt in halts:
        for ruling in reader.find(Ruling.kind, after=halt.seq, limit=1):
            is_on_that_side = ruling.seq > seq if later else ruling.seq < seq
            if is_on_that_side:
                yield ruling.seq


def _time_of(reader: Reader, seq: int) -> float:
    record = reader.at(seq)
    return record.at if record else 0.0
