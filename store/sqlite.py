"""The ledger in one SQLite file, which is the default backend."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from threading import RLock

from killgate.store.backend import FORMAT, NEWEST, Row
from killgate.store.errors import LedgerError

# A lock that is taken around every write, checkpoint and close. Before SQLite 3.51.3, two of those
# at the same instant can lose part of a commit. It yields whether it was acquired.
WriteLock = Callable[[], AbstractContextManager[bool]]

_APPLICATION_ID = 0x4B474154  # "KGAT"
_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
NO_UPDATE = f"CREATE TRIGGER no_update BEFORE UPDATE ON records {_REFUSE}"
_SCHEMA = f"""
PRAGMA page_size = 2048;  -- a commit rewrites a page of each index, so small pages sync sooner
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE records (
    seq   INTEGER PRIMARY KEY,
    time  TEXT NOT NULL,
    kind  TEXT NOT NULL,
    scope TEXT NOT NULL,
    cycle INTEGER,
    key   TEXT,
    actor TEXT NOT NULL,
    host  TEXT NOT NULL,
    data  TEXT NOT NULL,
    hash  TEXT NOT NULL
);
CREATE INDEX by_kind ON records (kind);
CREATE INDEX by_key ON records (key) WHERE key IS NOT NULL;
CREATE INDEX by_cycle ON records (scope, cycle) WHERE cycle IS NOT NULL;
{NO_UPDATE};
CREATE TRIGGER no_delete BEFORE DELETE ON records {_REFUSE};
CREATE TRIGGER no_replace BEFORE INSERT ON records
    WHEN EXISTS (SELECT 1 FROM records WHERE seq = NEW.seq) {_REFUSE};
COMMIT;
PRAGMA journal_mode = WAL;
"""
_RECOVER = "Run `killgate recover`, with a backup if you have one."
_ADVICE = {
    "SQLITE_BUSY": "is locked by another program",
    "SQLITE_CORRUPT": f"is corrupt. {_RECOVER}",
    "SQLITE_NOTADB": f"is corrupt, or is no database. {_RECOVER}",
    "SQLITE_FULL": "cannot be written: the disk is full",
    "SQLITE_READONLY": "cannot be written: it or its folder is read-only",
    "SQLITE_CANTOPEN": "cannot be opened. Check its permissions, and the disk",
    "SQLITE_IOERR": "cannot be used: a read or write failed. Check whether the disk is full",
    "SQLITE_ERROR": f"is damaged. {_RECOVER}",
}
_abandoned: list[sqlite3.Connection] = []


def no_lock() -> AbstractContextManager[bool]:
    """A `WriteLock` that excludes nobody, for a ledger that no other process of the home uses."""
    return nullcontext(True)


def create(path: Path) -> None:
    """Make an empty ledger, which appears whole or not at all. The caller holds the write lock."""
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    try:
        connection = sqlite3.connect(draft, isolation_level=None)
        connection.executescript(_SCHEMA)
        connection.close()
    except sqlite3.Error as error:
        draft.unlink(missing_ok=True)
        raise explain(path, error) from None
    os.replace(draft, path)


def make_portable(path: Path) -> None:
    """Take a file out of WAL mode, so that reading it leaves no other files beside it."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")


def uri(path: Path, *, read_only: bool) -> str:
    """Return the URI to open a ledger by. Opening it never creates a file."""
    escaped = str(path.absolute()).replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return f"file://{escaped}?mode={'ro' if read_only else 'rw'}"


def missing(path: Path) -> LedgerError:
    """Return the error for a ledger file that does not exist."""
    return LedgerError(f"The ledger is missing. {_RECOVER} ({path})")


