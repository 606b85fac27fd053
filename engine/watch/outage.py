"""What the watch does while the ledger cannot be used: it says so, and keeps the lever working."""

from contextlib import suppress
from functools import partial

import msgspec

from killgate.core.text import span
from killgate.engine.notify import delivery
from killgate.engine.policy import applied_policy
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Policy
from killgate.engine.records import hosts
from killgate.engine.watch import dead_man
from killgate.engine.watch.scheduler import TaskScheduler
from killgate.engine.workspace.workspace import FAULTS
from killgate.lever import authority, flag_writer, mirrors

_TELL_AFTER = 30  # a lock that is held for a moment is no news
_TELL_AGAIN = 60  # until one target has taken it


class Outage:
    def __init__(self, scheduler: TaskScheduler) -> None:
        self._scheduler = scheduler
        self._workspace = scheduler.workspace
        self._since = 0.0
        self._told = False
        self.problem = ""

    def note(self, error: Exception, applied: Applied | None) -> None:
        workspace, applied = self._workspace, applied or self._levers_copy()
        problem = str(error)
        with suppress(*FAULTS):
            problem = workspace.secrets.masker(applied.secret_names if applied else ())(problem)
        if not self.problem:
            self._since, self._told = workspace.clock(), False
        if problem != self.problem:
            self._scheduler.say(f"cannot work: {problem}")
        self.problem = problem
        with suppress(*FAULTS), flag_writer.flags_lock(workspace.home) as held:
            if held:
                mirrors.sync(workspace.home)
        if applied is None:
            return
        if not self._told and workspace.clock() - self._since >= _TELL_AFTER:
            self._scheduler.every(_TELL_AGAIN, "word of an outage", partial(self._tell, applied))
        with suppress(*FAULTS):
            if hosts.membership(workspace.home) is None:  # or the operator may be at another host
                quiet = workspace.clock() - authority.last_seen(workspace.home)
                dead_man.trip_dead_man(workspace, applied.policy.sre.dead_man, quiet)

    def end(self) -> bool:
        """Tells whether there was one."""
        was_out, self.problem = bool(self.problem), ""
        if was_out:
            self._scheduler.say(
                f"working again, after {span(self._workspace.clock() - self._since)}"
            )
        return was_out

    def _tell(self, applied: Applied) -> None:
        """The outbox is on the ledger, so this goes round it."""
        text = f"The watch cannot work, and gated actions may be refused. {self.problem}"
        sent = delivery.send_unrecorded(self._workspace, applied, "alarm", text)
        self._told = not sent or any(one.ok for one in sent)

    def _levers_copy(self) -> Applied | None:
        """For a watch that has never been able to read the policy from the ledger."""
        try:
            copy = self._workspace.home.applied.read_bytes()
            return applied_policy.as_applied(msgspec.json.decode(copy, type=Policy), copy)
        except (OSError, msgspec.DecodeError):
            return None
