"""The ledger: readers at any `seq`, and writers that extend the chain."""

from _thread import RLock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from killgate.store import chain, commit_signal
from killgate.store.backend import Backend
from killgate.store.chain import GENESIS, Head
from killgate.store.errors import LedgerError
from killgate.store.reader import Cache, Reader
from killgate.store.record import Record, Redaction
from killgate.store.writer import Author, Writer

_MOST_REMEMBERED = 1000
_MOST_CAUGHT_UP = 256  # records of other writers; past that, looking things up afresh is quicker


class Ledger:
    def __init__(self, backend: Backend, head_path: Path, bells_folder: Path) -> None:
        self.backend = backend
        self._head_file = str(head_path)
        self._bells = str(bells_folder)
        self._mutex = RLock()
        # What the last transaction looked up is brought up to date, not looked up again.
        self._remembered: tuple[Head, Cache] = (GENESIS, Cache())

    def read(self, upto: int | None = None) -> Reader:
        return Reader(self.backend, self._head(upto))

    @contextmanager
    def write(self, author: Author, clock: Callable[[], float]) -> Iterator[Writer]:
        """The clock is read once the lock is held, so a long wait cannot revive a deadline."""
        with self._mutex:
            (known, cache), self._remembered = self._remembered, (GENESIS, Cache())
            most = _MOST_CAUGHT_UP if known.seq else 1
            with self.backend.transaction(known.seq, most) as rows:
                noted = chain.read_head_file(self._head_file)
                heads = [Head(row[0], row[-1]) for row in (*rows[:1], *rows[-1:])]
                head, oldest = heads or [self._head()] * 2
                if noted != oldest:
                    self._require_reached(head, noted)
                if oldest == known:
                    _catch_up(cache, [Record(*row) for row in reversed(rows[:-1])])
                else:
                    cache = Cache()
                writer = Writer(self.backend, head, cache, author, clock())
                yield writer
                if writer.head != head:
                    writer.flush()
                    self.backend.commit()
                    chain.write_head_file(self._head_file, writer.head)
            cache.trim()
            self._remembered = (writer.head, cache)
        if writer.head != head:
            commit_signal.notify_commit(self._bells)

    def require_whole(self) -> None:
        """Raise what a writer would, if the ledger is behind its head file."""
        noted = chain.read_head_file(self._head_file)
        self._require_reached(self._head(), noted)

    def close(self) -> None:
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


def _catch_up(cache: Cache, others: list[Record]) -> None:
    """Take in what other writers have committed since the cache was last used, oldest first."""
    if len(cache.newest) > _MOST_REMEMBERED or any(r.kind == Redaction.kind for r in others):
        cache.newest.clear()
    for record in others:
        if record.key in cache.newest:
            cache.remember(record.key, record)
