"""The ledger: readers at any `seq`, and writers that extend the chain."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

from killgate.store import chain, commit_signal
from killgate.store.backend import Backend, Row
from killgate.store.chain import GENESIS, Head
from killgate.store.errors import LedgerError
from killgate.store.reader import Cache, Reader
from killgate.store.record import Record, Redaction
from killgate.store.writer import Author, Writer

_MAX_CACHED = 1000  # keys that are carried from one transaction to the next
_MAX_CATCH_UP = 256  # records of other writers; past that, looking things up afresh is quicker


class Ledger:
    """An append-only chain of records in a database. Threads may share one."""

    def __init__(self, backend: Backend, head_path: Path, listeners_folder: Path) -> None:
        self.backend = backend
        self._head_file = str(head_path)
        self._listeners_folder = str(listeners_folder)
        self._mutex = RLock()
        # What the last transaction looked up, and the head that it ended at. The next one brings
        # it up to date, which is quicker than looking it all up again.
        self._carried: tuple[Head, Cache] | None = None

    def read(self, upto: int | None = None) -> Reader:
        """Return a reader of the ledger as it is now, or as it was at the `seq` in `upto`."""
        return Reader(self.backend, self._head(upto))

    @contextmanager
    def write(self, author: Author, clock: Callable[[], float]) -> Iterator[Writer]:
        """Yield a writer, and commit what it appended durably, unless the block raises.

        The clock is read once the lock is held, so that a deadline which passed during the wait
        is seen to have passed.
        """
        with self._mutex:
            cached_at, cache = self._carried or (GENESIS, Cache())
            self._carried = None  # if this transaction fails, its cache holds uncommitted records
            most = _MAX_CATCH_UP if cached_at.seq else 1
            with self.backend.transaction(cached_at.seq, most) as rows:
                # The rows run from the newest back to `cached_at`, unless there are too many.
                head = _head_of(rows[0]) if rows else self._head()
                oldest = _head_of(rows[-1]) if len(rows) > 1 else head
                noted = chain.read_head_file(self._head_file)
                if noted != oldest:
                    self._require_reached(head, noted)
                if oldest == cached_at:
                    _catch_up(cache, rows[:-1])
                else:
                    cache = Cache()
                writer = Writer(self.backend, head, cache, author=author, now=clock())
                yield writer
                has_appended = writer.head.seq > head.seq
                if has_appended:
                    writer.flush()
                    self.backend.commit()
                    chain.write_head_file(self._head_file, writer.head)
            cache.trim()
            self._carried = (writer.head, cache)
        if has_appended:
            commit_signal.notify_commit(self._listeners_folder)

    def require_whole(self) -> None:
        """Raise the error that a writer would, if the ledger lacks what its head file notes."""
        noted = chain.read_head_file(self._head_file)
        self._require_reached(self._head(), noted)

    def close(self) -> None:
        """Close the connection to the database."""
        self.backend.close()

    def _head(self, upto: int | None = None) -> Head:
        where, values = ("", []) if upto is None else ("WHERE seq <= ?", [upto])
        sql = f"SELECT seq, hash FROM records {where} ORDER BY seq DESC LIMIT 1"
        rows = self.backend.query(sql, values)
        return Head(*rows[0]) if rows else GENESIS

    def _require_reached(self, head: Head, noted: Head | None) -> None:
        if noted and noted != head and self._head(noted.seq) != noted:
            raise LedgerError(
                f"The ledger ends at record {head.seq} and lacks record {noted.seq} as it was "
                "written: records were removed or replaced. Run `killgate verify`, then "
                "`killgate recover`."
            )


def _head_of(row: Row) -> Head:
    return Head(seq=row[0], hash=row[-1])


def _catch_up(cache: Cache, rows: list[Row]) -> None:
    """Update a cache with the rows, newest first, that other writers have committed since."""
    if len(cache.newest) > _MAX_CACHED:
        cache.newest.clear()
    for row in reversed(rows):
        record = Record(*row)
        if record.kind == Redaction.kind:
            cache.newest.clear()
        elif record.key in cache.newest:
            cache.remember(record.key, record)
