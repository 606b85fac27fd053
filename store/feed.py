"""New records as they are committed, for a reader on an event loop."""

import asyncio
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import aiosqlite

from killgate.store import sqlite
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import LedgerError
from killgate.store.record import COLUMNS, Record

_TAIL = f"SELECT {COLUMNS} FROM records WHERE seq >= ? ORDER BY seq DESC LIMIT ?"
_PATIENCE = 0.25


class Feed(Protocol):
    async def rung(self) -> None:
        """Return once a writer has committed. A ring can be lost, so the caller also polls."""

    async def tail(self, since: int, limit: int) -> list[Record]:
        """The newest records from `since` on, oldest first. Raises LedgerError."""

    async def close(self) -> None: ...


class SqliteFeed:
    def __init__(self, path: Path, bells: Path) -> None:
        self._path = path
        self._listener = CommitListener(bells)
        self._opening: asyncio.Future[aiosqlite.Connection] | None = None
        self._inode = 0

    async def rung(self) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._listener, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(self._listener)
        self._listener.quiet()

    async def tail(self, since: int, limit: int) -> list[Record]:
        try:
            connection = await self._connected()
            rows = await connection.execute_fetchall(_TAIL, (since, limit))
        except sqlite3.Error as error:
            await self._disconnect()  # to start afresh, and so see a file that has been mended
            raise sqlite.explain(self._path, error) from None
        return [Record(*row) for row in rows][::-1]

    async def close(self) -> None:
        await self._disconnect()  # its thread would hang the exit
        self._listener.close()

    async def _connected(self) -> aiosqlite.Connection:
        """A connection outlives its file, which `recover` replaces."""
        try:
            inode = self._path.stat().st_ino
        except FileNotFoundError:
            raise sqlite.missing(self._path) from None
        except OSError as error:
            raise LedgerError(
                f"The ledger cannot be opened: {error.strerror}. ({self._path})"
            ) from None
        if inode != self._inode:
            await self._disconnect()
        if self._opening is None:
            address = sqlite.uri(self._path, read_only=True)
            connection = aiosqlite.connect(address, uri=True, timeout=_PATIENCE)
            self._opening, self._inode = asyncio.ensure_future(connection), inode
        return await asyncio.shield(self._opening)  # so that `close` can always see it through

    async def _disconnect(self) -> None:
        if self._opening:
            with suppress(sqlite3.Error):
                await (await asyncio.shield(self._opening)).close()
            self._opening = None
