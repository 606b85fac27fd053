"""Remind the operator of what still waits."""

from typing import ClassVar

from killgate.engine.escalations import model
from killgate.engine.escalations.model import Escalation
from killgate.engine.moment import Moment
from killgate.engine.notify import outbox
from killgate.engine.reading.durations import HOUR
from killgate.store.record import Body
from killgate.store.writer import Writer


class Reminded(Body, frozen=True):
    kind: ClassVar[str] = "reminded"
    id: str


def post_due(tx: Writer, moment: Moment, every: float) -> None:
    """Each is noted in the transaction that posts it, so no two hosts both do."""
    if not (tx.members(model.PENDING) and outbox.is_wanted(tx)):
        return
    pending = model.pending(moment)
    due = [escalation for escalation in pending if _is_due(moment, escalation, every)]
    unsent = {waiting.notice.escalation for waiting in outbox.waiting(tx)} if due else set()
    due = [escalation for escalation in due if escalation.id not in unsent]
    for escalation in due:
        tx.append(Reminded(escalation.id), escalation.scope, key=_key(escalation), actor="killgate")
        outbox.post(tx, "reminder", escalation.asked.text[:2000], escalation.scope, escalation.id)
    for scope in sorted({escalation.scope for escalation in pending}):
        outbox.post_digests(tx, scope)


def _is_due(moment: Moment, escalation: Escalation, every: float) -> bool:
    """Over and over if silence blocks or kills, and once as the last quarter of its time begins."""
    asked, reminded = escalation.asked, moment.reader.last(_key(escalation))
    times = (escalation.opened_at, escalation.shown_at or 0, reminded.at if reminded else 0)
    # A time far ahead was written under a wrong clock, and must not put the reminder off.
    told = max((time for time in times if time < moment.now + every), default=0)
    if asked.silence != "deny" and moment.now - told >= every:
        return True
    if escalation.deadline is None or asked.allowed < HOUR:
        return False
    # A pause moves a deadline along with the clock, which must not make this due again and again.
    last_call = escalation.deadline - asked.allowed / 4
    return told < last_call <= moment.now and moment.now - told >= asked.allowed / 4


def _key(escalation: Escalation) -> str:
    return f"reminded:{escalation.id}"
