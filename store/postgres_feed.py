"""The live feed of a shared ledger, woken by LISTEN."""

import asyncio

from killgate.store.backend import NEWEST, Backend, Row
from killgate.store.errors import LedgerError
from killgate.store.postgres import Postgres
from killgate.store.postgres_listener import POLL_SECONDS, PostgresListener
from killgate.store.postgres_schema import RECORDS_CHANNEL
from killgate.store.record import Record


class PostgresFeed:
    """New records of a shared ledger, for a reader on an event loop."""

    def __init__(self, backend: Backend) -> None:
        assert isinstance(backend, Postgres)
        self._backend = backend
        self._listener: PostgresListener | None = None
        self._newest: list[Row] = []  # the `seq` that `tail` last saw

    async def wait_for_commit(self) -> None:
        """Wait until the ledger may have changed."""
        listener = self._listener
        if listener is None:
            await asyncio.Event().wait()  # never set: the caller's next poll connects again
            return
        try:
            await (self._changed() if listener.polls else _notified(listener))
        except LedgerError:
            await self.close()

    async def tail(self, since: int, limit: int) -> list[Record]:
        """Return the newest `limit` records from `since` on, oldest first."""
        if self._listener is None:  # first, so that no commit falls between reading and listening
            url = self._backend.url()
            self._listener = await asyncio.to_thread(PostgresListener, url, [RECORDS_CHANNEL], 2.0)
        rows = await asyncio.to_thread(self._backend.query, NEWEST, (since, limit))
        self._newest = [rows[0][:1]] if rows else [(None,)]
        return [Record(*row) for row in reversed(rows)]

    async def close(self) -> None:
        """Stop listening. The next `tail` starts again."""
        listener, self._listener = self._listener, None
        if listener:
            listener.close()

    async def _changed(self) -> None:
        """Polls through the backend, which stays safe to use if this is cancelled mid-query."""
        newest = self._newest
        while newest == self._newest:
            await asyncio.sleep(POLL_SECONDS)
            newest = await asyncio.to_thread(self._backend.query, "SELECT max(seq) FROM records")


async def _notified(listener: PostgresListener) -> None:
    loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), listener.fileno()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
    listener.heard()
