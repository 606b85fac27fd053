"""The slow duties of the watch, each started when it is due and left to the crew."""

from functools import partial

from killgate.engine.deciding.retries import Case
from killgate.engine.notify import delivery, outbox, targets
from killgate.engine.notify.targets import Target
from killgate.engine.policy.model import Applied
from killgate.engine.sre import investigating, tasks
from killgate.engine.sre.shift import Shift
from killgate.engine.sre.signals import Readings

_TIDY_EVERY = 60


class Duties:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift
        self._site = shift.site
        self._targets: list[Target] = []  # empty while the outbox is
        self._newest_notice = ""
        self._offered: dict[str, str] = {}  # by target, the newest notice that it was started on
        self._investigated = 0  # up to this record of the retry queue

    def start_due(self, applied: Applied, readings: Readings | None) -> None:
        """`readings` are those of this pass's health check, if one went through."""
        site, shift = self._site, self._shift
        checked = readings is not None
        for task in tasks.due(site, applied.policy, checked=checked, is_running=shift.crew.is_busy):
            shift.every(task.every, task.name, task.run)
        if readings is not None:
            self._investigate(readings)

    def mind_outbox(self, applied: Applied) -> None:
        site, shift = self._site, self._shift
        waiting = site.read().members(outbox.WAITING)
        self._targets = targets.of(site, applied) if waiting else []
        if waiting:
            self._newest_notice = waiting[-1]
            self.deliver_if_due()
            shift.every(_TIDY_EVERY, "the outbox", partial(delivery.tidy, site))

    def deliver_if_due(self) -> None:
        """Each target has a job of its own, so that a slow one delays no other."""
        for target in self._targets:
            name = f"delivery by {target.name}"
            is_new = self._offered.get(name) != self._newest_notice
            if (is_new or self._shift.is_due(name)) and self._shift.is_free(name):
                self._offered[name] = self._newest_notice
                self._shift.start(name, partial(self._deliver, name, target))

    def _investigate(self, readings: Readings) -> None:
        newest = self._site.read().find(Case.kind, limit=1, newest_first=True)
        if newest and newest[0].seq != self._investigated:
            self._shift.start("an investigation", partial(self._look_into, newest[0].seq, readings))

    def _deliver(self, name: str, target: Target) -> None:
        retry_at = delivery.deliver_to(self._site, target, stopping=self._shift.stopping.is_set)
        self._shift.again(name, retry_at - self._site.clock())

    def _look_into(self, upto: int, readings: Readings) -> None:
        if investigating.investigate_due(self._site, readings):
            self._investigated = upto
            self._shift.stirred.set()  # another halt may have come meanwhile
