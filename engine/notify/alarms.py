"""Alarms: faults that are announced once, and then shown until they are cleared.

An alarm is known by its name, such as `council:NODE`. Sounding it again changes nothing.
"""

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.engine.notify import outbox
from killgate.engine.records.notices import Alarm, Topic
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer

_SOUNDING = "alarms"  # the ledger's set of the names of those that sound


class Sounding(Struct, frozen=True):
    """An alarm that has not been cleared, with the time at which it began."""

    name: str
    text: str
    since: float


def sound(
    tx: Writer, name: str, text: str, scope: str = GLOBAL, topic: Topic | None = "alarm"
) -> None:
    """Start an alarm, unless it sounds already. With no `topic` it is shown but not sent."""
    if name in tx.members(_SOUNDING):
        return
    tx.append(Alarm(name, text), scope, key=_key(name), actor="killgate")
    tx.include(_SOUNDING, name, scope)
    if topic:
        outbox.post(tx, topic, text, scope)


def clear(tx: Writer, name: str) -> None:
    """End an alarm, if it sounds."""
    if record := record_of(tx, name):
        over = Alarm(name, record.read(Alarm).text, over=True)
        tx.append(over, record.scope, key=_key(name), actor="killgate")
        tx.exclude(_SOUNDING, name, record.scope)


def sound_or_clear(tx: Writer, name: str, text: str, scope: str = GLOBAL) -> None:
    """Sound an alarm if `text` names a problem, and clear it if `text` is empty."""
    if text:
        sound(tx, name, text, scope)
    else:
        clear(tx, name)


def record_of(reader: Reader, name: str) -> Record | None:
    """The record that started an alarm, or None if it does not sound."""
    return reader.last(_key(name)) if name in reader.members(_SOUNDING) else None


def names_under(reader: Reader, prefix: str) -> list[str]:
    """The names of the sounding alarms that begin with `prefix`, each without it."""
    names = reader.members(_SOUNDING)
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]


def sounding(reader: Reader) -> list[Sounding]:
    """Every alarm that has not been cleared."""
    alarms = []
    for name in reader.members(_SOUNDING):
        if record := reader.last(_key(name)):
            alarm = record.read(Alarm)
            alarms.append(Sounding(alarm.name, alarm.text, since=record.at))
    return alarms


def _key(name: str) -> str:
    return f"alarm:{name}"
