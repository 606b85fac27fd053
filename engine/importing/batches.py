"""The record that heads each commit of imported rows. It marks its scope, and carries totals."""

from bisect import bisect_right
from collections.abc import Iterator
from decimal import Decimal
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from killgate.engine import tally
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader
from killgate.store.record import Body, Record

_PAGE = 4


class Batch(Body, frozen=True):
    """Its rows follow it. A row's place is its `seq` less the batch's."""

    kind: ClassVar[str] = "import"
    file: str
    rows: int
    min_confidence: Decimal  # in force as it was imported
    cycles: int  # in the scope, with this batch
    halts: int
    opened: tuple[int, ...]  # the places of rows that are the first of their cycle
    halted: tuple[int, ...]  # and of those that first halt theirs
    earliest: float  # of the rows' own times; a row with none counts at its commit
    latest: float


class Span(Struct, frozen=True):
    """Of a batch, just the times that it covers."""

    rows: int
    earliest: float
    latest: float
    seq: int = 0


def halted_key(scope: str) -> str:
    """Of each row that first halts its cycle."""
    return f"import-halt:{scope}"


def is_imported(reader: Reader, scope: str) -> bool:
    return reader.last(tally.import_key(scope)) is not None


def totals(reader: Reader, scope: str) -> tuple[int, int]:
    """Cycles and halts, exact also where replay stands within a batch."""
    record = reader.last(tally.import_key(scope))
    if record is None:
        return 0, 0
    batch, place = record.read(Batch), reader.head.seq - record.seq
    cycles_to_come = len(batch.opened) - bisect_right(batch.opened, place)
    halts_to_come = len(batch.halted) - bisect_right(batch.halted, place)
    return batch.cycles - cycles_to_come, batch.halts - halts_to_come


class Floors:
    """The floor under which each row of a scope came in. Neighbours cost one look-up."""

    def __init__(self, reader: Reader, scope: str) -> None:
        self._reader, self._scope = reader, scope
        self._known = (range(0), Decimal(0))

    def at(self, seq: int) -> Decimal:
        if seq not in self._known[0]:
            record = _heading(self._reader, self._scope, seq)
            if record is None:
                raise LedgerError(f"Record {seq} belongs to no import. Run `killgate verify`.")
            batch = record.read(Batch)
            self._known = (range(record.seq, record.seq + batch.rows + 1), batch.min_confidence)
        return self._known[1]


def openings(reader: Reader, scope: str, seq: int, *, later: bool) -> Iterator[int]:
    """The first `seq` of each cycle on one side of `seq`, the nearest first."""
    for record in _beside(reader, scope, seq, later):
        places = record.read(Batch).opened
        for place in places if later else reversed(places):
            first = record.seq + place
            if first <= reader.head.seq and (first > seq if later else first < seq):
                yield first


def spans(reader: Reader, scope: str) -> Iterator[Span]:
    for record in reader.scan(Batch.kind, scope=scope):
        yield replace(record.read(Span), seq=record.seq)


def _heading(reader: Reader, scope: str, seq: int) -> Record | None:
    found = reader.find(key=tally.import_key(scope), before=seq + 1, limit=1, newest_first=True)
    return found[0] if found else None


def _beside(reader: Reader, scope: str, seq: int, later: bool) -> Iterator[Record]:
    key = tally.import_key(scope)
    if heading := _heading(reader, scope, seq):
        yield heading
        seq = heading.seq
    while page := (
        reader.find(key=key, after=seq, limit=_PAGE)
        if later
        else reader.find(key=key, before=seq, limit=_PAGE, newest_first=True)
    ):
        yield from page
        seq = page[-1].seq
