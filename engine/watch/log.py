"""The watch's log is read off the ledger, so that it cannot tell another story."""

from collections.abc import Callable

from killgate.core.text import one_line
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records.health import Fix, Health, Repair, health_key, sentence
from killgate.engine.records.notices import Alarm, Delivery
from killgate.engine.records.record_summaries import line_of
from killgate.engine.records.watch import WatchEvent
from killgate.store.reader import Reader

_KINDS = [shape.kind for shape in (Alarm, Applied, Delivery, Fix, Health, Repair, WatchEvent)]
_MOST_AT_ONCE = 200


class WatchLog:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._upto: int | None = None
        self._states: dict[str, str] = {}

    def begin(self, reader: Reader) -> None:
        if self._upto is None or self._upto > reader.head.seq:  # or the ledger was replaced
            self._upto = reader.head.seq

    def catch_up(self, reader: Reader, node: str, host: str) -> None:
        after, self._upto = self._upto or 0, reader.head.seq
        if after == reader.head.seq:
            return
        found = reader.find(*_KINDS, after=after, limit=_MOST_AT_ONCE, newest_first=True)
        for record in reversed(found):
            if record.host != host:
                continue
            if record.key == health_key(node):
                self._tell_changes(record.read(Health))
            elif record.kind != Health.kind and not (record.key or "").startswith("imported-"):
                self._say("ALARM " * (record.kind == Alarm.kind) + line_of(record).text)

    def _tell_changes(self, health: Health) -> None:
        for name, reading in health.signals.items():
            if reading.state != self._states.get(name, "unset"):
                self._say(one_line(sentence(name, reading), 500))
        self._states = {name: reading.state for name, reading in health.signals.items()}
