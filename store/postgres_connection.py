"""A connection to PostgreSQL that never hangs, and whose errors quote no password."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import psycopg
from psycopg import abc, adapt, generators, pq
from psycopg.conninfo import conninfo_to_dict

from killgate.store.backend import Row
from killgate.store.errors import LedgerError


class Connection(psycopg.Connection[Row]):
    """A psycopg connection with a time limit, so that a silent server cannot hang the caller."""

    default_timeout = 30.0

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """Wait for the server as psycopg does, but for `default_timeout` at most."""
        return super().wait(gen, interval, timeout or self.default_timeout)

    def select(self, settings: bytes, sql: str, parameters: Sequence[object]) -> list[Row]:
        """Run `settings` and then a query, in one round trip and so in one transaction."""
        return self.exchange(settings + self._binder.mogrify(sql, parameters).encode())

    def is_pooled(self) -> bool:
        """Whether we are connected through a pooler, which reports a made-up process id."""
        return self.exchange(b"SELECT pg_backend_pid()") != [(self.pgconn.backend_pid,)]

    def exchange(self, script: bytes) -> list[Row]:
        """Run a script in one round trip, and return the rows of its last statement.

        It uses no cursor, which would add a third to its time.
        """
        self.pgconn.send_query(script)
        last = self.wait(generators.execute(self.pgconn))[-1]  # an error ends a script
        if last.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(last)
        if not last.ntuples:
            return []
        self._loader.set_pgresult(last)
        return self._loader.load_rows(0, last.ntuples, tuple)

    @cached_property
    def _binder(self) -> psycopg.ClientCursor[Row]:
        return psycopg.ClientCursor(self)

    @cached_property
    def _loader(self) -> abc.Transformer:
        return adapt.Transformer(self)


def connect(url: str, timeout: float, **overrides: Any) -> Connection:
    """Connect to the database at `url`. `overrides` replace the URL's own options."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # its message would quote the URL, password and all
        raise LedgerError("The ledger's URL is not a PostgreSQL URL.") from None
    if any("@" in str(given.get(part, ""))[1:] for part in ("host", "port", "dbname")):
        # Part of the password has been read as the address, which errors would then quote.
        raise LedgerError("In the ledger's URL, write a password's @ as %40 and its / as %2F.")
    usual = {"connect_timeout": max(2, round(timeout)), "application_name": "killgate"}
    options: dict[str, Any] = {**usual, **given, "client_encoding": "UTF8", **overrides}
    connection = Connection.connect(autocommit=True, prepare_threshold=None, **options)
    connection.default_timeout = max(5.0, 4 * timeout)
    return connection


def explain(error: psycopg.Error) -> LedgerError:
    """Turn one of psycopg's errors into one that says what is wrong."""
    cause = (str(error).strip().splitlines() or ["the server did not answer in time"])[0]
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return LedgerError(
            f"The database refuses this to the role in use, which is not the operator's: {cause}."
        )
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return LedgerError("The shared ledger is locked by another process.", temporary=True)
    return LedgerError(f"The shared ledger cannot be used: {cause}.", temporary=True)
