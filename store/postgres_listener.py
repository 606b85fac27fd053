"""Hear of other hosts' commits. A notification is only a cue to reread."""

import select
import time
from collections.abc import Iterable

import psycopg

from killgate.store.postgres_connection import connect, explain
from killgate.store.postgres_schema import HOLDS_CHANNEL, RECORDS_CHANNEL

POLL_SECONDS = 0.25
# What each channel would tell of: the newest record, and the newest pause or resume.
_NEWEST = b"""
SELECT (SELECT max(seq) FROM records), greatest(
    (SELECT max(seq) FROM records WHERE kind = 'pause'),
    (SELECT max(seq) FROM records WHERE kind = 'resume'))
"""


class PostgresListener:
    """Listen first, then read the ledger, then wait: what came before is not sent again.

    Through a pooler it polls instead, since LISTEN would stay on a session that others get next.
    """

    def __init__(self, url: str, channels: Iterable[str], patience: float = 5.0) -> None:
        self._channels = set(channels)
        try:
            self._connection = connect(url, patience, keepalives_idle=20)
            self.polls = self._connection.is_pooled()
            if self.polls:
                self._seen = self._newest()
            else:
                self._connection.execute("; ".join(f"LISTEN {name}" for name in self._channels))
        except psycopg.Error as error:
            raise explain(error) from None

    def fileno(self) -> int:
        """Readable when there is something to hear, unless it `polls`."""
        return self._connection.fileno()

    def wait(self, seconds: float) -> set[str]:
        """Wait for a notification, for that long at most. It may return early with none."""
        if self.polls:
            time.sleep(min(seconds, POLL_SECONDS))
        else:
            select.select([self], [], [], seconds)
        return self.heard()

    def heard(self) -> set[str]:
        """The channels that have been notified since the last call. It does not wait for more."""
        link = self._connection.pgconn
        try:
            if self.polls:
                before, self._seen = self._seen, self._newest()
                return {name for name in self._channels if self._seen[name] != before[name]}
            link.consume_input()
        except psycopg.Error as error:
            raise explain(error) from None
        return {notice.relname.decode() for notice in iter(link.notifies, None)}

    def close(self) -> None:
        self._connection.close()

    def _newest(self) -> dict[str, int | None]:
        [(record, hold)] = self._connection.exchange(_NEWEST)
        return {RECORDS_CHANNEL: record, HOLDS_CHANNEL: hold}
