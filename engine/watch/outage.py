"""What the watch does while the ledger cannot be used: it says so, and keeps the lever working."""

from contextlib import suppress
from functools import partial

from killgate.core.text import span
from killgate.engine.notify import delivery
from killgate.engine.policy import applied_policy
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import hosts
from killgate.engine.watch import dead_man
from killgate.engine.watch.scheduler import TaskScheduler
from killgate.engine.workspace.workspace import FAULTS
from killgate.lever import authority, flag_writer, mirrors

_NOTIFY_AFTER = 30  # seconds; a lock that is held only briefly is not worth a message
_RETRY_NOTIFYING = 60  # seconds between tries, until one target has taken the message


class Outage:
    """Follows a stretch of failed passes. `problem` is the latest error, or "" if all is well."""

    def __init__(self, scheduler: TaskScheduler) -> None:
        self.problem = ""
        self._scheduler = scheduler
        self._workspace = scheduler.workspace
        self._since = 0.0
        self._notified = False

    def handle(self, error: Exception, applied: Applied | None) -> None:
        """Deal with a failed pass: log it, notify, and do the work that needs no ledger."""
        workspace = self._workspace
        applied = applied or applied_policy.read_copy(workspace.home)
        self._set_problem(error, applied)
        with suppress(*FAULTS), flag_writer.flags_lock(workspace.home) as held:
            if held:
                mirrors.sync(workspace.home)
        if applied is None:
            return
        if not self._notified and workspace.clock() - self._since >= _NOTIFY_AFTER:
            notify = partial(self._notify, applied)
            self._scheduler.every(_RETRY_NOTIFYING, "word of an outage", notify)
        with suppress(*FAULTS):
            # With several hosts, only the ledger could show that the operator is at another one.
            if hosts.membership(workspace.home) is None:
                absence = workspace.clock() - authority.last_seen(workspace.home)
                dead_man.trip_if_due(workspace, applied.policy.sre.dead_man, absence)

    def end(self) -> bool:
        """Note that a pass has succeeded, and return whether that ends an outage."""
        if not self.problem:
            return False
        self.problem = ""
        self._scheduler.log(f"working again, after {span(self._workspace.clock() - self._since)}")
        return True

    def _set_problem(self, error: Exception, applied: Applied | None) -> None:
        problem = str(error)
        with suppress(*FAULTS):
            mask = self._workspace.secrets.masker(applied.secret_names if applied else ())
            problem = mask(problem)
        if not self.problem:
            self._since = self._workspace.clock()
            self._notified = False
        if problem != self.problem:
            self._scheduler.log(f"cannot work: {problem}")
        self.problem = problem

    def _notify(self, applied: Applied) -> None:
        """Send straight to the targets, since the outbox is on the ledger."""
        text = f"The watch cannot work, and gated actions may be refused. {self.problem}"
        results = delivery.send_unrecorded(self._workspace, applied, "alarm", text)
        self._notified = not results or any(result.ok for result in results)
