"""A notice is committed with whatever it announces, and waits here until it is delivered."""

from killgate.core.durations import HOUR
from killgate.engine.policy import applied_policy
from killgate.engine.records import escalations, floods, notices
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.floods import Flood
from killgate.engine.records.notices import WAITING, Notice, Reminded, Topic, key
from killgate.engine.records.snapshot import Snapshot
from killgate.store.reader import Reader
from killgate.store.writer import Writer

_STREAMS: dict[str, floods.Stream] = {
    "escalation": "escalation",
    "triggered": "escalation",
    "reminder": "reminder",
}


def is_wanted(reader: Reader) -> bool:
    """Whether any host that shares the ledger has somewhere to send notices."""
    nodes = reader.keys(applied_policy.key(""))
    return any(applied_policy.in_force(reader, node).policy.notify.is_set for node in nodes)


def post(tx: Writer, topic: Topic, text: str, scope: str, escalation: str | None = None) -> None:
    """Queue a notice. In a flood of questions from its scope, a digest may stand in for it."""
    if not is_wanted(tx):
        return
    stream = _STREAMS.get(topic)
    if stream is None or (escalation and _silence_kills(tx, escalation)):
        _queue(tx, Notice(topic, text, escalation), scope)
        return
    flood = (tx.newest(floods.key(stream, scope), Flood) or Flood()).with_question(tx.now)
    if not flood.is_high:
        _queue(tx, Notice(topic, text, escalation), scope)
    _save_flood(tx, flood, stream, scope)


def post_digests(tx: Writer, scope: str) -> None:
    """Tell of the questions that came after a flood's last digest, once the next is due."""
    for stream in ("escalation", "reminder"):
        flood = tx.newest(floods.key(stream, scope), Flood)
        if flood and flood.is_digest_due(tx.now):
            _save_flood(tx, flood, stream, scope)


def _save_flood(tx: Writer, flood: Flood, stream: floods.Stream, scope: str) -> None:
    if flood.is_digest_due(tx.now):
        # It names no escalation, so delivering it does not count as showing one.
        _queue(tx, Notice(stream, flood.digest(stream, scope)), scope)
        flood = flood.with_digest(tx.now)
    tx.append(flood, scope, key=floods.key(stream, scope), actor="killgate")


def _queue(tx: Writer, notice: Notice, scope: str) -> None:
    notice_id = str(tx.head.seq + 1)
    tx.append(notice, scope, key=key(notice_id), actor="killgate")
    tx.include(WAITING, notice_id, scope)


def _silence_kills(reader: Reader, escalation: str) -> bool:
    from killgate.engine.records import escalations  # which imports this module

    found = reader.find(escalations.Asked.kind, key=escalations.key(escalation), limit=1)
    return bool(found) and found[0].read(escalations.Asked).silence == "kill"


def post_reminders(tx: Writer, snapshot: Snapshot, every: float) -> None:
    """Each is noted in the transaction that posts it, so no two hosts both do."""
    if not (tx.members(escalations.PENDING) and is_wanted(tx)):
        return
    pending = escalations.pending(snapshot)
    due = [escalation for escalation in pending if _is_due(snapshot, escalation, every)]
    unsent = {waiting.notice.escalation for waiting in notices.waiting(tx)} if due else set()
    due = [escalation for escalation in due if escalation.id not in unsent]
    for escalation in due:
        tx.append(Reminded(escalation.id), escalation.scope, key=_key(escalation), actor="killgate")
        post(tx, "reminder", escalation.asked.text[:2000], escalation.scope, escalation.id)
    for scope in sorted({escalation.scope for escalation in pending}):
        post_digests(tx, scope)


def _is_due(snapshot: Snapshot, escalation: Escalation, every: float) -> bool:
    """Over and over if silence blocks or kills, and once as the last quarter of its time begins."""
    asked, reminded = escalation.asked, snapshot.reader.last(_key(escalation))
    times = (escalation.opened_at, escalation.shown_at or 0, reminded.at if reminded else 0)
    # A time far ahead was written under a wrong clock, and must not put the reminder off.
    told = max((time for time in times if time < snapshot.now + every), default=0)
    if asked.silence != "deny" and snapshot.now - told >= every:
        return True
    if escalation.deadline is None or asked.allowed < HOUR:
        return False
    # A pause moves a deadline along with the clock, which must not make this due again and again.
    last_call = escalation.deadline - asked.allowed / 4
    return told < last_call <= snapshot.now and snapshot.now - told >= asked.allowed / 4


def _key(escalation: Escalation) -> str:
    return f"reminded:{escalation.id}"
