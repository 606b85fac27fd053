"""Runs the watch's probes, each at its own pace, and makes allowances after the machine sleeps."""

from functools import partial
from typing import NamedTuple

from killgate.core.durations import seconds
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records.health import LOOP_LAG, SESSION
from killgate.engine.watch.probes import Probes
from killgate.engine.watch.scheduler import TaskScheduler

# All in seconds.
_RETRY_WHILE_FAILING = 60  # a failing probe runs at least this often, so a recovery is soon seen
_WAIT_FOR_FIRST_READINGS = 15  # the longest that the first health check is put off
_WAIT_FOR_NETWORK = 60  # the longest that other tasks are put off after a sleep


class Sleep(NamedTuple):
    """When the watch last woke, and how much lost time the signals are still excused for."""

    woke: float = 0
    length: float = 0

    def after_gap(self, now: float, gap: float, sre: Sre) -> "Sleep":
        """Account for a new gap that ends `now`.

        What is left of the last allowance is added, so that a short sleep cannot cut it short.
        """
        longest_allowance = max(seconds(sre.loop_lag), seconds(sre.silent_after))
        time_awake = now - gap - self.woke
        unused = min(self.length, longest_allowance) - time_awake
        length = gap + max(0, unused)
        return Sleep(now, length) if length else Sleep()


class ProbeRunner:
    """Starts each probe when it is due.

    The watch makes a new one for each policy and after each sleep, so no older reading counts.
    """

    def __init__(self, scheduler: TaskScheduler, applied: Applied, sleep: Sleep) -> None:
        self.probes = Probes(scheduler.workspace, applied, on_change=scheduler.pass_wanted.set)
        self._scheduler = scheduler
        self._clock = scheduler.workspace.clock
        self._sre = applied.policy.sre
        self._sleep = sleep
        self._started_at = self._clock()
        self._settled_at = sleep.woke + seconds(self._sre.repair_gap) if sleep.length else 0
        self._awaited = set(self.probes.intervals)  # those that have yet to give a first reading
        if self._started_at < self._settled_at:
            # A seat that cannot be reached sounds an alarm at once, so wait for the network.
            self._awaited.discard(SESSION)
            scheduler.schedule(f"probe {SESSION}", self._settled_at - self._started_at)

    def start_due(self) -> None:
        """Start the probes whose time has come."""
        for name, interval in self.probes.intervals.items():
            self._scheduler.every(interval, f"probe {name}", partial(self._probe, name, interval))

    def is_ready(self) -> bool:
        """Tell whether every probe has reported, or has been waited for long enough."""
        return not self._awaited or self._clock() - self._started_at >= _WAIT_FOR_FIRST_READINGS

    def is_waking(self) -> bool:
        """Tell whether the machine woke so lately that the network may not be back yet."""
        return self._clock() < min(self._settled_at, self._sleep.woke + _WAIT_FOR_NETWORK)

    def excused(self) -> set[str]:
        """Name the signals whose breach may be due only to the last sleep.

        On waking, the network needs a moment to come back, and a loop needs time for a cycle.
        """
        if not self._sleep.length:
            return set()
        readings = self.probes.readings()
        excused = {name for name in readings if (readings[name].at or 0) < self._settled_at}
        time_awake = self._clock() - self._sleep.woke
        for name, limit in ((LOOP_LAG, self._sre.loop_lag), (SESSION, self._sre.silent_after)):
            if time_awake < min(self._sleep.length, seconds(limit)):
                excused.add(name)
        return excused

    def _probe(self, name: str, interval: float) -> None:
        try:
            if not self.probes.measure(name):
                self._scheduler.schedule(f"probe {name}", min(interval, _RETRY_WHILE_FAILING))
        finally:
            if name in self._awaited:
                self._awaited.discard(name)
                self._scheduler.pass_wanted.set()
