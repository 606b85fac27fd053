"""The pending escalations, kept between readings, so that a commit need not load them all."""

import math

from killgate.engine.escalations import model
from killgate.engine.escalations.model import Answer, Escalation, Extension, Shown
from killgate.engine.holds import Pause, Resume
from killgate.engine.moment import Moment
from killgate.engine.views.inbox import EscalationView, escalation_view

_CHANGES = (Answer.kind, Extension.kind, Shown.kind, Pause.kind, Resume.kind)


class Backlog:
    def __init__(self) -> None:
        self.first_deadline = math.inf
        self._loaded_at = math.inf
        self._basis: object = None
        self._known: dict[str, tuple[Escalation, EscalationView]] = {}
        self._views: tuple[EscalationView, ...] = ()

    def at(self, moment: Moment) -> tuple[EscalationView, ...]:
        """The most urgent first."""
        reader = moment.reader
        basis = reader.members(model.PENDING), reader.find(*_CHANGES, limit=1, newest_first=True)
        if basis != self._basis or not self._loaded_at <= moment.now < self.first_deadline:
            self._keep(model.pending(moment))
            self._basis, self._loaded_at = basis, moment.now
        elif stopped := self._stopped_clocks(moment):
            self._keep([stopped.get(name, one) for name, (one, _) in self._known.items()])
        return self._views

    def _stopped_clocks(self, moment: Moment) -> dict[str, Escalation]:
        """Where silence kills, a pause moves the deadline with no new record."""
        killing = (one.id for one in self._views if one.silence == "kill" and one.deadline)
        found = filter(None, (model.load(moment, name) for name in killing))
        return {one.id: one for one in found if one != self._known[one.id][0]}

    def _keep(self, pending: list[Escalation]) -> None:
        known, self._known = self._known, {}
        for one in pending:
            before, view = known.get(one.id, (None, None))
            self._known[one.id] = one, view if view and before == one else escalation_view(one)
        self._views = tuple(view for _, view in self._known.values())
        self.first_deadline = min(filter(None, (one.deadline for one in pending)), default=math.inf)
