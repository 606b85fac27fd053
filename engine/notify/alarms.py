"""Faults that stand until they are over. Each is announced once."""

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.engine.notify import outbox
from killgate.engine.records import notices
from killgate.engine.records.notices import Alarm
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer

_SOUNDING = "alarms"


class Sounding(Struct, frozen=True):
    name: str
    text: str
    since: float


def sound(
    tx: Writer, name: str, text: str, scope: str = GLOBAL, topic: notices.Topic | None = "alarm"
) -> None:
    """With no `topic` it is shown, and not sent."""
    if name not in tx.members(_SOUNDING):
        tx.append(Alarm(name, text), scope, key=f"alarm:{name}", actor="killgate")
        tx.include(_SOUNDING, name, scope)
        if topic:
            outbox.post(tx, topic, text, scope)


def record_of(reader: Reader, name: str) -> Record | None:
    """None unless it sounds."""
    return reader.last(f"alarm:{name}") if name in reader.members(_SOUNDING) else None


def clear(tx: Writer, name: str) -> None:
    if record := record_of(tx, name):
        over = Alarm(name, record.read(Alarm).text, over=True)
        tx.append(over, record.scope, key=f"alarm:{name}", actor="killgate")
        tx.exclude(_SOUNDING, name, record.scope)


def keep(tx: Writer, name: str, text: str, scope: str = GLOBAL) -> None:
    """Sound it if there is a text, and clear it if there is none."""
    if text:
        sound(tx, name, text, scope)
    else:
        clear(tx, name)


def named(reader: Reader, prefix: str) -> list[str]:
    """What follows `prefix` in the name of each that sounds."""
    return [n.removeprefix(prefix) for n in reader.members(_SOUNDING) if n.startswith(prefix)]


def sounding(reader: Reader) -> list[Sounding]:
    records = filter(None, (reader.last(f"alarm:{name}") for name in reader.members(_SOUNDING)))
    alarms = ((record.read(Alarm), record.at) for record in records)
    return [Sounding(alarm.name, alarm.text, since) for alarm, since in alarms]
