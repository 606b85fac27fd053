"""The slow duties of the watch, each started when it is due and left to the crew."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from killgate.core.durations import seconds
from killgate.core.home import FLAG, GLOBAL
from killgate.engine.notify import delivery, targets
from killgate.engine.notify.targets import Target
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records import notices
from killgate.engine.records.retries import RetryState
from killgate.engine.records.watch import WatchEvent, watch_key
from killgate.engine.watch import dead_man, flag_repair, halt_findings, health_check, tasks
from killgate.engine.watch.log import WatchLog
from killgate.engine.watch.outage import Outage
from killgate.engine.watch.probe_runner import ProbeRunner, Sleep
from killgate.engine.watch.repairs import Repairer
from killgate.engine.watch.scheduler import TaskScheduler, WorkerPool
from killgate.engine.watch.signals import Readings
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import processes, spool
from killgate.store import chain

_TIDY_EVERY = 60


class BackgroundTasks:
    def __init__(self, scheduler: TaskScheduler) -> None:
        self._scheduler = scheduler
        self._workspace = scheduler.workspace
        self._targets: list[Target] = []  # empty while the outbox is
        self._newest_notice = ""
        self._offered: dict[str, str] = {}  # by target, the newest notice that it was started on
        self._investigated = 0  # up to this record of the retry queue

    def start_due(self, applied: Applied, readings: Readings | None) -> None:
        """`readings` are those of this pass's health check, if one went through."""
        workspace, scheduler = self._workspace, self._scheduler
        checked = readings is not None
        for task in tasks.due(
            workspace, applied.policy, checked=checked, is_running=scheduler.pool.is_busy
        ):
            scheduler.every(task.every, task.name, task.run)
        if readings is not None:
            self._investigate(readings)

    def mind_outbox(self, applied: Applied) -> None:
        workspace, scheduler = self._workspace, self._scheduler
        waiting = workspace.read().members(notices.WAITING)
        self._targets = targets.of(workspace, applied) if waiting else []
        if waiting:
            self._newest_notice = waiting[-1]
            self.deliver_if_due()
            scheduler.every(_TIDY_EVERY, "the outbox", partial(delivery.tidy, workspace))

    def deliver_if_due(self) -> None:
        """Each target has a job of its own, so that a slow one delays no other."""
        for target in self._targets:
            name = f"delivery by {target.name}"
            is_new = self._offered.get(name) != self._newest_notice
            if (is_new or self._scheduler.is_due(name)) and self._scheduler.is_free(name):
                self._offered[name] = self._newest_notice
                self._scheduler.start(name, partial(self._deliver, name, target))

    def _investigate(self, readings: Readings) -> None:
        newest = self._workspace.read().find(RetryState.kind, limit=1, newest_first=True)
        if newest and newest[0].seq != self._investigated:
            self._scheduler.start(
                "an investigation", partial(self._look_into, newest[0].seq, readings)
            )

    def _deliver(self, name: str, target: Target) -> None:
        retry_at = delivery.deliver_to(
            self._workspace, target, stopping=self._scheduler.stopping.is_set
        )
        self._scheduler.again(name, retry_at - self._workspace.clock())

    def _look_into(self, upto: int, readings: Readings) -> None:
        if halt_findings.investigate_due(self._workspace, readings):
            self._investigated = upto
            self._scheduler.stirred.set()  # another halt may have come meanwhile


_CLOCK_SLACK = 60
_WHILE_OUT = 2


