"""Stats and what-if read the whole ledger, so they run apart, and stop when nobody waits."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from killgate.console.threads import apart, in_words
from killgate.engine.history import whatif
from killgate.engine.history.whatif import Variation
from killgate.engine.workspace.workspace import Workspace
from killgate.widgets.scene import Study

_FLIPS_KEPT = 200
_REST = 10  # times as long as a study took, before new records have it done again


class Subject(NamedTuple):
    change: Variation | None  # None: the stats
    scope: str | None
    upto: int | None


class _UnwantedError(Exception):
    pass


class Studies:
    def __init__(self, workspace: Workspace, changed: Callable[[], None]) -> None:
        self._workspace, self._changed = workspace, changed
        self.study = Study()
        self._subject: Subject | None = None
        self._head = 0
        self._rested_at = 0.0
        self._cue = asyncio.Event()

    def look_at(self, subject: Subject | None, head: int) -> None:
        if subject != self._subject:
            self._subject, self.study = subject, Study()
        elif subject is None or head == self._head or time.monotonic() < self._rested_at:
            return
        self._head, self._rested_at = head, float("inf")
        self._cue.set()

    async def run(self) -> None:
        try:
            while True:
                await self._cue.wait()
                self._cue.clear()
                if self._subject:
                    await self._study(self._subject)
        finally:
            self._subject = None

    async def _study(self, subject: Subject) -> None:
        began, at = time.monotonic(), self._workspace.clock()
        try:
            study = Study(await apart(lambda: self._work(subject)), at)
        except _UnwantedError:
            return
        except Exception as error:
            study = Study(problem=in_words(error))
        if subject == self._subject:
            self._rested_at = time.monotonic() + _REST * (time.monotonic() - began)
            self.study = study
            self._changed()

    def _work(self, subject: Subject) -> object:
        from killgate.engine.views.stats import stats

        def progress(done: int, total: int) -> None:
            if subject != self._subject:
                raise _UnwantedError
            self.study = replace(self.study, progress=done / max(1, total))

        snapshot = (
            self._workspace.past(subject.upto) if subject.upto else self._workspace.snapshot()
        )
        if subject.change is None:
            return stats(snapshot, subject.scope, progress)
        change = subject.change
        return whatif.sweep(snapshot, change, subject.scope, keep=_FLIPS_KEPT, progress=progress)
