"""What waits for the operator: pending escalations, alarms, and actions whose process died."""

import math

from killgate.core.text import one_line
from killgate.engine.notify import alarms
from killgate.engine.records import escalations, scope_totals, waiters
from killgate.engine.records.escalation_text import (
    EscalationFact,
    EscalationView,
    escalation_view,
    pause_warning,
)
from killgate.engine.records.escalations import Answer, Escalation, Extension, Shown
from killgate.engine.records.snapshot import Snapshot
from killgate.store.chain import GENESIS
from killgate.store.record import Redaction

# An escalation's wording is kept below the views, since notifications need it too. Front ends
# read only the views, so they get it from here.
__all__ = [
    "Backlog",
    "EscalationFact",
    "EscalationView",
    "alarm_texts",
    "escalation_view",
    "lost_actions",
    "pause_warning",
    "sounding_alarms",
]

_CHANGE_KINDS = (Answer.kind, Extension.kind, Shown.kind, Redaction.kind)
_MAX_CHANGES = 200  # with more than this, it is quicker to load every escalation again


class Backlog:
    """Keeps the views of the pending escalations, and loads again only those that have changed.

    The console asks for them at every commit, and thousands may be waiting.
    """

    def __init__(self) -> None:
        self.first_deadline = math.inf
        self._head = GENESIS
        self._now = 0.0
        self._unanswered: tuple[str, ...] = ()
        self._callers: dict[str, waiters.CallerState] = {}
        self._loaded: dict[str, tuple[Escalation, EscalationView]] = {}
        self._pending: list[Escalation] = []
        self._views: tuple[EscalationView, ...] = ()

    def at(self, snapshot: Snapshot) -> tuple[EscalationView, ...]:
        """Return the escalations that are pending in `snapshot`, the most urgent first."""
        unanswered = snapshot.reader.members(escalations.PENDING)
        stale = self._stale_ids(snapshot)
        callers = waiters.states(snapshot.home)
        stale |= {name for name, _ in callers.items() ^ self._callers.items()}
        self._callers = callers
        if stale or unanswered != self._unanswered:
            self._reload(snapshot, unanswered, stale)
        self._unanswered = unanswered
        self._head = snapshot.reader.head
        self._now = snapshot.now
        return self._views

    def _reload(self, snapshot: Snapshot, unanswered: tuple[str, ...], stale: set[str]) -> None:
        loaded = {}
        for name in unanswered:
            if name in self._loaded and name not in stale:
                loaded[name] = self._loaded[name]
            elif escalation := escalations.load(snapshot, name):
                loaded[name] = escalation, escalation_view(escalation, self._callers.get(name))
        pending = (
            escalation for escalation, _ in loaded.values() if escalation.status == "pending"
        )
        self._loaded = loaded
        self._pending = sorted(pending, key=escalations.urgency)
        self._views = tuple(loaded[escalation.id][1] for escalation in self._pending)
        deadlines = (escalation.deadline for escalation in self._pending if escalation.deadline)
        self.first_deadline = min(deadlines, default=math.inf)

    def _stale_ids(self, snapshot: Snapshot) -> set[str]:
        """Find the escalations that may have changed since the last call."""
        reader = snapshot.reader
        changes = reader.find(*_CHANGE_KINDS, after=self._head.seq, limit=_MAX_CHANGES)
        is_later = snapshot.now >= self._now and reader.as_of(self._head.seq).head == self._head
        is_redacted = any(record.kind == Redaction.kind for record in changes)
        if not is_later or is_redacted or len(changes) == _MAX_CHANGES:
            return set(self._loaded)
        stale = set(map(escalations.id_of, changes))
        for escalation in self._pending:
            if not escalation.deadline:
                continue
            # A pause moves a deadline that would kill, and leaves no record under the escalation.
            if escalation.deadline <= snapshot.now or escalation.asked.silence == "kill":
                stale.add(escalation.id)
        return stale


def alarm_texts(snapshot: Snapshot) -> tuple[str, ...]:
    """List each alarm that is sounding, and each lost action, as a sentence."""
    return (*sounding_alarms(snapshot), *lost_actions(snapshot))


def sounding_alarms(snapshot: Snapshot) -> list[str]:
    """List the text of each alarm that is sounding."""
    return [one_line(alarm.text, 1000) for alarm in alarms.sounding(snapshot.reader)]


def lost_actions(snapshot: Snapshot) -> tuple[str, ...]:
    """Describe each action whose process died, and about which nobody has been asked yet."""
    return tuple(
        f"Outcome unknown in cycle {scope}/{run.cycle}: {one_line(run.text, 80)}. Its process "
        "died. The watch, or the next decision in that scope, will put it to you."
        for scope, run in scope_totals.running(snapshot.reader)
        if snapshot.has_lost(run)
    )