def explain(path: Path, error: sqlite3.Error) -> LedgerError:
    """Turn one of SQLite's errors into one that says what is wrong and what to do."""
    family = "_".join(getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")[:2])
    advice = _ADVICE.get(family, "cannot be used").removesuffix(".")
    # The cause comes first, as a banner has no room for it after a long path.
    message = f"The ledger {advice}. ({path}: {error})"
    return LedgerError(message, temporary=_RECOVER not in _ADVICE.get(family, ""))


class Sqlite:
    """The `Backend` for a SQLite file. It connects when first used, and threads may share it.

    Without a `lock` it is read-only. `timeout` is how many seconds it waits for SQLite's own locks.
    """

    shared = False
    may_govern = True
    format = FORMAT  # of what it writes: an older file is migrated by its first commit

    def __init__(self, path: Path, lock: WriteLock | None = None, timeout: float = 5.0) -> None:

        self.path = path
        self._name = str(path)
        self._lock = lock
        self._timeout = timeout
        self._mutex = RLock()
        self._connection: sqlite3.Connection | None = None
        self._opened_as = (0, 0)  # our pid and the file's inode, when the connection was opened
        self._checked_version = (0, 0, 0)  # of the file, when it was last found to be whole
        self._writing = False
        self._is_migrated = False

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run one statement and return its rows."""
        with self._mutex:
            try:
                return self._connect_if_needed().execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._failed(error) from None

    def lines_of(self, expression: str) -> str:
        """Return SQL that joins the rows' values into bytes, one to a line."""
        return f"CAST(group_concat({expression}, '\n') AS BLOB)"

    def copy_into(self, target: Path) -> None:
        """Copy all that is committed into one new file, which the caller must sync."""
        target.touch(0o600, exist_ok=False)
        with self._mutex:
            try:
                self._connect_if_needed().execute("VACUUM INTO ?", [str(target.absolute())])
            except sqlite3.Error as error:
                raise LedgerError(f"Cannot copy the ledger to {target.parent}: {error}.") from None

    def structural_fault(self) -> str:
        """Return what SQLite's integrity check finds wrong, or "" if it finds nothing.

        Damage to an index leaves the hash chain whole, yet makes the ledger unusable.
        """
        [(report,)] = self.query("PRAGMA integrity_check(1)")
        return "" if report == "ok" else " ".join(report.split())

    @contextmanager
    def transaction(self, since: int = 0, most: int = 0) -> Iterator[list[Row]]:
        """Exclude every other writer, and yield the `most` newest rows from `since` on."""
        with self._locked() as connection:
            connection.execute("BEGIN IMMEDIATE")
            self._writing = True
            try:
                yield connection.execute(NEWEST, (since, most)).fetchall()
            finally:
                self._writing = False
                connection.rollback()

    def rebuild(self) -> None:
        """Write the file afresh and empty the WAL, so that neither keeps a row's old content."""
        with self._locked() as connection:
            connection.execute("VACUUM")
            [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        if is_busy:
            raise LedgerError("Another program is in the middle of reading it.", temporary=True)

    def storable(self, data: str) -> str:
        """Return the JSON unchanged, since SQLite holds any UTF-8."""
        return data

    def insert(self, rows: Sequence[Row]) -> None:
        """Add rows, inside a transaction."""
        self._connect_if_needed().executemany(
            "INSERT INTO records VALUES (?,?,?,?,?,?,?,?,?,?)", rows
        )

    def commit(self) -> None:
        """Commit and sync to disk, bringing an older file up to the present format."""
        connection = self._connect_if_needed()
        if not self._is_migrated:
            # Format 2 only adds kinds of record, so the number is all that there is to change.
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        connection.execute("COMMIT")
        self._is_migrated = True

    def close(self) -> None:
        """Close the connection. That may checkpoint, so a writer does it under the lock."""
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection is None:
                return
            if self._lock is None:
                connection.close()
                return
            try:
                with self._lock() as held:
                    if held:
                        connection.close()
                    else:
                        _abandon(connection)
            except OSError:
                _abandon(connection)

    @contextmanager
    def disconnected(self) -> Iterator[None]:
        """Close the connection, and keep other threads from opening one until the block ends."""
        with self._mutex:
            if not self._writing:
                self.close()
            yield

    @contextmanager
    def _locked(self) -> Iterator[sqlite3.Connection]:
        if self._lock is None:
            raise LedgerError("The ledger is open read-only.")
        with self._mutex, self._lock() as held:
            if not held:
                why = f"The ledger is locked by another killgate process. ({self.path})"
                raise LedgerError(why, temporary=True)
            try:
                yield self._connect_if_needed()
            except sqlite3.Error as error:
                raise explain(self.path, error) from None

    def _connect_if_needed(self) -> sqlite3.Connection:
        """Return the connection, after checking that its file has not been replaced or cut."""
        if self._writing and self._connection:
            return self._connection
        try:
            status = os.stat(self._name)
        except FileNotFoundError:
            raise missing(self.path) from None
        identity = (os.getpid(), status.st_ino)
        if self._connection and identity != self._opened_as:
            # Closing it would delete the new file's WAL, or undo the locks of a forked parent.
            _abandon(self._connection)
            self._connection = None
        if self._connection is None:
            self._connection, self._opened_as = self._open(), identity
        version = (status.st_ino, status.st_size, status.st_mtime_ns)
        if version != self._checked_version:
            self._require_whole_file(self._connection)
            self._checked_version = version
        return self._connection

    def _require_whole_file(self, connection: sqlite3.Connection) -> None:
        """Raise if the file was overwritten or cut short.

        SQLite does not notice that while the pages it needs are in the WAL, and would go on
        writing.
        """
        # Read the file through SQLite: closing a descriptor of our own would drop SQLite's locks.
        bare = sqlite3.connect(f"{uri(self.path, read_only=True)}&immutable=1", uri=True)
        with closing(bare):
            bare.execute("PRAGMA writable_schema = ON")  # it may be in the middle of a checkpoint
            [(application,)] = bare.execute("PRAGMA application_id").fetchall()
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        [(needed,)] = connection.execute(sql).fetchall()
        # Measure the WAL first, since a checkpoint moves pages from there to the file.
        parts = (f"{self._name}-wal", self._name)
        present = sum(os.stat(part).st_size for part in parts if os.path.exists(part))
        if present < needed:  # a rebuild may have shrunk it in between
            [(needed,)] = connection.execute(sql).fetchall()
        if application != _APPLICATION_ID or present < needed:
            raise LedgerError(f"The ledger is corrupt: it was cut short. {_RECOVER} ({self.path})")

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri(self.path, read_only=self._lock is None),
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            [(version,)] = connection.execute("PRAGMA user_version").fetchall()
            [(application,)] = connection.execute("PRAGMA application_id").fetchall()
            if version > FORMAT:
                raise LedgerError(
                    f"The ledger has the newer format {version}, and this killgate "
                    f"reads format {FORMAT}. Upgrade killgate, or set the ledger aside with "
                    f"`killgate recover`. ({self.path})"
                )
            if application != _APPLICATION_ID:
                raise LedgerError(
                    f"The ledger is empty, or is not killgate's. {_RECOVER} ({self.path})"
                )
            self._is_migrated = version == FORMAT
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        except BaseException:
            connection.close()
            raise
        return connection

    def _failed(self, error: sqlite3.Error) -> LedgerError:
        if self._lock is None:
            self.close()  # a reader starts afresh, and so sees a file that has been mended
        return explain(self.path, error)


def _abandon(connection: sqlite3.Connection) -> None:
    """Keep a connection from the garbage collector, which would checkpoint outside the lock."""
    _abandoned.append(connection)
