"""The ledger on a PostgreSQL server that several hosts share."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import RLock

import psycopg
from psycopg import pq
from psycopg import sql as compose
from psycopg.conninfo import conninfo_to_dict

from killgate.store import postgres_schema as schema
from killgate.store.backend import FORMAT, NEWEST, Row
from killgate.store.errors import LedgerError
from killgate.store.postgres_connection import Connection, connect, explain
from killgate.store.sqlite import WriteLock

# Every setting is local to one transaction. A pooler may give the session to another client next.
_READING = b"SET LOCAL enable_seqscan = off; SET LOCAL jit = off; "
# The lock is held until the commit is visible, so no reader sees a row before the previous one.
_BEGIN = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL synchronous_commit = on;
SET LOCAL idle_in_transaction_session_timeout = '20s';  -- a host that vanishes must free the lock
SET LOCAL lock_timeout = %d;
{_READING.decode()}
SELECT pg_advisory_xact_lock({schema.LOCK});
{NEWEST.replace("?", "%d")}
""".encode()
_ABOUT = f"""
SELECT obj_description(ledger, 'pg_class'), current_setting('server_encoding'),
    NOT row_security_active(ledger) OR pg_has_role(to_regrole('{schema.OPERATOR}'), 'USAGE')
FROM to_regclass('records') AS ledger
"""
_OWN_DATABASE = "Name a new database in the ledger's URL, and `killgate init` will create it."


