"""Close SQLite connections before a fork, in a program whose children go on without `exec`.

Otherwise the child would believe that it held the parent's locks, and commit to a WAL that the
parent deletes as it closes. Opening a new connection in the child does not help, since SQLite
tracks its locks for the whole process.
"""

import os
from contextlib import ExitStack
from threading import RLock
from weakref import WeakSet

from killgate.store.backend import Backend
from killgate.store.sqlite import Sqlite

_backends: WeakSet[Sqlite] = WeakSet()
_backends_lock = RLock()
_disconnections = ExitStack()


def disconnect_on_fork(backend: Backend) -> None:
    """Have this backend's connection closed before each fork. It opens again when next used."""
    if isinstance(backend, Sqlite):
        with _backends_lock:
            _backends.add(backend)


def _before_fork() -> None:
    _backends_lock.acquire()
    for backend in list(_backends):
        _disconnections.enter_context(backend.disconnected())


def _after_fork() -> None:
    _disconnections.close()
    _backends_lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
