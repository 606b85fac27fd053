"""The loop of the background watch: what one pass does, and when a pass is called for."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from killgate.core.durations import seconds
from killgate.core.home import FLAG, GLOBAL
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records.watch import WatchEvent, watch_key
from killgate.engine.watch import dead_man, flag_repair, health_check, tasks
from killgate.engine.watch.background import BackgroundTasks
from killgate.engine.watch.log import WatchLog
from killgate.engine.watch.outage import Outage
from killgate.engine.watch.probe_runner import ProbeRunner, Sleep
from killgate.engine.watch.repairs import Repairer
from killgate.engine.watch.scheduler import TaskScheduler, WorkerPool
from killgate.engine.watch.signals import Readings
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import journal, processes, spool
from killgate.store import chain

_FULL_PASS = "pass"  # its name in the scheduler
_RETRY_IN_OUTAGE = 2  # seconds
# How far the clock may move between two ticks, in seconds, before that counts as a sleep or a jump.
_SLACK_FORWARD = 60
_SLACK_BACKWARD = 2


class Watch:
    """Watches one home. Its owner calls `tick` often, and `stop` at the end.

    A pass restores flags, checks health and starts the work that is due. A full pass, made every
    `sre.local_every`, also sees to the dead-man switch and deadlines, and writes the status file.
    """

    def __init__(
        self, workspace: Workspace, pool: WorkerPool, log: Callable[[str], None] = lambda line: None
    ) -> None:
        self.workspace = workspace
        self.scheduler = TaskScheduler(workspace, pool, log)
        self._background = BackgroundTasks(self.scheduler)
        self._outage = Outage(self.scheduler)
        self._log = WatchLog(log)
        self._process = processes.identify(os.getpid())
        self._applied: Applied | None = None
        self._probe_runner: ProbeRunner | None = None
        self._readings: Readings | None = None  # of this pass, if its health check succeeded
        self._fingerprint: object = None
        self._unrecorded = [WatchEvent("started")]
        self._sleep = Sleep()
        self._last_tick = workspace.clock()
        # Time spent stopped is treated like a sleep: other services may be starting up too.
        last_status = status_file.read(workspace.home)
        self._time_stopped = abs(self._last_tick - last_status.at) if last_status else 0.0

    def tick(self, committed: bool = False) -> None:
        """Do what is due, which is very little unless a flag or the ledger has changed.

        `committed` says that a writer has signalled a commit since the last tick.
        """
        scheduler = self.scheduler
        self._detect_clock_gap()
        try:
            fingerprint = self._read_fingerprint()
            full = scheduler.is_due(_FULL_PASS)
            changed = committed or fingerprint != self._fingerprint
            changed = changed or journal.is_waiting(str(self.workspace.home.path))
            if not (full or changed or scheduler.pass_wanted.is_set()):
                self._between_passes()
                return
            self._fingerprint = fingerprint
            scheduler.pass_wanted.clear()
            if full:
                scheduler.schedule(_FULL_PASS, self._interval())
            was_full = self._run_pass(full=full)
            scheduler.raise_ledger_fault()
            recovered = self._outage.end()
            status_is_due = was_full or recovered
        except FAULTS as error:
            self._outage.handle(error, self._applied)
            scheduler.schedule(_FULL_PASS, min(self._interval(), _RETRY_IN_OUTAGE))
            status_is_due = True
        if status_is_due:
            self._write_status(self._process)

    def stop(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for running tasks, then record that the watch stopped."""
        self.scheduler.stopping.set()
        self.scheduler.pool.join(timeout)
        with suppress(*FAULTS):
            self._record_events(WatchEvent("stopped"))
        self._write_status(None)

    def _between_passes(self) -> None:
        if self._probe_runner and not self._outage.problem:
            self._probe_runner.start_due()
            self._background.start_deliveries()

    def _run_pass(self, *, full: bool) -> bool:
        """Make one pass, and return whether it was a full one. A new policy always makes it so."""
        workspace, scheduler = self.workspace, self.scheduler
        with workspace.write() as tx:
            self._log.start_at(tx)
            flag_repair.restore_flags(tx, workspace)
            applied = workspace.applied(tx)
        sre = applied.policy.sre
        if self._unrecorded:
            self._account_for_gaps(sre)
        if self._probe_runner is None or self._applied is None or applied.id != self._applied.id:
            scheduler.clear_schedule()
            self._probe_runner = ProbeRunner(scheduler, applied, self._sleep)
            scheduler.schedule(_FULL_PASS, seconds(sre.local_every))
            full = True
        self._applied = applied
        probe_runner = self._probe_runner
        probe_runner.start_due()
        if full:
            scheduler.start("the dead-man switch", partial(dead_man.check, workspace, sre.dead_man))
            scheduler.run("deadlines", partial(tasks.handle_deadlines, workspace))
            scheduler.clear_old_alarms()
        self._readings = None
        if probe_runner.is_ready():
            scheduler.run("the health check", partial(self._check_health, probe_runner))
        if not probe_runner.is_waking():
            self._background.start_due(applied, self._readings)
        self._background.check_outbox(applied)
        self._log.catch_up(workspace.read(), workspace.node, workspace.author.host)
        return full

    def _check_health(self, probe_runner: ProbeRunner) -> None:
        probes = probe_runner.probes
        check = health_check.check(
            self.workspace, probes.readings(), excused=probe_runner.excused()
        )
        repairer = Repairer(self.workspace, probes, stopping=self.scheduler.stopping)
        for signal in check.to_repair:
            # `repair` is a generator, so nothing happens until the worker makes a list of it.
            self.scheduler.start(f"the repair of {signal}", partial(list, repairer.repair(signal)))
        self._readings = check.readings

    def _read_fingerprint(self) -> object:
        """Read something cheap that changes with the flags, the spool and the ledger.

        It catches the changes that come with no commit signal, such as a flag made by hand.
        """
        home = self.workspace.home
        with os.scandir(home.path) as entries:
            flag_names = sorted(entry.name for entry in entries if entry.name.startswith(FLAG))
        return flag_names, spool.names(home)[-1:], chain.read_head_file(home.head)

    def _detect_clock_gap(self) -> None:
        """After a sleep or a jump of the clock, drop the old readings and make everything due."""
        now = self.workspace.clock()
        step = now - self._last_tick
        self._last_tick = now
        if -_SLACK_BACKWARD <= step <= 2 * self._interval() + _SLACK_FORWARD:
            return
        self._unrecorded.append(WatchEvent("gap", round(step)))
        self._probe_runner = None
        self.scheduler.clear_schedule()

    def _account_for_gaps(self, sre: Sre) -> None:
        """Record the start and any gaps, and work out what allowance the signals get for them."""
        gap = self._time_stopped + sum(abs(event.seconds) for event in self._unrecorded)
        self._time_stopped = 0.0
        self._record_events()
        self._sleep = self._sleep.after_gap(self.workspace.clock(), gap, sre)

    def _interval(self) -> float:
        sre = self._applied.policy.sre if self._applied else Sre()
        return seconds(sre.local_every)

    def _record_events(self, *more: WatchEvent) -> None:
        with self.workspace.write() as tx:
            for event in (*self._unrecorded, *more):
                tx.append(event, GLOBAL, key=watch_key(self.workspace.node))
        self._unrecorded.clear()

    def _write_status(self, process: processes.Process | None) -> None:
        status = status_file.WatchStatus(
            process=process,
            boot=processes.boot(),
            at=self.workspace.clock(),
            every=self._interval(),
            problem=self._outage.problem,
            probed=self._probe_runner.probes.readings() if self._probe_runner else {},
        )
        status_file.write(self.workspace.home, status)
