"""Which database a home uses."""

from typing import TYPE_CHECKING

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine.records.hosts import membership
from killgate.lever.secrets import Secrets
from killgate.store.backend import Backend
from killgate.store.errors import LedgerError
from killgate.store.sqlite import Sqlite, WriteLock

if TYPE_CHECKING:
    from killgate.store.postgres import Postgres


def open_backend(home: Home, secrets: Secrets, *, read_only: bool, timeout: float) -> Backend:
    """Return the home's database: PostgreSQL if it has joined a shared ledger, else SQLite."""
    lock = None if read_only else lambda: Lock(home.ledger_lock, 2 * timeout)
    if joined := membership(home):
        return open_postgres(joined.url_env, secrets, lock, timeout)
    return Sqlite(home.ledger, lock, timeout)


def open_postgres(
    url_env: str, secrets: Secrets, lock: WriteLock | None, timeout: float = 5.0
) -> "Postgres":
    """Return the database whose URL the variable `url_env` holds. It connects when used."""
    try:
        from killgate.store.postgres import Postgres
    except ImportError:
        raise KillgateError(
            "A shared ledger needs psycopg. Install killgate with its `postgres` extra."
        ) from None

    def url() -> str:
        if address := secrets.get(url_env):
            return address
        raise LedgerError(f"The ledger's URL, {url_env}, is not in the environment or secrets.env.")

    return Postgres(url, lock, timeout)
