"""The watch's probes, each at its own pace, and the allowance that it makes after a sleep."""

from functools import partial
from typing import NamedTuple

from killgate.core.durations import seconds
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records.health import LOOP_LAG, SESSION, Reading
from killgate.engine.watch import probes
from killgate.engine.watch.scheduler import TaskScheduler

_WHILE_FAILING = 60  # at least this often, so that a recovery is soon seen
_FIRST_READINGS = 15  # how long a judgement waits for them
_FOR_THE_NETWORK = 60  # the longest that other duties wait after a sleep


class Sleep(NamedTuple):
    """The last one. What is allowed for it outlasts a new policy, and a shorter sleep after it."""

    woke: float = 0
    length: float = 0

    def after_gap(self, now: float, gap: float, sre: Sre) -> "Sleep":
        longest = max(seconds(sre.loop_lag), seconds(sre.silent_after))
        unused = min(self.length, longest) - (now - gap - self.woke)
        length = gap + max(0, unused)
        return Sleep(now, length) if length else Sleep()


class ProbeRunner:
    """Made anew for each policy and after each sleep, so that no reading from before counts."""

    def __init__(self, scheduler: TaskScheduler, applied: Applied, sleep: Sleep) -> None:
        self._scheduler = scheduler
        self._sre = applied.policy.sre
        self._gauges = probes.configured(scheduler.workspace, applied)
        self._began = scheduler.workspace.clock()
        self._sleep = sleep
        self._settled = sleep.woke + seconds(self._sre.repair_gap) if sleep.length else 0
        self._unheard = {SESSION, *self._gauges}
        self.probed: dict[str, Reading] = {}
        if self._began < self._settled:  # a seat that is not reached sounds an alarm at once
            self._unheard.discard(SESSION)
            scheduler.again(f"probe {SESSION}", self._settled - self._began)

    def probe_due(self) -> None:
        for name in (SESSION, *self._gauges):
            gauge = self._gauges.get(name)
            every = gauge.every if gauge else seconds(self._sre.remote_every)
            self._scheduler.every(every, f"probe {name}", partial(self._probe, name, every))

    def is_ready(self) -> bool:
        return (
            not self._unheard or self._scheduler.workspace.clock() - self._began >= _FIRST_READINGS
        )

    def is_waking(self) -> bool:
        """The network may not be back yet."""
        return self._scheduler.workspace.clock() < min(
            self._settled, self._sleep.woke + _FOR_THE_NETWORK
        )

    def afresh(self, name: str, *, after_repair: bool = True) -> bool:
        """Whether its probe, if it has one, finds no breach."""
        if name == SESSION:
            return probes.probe_seats(self._scheduler.workspace, after_repair=after_repair)
        if name not in self._gauges:
            return True
        reading, before = self._gauges[name].measure(), self.probed.get(name)
        # A slow probe from before a repair must not overwrite the one that followed it.
        if before is None or (before.at or 0) <= (reading.at or 0):
            self.probed[name] = reading
        if before is None or before.state != reading.state:
            self._scheduler.stirred.set()
        return reading.state != "breach"

    def excused(self) -> set[str]:
        """On waking, the network needs a moment to come back, and the loop time for a cycle."""
        sre, (woke, slept) = self._sre, self._sleep
        if not slept:
            return set()
        awake = self._scheduler.workspace.clock() - woke
        found = {name for name, one in self.probed.copy().items() if (one.at or 0) < self._settled}
        waits = {LOOP_LAG: sre.loop_lag, SESSION: sre.silent_after}
        return found | {n for n, wait in waits.items() if awake < min(slept, seconds(wait))}

    def _probe(self, name: str, every: float) -> None:
        try:
            if not self.afresh(name, after_repair=False):
                self._scheduler.again(f"probe {name}", min(every, _WHILE_FAILING))
        finally:
            if name in self._unheard:
                self._unheard.discard(name)
                self._scheduler.stirred.set()
