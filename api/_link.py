"""A Governor's way to its home, from whichever process it finds itself in."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

from killgate._errors import plain_errors
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.gate.pipeline import Gate
from killgate.engine.workspace.workspace import Workspace
from killgate.store import forking


class Link:
    """`with link as gate:` goes round each piece of work."""

    def __init__(self, home: Home) -> None:
        self._home = home
        # A forked child has none of its parent's threads, so it needs a gate of its own.
        self._gates = {os.getpid(): self._new_gate()}
        self._owed: list[tuple[int, Callable[[Gate], None]]] = []  # each with its process

    def __enter__(self) -> Gate:
        if (pid := os.getpid()) not in self._gates:
            with plain_errors:
                self._gates.setdefault(pid, self._new_gate())
        return self._gates[pid]

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        gate = self._gates[os.getpid()]
        if gate.workspace.has_posted:
            gate.flush_outbox()
        plain_errors.__exit__(kind, error, trace)
        if self._owed and error is None:
            self._catch_up()

    def record_end(self, record: Callable[[Gate], None]) -> None:
        """A fault is only logged: a caller would take it for a refusal, and do the work again."""
        try:
            with self as gate:
                record(gate)
        except KillgateError as error:
            warn(f"How a block ended could not be recorded. {error}")
            if getattr(error.__cause__, "passing", False):
                self._owed.append((os.getpid(), record))

    def close(self) -> None:
        self._catch_up()
        if gate := self._gates.get(os.getpid()):
            gate.workspace.close()

    def _catch_up(self) -> None:
        due = []
        with suppress(IndexError):  # one by one, as other threads may take from it too
            while True:
                due.append(self._owed.pop(0))
        for pid, record in due:
            if pid == os.getpid():
                self.record_end(record)

    def _new_gate(self) -> Gate:
        workspace = Workspace(self._home)
        forking.mind(workspace.ledger.backend)
        return Gate(workspace)


def warn(message: str) -> None:
    logging.getLogger("killgate").warning("killgate: %s", one_line(message, 1000))
