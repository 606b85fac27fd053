"""The ledger on a PostgreSQL server that several hosts share."""

import os
import re
from _thread import RLock
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg import sql as compose
from psycopg.conninfo import conninfo_to_dict

from killgate.store import postgres_schema as schema
from killgate.store.backend import FORMAT, Row
from killgate.store.errors import LedgerError
from killgate.store.sqlite import WriteLock

_SESSION = """
SET synchronous_commit = on;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '20s';  -- a host that vanishes must free the lock
SET plan_cache_mode = force_custom_plan;  -- a generic plan may walk every record for a rare key
SET enable_seqscan = off;
SET jit = off;
"""


class Connection(psycopg.Connection[Row]):
    """A server that accepts and never answers must not hang the caller."""

    patience = 30.0

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)


def connect(url: str, patience: float, **overrides: Any) -> Connection:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # whose message would quote the URL
        raise LedgerError("The ledger's URL is not a PostgreSQL URL.") from None
    if any("@" in str(given.get(part, ""))[1:] for part in ("host", "port", "dbname")):
        # Part of the password has been read as the address, which errors would then quote.
        raise LedgerError("In the ledger's URL, write a password's @ as %40 and its / as %2F.")
    usual = {"connect_timeout": max(2, round(patience)), "application_name": "killgate"}
    options: dict[str, Any] = {**usual, **given, "client_encoding": "UTF8", **overrides}
    connection = Connection.connect(autocommit=True, **options)
    connection.patience = max(5.0, 4 * patience)
    return connection


def explain(error: psycopg.Error) -> LedgerError:
    cause = (str(error).strip().splitlines() or ["the server did not answer in time"])[0]
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return LedgerError(
            f"The database refuses this to the role in use, which is not the operator's: {cause}."
        )
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return LedgerError("The shared ledger is locked by another process.", passing=True)
    return LedgerError(f"The shared ledger cannot be used: {cause}.", passing=True)


class Postgres:
    shared = True

    def __init__(self, url: Callable[[], str], lock: WriteLock | None, patience: float) -> None:
        """The home's own lock is held too, so that no job is frozen inside a transaction."""
        self.url = url
        self._lock = lock
        self._patience = patience
        self._mutex = RLock()
        self._connection: Connection | None = None
        self._opened_by = 0
        self._writing = False
        self._channels = {schema.RECORDS_CHANNEL}
        self._may_govern = False
        self._unsent = b""  # an INSERT that goes with the COMMIT, unless a query needs it sooner

    @property
    def may_govern(self) -> bool:
        self.query("SELECT 1")
        return self._may_govern

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        with self._mutex:
            self._send()
            cursor = self._execute(re.sub(r"\?(?!')", "%s", sql.replace("%", "%%")), parameters)
            return cursor.fetchall() if cursor.description else []

    def lines_of(self, expression: str) -> str:
        return f"convert_to(string_agg({expression}, chr(10) ORDER BY seq), 'UTF8')"

    @contextmanager
    def transaction(self, opening: str = "SELECT 1", *numbers: int) -> Iterator[list[Row]]:
        if self._lock is None:
            raise LedgerError("The ledger is open read-only.")
        if self._connection is None:  # a silent server is waited for without the home's lock
            self.query("SELECT 1")
        with self._mutex, self._lock() as held:
            if not held:
                raise LedgerError("The ledger is locked by another killgate process.", passing=True)
            try:
                # Held until the commit is visible, so no reader can see a row before its elder.
                lock = f"SELECT pg_advisory_xact_lock({schema.LOCK})"
                first = opening.replace("?", "%d") % numbers
                rows = self._execute(f"BEGIN; {lock}; {first}").set_result(-1).fetchall()
                self._writing, self._channels = True, {schema.RECORDS_CHANNEL}
                yield rows
            finally:
                self._writing, self._unsent = False, b""
                self._roll_back()

    def insert(self, rows: Sequence[Row]) -> None:
        if any(row[2] in ("pause", "resume") for row in rows):
            self._channels.add(schema.HOLDS_CHANNEL)
        self._send()
        quoted = pq.Escaping(self._connected().pgconn).escape_literal
        values = (
            b",".join([b"NULL" if v is None else quoted(str(v).encode()) for v in row])
            for row in rows
        )
        self._unsent = b"INSERT INTO records VALUES (" + b"),(".join(values) + b");"

    def commit(self) -> None:
        self._send("".join(f"NOTIFY {channel}; " for channel in self._channels) + "COMMIT")

    def close(self) -> None:
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection and self._opened_by == os.getpid():
                connection.close()

    def create(self) -> None:
        """The database and the tables, where they are not there yet."""
        try:
            with self._database() as connection, connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock({schema.LOCK})")
                if connection.execute("SELECT to_regclass('records')").fetchall() == [(None,)]:
                    connection.execute(schema.TABLES)
        except psycopg.Error as error:
            raise explain(error) from None

    def run_script(self, script: str) -> None:
        with self._mutex:
            self._execute(script)

    def _database(self) -> Connection:
        try:
            return connect(self.url(), self._patience)
        except psycopg.OperationalError as error:
            name = conninfo_to_dict(self.url()).get("dbname")
            if f'database "{name}" does not exist' not in str(error):
                raise
        racing = (psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation)
        with connect(self.url(), self._patience, dbname="postgres") as server, suppress(*racing):
            statement = compose.SQL("CREATE DATABASE {} TEMPLATE template0 ENCODING 'UTF8'")
            server.execute(statement.format(compose.Identifier(str(name))))
        return connect(self.url(), self._patience)

    def _send(self, then: str = "") -> None:
        script, self._unsent = self._unsent + then.encode(), b""
        if script:
            self._execute(script)

    def _execute(
        self, sql: str | bytes, parameters: Sequence[object] | None = None
    ) -> psycopg.Cursor[Row]:
        # An idle connection may have died with a restart of the server. Outside a transaction
        # nothing depends on it, so one new connection is tried.
        was_idle = self._connection is not None and not self._writing
        try:
            return self._connected().execute(sql, parameters, prepare=None if parameters else False)
        except psycopg.Error as error:
            lost = self._connection is not None and self._connection.closed
            if not self._writing or isinstance(error, psycopg.OperationalError):
                self.close()
            if not (was_idle and lost):
                raise explain(error) from None
        return self._execute(sql, parameters)

    def _roll_back(self) -> None:
        try:
            if self._connection:
                self._connection.rollback()
        except psycopg.Error:
            self.close()

    def _connected(self) -> Connection:
        if self._connection and self._opened_by == os.getpid():
            return self._connection
        if self._writing:
            raise LedgerError("The connection to the shared ledger was lost.", passing=True)
        connection = connect(self.url(), self._patience)
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._opened_by = connection, os.getpid()
        return connection

    def _prepare(self, connection: Connection) -> None:
        wait = round(2000 * max(1.0, self._patience))
        connection.execute(f"{_SESSION} SET lock_timeout = {wait}")
        [(mark, self._may_govern)] = connection.execute(
            "SELECT obj_description(ledger, 'pg_class'), NOT row_security_active(ledger) "
            f"OR pg_has_role(to_regrole('{schema.OPERATOR}'), 'USAGE') "
            "FROM to_regclass('records') AS ledger"
        ).fetchall()
        if not str(mark).startswith(schema.MARK):
            raise LedgerError("The database holds no killgate ledger. Restore it, or mend the URL.")
        if mark != f"{schema.MARK}{FORMAT}":
            raise LedgerError(f"The database holds a newer {mark}. Upgrade killgate.")
