"""Starts the watch's slow work on worker threads: tasks, deliveries and investigations."""

from functools import partial

from killgate.engine.notify import delivery, targets
from killgate.engine.notify.targets import Target
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import notices
from killgate.engine.records.retries import RetryState
from killgate.engine.watch import halt_findings, tasks
from killgate.engine.watch.scheduler import TaskScheduler
from killgate.engine.watch.signals import Readings

_TIDY_OUTBOX_EVERY = 60  # seconds


class BackgroundTasks:
    """Hands slow work to the scheduler when it is due, and remembers what has been started."""

    def __init__(self, scheduler: TaskScheduler) -> None:
        self._scheduler = scheduler
        self._workspace = scheduler.workspace
        self._targets: list[Target] = []  # empty while the outbox is empty
        self._newest_notice = ""
        self._started_for: dict[str, str] = {}  # by task, the newest notice when it last started
        self._investigated_upto = 0  # the `seq` of a record of the retry queue

    def start_due(self, applied: Applied, readings: Readings | None) -> None:
        """Start the recurring tasks that are due, and look into any new halt.

        `readings` are those of this pass's health check, or None if no check succeeded.
        """
        scheduler = self._scheduler
        due = tasks.due(
            self._workspace,
            applied.policy,
            checked=readings is not None,
            is_running=scheduler.pool.is_busy,
        )
        for task in due:
            scheduler.every(task.every, task.name, task.run)
        if readings is not None:
            self._start_investigation(readings)

    def check_outbox(self, applied: Applied) -> None:
        """Look for notifications that wait to be sent, and start sending them."""
        workspace = self._workspace
        waiting = workspace.read().members(notices.WAITING)
        self._targets = targets.configured(workspace, applied) if waiting else []
        if waiting:
            self._newest_notice = waiting[-1]
            self.start_deliveries()
            tidy = partial(delivery.clear_finished, workspace)
            self._scheduler.every(_TIDY_OUTBOX_EVERY, "the outbox", tidy)

    def start_deliveries(self) -> None:
        """Send to each target that has a new notice or is due a retry.

        Each target gets a task of its own, so that a slow one delays no other.
        """
        scheduler = self._scheduler
        for target in self._targets:
            name = f"delivery by {target.name}"
            has_new_notice = self._started_for.get(name) != self._newest_notice
            if (has_new_notice or scheduler.is_due(name)) and scheduler.can_start(name):
                self._started_for[name] = self._newest_notice
                scheduler.start(name, partial(self._deliver, name, target))

    def _deliver(self, name: str, target: Target) -> None:
        workspace, scheduler = self._workspace, self._scheduler
        retry_at = delivery.deliver_to(workspace, target, stopping=scheduler.stopping.is_set)
        scheduler.schedule(name, retry_at - workspace.clock())

    def _start_investigation(self, readings: Readings) -> None:
        newest = self._workspace.read().find_last(RetryState.kind)
        if newest and newest.seq != self._investigated_upto:
            investigate = partial(self._investigate, newest.seq, readings)
            self._scheduler.start("an investigation", investigate)

    def _investigate(self, upto: int, readings: Readings) -> None:
        if halt_findings.investigate_due(self._workspace, readings):
            self._investigated_upto = upto
            self._scheduler.pass_wanted.set()  # another halt may have come meanwhile
