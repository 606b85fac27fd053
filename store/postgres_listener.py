"""Hear of other hosts' commits. A notification only says that the ledger should be read again."""

import select
import time
from collections.abc import Iterable

import psycopg

from killgate.store.postgres_connection import connect, explain
from killgate.store.postgres_schema import HOLDS_CHANNEL, RECORDS_CHANNEL

POLL_SECONDS = 0.25
# For polling: the newest record, and the newest pause or resume, one for each channel.
_NEWEST = b"""
SELECT (SELECT max(seq) FROM records), greatest(
    (SELECT max(seq) FROM records WHERE kind = 'pause'),
    (SELECT max(seq) FROM records WHERE kind = 'resume'))
"""


class PostgresListener:
    """Listens on some channels. Make it before you read the ledger, or a commit can be missed.

    Through a pooler it polls instead, since LISTEN would stay on a session that others get next.
    """

    def __init__(self, url: str, channels: Iterable[str], timeout: float = 5.0) -> None:
        self._channels = set(channels)
        try:
            self._connection = connect(url, timeout, keepalives_idle=20)
            self.polls = self._connection.is_pooled()
            if self.polls:
                self._seen = self._newest()
            else:
                self._connection.execute("; ".join(f"LISTEN {name}" for name in self._channels))
        except psycopg.Error as error:
            raise explain(error) from None

    def fileno(self) -> int:
        """Return a descriptor that is readable when a notification waits, unless it `polls`."""
        return self._connection.fileno()

    def wait(self, seconds: float) -> set[str]:
        """Wait at most `seconds`, and return the channels that were notified, if any."""
        if self.polls:
            time.sleep(min(seconds, POLL_SECONDS))
        else:
            select.select([self], [], [], seconds)
        return self.heard()

    def heard(self) -> set[str]:
        """Return the channels that were notified since the last call, without waiting."""
        pgconn = self._connection.pgconn
        try:
            if self.polls:
                before, self._seen = self._seen, self._newest()
                return {name for name in self._channels if self._seen[name] != before[name]}
            pgconn.consume_input()
        except psycopg.Error as error:
            raise explain(error) from None
        return {notice.relname.decode() for notice in iter(pgconn.notifies, None)}

    def close(self) -> None:
        """Stop listening, and close the connection."""
        self._connection.close()

    def _newest(self) -> dict[str, int | None]:
        [(record, hold)] = self._connection.exchange(_NEWEST)
        return {RECORDS_CHANNEL: record, HOLDS_CHANNEL: hold}