class Watch:
    def __init__(
        self, workspace: Workspace, pool: WorkerPool, say: Callable[[str], None] = lambda line: None
    ) -> None:
        self.workspace = workspace
        self.scheduler = TaskScheduler(workspace, pool, say)
        self._duties = BackgroundTasks(self.scheduler)
        self._outage = Outage(self.scheduler)
        self._journal = WatchLog(say)
        self._me = processes.identify(os.getpid())
        self._applied: Applied | None = None
        self._probe_runner: ProbeRunner | None = None
        self._readings: Readings | None = None  # of this pass, once its check has gone through
        self._sleep = Sleep()
        self._unrecorded = [WatchEvent("started")]
        self._ticked = workspace.clock()
        # Time off is treated like a sleep, since services may be starting along with the watch.
        last_pass = status_file.read(workspace.home)
        self._time_off = abs(self._ticked - last_pass.at) if last_pass else 0.0
        self._seen: object = None

    def tick(self, rung: bool = False) -> None:
        """Do what is due. That is next to nothing, unless a flag or the ledger has changed."""
        scheduler = self.scheduler
        self._notice_gap()
        try:
            seen = self._glance()
            routine = scheduler.is_due("pass")
            if not (rung or routine or seen != self._seen or scheduler.stirred.is_set()):
                if self._probe_runner and not self._outage.problem:
                    self._probe_runner.probe_due()
                    self._duties.deliver_if_due()
                return
            self._seen = seen
            scheduler.stirred.clear()
            if routine:
                scheduler.again("pass", self._every())
            routine = self._pass(routine)
            scheduler.raise_ledger_fault()
            routine |= self._outage.end()
        except FAULTS as error:
            self._outage.note(error, self._applied)
            scheduler.again("pass", min(self._every(), _WHILE_OUT))
            routine = True
        if routine:
            self._beat(self._me)

    def stop(self, patience: float) -> None:
        """Let the work in hand end, for a while, and sign off."""
        self.scheduler.stopping.set()
        self.scheduler.pool.finish(patience)
        with suppress(*FAULTS):
            self._record("stopped")
        self._beat(None)

    def _pass(self, routine: bool) -> bool:
        """Tells whether it was a full one, as that after a new policy is."""
        workspace, scheduler = self.workspace, self.scheduler
        with workspace.write() as tx:
            self._journal.begin(tx)
            flag_repair.restore_flags(tx, workspace)
            applied = workspace.applied(tx)
        if self._unrecorded:
            gap = self._time_off + sum(abs(event.seconds) for event in self._unrecorded)
            self._time_off = 0.0
            self._record()
            self._sleep = self._sleep.after_gap(workspace.clock(), gap, applied.policy.sre)
        if self._probe_runner is None or self._applied is None or applied.id != self._applied.id:
            scheduler.forget_schedule()
            self._probe_runner, routine = ProbeRunner(scheduler, applied, self._sleep), True
            scheduler.again("pass", seconds(applied.policy.sre.local_every))
        self._applied, probe_runner = applied, self._probe_runner
        probe_runner.probe_due()
        if routine:
            switch = applied.policy.sre.dead_man
            scheduler.start(
                "the dead-man switch", partial(dead_man.mind_dead_man, workspace, switch)
            )
            scheduler.guarded("deadlines", partial(tasks.mind_deadlines, workspace))
            scheduler.forget_old_faults()
        self._readings = None
        if probe_runner.is_ready():
            scheduler.guarded("the health check", partial(self._check, probe_runner))
        if not probe_runner.is_waking():
            self._duties.start_due(applied, self._readings)
        self._duties.mind_outbox(applied)
        self._journal.catch_up(workspace.read(), workspace.node, workspace.author.host)
        return routine

    def _check(self, probe_runner: ProbeRunner) -> None:
        check = health_check.check(
            self.workspace, probe_runner.probed.copy(), excused=probe_runner.excused()
        )
        repairer = Repairer(
            self.workspace, probe_runner.probed.copy, probe_runner.afresh, self.scheduler.stopping
        )
        for name in check.to_repair:
            self.scheduler.start(f"the repair of {name}", partial(list, repairer.mend(name)))
        self._readings = check.readings

    def _glance(self) -> object:
        """Enough to tell that a flag, the spool or the ledger has changed, should no bell ring."""
        with os.scandir(self.workspace.home.path) as entries:
            names = sorted(entry.name for entry in entries if entry.name.startswith(FLAG))
        return (
            names,
            spool.names(self.workspace.home)[-1:],
            chain.read_head_file(self.workspace.home.head),
        )

    def _notice_gap(self) -> None:
        """After a sleep or a jump of the clock, all is due and nothing that was read counts."""
        before, self._ticked = self._ticked, self.workspace.clock()
        step = self._ticked - before
        if -2 <= step <= 2 * self._every() + _CLOCK_SLACK:
            return
        self._unrecorded.append(WatchEvent("gap", round(step)))
        self._probe_runner = None
        self.scheduler.forget_schedule()

    def _every(self) -> float:
        return seconds((self._applied.policy.sre if self._applied else Sre()).local_every)

    def _record(self, last: Literal["stopped"] | None = None) -> None:
        with self.workspace.write() as tx:
            for event in (*self._unrecorded, *([WatchEvent(last)] if last else [])):
                tx.append(event, GLOBAL, key=watch_key(self.workspace.node))
        self._unrecorded.clear()

    def _beat(self, process: processes.Process | None) -> None:
        probed = self._probe_runner.probed.copy() if self._probe_runner else {}
        now, problem = self.workspace.clock(), self._outage.problem
        beat = status_file.WatchStatus(
            process, processes.boot(), now, self._every(), problem, probed
        )
        status_file.write(self.workspace.home, beat)
