"""The ledger on a PostgreSQL server that several hosts share."""

import os
import re
from _thread import RLock
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import psycopg
from psycopg import pq
from psycopg import sql as compose
from psycopg.conninfo import conninfo_to_dict

from killgate.store import postgres_schema as schema
from killgate.store.backend import FORMAT, NEWEST, Row
from killgate.store.errors import LedgerError
from killgate.store.postgres_connection import Connection, connect, explain
from killgate.store.sqlite import WriteLock

_SESSION = """
SET synchronous_commit = on;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '20s';  -- a host that vanishes must free the lock
SET enable_seqscan = off;
SET jit = off;
"""
# The subqueries hide the values from the planner, which then keeps one plan.
_PREPARE = f"PREPARE newest (bigint, bigint) AS {NEWEST.replace('?', '(SELECT $%d)') % (1, 2)}"
# The lock is held until the commit is visible, so no reader can see a row before its elder.
_BEGIN = f"BEGIN; SELECT pg_advisory_xact_lock({schema.LOCK}); EXECUTE newest(%d, %d)".encode()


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
            sql = re.sub(r"\?(?!')", "%s", sql.replace("%", "%%"))
            return self._execute(Connection.select, sql, parameters)

    def lines_of(self, expression: str) -> str:
        return f"convert_to(string_agg({expression}, chr(10) ORDER BY seq), 'UTF8')"

    @contextmanager
    def transaction(self, since: int = 0, most: int = 0) -> Iterator[list[Row]]:
        if self._lock is None:
            raise LedgerError("The ledger is open read-only.")
        if self._connection is None:  # a silent server is waited for without the home's lock
            self.query("SELECT 1")
        with self._mutex, self._lock() as held:
            if not held:
                raise LedgerError("The ledger is locked by another killgate process.", passing=True)
            try:
                rows = self._execute(Connection.exchange, _BEGIN % (since, most))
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
            self._send(script)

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
            self._execute(Connection.exchange, script)

    def _execute(self, how: Callable[..., list[Row]], *what: object) -> list[Row]:
        # An idle connection may have died with a restart of the server. Outside a transaction
        # nothing depends on it, so one new connection is tried.
        was_idle = self._connection is not None and not self._writing
        try:
            return how(self._connected(), *what)
        except psycopg.Error as error:
            lost = self._connection is not None and self._connection.closed
            if not self._writing or isinstance(error, psycopg.OperationalError):
                self.close()
            if not (was_idle and lost):
                raise explain(error) from None
        return self._execute(how, *what)

    def _roll_back(self) -> None:
        try:
            if self._connection and self._connection.pgconn.transaction_status:
                self._connection.exchange(b"ROLLBACK")  # `rollback` would drop what is prepared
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
        if self._lock:
            connection.execute(_PREPARE)
