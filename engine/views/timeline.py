"""Where replay can go. Each function takes the present, and answers with a `seq` or cycle in it."""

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
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views.stream import BOOKKEEPING
from killgate.store.reader import Reader
from killgate.store.record import Record

MarkKind = Literal["halt", "pause", "fix", "verdict"]
_KINDS: tuple[MarkKind, ...] = get_args(MarkKind)
_OWN = ("cycle_start", "proposal", "vote", "ruling", "outcome", "cycle_end")
_STEP = 16


class Mark(Struct, frozen=True):
    column: int
    kind: MarkKind
    seq: int  # the first of that kind in the column


class Timeline(Struct, frozen=True):
    """The whole ledger, by `seq`, cut into columns."""

    last: int
    columns: int
    marks: tuple[Mark, ...]

    def column_of(self, seq: int) -> int:
        return max(0, seq - 1) * self.columns // max(1, self.last)

    def seq_of(self, column: int) -> int:
        """The first in a column."""
        return -(-column * self.last // self.columns) + 1


def timeline(snapshot: Snapshot, columns: int) -> Timeline:
    """The cost grows with the columns, not with the ledger."""
    reader = snapshot.reader
    scale = Timeline(reader.head.seq, max(1, columns), ())
    marks: dict[tuple[int, MarkKind], int] = {}
    sources: list[tuple[MarkKind, str | None]] = [(kind, None) for kind in _KINDS]
    sources += [
        ("halt", imports.halted_key(scope)) for scope in scope_totals.imported_scopes(reader)
    ]
    for kind, key in sources:
        after = 0
        while found := reader.find(*([] if key else [kind]), key=key, after=after, limit=1):
            seq = found[0].seq
            column = scale.column_of(seq)
            marks[column, kind] = min(seq, marks.get((column, kind), seq))
            after = scale.seq_of(column + 1) - 1
    return Timeline(scale.last, scale.columns, tuple(Mark(*at, marks[at]) for at in sorted(marks)))


def cycle_at(snapshot: Snapshot, seq: int, scope: str | None = None) -> Extent | None:
    """The cycle of the record `seq`, or else the last to begin before it."""
    record = snapshot.reader.at(seq)
    if (
        record
        and record.cycle is not None
        and record.scope in cycles.scopes(snapshot.reader, scope)
    ):
        own = cycles.extent(snapshot.reader, record.scope, record.cycle)
        return _trimmed(snapshot.reader, own) if own else None
    return _first(snapshot.reader, cycles.beside(snapshot.reader, seq + 1, 1, scope=scope))


def cycle_beside(
    snapshot: Snapshot, seq: int, *, later: bool, scope: str | None = None
) -> Extent | None:
    """The cycle before or after the one at `seq`."""
    here = cycle_at(snapshot, seq, scope)
    found = cycles.beside(snapshot.reader, here.first if here else seq, 1, later=later, scope=scope)
    return _first(snapshot.reader, found)


def record_beside(snapshot: Snapshot, seq: int, *, later: bool) -> int | None:
    """One step, over the records that only keep the books."""
    while page := _beside(snapshot.reader, seq, later, _STEP):
        if told := [record.seq for record in page if record.kind not in BOOKKEEPING]:
            return told[0]
        seq = page[-1].seq
    return None


def halt_beside(
    snapshot: Snapshot, seq: int, *, later: bool, scope: str | None = None
) -> int | None:
    """The nearest ruling that halts, or the imported row that does."""
    found = (
        next(_halts(snapshot.reader, name, seq, later), None)
        for name in cycles.scopes(snapshot.reader, scope)
    )
    return (min if later else max)(filter(None, found), default=None)


def seq_at(snapshot: Snapshot, when: float, scope: str | None = None) -> int:
    """The last record by that time, or else the first. Imported rows count at their own times."""
    reader, imported = snapshot.reader, scope_totals.imported_scopes(snapshot.reader)
    dated = [
        (happened_at(row), row.seq)
        for name in imported
        if scope in (None, name)
        for row in imports.rows_near(reader, name, when)
    ]
    if scope not in imported:
        committed = bisect_right(range(1, reader.head.seq + 1), when, key=lambda s: _at(reader, s))
        dated.append((_at(reader, max(1, committed)), max(1, committed)))
    by_then = [row for row in dated if row[0] <= when]
    return max(by_then)[1] if by_then else min(dated, default=(0, 1))[1]


def locate(snapshot: Snapshot, text: str, scope: str | None = None) -> int:
    """The `seq` for what a person typed: a cycle's end, `#seq`, or a time. Raises KillgateError."""
    text = text.strip()
    if re.fullmatch(r"#[0-9]{1,18}", text):
        return max(1, min(int(text[1:]), snapshot.reader.head.seq))
    if re.fullmatch(r"(?i)(?:[\w-]*[a-z_-][\w-]*/|cycle )?[0-9]{1,8}", text):
        return _trimmed(snapshot.reader, cycles.resolve(snapshot.reader, text, scope)).last
    if not text:
        raise KillgateError("Name a cycle, like 417, or a time, like 2026-04-02 09:30 or 2h ago.")
    return seq_at(snapshot, times.typed(text, snapshot.now), scope)


def _first(reader: Reader, found: Iterable[Extent]) -> Extent | None:
    return next((_trimmed(reader, one) for one in found), None)


def _trimmed(reader: Reader, one: Extent) -> Extent:
    """An answer or a finding may come days later, when the screen shows other cycles."""
    if imports.is_imported(reader, one.scope):
        return one
    own = reader.find(*_OWN, scope=one.scope, cycle=one.cycle, limit=1, newest_first=True)
    return replace(one, last=own[0].seq) if own else one


def _beside(
    reader: Reader,
    seq: int,
    later: bool,
    limit: int,
    *kinds: str,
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


def _halts(reader: Reader, scope: str, seq: int, later: bool) -> Iterator[int]:
    if imports.is_imported(reader, scope):
        yield from (r.seq for r in _beside(reader, seq, later, 1, key=imports.halted_key(scope)))
        return
    # A halt record comes just before its ruling, so `seq` may stand between the two.
    halts = _beside(reader, seq + 1, False, 1 if later else 2, Halt.kind, scope=scope)
    if later:
        halts += _beside(reader, seq, True, 1, Halt.kind, scope=scope)
    for halt in halts:
        for ruling in reader.find(Ruling.kind, after=halt.seq, limit=1):
            if ruling.seq > seq if later else ruling.seq < seq:
                yield ruling.seq


def _at(reader: Reader, seq: int) -> float:
    record = reader.at(seq)
    return record.at if record else 0.0
