"""Hear of other hosts' commits. A notification is only a cue to reread."""

from collections.abc import Iterable

import psycopg

from killgate.store.postgres_connection import connect, explain


class Listener:
    """Listen first, then read the ledger, then wait: what came before is not sent again."""

    def __init__(self, url: str, channels: Iterable[str], patience: float = 5.0) -> None:
        try:
            self._connection = connect(url, patience, keepalives_idle=20)
            self._connection.execute("; ".join(f"LISTEN {channel}" for channel in channels))
        except psycopg.Error as error:
            raise explain(error) from None

    def fileno(self) -> int:
        return self._connection.fileno()

    def heard(self) -> set[str]:
        """The channels that have been notified since the last call. It does not wait."""
        link = self._connection.pgconn
        try:
            link.consume_input()
        except psycopg.Error as error:
            raise explain(error) from None
        return {notice.relname.decode() for notice in iter(link.notifies, None)}

    def close(self) -> None:
        self._connection.close()
