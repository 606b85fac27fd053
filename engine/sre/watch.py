"""The watch, a tick at a time. It reads the clock only from its site, and never sleeps.

To drive it on an injected clock: `watch = Watch(site, Inline())`, then move the clock and call
`watch.tick()`. A step of over twice `local_every` and a minute counts as a sleep.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from killgate.core.home import FLAG, GLOBAL
from killgate.engine.policy.model import Applied
from killgate.engine.reading.durations import seconds
from killgate.engine.site import FAULTS, Site
from killgate.engine.sre import checks, lever_duties, pulse, tasks
from killgate.engine.sre.crew import Crew
from killgate.engine.sre.duties import Duties
from killgate.engine.sre.journal import Journal
from killgate.engine.sre.outage import Outage
from killgate.engine.sre.records import Watching, watch_key
from killgate.engine.sre.repairing import Repairer
from killgate.engine.sre.sensing import Senses, Sleep
from killgate.engine.sre.settings import Sre
from killgate.engine.sre.shift import Shift
from killgate.engine.sre.signals import Readings
from killgate.lever import processes, spool
from killgate.store import head_file

_CLOCK_SLACK = 60
_WHILE_OUT = 2


class Watch:
    def __init__(
        self, site: Site, crew: Crew, say: Callable[[str], None] = lambda line: None
    ) -> None:
        self.site = site
        self.shift = Shift(site, crew, say)
        self._duties = Duties(self.shift)
        self._outage = Outage(self.shift)
        self._journal = Journal(say)
        self._me = processes.identify(os.getpid())
        self._applied: Applied | None = None
        self._senses: Senses | None = None
        self._readings: Readings | None = None  # of this pass, once its check has gone through
        self._sleep = Sleep()
        self._unrecorded = [Watching("started")]
        self._ticked = site.clock()
        # Time off is treated like a sleep, since services may be starting along with the watch.
        last_pass = pulse.read(site.home)
        self._time_off = abs(self._ticked - last_pass.at) if last_pass else 0.0
        self._seen: object = None

    def tick(self, rung: bool = False) -> None:
        """Do what is due. That is next to nothing, unless a flag or the ledger has changed."""
        shift = self.shift
        self._notice_gap()
        try:
            seen = self._glance()
            routine = shift.is_due("pass")
            if not (rung or routine or seen != self._seen or shift.stirred.is_set()):
                if self._senses and not self._outage.problem:
                    self._senses.probe_due()
                    self._duties.deliver_if_due()
                return
            self._seen = seen
            shift.stirred.clear()
            if routine:
                shift.again("pass", self._every())
            routine = self._pass(routine)
            shift.raise_ledger_fault()
            routine |= self._outage.end()
        except FAULTS as error:
            self._outage.note(error, self._applied)
            shift.again("pass", min(self._every(), _WHILE_OUT))
            routine = True
        if routine:
            self._beat(self._me)

    def stop(self, patience: float) -> None:
        """Let the work in hand end, for a while, and sign off."""
        self.shift.stopping.set()
        self.shift.crew.finish(patience)
        with suppress(*FAULTS):
            self._record("stopped")
        self._beat(None)

    def _pass(self, routine: bool) -> bool:
        """Tells whether it was a full one, as that after a new policy is."""
        site, shift = self.site, self.shift
        with site.write() as tx:
            self._journal.begin(tx)
            lever_duties.mind_flags(tx, site)
            applied = site.applied(tx)
        if self._unrecorded:
            gap = self._time_off + sum(abs(event.seconds) for event in self._unrecorded)
            self._time_off = 0.0
            self._record()
            self._sleep = self._sleep.after_gap(site.clock(), gap, applied.policy.sre)
        if self._senses is None or self._applied is None or applied.id != self._applied.id:
            shift.forget_schedule()
            self._senses, routine = Senses(shift, applied, self._sleep), True
            shift.again("pass", seconds(applied.policy.sre.local_every))
        self._applied, senses = applied, self._senses
        senses.probe_due()
        if routine:
            switch = applied.policy.sre.dead_man
            shift.start("the dead-man switch", partial(lever_duties.mind_dead_man, site, switch))
            shift.guarded("deadlines", partial(tasks.mind_deadlines, site))
            shift.forget_old_faults()
        self._readings = None
        if senses.is_ready():
            shift.guarded("the health check", partial(self._check, senses))
        if not senses.is_waking():
            self._duties.start_due(applied, self._readings)
        self._duties.mind_outbox(applied)
        self._journal.catch_up(site.read(), site.node, site.author.host)
        return routine

    def _check(self, senses: Senses) -> None:
        check = checks.check(self.site, senses.probed.copy(), excused=senses.excused())
        repairer = Repairer(self.site, senses.probed.copy, senses.afresh, self.shift.stopping)
        for name in check.to_repair:
            self.shift.start(f"the repair of {name}", partial(list, repairer.mend(name)))
        self._readings = check.readings

    def _glance(self) -> object:
        """Enough to tell that a flag, the spool or the ledger has changed, should no bell ring."""
        with os.scandir(self.site.home.path) as entries:
            names = sorted(entry.name for entry in entries if entry.name.startswith(FLAG))
        return names, spool.names(self.site.home)[-1:], head_file.read(self.site.home.head)

    def _notice_gap(self) -> None:
        """After a sleep or a jump of the clock, all is due and nothing that was read counts."""
        before, self._ticked = self._ticked, self.site.clock()
        step = self._ticked - before
        if -2 <= step <= 2 * self._every() + _CLOCK_SLACK:
            return
        self._unrecorded.append(Watching("gap", round(step)))
        self._senses = None
        self.shift.forget_schedule()

    def _every(self) -> float:
        return seconds((self._applied.policy.sre if self._applied else Sre()).local_every)

    def _record(self, last: Literal["stopped"] | None = None) -> None:
        with self.site.write() as tx:
            for event in (*self._unrecorded, *([Watching(last)] if last else [])):
                tx.append(event, GLOBAL, key=watch_key(self.site.node))
        self._unrecorded.clear()

    def _beat(self, process: processes.Process | None) -> None:
        probed = self._senses.probed.copy() if self._senses else {}
        now, problem = self.site.clock(), self._outage.problem
        beat = pulse.Pulse(process, processes.boot(), now, self._every(), problem, probed)
        pulse.write(self.site.home, beat)
