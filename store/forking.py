"""No SQLite connection may cross a fork, in a program whose children go on without `exec`.

The child would believe that it held the parent's locks, and commit to a WAL that the parent deletes
as it closes. A new connection does not help: SQLite keeps its account of the locks per process.
"""

import os
from contextlib import ExitStack
from threading import RLock
from weakref import WeakSet

from killgate.store.backend import Backend
from killgate.store.sqlite import Sqlite

_minded: WeakSet[Sqlite] = WeakSet()
_changing = RLock()
_shut = ExitStack()


def mind(backend: Backend) -> None:
    if isinstance(backend, Sqlite):
        with _changing:
            _minded.add(backend)


def _before() -> None:
    _changing.acquire()
    for backend in list(_minded):
        _shut.enter_context(backend.shut())


def _after() -> None:
    _shut.close()
    _changing.release()


os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
