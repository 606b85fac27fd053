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
    """A server that accepts and never answers must not hang the caller."""

    patience = 30.0

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)

    def select(self, settings: bytes, sql: str, parameters: Sequence[object]) -> list[Row]:
        """One exchange, and so one transaction, for the settings and the query."""
        return self.exchange(settings + self._binder.mogrify(sql, parameters).encode())

    def is_pooled(self) -> bool:
        """Whether a pooler stands between. It greets its clients with a made-up process id."""
        return self.exchange(b"SELECT pg_backend_pid()") != [(self.pgconn.backend_pid,)]

    def exchange(self, script: bytes) -> list[Row]:
        """The rows of the script's last statement. A cursor would add a third to its time."""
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
    connection = Connection.connect(autocommit=True, prepare_threshold=None, **options)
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
