"""Queue notices and reminders.

A notice is written in the same commit as whatever it announces, so a crash cannot lose it. It
stays in the outbox until `delivery` has sent it.
"""

from killgate.core.durations import HOUR
from killgate.core.text import clipped
from killgate.engine.policy import applied_policy
from killgate.engine.records import escalations, floods, notices
from killgate.engine.records.escalations import Asked, Escalation
from killgate.engine.records.floods import Flood
from killgate.engine.records.notices import Notice, Reminded, Topic
from killgate.engine.records.snapshot import Snapshot
from killgate.store.reader import Reader
from killgate.store.writer import Writer

# The topics that a scope can flood the operator with, and the stream in which each is counted.
_STREAMS: dict[str, floods.Stream] = {
    "escalation": "escalation",
    "triggered": "escalation",
    "reminder": "reminder",
}
_LONGEST_REMINDER = 2000


def is_wanted(reader: Reader) -> bool:
    """Whether any host that shares the ledger has somewhere to send notices."""
    nodes = reader.keys(applied_policy.key(""))
    return any(applied_policy.in_force(reader, node).policy.notify.is_set for node in nodes)


def post(tx: Writer, topic: Topic, text: str, scope: str, escalation: str | None = None) -> None:
    """Queue a notice. In a flood of questions from its asker, a digest may stand in for it."""
    if not is_wanted(tx):
        return
    notice = Notice(topic, text, escalation)
    stream = _STREAMS.get(topic)
    opened = escalations.opening_record(tx, escalation) if escalation else None
    asked = opened.read(Asked) if opened else None
    if stream is None or (asked and asked.silence == "kill"):
        _queue(tx, notice, scope)
        return
    agent = asked.agent if asked else ""
    counts = {agent: 1.0}
    if agent:
        counts[floods.EVERY_AGENT] = floods.SHARE_OF_AN_AGENT
    for asker, weight in counts.items():
        flood = tx.newest(floods.key(stream, scope, asker), Flood) or Flood()
        flood = flood.with_question(tx.now, weight)
        _save_flood(tx, flood, stream, scope, asker)
        if flood.is_high:
            return
    _queue(tx, notice, scope)


def post_reminders(tx: Writer, snapshot: Snapshot, every: float) -> None:
    """Queue the reminders and digests that are due for the pending escalations.

    A reminder is noted in the transaction that posts it, so that two hosts cannot both post it.
    """
    if not (tx.members(escalations.PENDING) and is_wanted(tx)):
        return
    pending = escalations.pending(snapshot)
    due = [escalation for escalation in pending if _needs_reminder(snapshot, escalation, every)]
    unsent = {waiting.notice.escalation for waiting in notices.waiting(tx)} if due else set()
    for escalation in due:
        if escalation.id not in unsent:
            _remind(tx, escalation)
    askers = {(one.scope, agent) for one in pending for agent in (one.agent, floods.EVERY_AGENT)}
    for scope, agent in sorted(askers):
        _post_digests(tx, scope, agent)


def _queue(tx: Writer, notice: Notice, scope: str) -> None:
    notice_id = str(tx.head.seq + 1)  # the `seq` that its record is about to get
    tx.append(notice, scope, key=notices.key(notice_id), actor="killgate")
    tx.include(notices.WAITING, notice_id, scope)


def _post_digests(tx: Writer, scope: str, agent: str) -> None:
    """Report the questions that came after a flood's last digest, once the next is due."""
    for stream in ("escalation", "reminder"):
        flood = tx.newest(floods.key(stream, scope, agent), Flood)
        if flood and flood.is_digest_due(tx.now):
            _save_flood(tx, flood, stream, scope, agent)


def _save_flood(tx: Writer, flood: Flood, stream: floods.Stream, scope: str, agent: str) -> None:
    """Record how a flood stands, after queueing its digest if one is due."""
    if flood.is_digest_due(tx.now):
        # A digest names no escalation, so delivering it does not count as showing one.
        _queue(tx, Notice(stream, flood.digest(stream, scope, agent)), scope)
        flood = flood.with_digest(tx.now)
    tx.append(flood, scope, key=floods.key(stream, scope, agent), actor="killgate")


def _remind(tx: Writer, escalation: Escalation) -> None:
    scope = escalation.scope
    tx.append(Reminded(escalation.id), scope, key=_reminder_key(escalation), actor="killgate")
    text = clipped(escalation.asked.text, _LONGEST_REMINDER)
    post(tx, "reminder", text, scope, escalation=escalation.id)


def _needs_reminder(snapshot: Snapshot, escalation: Escalation, every: float) -> bool:
    """Whether to remind the operator of an escalation now.

    One that blocks or kills when unanswered gets a reminder every `every` seconds. One that has
    an hour or more to its deadline also gets one as the last quarter of its time begins.
    """
    asked, now = escalation.asked, snapshot.now
    reminded = snapshot.reader.last(_reminder_key(escalation))
    mentions = (escalation.opened_at, escalation.shown_at or 0, reminded.at if reminded else 0)
    # A time far ahead was written under a wrong clock, and must not put the reminder off.
    last_mention = max((at for at in mentions if at < now + every), default=0)
    if asked.silence != "deny" and now - last_mention >= every:
        return True
    if escalation.deadline is None or asked.allowed < HOUR:
        return False
    quarter = asked.allowed / 4
    entered_last_quarter = last_mention < escalation.deadline - quarter <= now
    # During a pause the deadline keeps moving, so the last quarter would begin again and again.
    return entered_last_quarter and now - last_mention >= quarter


def _reminder_key(escalation: Escalation) -> str:
    return f"reminded:{escalation.id}"
