"""The watch's log. Its lines are read off the ledger, so the two can never disagree."""

from collections.abc import Callable

from killgate.core.text import one_line
from killgate.engine.records.health import Health, health_key, sentence
from killgate.engine.records.kinds import IN_WATCH_LOG
from killgate.engine.records.notices import Alarm
from killgate.engine.records.record_summaries import line_of
from killgate.store.reader import Reader

_MAX_RECORDS_AT_ONCE = 200


class WatchLog:
    """Writes a line for each new record of this host that concerns the watch."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._logged_upto: int | None = None
        self._states: dict[str, str] = {}

    def start_at(self, reader: Reader) -> None:
        """Skip the records that exist already, on the first call or if the ledger was replaced."""
        if self._logged_upto is None or self._logged_upto > reader.head.seq:
            self._logged_upto = reader.head.seq

    def catch_up(self, reader: Reader, node: str, host: str) -> None:
        """Log the records that have come since the last call."""
        after = self._logged_upto or 0
        self._logged_upto = reader.head.seq
        if after == reader.head.seq:
            return
        newest = reader.find(
            *IN_WATCH_LOG, after=after, limit=_MAX_RECORDS_AT_ONCE, newest_first=True
        )
        for record in reversed(newest):
            if record.host != host:
                continue
            if record.key == health_key(node):
                self._log_changed_signals(record.read(Health))
            elif record.kind != Health.kind and not (record.key or "").startswith("imported-"):
                text = line_of(record).text
                self._write(f"ALARM {text}" if record.kind == Alarm.kind else text)

    def _log_changed_signals(self, health: Health) -> None:
        for name, reading in health.signals.items():
            if reading.state != self._states.get(name, "unset"):
                self._write(one_line(sentence(name, reading), 500))
        self._states = {name: reading.state for name, reading in health.signals.items()}
