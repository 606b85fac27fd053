"""A Governor's hold on its home: its service in each process, and the mark on its children."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from killgate._errors import plain_errors
from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.service.governed import Governed
from killgate.lever import governors, secrets
from killgate.store.errors import LedgerError

Write = Callable[[Governed], None]

# While any Governor is open, this process and all that it starts count as governed.
_marks: list[str] = []
_inherited_mark: list[str] = []  # the one that it had before them, if any
_marks_lock = threading.Lock()


class ServiceConnection:
    """Opens the service for a Governor, and opens it again after a fork.

    `with connection as service:` goes round each piece of work, and turns any fault into
    KillgateError.
    """

    def __init__(self, home: Home, scope: str) -> None:
        self._home = home
        # A forked child has none of its parent's threads, so it needs a service of its own.
        self._services = {os.getpid(): self._new_service()}
        self._unwritten: list[tuple[int, Write]] = []  # each with the process that owes it
        self._mark: str | None = _add_mark(home, scope)
        self._listings = {os.getpid(): governors.enter(home)}

    def __enter__(self) -> Governed:
        pid = os.getpid()
        if pid not in self._services:
            with plain_errors:
                service = self._new_service()
            # A fork may outlive its parent, so it is listed by itself.
            if self._services.setdefault(pid, service) is service and self._mark:
                self._listings[pid] = governors.enter(self._home)
        return self._services[pid]

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            plain_errors.__exit__(kind, error, trace)
        elif self._unwritten:
            self._retry_unwritten()

    def is_quick(self) -> bool:
        """Whether a call that a rule allows can go through here without waiting for a ledger."""
        service = self._services.get(os.getpid())
        return service is not None and not self._unwritten and service.is_local

    def record_end(self, write: Write) -> None:
        """Record how a block ended. If the ledger is only busy or full, try again later.

        A fault is only logged: a caller would take it for a refusal, and do the work again.
        """
        try:
            with self as service:
                write(service)
        except KillgateError as error:
            warn(f"How a block ended could not be recorded. {error}")
            if isinstance(error.__cause__, LedgerError) and error.__cause__.temporary:
                self._unwritten.append((os.getpid(), write))

    def close(self) -> None:
        """Stop marking children as governed, and close this process's service."""
        mark, self._mark = self._mark, None
        if mark:
            _remove_mark(mark)
        if listing := self._listings.pop(os.getpid(), None):
            with suppress(OSError):
                listing.unlink()
        self._retry_unwritten()
        if service := self._services.get(os.getpid()):
            service.close()

    def _retry_unwritten(self) -> None:
        due = []
        with suppress(IndexError):  # one by one, as other threads may take from it too
            while True:
                due.append(self._unwritten.pop(0))
        for pid, write in due:
            if pid == os.getpid():
                self.record_end(write)

    def _new_service(self) -> Governed:
        service = Governed(self._home)
        service.prepare_for_forks()
        return service


def warn(message: str) -> None:
    """Log a warning to the logger `killgate`."""
    logging.getLogger("killgate").warning("killgate: %s", one_line(message, 1000))


def _add_mark(home: Home, scope: str) -> str:
    with _marks_lock:
        if not _marks:
            _inherited_mark[:] = filter(None, [os.environ.get(governed_env.MARK)])
        secrets.set_aside(home)
        mark = governed_env.mark_for(home.path, scope)
        _marks.append(mark)
        os.environ[governed_env.MARK] = mark
        return mark


def _remove_mark(mark: str) -> None:
    """Fall back on the newest Governor that is still open, or else on the old environment."""
    with _marks_lock:
        _marks.remove(mark)
        if left := _marks or _inherited_mark:
            os.environ[governed_env.MARK] = left[-1]
        else:
            os.environ.pop(governed_env.MARK, None)
        if not _marks:
            secrets.put_back()
