"""The live feed of a shared ledger, woken by LISTEN."""

import asyncio

from killgate.store.backend import Backend
from killgate.store.errors import LedgerError
from killgate.store.listening import Listener
from killgate.store.postgres import Postgres
from killgate.store.postgres_schema import RECORDS_CHANNEL
from killgate.store.record import COLUMNS, Record

_TAIL = f"SELECT {COLUMNS} FROM records WHERE seq >= ? ORDER BY seq DESC LIMIT ?"


class PostgresFeed:
    def __init__(self, backend: Backend) -> None:
        assert isinstance(backend, Postgres)
        self._backend = backend
        self._listener: Listener | None = None

    async def rung(self) -> None:
        loop, ready, listener = asyncio.get_running_loop(), asyncio.Event(), self._listener
        if listener is None:
            await ready.wait()  # for ever: the caller's poll finds the server again
            return
        descriptor = listener.fileno()
        loop.add_reader(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)
        try:
            listener.heard()
        except LedgerError:
            await self.close()

    async def tail(self, since: int, limit: int) -> list[Record]:
        if self._listener is None:  # first, so that no commit falls between reading and listening
            url = self._backend.url()
            self._listener = await asyncio.to_thread(Listener, url, [RECORDS_CHANNEL], 2.0)
        rows = await asyncio.to_thread(self._backend.query, _TAIL, (since, limit))
        return [Record(*row) for row in reversed(rows)]

    async def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.close()
