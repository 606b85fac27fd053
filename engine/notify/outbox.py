"""A notice is committed with whatever it announces, and waits here until it is delivered."""

from typing import ClassVar, Literal

from killgate.engine.policy import model
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

Topic = Literal["escalation", "reminder", "triggered", "self-halt", "verdict", "kill", "alarm"]
WAITING = "outbox"


class Notice(Body, frozen=True):
    kind: ClassVar[str] = "notice"
    topic: Topic
    text: str
    escalation: str | None = None


def key(notice_id: str) -> str:
    return f"notice:{notice_id}"


def is_wanted(reader: Reader) -> bool:
    """Whether any host that shares the ledger has somewhere to send notices."""
    nodes = reader.keys(model.key(""))
    return any(model.in_force(reader, node).policy.notify.is_set for node in nodes)


def post(tx: Writer, topic: Topic, text: str, scope: str, escalation: str | None = None) -> None:
    if is_wanted(tx):
        notice_id = str(tx.head.seq + 1)
        tx.append(Notice(topic, text, escalation), scope, key=key(notice_id), actor="killgate")
        tx.include(WAITING, notice_id, scope)
