"""What the watch's parts share: the site, the crew, the log, and when each job is next due."""

import threading
from collections.abc import Callable
from contextlib import suppress

from killgate.engine import alarms
from killgate.engine.reading.durations import DAY
from killgate.engine.site import FAULTS, Site
from killgate.engine.sre.crew import Crew
from killgate.store.errors import LedgerError

_AFTER_A_FAULT = 30


class Shift:
    def __init__(self, site: Site, crew: Crew, say: Callable[[str], None]) -> None:
        self.site = site
        self.crew = crew
        self.say = say
        self.stopping = threading.Event()
        self.stirred = threading.Event()  # a job has news that calls for a pass
        self._due: dict[str, float] = {}
        self._resting: dict[str, float] = {}  # after a fault
        self._faults: dict[str, str] = {}
        self._ledger_fault: LedgerError | None = None
        self._began = site.clock()

    def raise_ledger_fault(self) -> None:
        fault, self._ledger_fault = self._ledger_fault, None
        if fault:
            raise fault

    def is_due(self, name: str) -> bool:
        return self.site.clock() >= self._due.get(name, 0)

    def again(self, name: str, seconds: float) -> None:
        self._due[name] = self.site.clock() + seconds

    def forget_schedule(self) -> None:
        self._due.clear()
        self._resting.clear()

    def every(self, seconds: float, name: str, job: Callable[[], object]) -> None:
        if self.is_due(name) and self.is_free(name):
            self.again(name, seconds)
            self.start(name, job)

    def is_free(self, name: str) -> bool:
        return not self.crew.is_busy(name) and self.site.clock() >= self._resting.get(name, 0)

    def start(self, name: str, job: Callable[[], object]) -> None:
        if self.is_free(name):
            self.crew.start(name, lambda: self.guarded(name, job))

    def forget_old_faults(self) -> None:
        """A job that is no longer called for cannot end its own alarm."""
        prefix, long_ago = f"duty:{self.site.node}:", self.site.clock() - DAY
        for name in alarms.named(self.site.read(), prefix):
            if self._resting.get(name, self._began) < long_ago:
                with self.site.write() as tx:
                    alarms.clear(tx, prefix + name)
                self._faults.pop(name, None)

    def guarded(self, name: str, job: Callable[[], object]) -> None:
        """A duty that fails is announced and tried again. It takes no other down with it."""
        fault = ""
        try:
            job()
        except LedgerError as error:  # no alarm could be recorded, so it is left to the watch
            self._ledger_fault = error
            self.stirred.set()
            return
        except Exception as error:
            fault = str(error) if isinstance(error, FAULTS) else f"internal error: {error!r}"
            self._resting[name] = self.site.clock() + _AFTER_A_FAULT
        if self._faults.get(name) == fault or self.stopping.is_set():
            return
        text = fault and f"The watch failed at {name}: {fault}"
        with suppress(*FAULTS):
            with self.site.write() as tx:
                alarms.keep(tx, f"duty:{self.site.node}:{name}", text)
            self._faults[name] = fault
