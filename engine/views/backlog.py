"""The pending escalations, kept between readings, so that a commit loads only what it changed."""

import math

from killgate.engine.escalations import model
from killgate.engine.escalations.model import Answer, Escalation, Extension, Shown
from killgate.engine.moment import Moment
from killgate.engine.views.inbox import EscalationView, escalation_view
from killgate.store.chain import GENESIS
from killgate.store.record import Redaction

_CHANGES = (Answer.kind, Extension.kind, Shown.kind, Redaction.kind)
_MOST_CHANGES = 200


class Backlog:
    def __init__(self) -> None:
        self.first_deadline = math.inf
        self._head, self._now = GENESIS, 0.0
        self._names: tuple[str, ...] = ()
        self._known: dict[str, tuple[Escalation, EscalationView]] = {}
        self._pending: list[Escalation] = []
        self._views: tuple[EscalationView, ...] = ()

    def at(self, moment: Moment) -> tuple[EscalationView, ...]:
        """The most urgent first."""
        names, stale = moment.reader.members(model.PENDING), self._stale(moment)
        if stale or names != self._names:
            known = {name: self._known[name] for name in self._known.keys() & set(names) - stale}
            for one in filter(None, (model.load(moment, n) for n in names if n not in known)):
                known[one.id] = one, escalation_view(one)
            waiting = (one for one, _ in known.values() if one.status == "pending")
            self._pending = sorted(waiting, key=model.urgency)
            self._known, self._views = known, tuple(known[one.id][1] for one in self._pending)
            deadlines = filter(None, (one.deadline for one in self._pending))
            self.first_deadline = min(deadlines, default=math.inf)
        self._names, self._head, self._now = names, moment.reader.head, moment.now
        return self._views

    def _stale(self, moment: Moment) -> set[str]:
        """Where silence kills, a pause moves the deadline, so those are always loaded again."""
        reader = moment.reader
        changes = reader.find(*_CHANGES, after=self._head.seq, limit=_MOST_CHANGES)
        goes_on = moment.now >= self._now and reader.as_of(self._head.seq).head == self._head
        is_redacted = any(record.kind == Redaction.kind for record in changes)
        if not goes_on or is_redacted or len(changes) == _MOST_CHANGES:
            return set(self._known)
        return {str(record.key).removeprefix(model.key("")) for record in changes} | {
            one.id
            for one in self._pending
            if one.deadline and (one.deadline <= moment.now or one.asked.silence == "kill")
        }
