"""All that a rule may look at: the records up to one `seq`, the time, and the flags."""

from collections.abc import Callable

from msgspec import Struct

from killgate.core.home import Home
from killgate.engine.records import holds
from killgate.engine.records.scope_totals import Running
from killgate.lever.flags import Hold
from killgate.store.reader import Reader


class Snapshot(Struct, frozen=True):
    """The state of things at one point, in the present or in replay."""

    reader: Reader
    now: float
    node: str
    home: Home | None  # None in replay, where today's files and processes say nothing
    contact_ages: Callable[[], dict[str, float]] = dict  # of the hosts on a shared ledger

    def holds(self) -> list[Hold]:
        """Return the holds that stand at this point."""
        return holds.standing(self.reader, self.home) if self.home else holds.recorded(self.reader)

    def has_lost(self, run: Running) -> bool:
        """Whether a running action's process died. Only its own host can tell, and only live."""
        return self.home is not None and run.node == self.node and not run.process.is_alive()

    def stopwatch(self, scope: str, seq: int, start: float) -> "Stopwatch":
        """Return a stopwatch that began at the record `seq` and stops while `scope` is paused."""
        return Stopwatch(start, holds.pauses(self.reader, self.holds(), scope, seq, self.now))


class Stopwatch(Struct, frozen=True):
    """Measures the time since `start`, leaving out pauses."""

    start: float
    pauses: list[tuple[float, float]]  # in order, and not overlapping

    def elapsed(self, until: float) -> float:
        """Return the seconds that it shows at the time `until`."""
        stopped = (min(ended, until) - max(began, self.start) for began, ended in self.pauses)
        return max(0.0, until - self.start - sum(max(0.0, length) for length in stopped))

    def reaches(self, seconds: float) -> float:
        """Return the time at which it shows `seconds`. A later pause cannot put that off."""
        due = self.start + seconds
        for began, ended in self.pauses:
            if began < due:
                due += max(0.0, ended - max(began, self.start))
        return due
