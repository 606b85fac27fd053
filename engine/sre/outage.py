"""What the watch does while the ledger cannot be used: it says so, and keeps the lever working."""

from contextlib import suppress
from functools import partial

import msgspec

from killgate.core.text import span
from killgate.engine import storage
from killgate.engine.notify import delivery
from killgate.engine.policy import editing
from killgate.engine.policy.model import Applied, Policy
from killgate.engine.site import FAULTS
from killgate.engine.sre import lever_duties
from killgate.engine.sre.shift import Shift
from killgate.lever import authority, flag_writer, mirrors

_TELL_AFTER = 30  # a lock that is held for a moment is no news
_TELL_AGAIN = 60  # until one target has taken it


class Outage:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift
        self._site = shift.site
        self._since = 0.0
        self._told = False
        self.problem = ""

    def note(self, error: Exception, applied: Applied | None) -> None:
        site, applied = self._site, applied or self._levers_copy()
        problem = str(error)
        with suppress(*FAULTS):
            problem = site.secrets.masker(applied.secret_names if applied else ())(problem)
        if not self.problem:
            self._since, self._told = site.clock(), False
        if problem != self.problem:
            self._shift.say(f"cannot work: {problem}")
        self.problem = problem
        with suppress(*FAULTS), flag_writer.flags_lock(site.home) as held:
            if held:
                mirrors.sync(site.home)
        if applied is None:
            return
        if not self._told and site.clock() - self._since >= _TELL_AFTER:
            self._shift.every(_TELL_AGAIN, "word of an outage", partial(self._tell, applied))
        with suppress(*FAULTS):
            if storage.membership(site.home) is None:  # or the operator may be at another host
                quiet = site.clock() - authority.last_seen(site.home)
                lever_duties.trip_dead_man(site, applied.policy.sre.dead_man, quiet)

    def end(self) -> bool:
        """Tells whether there was one."""
        was_out, self.problem = bool(self.problem), ""
        if was_out:
            self._shift.say(f"working again, after {span(self._site.clock() - self._since)}")
        return was_out

    def _tell(self, applied: Applied) -> None:
        """The outbox is on the ledger, so this goes round it."""
        text = f"The watch cannot work, and gated actions may be refused. {self.problem}"
        sent = delivery.send_unrecorded(self._site, applied, "alarm", text)
        self._told = not sent or any(one.ok for one in sent)

    def _levers_copy(self) -> Applied | None:
        """For a watch that has never been able to read the policy from the ledger."""
        try:
            copy = self._site.home.applied.read_bytes()
            return editing.as_applied(msgspec.json.decode(copy, type=Policy), copy)
        except (OSError, msgspec.DecodeError):
            return None
