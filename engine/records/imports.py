"""Imported history: the record that heads each commit of rows, and ways to find rows by it."""

from bisect import bisect_right
from collections.abc import Iterator
from decimal import Decimal
from typing import ClassVar

from killgate.engine.records import scope_totals
from killgate.engine.records.decisions import Halt
from killgate.engine.records.votes import Vote
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader
from killgate.store.record import Body, Record

HIGHEST_CYCLE = 10**18 - 1


class Batch(Body, frozen=True):
    """Heads one commit of imported rows, marks its scope as imported, and carries the totals.

    Its rows follow it. A row's place is its `seq` less the batch's.
    """

    kind: ClassVar[str] = "import"
    file: str
    rows: int
    min_confidence: Decimal  # in force as it was imported
    cycles: int  # in the scope, with this batch
    halts: int
    opened: tuple[int, ...]  # the places of rows that are the first of their cycle
    halted: tuple[int, ...]  # and of those that first halt theirs
    earliest: float  # of the rows' own times; with none, that of the commit
    latest: float
    in_order: bool  # no batch of the scope so far reaches back before the one that it follows
    # So that no view has to walk back through a long run of health checks:
    opened_before: int  # the `seq` of the last earlier batch that opened a cycle, or 0
    decided_before: int  # and of the last earlier vote or halt


class ConfidenceFloors:
    """Finds the `min_confidence` under which each row of a scope was imported.

    It remembers the last batch, so the rows of one batch cost one look-up.
    """

    def __init__(self, reader: Reader, scope: str) -> None:
        self._reader, self._scope = reader, scope
        self._rows, self._floor = range(0), Decimal(0)

    def at(self, seq: int) -> Decimal:
        """Return the `min_confidence` for the row at `seq`."""
        if seq not in self._rows:
            record = _batch_at(self._reader, self._scope, seq)
            if record is None:
                raise LedgerError(f"Record {seq} belongs to no import. Run `killgate verify`.")
            batch = record.read(Batch)
            self._rows = range(record.seq, record.seq + batch.rows + 1)
            self._floor = batch.min_confidence
        return self._floor


class Fingerprints(Body, frozen=True):
    """A digest of each row of a batch, by which a later import skips the rows it has seen."""

    kind: ClassVar[str] = "fingerprints"
    rows: tuple[int, ...]  # numbers, as text could look like a secret by chance and be masked


def halted_key(scope: str) -> str:
    """Return the key of each imported row that is the first to halt its cycle."""
    return f"import-halt:{scope}"


def is_imported(reader: Reader, scope: str) -> bool:
    """Whether the scope holds imported history."""
    return reader.last(scope_totals.import_key(scope)) is not None


def imported_totals(reader: Reader, scope: str) -> tuple[int, int]:
    """Count a scope's imported cycles and halts, even if replay stands within a batch."""
    record = reader.last(scope_totals.import_key(scope))
    if record is None:
        return 0, 0
    batch, place = record.read(Batch), reader.head.seq - record.seq
    cycles_to_come = len(batch.opened) - bisect_right(batch.opened, place)
    halts_to_come = len(batch.halted) - bisect_right(batch.halted, place)
    return batch.cycles - cycles_to_come, batch.halts - halts_to_come


def openings(reader: Reader, scope: str, seq: int, *, later: bool) -> Iterator[int]:
    """Yield the first `seq` of each cycle after `seq`, or else before it, the nearest first."""
    record = _batch_at(reader, scope, seq)
    if record is None and later:
        record = _batch_after(reader, scope, seq)
    while record:
        batch = record.read(Batch)
        for place in batch.opened if later else reversed(batch.opened):
            first = record.seq + place
            if first <= reader.head.seq and (first > seq if later else first < seq):
                yield first
        record = (
            _batch_after(reader, scope, record.seq) if later else reader.at(batch.opened_before)
        )


def last_decided(reader: Reader, scope: str) -> Record | None:
    """Return the scope's newest imported vote or halt."""
    record = reader.last(scope_totals.import_key(scope))
    if record is None:
        return None
    batch = record.read(Batch)
    end = record.seq + batch.rows + 1
    own = reader.find_last(Vote.kind, Halt.kind, after=record.seq, before=end)
    return own or reader.at(batch.decided_before)


def rows_near(reader: Reader, scope: str, when: float) -> Iterator[Record]:
    """Yield the rows of the batches that can hold the last row by `when`, or else the first row."""
    key = scope_totals.import_key(scope)
    newest = reader.last(key)
    if newest and newest.read(Batch).in_order:

        def starts(seq: int) -> float:
            record = _batch_at(reader, scope, seq)
            return record.read(Batch).earliest if record else -1

        seq = bisect_right(range(newest.seq + 1), when, key=starts) - 1
        chosen = [_batch_at(reader, scope, seq) or _batch_after(reader, scope, 0)]
    else:
        chosen = [reader.at(seq) for seq in _batches_around(reader, scope, when)]
    for heading in filter(None, chosen):
        yield from reader.find(after=heading.seq, limit=heading.read(Batch).rows)


def _batches_around(reader: Reader, scope: str, when: float) -> list[int]:
    """Return those that span `when` and the last to end by then, or else the first to begin."""
    headings = ((r.seq, r.read(Batch)) for r in reader.scan(Batch.kind, scope=scope))
    spans = [(batch.earliest, batch.latest, seq) for seq, batch in headings]
    across = [seq for earliest, latest, seq in spans if earliest <= when < latest]
    ended = sorted((latest, seq) for _, latest, seq in spans if latest <= when)
    around = across + [seq for _, seq in ended[-1:]]
    return around or [seq for *_, seq in sorted(spans)[:1]]


def _batch_at(reader: Reader, scope: str, seq: int) -> Record | None:
    """Return the batch to which the record at `seq` belongs, or the last one before it."""
    return reader.find_last(key=scope_totals.import_key(scope), before=seq + 1)


def _batch_after(reader: Reader, scope: str, seq: int) -> Record | None:
    return next(iter(reader.find(key=scope_totals.import_key(scope), after=seq, limit=1)), None)
