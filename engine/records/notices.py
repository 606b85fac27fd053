from typing import ClassVar, Literal

from msgspec import Struct

from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body, Record


class Alarm(Body, frozen=True):
    kind: ClassVar[str] = "alarm"
    name: str
    text: str
    over: bool = False


Topic = Literal["escalation", "reminder", "triggered", "self-halt", "verdict", "kill", "alarm"]
WAITING = "outbox"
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


class Reminded(Body, frozen=True):
    kind: ClassVar[str] = "reminded"
    id: str
