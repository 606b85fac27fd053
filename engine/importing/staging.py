"""Checked rows wait in a temporary database, so that a file of any size takes flat memory."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from killgate.engine.council.votes import Vote
from killgate.engine.deciding.records import Halt
from killgate.engine.importing.entries import Entry
from killgate.engine.sre.records import Fix, Health
from killgate.lever.errors import KillgateError

BATCH_ROWS = 900
_BATCH_BYTES = 1 << 20
_SHAPES = (Vote, Halt, Health, Fix)
_DECODERS = [msgspec.msgpack.Decoder(shape) for shape in _SHAPES]
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -24000;
CREATE TABLE waiting (place REAL, shape INTEGER, body BLOB, cycle INTEGER, at REAL, print INTEGER);
CREATE TABLE spare (print INTEGER PRIMARY KEY, times INTEGER);
"""


class Stage:
    """Also counts, by fingerprint, the ledger's rows that the file has not yet matched.

    A row is new when the file has it more often than the ledger does, so twins are both kept.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._place = 0.0
        self._any_spare = False
        self.waiting = 0

    def add(self, entries: Iterable[Entry]) -> None:
        self._db.executemany("INSERT INTO waiting VALUES (?,?,?,?,?,?)", map(self._row, entries))

    def drain(self) -> Iterator[list[Entry]]:
        """In batches, oldest first. A row with no time stays behind the one before it."""
        sql = "SELECT shape, body, cycle, at, print FROM waiting ORDER BY place, rowid"
        batch: list[Entry] = []
        size = 0
        for shape, body, *rest in self._db.execute(sql):
            batch.append(Entry(_DECODERS[shape].decode(body), *rest))
            size += len(body)
            if len(batch) == BATCH_ROWS or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch
        self._db.execute("DELETE FROM waiting")
        self.waiting = 0

    def fresh(self, batch: Sequence[Entry]) -> tuple[list[Entry], list[int]]:
        """Those that the ledger lacks, and the fingerprints of the rest."""
        if not self._any_spare:
            return list(batch), []
        prints = [entry.fingerprint for entry in batch]
        sql = f"SELECT print, times FROM spare WHERE print IN ({','.join('?' * len(prints))})"
        spare = Counter(dict(self._db.execute(sql, prints)))
        new, matched = [], []
        for entry in batch:
            if spare[entry.fingerprint] > 0:
                spare[entry.fingerprint] -= 1
                matched.append(entry.fingerprint)
            else:
                new.append(entry)
        return new, matched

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

    def _row(self, entry: Entry) -> tuple[object, ...]:
        self._place = self._place if entry.at is None else entry.at
        self.waiting += 1
        shape, body = _SHAPES.index(type(entry.body)), msgspec.msgpack.encode(entry.body)
        return self._place, shape, body, entry.cycle, entry.at, entry.fingerprint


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
