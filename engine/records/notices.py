"""The records of alarms, and of the notices that go out to the operator."""

from hashlib import sha256
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body, Record

Topic = Literal[
    "escalation",
    "reminder",
    "triggered",
    "self-halt",
    "verdict",
    "kill",
    "alarm",
    "recovered",
    "paused",
]
WAITING = "outbox"  # the set of notices that are yet to be delivered
LONGEST_BACK_OFF = 600  # seconds between tries


class Alarm(Body, frozen=True):
    """An alarm was raised or, with `over`, cleared."""

    kind: ClassVar[str] = "alarm"
    name: str
    text: str
    over: bool = False


class Notice(Body, frozen=True):
    """A message that is to be sent to each of the operator's targets."""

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
        """Whether it is time to try again.

        A retry that is further off than any back-off is due too: the clock was set back.
        """
        return not 0 < (self.retry_at or 0) - now <= LONGEST_BACK_OFF


class Waiting(Struct, frozen=True):
    """A notice in the outbox, with its id and its record."""

    id: str
    record: Record
    notice: Notice


class Reminded(Body, frozen=True):
    """The operator was reminded of an escalation."""

    kind: ClassVar[str] = "reminded"
    id: str


class Pressed(Body, frozen=True):
    """Something came back from a phone, and was dealt with. The button's data is not kept."""

    kind: ClassVar[str] = "press"
    text: str  # what the phone was told


def press_key(service: str, secret: bytes, press_id: str) -> str:
    """Return the key of one press. Another bot or topic may use the same ids."""
    return f"press:{service}:{sha256(secret + press_id.encode()).hexdigest()[:24]}"


def key(notice_id: str) -> str:
    """Return the key of one notice."""
    return f"notice:{notice_id}"


def target_key(notice_id: str, target: str) -> str:
    """Return the key of the tries to send one notice to one target."""
    return f"delivery:{notice_id}:{target}"


def waiting(reader: Reader, limit: int | None = None) -> list[Waiting]:
    """Return the notices in the outbox, the oldest first."""
    records = ((name, reader.last(key(name))) for name in reader.members(WAITING)[:limit])
    return [Waiting(name, record, record.read(Notice)) for name, record in records if record]


def last_delivery(reader: Reader, notice_id: str, target: str) -> Delivery | None:
    """Return the receipt of the newest try to send a notice to a target."""
    record = reader.find_last(Delivery.kind, key=target_key(notice_id, target))
    return record.read(Delivery) if record else None


def failures(reader: Reader, notice_id: str) -> list[Delivery]:
    """Return the receipt for each target at which a notice's last try failed."""
    targets = reader.keys(target_key(notice_id, ""))
    receipts = (last_delivery(reader, notice_id, target) for target in targets)
    return [receipt for receipt in receipts if receipt and not receipt.ok]
