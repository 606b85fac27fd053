"""A notice is committed with whatever it announces, and waits here until it is delivered."""

from typing import ClassVar, Literal

from msgspec import Struct

from killgate.engine.notify import floods
from killgate.engine.notify.floods import Flood
from killgate.engine.policy import model
from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.writer import Writer

Topic = Literal["escalation", "reminder", "triggered", "self-halt", "verdict", "kill", "alarm"]
WAITING = "outbox"
_STREAMS: dict[str, floods.Stream] = {
    "escalation": "escalation",
    "triggered": "escalation",
    "reminder": "reminder",
}
LONGEST_BACK_OFF = 600


class Notice(Body, frozen=True):
    kind: ClassVar[str] = "notice"
    topic: Topic
    text: str
    escalation: str | None = None


class Claim(Body, frozen=True):
    """One process is sending a notice to one target, and no other may."""

    kind: ClassVar[str] = "sending"
    notice: str
    target: str
    node: str
    process: Process | None
    until: float


class Delivery(Body, frozen=True, omit_defaults=True):
    """The receipt of one try at one target."""

    kind: ClassVar[str] = "delivery"
    notice: str
    target: str
    ok: bool
    receipt: str  # what the receiver answered, or why it failed
    tries: int = 1
    retry_at: float | None = None

    def is_due(self, now: float) -> bool:
        """A time further off than any back-off means that the clock was set back."""
        return not 0 < (self.retry_at or 0) - now <= LONGEST_BACK_OFF


class Waiting(Struct, frozen=True):
    id: str
    record: Record
    notice: Notice


def key(notice_id: str) -> str:
    return f"notice:{notice_id}"


def target_key(notice_id: str, target: str) -> str:
    return f"delivery:{notice_id}:{target}"


def waiting(reader: Reader, limit: int | None = None) -> list[Waiting]:
    """Oldest first."""
    found = ((name, reader.last(key(name))) for name in reader.members(WAITING)[:limit])
    return [Waiting(name, record, record.read(Notice)) for name, record in found if record]


def last_delivery(reader: Reader, notice_id: str, target: str) -> Delivery | None:
    found = reader.find(
        Delivery.kind, key=target_key(notice_id, target), limit=1, newest_first=True
    )
    return found[0].read(Delivery) if found else None


def failures(reader: Reader, notice_id: str) -> list[Delivery]:
    """The targets at which its last try failed."""
    targets = reader.keys(target_key(notice_id, ""))
    receipts = (last_delivery(reader, notice_id, target) for target in targets)
    return [receipt for receipt in receipts if receipt and not receipt.ok]


def is_wanted(reader: Reader) -> bool:
    """Whether any host that shares the ledger has somewhere to send notices."""
    nodes = reader.keys(model.key(""))
    return any(model.in_force(reader, node).policy.notify.is_set for node in nodes)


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
    from killgate.engine.escalations import model as escalations  # which imports this module

    found = reader.find(escalations.Asked.kind, key=escalations.key(escalation), limit=1)
    return bool(found) and found[0].read(escalations.Asked).silence == "kill"
