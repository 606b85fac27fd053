"""Which database a home uses."""

from killgate.engine.secrets import Secrets
from killgate.lever.home import Home
from killgate.lever.locks import Lock
from killgate.store.backend import Backend
from killgate.store.sqlite import Sqlite

LOCAL = "local"


def node_of(home: Home) -> str:
    """The name under which this home keeps what is its own: policy, signals, routines."""
    return LOCAL


def open_backend(home: Home, secrets: Secrets, *, read_only: bool, patience: float) -> Backend:
    lock = None if read_only else lambda: Lock(home.ledger_lock, 2 * patience)
    return Sqlite(home.ledger, lock, patience)