class Postgres:
    """The `Backend` for PostgreSQL. It connects when first used, and again if need be.

    Without a `lock` it is read-only. A transaction holds the home's `lock` as well as the server's,
    so that no job is frozen in the middle of one.
    """

    shared = True
    format = FORMAT  # or an older one, until the table's owner upgrades it

    def __init__(self, url: Callable[[], str], lock: WriteLock | None, timeout: float) -> None:

        self.url = url
        self._lock = lock
        self._timeout = timeout
        self._mutex = RLock()
        self._connection: Connection | None = None
        self._opened_by = 0
        self._writing = False
        self._channels = {schema.RECORDS_CHANNEL}
        self._may_govern = False
        self._holds_unicode = True
        self._unsent = b""  # an INSERT that goes with the COMMIT, unless a query needs it sooner

    @property
    def may_govern(self) -> bool:
        """Whether our database role may write the operator's records."""
        self.query("SELECT 1")  # connects, which is when the role is looked up
        return self._may_govern

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run one statement, with `?` for each parameter, and return its rows."""
        with self._mutex:
            self._send()
            sql = re.sub(r"\?(?!')", "%s", sql.replace("%", "%%"))
            # A write has its settings already, and VACUUM must be sent alone.
            is_lone_read = not self._writing and sql.lstrip().startswith("SELECT")
            settings = _READING if is_lone_read else b""
            return self._execute(Connection.select, settings, sql, parameters)

    def storable(self, data: str) -> str:
        """Escape what is not ASCII, if the ledger is in a database that is not UTF-8."""
        if self._holds_unicode:
            return data
        return re.sub(r"[^\x00-\x7f]+", lambda match: json.dumps(match[0])[1:-1], data)

    def lines_of(self, expression: str) -> str:
        """Return SQL that joins the rows' values into bytes, one to a line."""
        return f"convert_to(string_agg({expression}, chr(10) ORDER BY seq), 'UTF8')"

    @contextmanager
    def transaction(self, since: int = 0, most: int = 0) -> Iterator[list[Row]]:
        """Exclude every host's writers, and yield the `most` newest rows from `since` on."""
        if self._lock is None:
            raise LedgerError("The ledger is open read-only.")
        # Connect before taking the lock, so that a slow server holds up no other writer.
        if self._connection is None:
            self.query("SELECT 1")
        with self._mutex, self._lock() as held:
            if not held:
                raise LedgerError(
                    "The ledger is locked by another killgate process.", temporary=True
                )
            try:
                wait_ms = round(2000 * max(1.0, self._timeout))
                rows = self._execute(Connection.exchange, _BEGIN % (wait_ms, since, most))
                self._writing, self._channels = True, {schema.RECORDS_CHANNEL}
                if self.format < FORMAT:  # it may have been upgraded since the last time
                    self._execute(self._inspect)
                yield rows
            finally:
                self._writing, self._unsent = False, b""
                self._roll_back()

    def insert(self, rows: Sequence[Row]) -> None:
        """Add rows, inside a transaction. They are sent with the next statement."""
        if any(row[2] in ("pause", "resume") for row in rows):
            self._channels.add(schema.HOLDS_CHANNEL)
        self._send()
        quoted = pq.Escaping(self._connect_if_needed().pgconn).escape_literal
        values = (
            b",".join([b"NULL" if value is None else quoted(str(value).encode()) for value in row])
            for row in rows
        )
        self._unsent = b"INSERT INTO records VALUES (" + b"),(".join(values) + b");"

    def commit(self) -> None:
        """Commit, and notify the hosts that listen."""
        self._send("".join(f"NOTIFY {channel}; " for channel in self._channels) + "COMMIT")

    def close(self) -> None:
        """Close the connection, unless it belongs to the process that forked this one."""
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection and self._opened_by == os.getpid():
                connection.close()

    def create(self) -> None:
        """Create the database and the tables, if they are not there yet."""
        try:
            with self._database() as connection, connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock({schema.LOCK})")
                [(mark, encoding, _)] = connection.execute(_ABOUT).fetchall()
                if not str(mark).startswith(schema.MARK):
                    _require_room(connection, encoding)
                    connection.execute(schema.TABLES)
        except psycopg.Error as error:
            raise explain(error) from None

    def run_script(self, script: str) -> None:
        """Run statements that return nothing."""
        with self._mutex:
            self._send(script)

    def _database(self) -> Connection:
        """Connect to the ledger's database, creating it if it does not exist."""
        try:
            return connect(self.url(), self._timeout)
        except psycopg.OperationalError as error:
            name = conninfo_to_dict(self.url()).get("dbname")
            if f'database "{name}" does not exist' not in str(error):
                raise
        racing = (psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation)
        with connect(self.url(), self._timeout, dbname="postgres") as server, suppress(*racing):
            statement = compose.SQL("CREATE DATABASE {} TEMPLATE template0 ENCODING 'UTF8'")
            server.execute(statement.format(compose.Identifier(str(name))))
        return connect(self.url(), self._timeout)

    def _send(self, then: str = "") -> None:
        script, self._unsent = self._unsent + then.encode(), b""
        if script:
            self._execute(Connection.exchange, script)

    def _execute(self, method: Callable[..., list[Row]], *arguments: object) -> list[Row]:
        # An idle connection may have died with a restart of the server. Outside a transaction
        # nothing depends on it, so one new connection is tried.
        was_idle = self._connection is not None and not self._writing
        try:
            return method(self._connect_if_needed(), *arguments)
        except psycopg.Error as error:
            lost = self._connection is not None and self._connection.closed
            if not self._writing or isinstance(error, psycopg.OperationalError):
                self.close()
            if not (was_idle and lost):
                raise explain(error) from None
        return self._execute(method, *arguments)

    def _roll_back(self) -> None:
        try:
            if self._connection and self._connection.pgconn.transaction_status:
                self._connection.exchange(b"ROLLBACK")
        except psycopg.Error:
            self.close()

    def _connect_if_needed(self) -> Connection:
        if self._connection and self._opened_by == os.getpid():
            return self._connection
        if self._writing:
            raise LedgerError("The connection to the shared ledger was lost.", temporary=True)
        connection = connect(self.url(), self._timeout)
        try:
            self._inspect(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._opened_by = connection, os.getpid()
        return connection

    def _inspect(self, connection: Connection) -> list[Row]:
        """Learn the ledger's format and encoding, and what this role may do."""
        [(mark, encoding, self._may_govern)] = rows = connection.exchange(_ABOUT.encode())
        if not str(mark).startswith(schema.MARK):
            raise LedgerError("The database holds no killgate ledger. Restore it, or mend the URL.")
        formats = {f"{schema.MARK}{number}": number for number in range(1, FORMAT + 1)}
        if mark not in formats:
            raise LedgerError(f"The database holds a newer {mark}. Upgrade killgate.")
        self.format = formats[mark]
        self._holds_unicode = encoding in ("UTF8", "SQL_ASCII")  # the second stores any bytes
        return rows


def _require_room(connection: Connection, encoding: str) -> None:
    """Refuse a database that could not hold a new ledger, before anything in it is changed."""
    if encoding != "UTF8":
        raise LedgerError(
            f"The database's encoding is {encoding}, and a ledger needs UTF8. {_OWN_DATABASE}"
        )
    # Anywhere on the search path: a new table would hide one of that name from its own users.
    for name in schema.RELATIONS:
        if connection.execute("SELECT to_regclass(%s)", [name]).fetchall() != [(None,)]:
            raise LedgerError(
                f"The database has a table or index `{name}` of its own, and a ledger needs that "
                f"name. {_OWN_DATABASE}"
            )
    if connection.execute("SELECT to_regprocedure('killgate_refuse()')").fetchall() != [(None,)]:
        raise LedgerError(f"The database has a function `killgate_refuse` already. {_OWN_DATABASE}")
