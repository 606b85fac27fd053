"""Checked rows wait in a temporary database, so that a file of any size takes flat memory."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine.importer.entries import Entry, undated_fingerprint
from killgate.engine.records.decisions import Halt
from killgate.engine.records.health import Fix, Health
from killgate.engine.records.votes import Vote

BATCH_ROWS = 900
_BATCH_BYTES = 1 << 20
_SHAPES = (Vote, Halt, Health, Fix)
# A row as it waits: the time by which it is sorted, its shape, body, cycle, time and fingerprint.
_Packed = tuple[float, int, bytes, int | None, float | None, int]
_ENCODER = msgspec.msgpack.Encoder()
_BODIES: list[msgspec.msgpack.Decoder[Any]] = [msgspec.msgpack.Decoder(shape) for shape in _SHAPES]
_PAGES = msgspec.msgpack.Decoder(list[_Packed])
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -24000;
CREATE TABLE pages (rows BLOB);
CREATE TABLE unsorted (place, shape, body, cycle, at, print);
CREATE TABLE spare (print INTEGER PRIMARY KEY, times INTEGER);
"""


class Stage:
    """Also counts, by fingerprint, the ledger's rows that the file has not yet matched.

    A row is new when the file has it more often than the ledger does, so twins are both kept.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._place = 0.0  # the time of the last row that had one
        self._in_order = True
        self._any_spare = False
        self.waiting = 0

    def add(self, entries: Iterable[Entry]) -> None:
        for page in _batched(map(self._packed, entries)):
            self._db.execute("INSERT INTO pages VALUES (?)", [_ENCODER.encode(page)])
            self.waiting += len(page)

    def drain(self) -> Iterator[list[Entry]]:
        """In batches, oldest first. A row with no time stays behind the one before it."""
        stored = self._db.execute("SELECT rows FROM pages ORDER BY rowid")
        pages: Iterator[list[_Packed]] = (_PAGES.decode(page) for (page,) in stored)
        if not self._in_order:
            rows = chain.from_iterable(pages)
            self._db.executemany("INSERT INTO unsorted VALUES (?,?,?,?,?,?)", rows)
            self._db.execute("DELETE FROM pages")
            pages = _batched(self._db.execute("SELECT * FROM unsorted ORDER BY place, rowid"))
        for page in pages:
            yield [
                Entry(_BODIES[shape].decode(body), cycle, at, fingerprint)
                for _, shape, body, cycle, at, fingerprint in page
            ]
        self._db.executescript("DELETE FROM pages; DELETE FROM unsorted")
        self.waiting, self._in_order = 0, True

    def fresh(self, batch: Sequence[Entry]) -> tuple[list[Entry], list[int]]:
        """Those that the ledger lacks, and the fingerprints of the rest."""
        if not self._any_spare:
            return list(batch), []
        matched: list[int] = []
        new = self._unmatched(batch, [entry.fingerprint for entry in batch], matched)
        # A cycle's row that the ledger has without a time is that row, and not a second round.
        undated = [None if e.cycle is None else undated_fingerprint(e) for e in new]
        return self._unmatched(new, undated, matched), matched

    def _unmatched(
        self, batch: Sequence[Entry], prints: Sequence[int | None], matched: list[int]
    ) -> list[Entry]:
        """The entries whose print is not spare. The prints of the rest are added to `matched`."""
        sql = f"SELECT print, times FROM spare WHERE print IN ({','.join('?' * len(prints))})"
        spare = Counter(dict(self._db.execute(sql, prints))) - Counter(matched)
        new = []
        for entry, fingerprint in zip(batch, prints, strict=True):
            if fingerprint is not None and spare[fingerprint] > 0:
                spare[fingerprint] -= 1
                matched.append(fingerprint)
            else:
                new.append(entry)
        return new

    def note_spare(self, prints: Iterable[int]) -> None:
        sql = "INSERT INTO spare VALUES (?, 1) ON CONFLICT (print) DO UPDATE SET times = times + 1"
        self._db.executemany(sql, zip(prints, strict=True))
        self._any_spare = True

    def note_matched(self, prints: Iterable[int]) -> None:
        sql = "UPDATE spare SET times = times - 1 WHERE print = ?"
        self._db.executemany(sql, zip(prints, strict=True))

    def forget_spare(self) -> None:
        self._db.execute("DELETE FROM spare")
        self._any_spare = False

    def _packed(self, entry: Entry) -> _Packed:
        if entry.at is not None:
            self._in_order &= self._place <= entry.at
            self._place = entry.at
        shape, body = _SHAPES.index(type(entry.body)), _ENCODER.encode(entry.body)
        return self._place, shape, body, entry.cycle, entry.at, entry.fingerprint


def _batched(rows: Iterable[_Packed]) -> Iterator[list[_Packed]]:
    """As many as make one short commit."""
    batch: list[_Packed] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[2])
        if len(batch) == BATCH_ROWS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def stage() -> Iterator[Stage]:
    database = sqlite3.connect("")  # SQLite unlinks its file at once, so a crash leaves nothing
    try:
        database.executescript(_SCHEMA)
        yield Stage(database)
    except sqlite3.Error as error:
        raise KillgateError(
            f"The import's scratch file failed: {error}. Point TMPDIR at a folder with room."
        ) from None
    finally:
        database.close()
