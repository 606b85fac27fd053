"""The Python way in to the kill gate."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from killgate import _marking
from killgate._errors import Refused, plain_errors
from killgate._guard import Guard, failure_of
from killgate._link import Link
from killgate.core.home import Home
from killgate.engine.gate import request
from killgate.engine.gate.request import Request
from killgate.engine.records import actions


class Governor:
    """Gates a program's actions. Threads, tasks and forked children may share one."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, scope: str | None = None
    ) -> None:
        self.scope = request.chosen_scope(scope)
        with plain_errors:
            found = Home.find(home)
            self._link = Link(found)
        self._cycle = ContextVar[int | None]("cycle", default=None)
        self._mark: str | None = _marking.mark(found.path, self.scope)

    def __enter__(self) -> "Governor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        mark, self._mark = self._mark, None
        if mark:
            _marking.unmark(mark)
        self._link.close()

    @contextmanager
    def cycle(self) -> Iterator[int]:
        """One turn of the loop. Raises Refused if the scope is paused, or a ballot binds it."""
        with self._link as gate:
            decision = gate.start_cycle(self.scope)
        if (number := decision.cycle) is None:
            raise Refused(decision)
        outer, failure, pid = self._cycle.get(), "", os.getpid()
        self._cycle.set(number)
        try:
            yield number
        except Refused:
            raise
        except BaseException as error:
            failure = failure_of(error)
            raise
        finally:
            self._cycle.set(outer)
            if pid == os.getpid():  # a child that was forked in the cycle leaves it too
                self._link.record_end(lambda gate: gate.end_cycle(self.scope, number, failure))

    def observe(self, /, **metrics: object) -> None:
        """Record metrics for the thesis, as numbers or as text like "0.30%"."""
        import warnings

        from killgate.engine.thesis import observing

        with self._link as gate:
            hints = observing.observe(gate.workspace, self.scope, list(metrics.items()))
        for hint in hints:
            warnings.warn(hint, stacklevel=2)

    def attach(
        self, note: str | None = None, *, file: str | os.PathLike[str] | None = None
    ) -> None:
        """Add evidence for the thesis's verdict."""
        from killgate.engine.thesis import observing

        notes, paths = [note] if note else [], [Path(file)] if file else []
        with self._link as gate:
            observing.observe(gate.workspace, self.scope, (), notes=notes, attachments=paths)

    def guard(
        self,
        text: str,
        *,
        payload: object = None,
        votes: Iterable[Mapping[str, Any]] = (),
        wait: bool = False,
    ) -> Guard:
        """For `with` or `async with`: the block runs only if authorised, else Refused is raised.

        `votes` are for the external seats. With `wait`, it waits for a person's answer.
        """
        with plain_errors:
            proposed = actions.propose(self.scope, text, payload=payload)
        return Guard(self._link, Request(proposed, tuple(votes or ())), self._cycle, payload, wait)
