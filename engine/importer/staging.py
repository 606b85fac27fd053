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
CREATE TABLE unsorted (sort_time, shape, body, cycle, at, fingerprint);
CREATE TABLE on_ledger (fingerprint INTEGER PRIMARY KEY, times INTEGER);
"""


class StagingArea:
    """Holds a file's checked rows, and tells which of them are new.

    For that it counts, by fingerprint, the ledger's rows that the file has not yet matched. A row
    is new when the file has it more often than the ledger does, so identical rows are both kept.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._sort_time = 0.0  # the time of the last row that had one
        self._in_order = True
        self._ledger_has_rows = False
        self.waiting = 0  # rows added and not yet drained

    def add(self, entries: Iterable[Entry]) -> None:
        """Keep entries until they are drained."""
        for page in _batched(map(self._packed, entries)):
            self._db.execute("INSERT INTO pages VALUES (?)", [_ENCODER.encode(page)])
            self.waiting += len(page)

    def drain(self) -> Iterator[list[Entry]]:
        """Take out all entries in batches, oldest first. One with no time follows the last."""
        stored = self._db.execute("SELECT rows FROM pages ORDER BY rowid")
        pages: Iterator[list[_Packed]] = (_PAGES.decode(page) for (page,) in stored)
        if not self._in_order:
            rows = chain.from_iterable(pages)
            self._db.executemany("INSERT INTO unsorted VALUES (?,?,?,?,?,?)", rows)
            self._db.execute("DELETE FROM pages")
            pages = _batched(self._db.execute("SELECT * FROM unsorted ORDER BY sort_time, rowid"))
        for page in pages:
            yield [
                Entry(_BODIES[shape].decode(body), cycle, at, fingerprint)
                for _, shape, body, cycle, at, fingerprint in page
            ]
        self._db.executescript("DELETE FROM pages; DELETE FROM unsorted")
        self.waiting, self._in_order = 0, True

    def split_new(self, batch: Sequence[Entry]) -> tuple[list[Entry], list[int]]:
        """The entries of a batch that the ledger lacks, and the fingerprints of the rest."""
        if not self._ledger_has_rows:
            return list(batch), []
        matched: list[int] = []
        new = self._without_known(batch, [entry.fingerprint for entry in batch], matched)
        # The ledger may have a cycle's row without its time. That is the same row, not a new vote.
        undated = [None if entry.cycle is None else undated_fingerprint(entry) for entry in new]
        return self._without_known(new, undated, matched), matched

    def _without_known(
        self, batch: Sequence[Entry], fingerprints: Sequence[int | None], matched: list[int]
    ) -> list[Entry]:
        """The entries that the ledger lacks. The others' fingerprints are added to `matched`."""
        marks = ",".join("?" * len(fingerprints))
        sql = f"SELECT fingerprint, times FROM on_ledger WHERE fingerprint IN ({marks})"
        on_ledger = Counter(dict(self._db.execute(sql, fingerprints))) - Counter(matched)
        new = []
        for entry, fingerprint in zip(batch, fingerprints, strict=True):
            if fingerprint is not None and on_ledger[fingerprint] > 0:
                on_ledger[fingerprint] -= 1
                matched.append(fingerprint)
            else:
                new.append(entry)
        return new

    def note_on_ledger(self, fingerprints: Iterable[int]) -> None:
        """Count rows that the ledger has."""
        sql = (
            "INSERT INTO on_ledger VALUES (?, 1) "
            "ON CONFLICT (fingerprint) DO UPDATE SET times = times + 1"
        )
        self._db.executemany(sql, zip(fingerprints, strict=True))
        self._ledger_has_rows = True

    def note_matched(self, fingerprints: Iterable[int]) -> None:
        """Stop counting rows of the ledger that the file has now matched."""
        sql = "UPDATE on_ledger SET times = times - 1 WHERE fingerprint = ?"
        self._db.executemany(sql, zip(fingerprints, strict=True))

    def forget_ledger(self) -> None:
        """Drop the counts, so that they can be made afresh for another file."""
        self._db.execute("DELETE FROM on_ledger")
        self._ledger_has_rows = False

    def _packed(self, entry: Entry) -> _Packed:
        if entry.at is not None:
            self._in_order &= self._sort_time <= entry.at
            self._sort_time = entry.at
        shape, body = _SHAPES.index(type(entry.body)), _ENCODER.encode(entry.body)
        return self._sort_time, shape, body, entry.cycle, entry.at, entry.fingerprint


@contextmanager
def open_area() -> Iterator[StagingArea]:
    """An empty staging area, which is deleted when the block ends."""
    database = sqlite3.connect("")  # SQLite unlinks its file at once, so a crash leaves nothing
    try:
        database.executescript(_SCHEMA)
        yield StagingArea(database)
    except sqlite3.Error as error:
        raise KillgateError(
            f"The import's scratch file failed: {error}. Point TMPDIR at a folder with room."
        ) from None
    finally:
        database.close()


def _batched(rows: Iterable[_Packed]) -> Iterator[list[_Packed]]:
    """Group rows into batches, each small enough for one short commit."""
    batch: list[_Packed] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[2])  # its body
        if len(batch) == BATCH_ROWS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
