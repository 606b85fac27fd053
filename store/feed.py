"""Reading a SQLite ledger through aiosqlite: a live feed, and a read-only backend."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

import aiosqlite

from killgate.store import sqlite
from killgate.store.backend import NEWEST, Row
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import LedgerError
from killgate.store.record import Record

_TIMEOUT = 0.25  # seconds to wait for a lock


class Feed(Protocol):
    """New records as they are committed, for a reader on an event loop."""

    async def wait_for_commit(self) -> None:
        """Return once a writer has committed. A signal can be lost, so the caller also polls."""

    async def tail(self, since: int, limit: int) -> list[Record]:
        """The newest records from `since` on, oldest first. Raises LedgerError."""

    async def close(self) -> None:
        """Let go of the connection."""


class SqliteFeed:
    """The `Feed` of a ledger file. Writers wake it through a FIFO in the `bells` folder."""

    def __init__(self, path: Path, bells: Path) -> None:
        self._connection = _AsyncConnection(path)
        self._listener = CommitListener(bells)

    async def wait_for_commit(self) -> None:
        """Wait until a writer on this machine signals a commit."""
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._listener, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(self._listener)
        self._listener.quiet()

    async def tail(self, since: int, limit: int) -> list[Record]:
        """Return the newest `limit` records from `since` on, oldest first."""
        rows = await self._connection.query(NEWEST, (since, limit))
        return [Record(*row) for row in reversed(rows)]

    async def close(self) -> None:
        """Stop listening, and close the connection."""
        self._listener.close()
        await self._connection.close()


class AiosqliteBackend(sqlite.Sqlite):
    """A read-only backend whose queries run on an aiosqlite connection.

    The engine's views are synchronous, so call it from a worker thread. It waits for each query on
    an event loop of its own, as going by the screen's loop would queue it behind the painting.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, timeout=_TIMEOUT)
        self._async = _AsyncConnection(path)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._one_at_a_time = threading.Lock()
        self._checked_version = (0, 0, 0)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run one statement, and wait for its rows."""
        with self._one_at_a_time:
            self._check_file()
            self._loop = self._loop or asyncio.new_event_loop()
            return self._loop.run_until_complete(self._async.query(sql, parameters))

    def close(self) -> None:
        """Close the connection and its event loop. The next query opens new ones."""
        with self._one_at_a_time:
            loop, self._loop = self._loop, None
            if loop:
                with closing(loop):
                    loop.run_until_complete(self._async.close())

    def _check_file(self) -> None:
        """Whenever the file has changed, make the same checks of it as any other reader."""
        found = _stat(self.path)
        version = (found.st_ino, found.st_size, found.st_mtime_ns)
        if version != self._checked_version:
            with closing(sqlite.Sqlite(self.path, timeout=_TIMEOUT)) as checker:
                checker.query("SELECT 1")
            self._checked_version = version


class _AsyncConnection:
    """A read-only aiosqlite connection, opened on first use and again if the file is replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._opening: asyncio.Future[aiosqlite.Connection] | None = None
        self._inode = 0

    async def query(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        try:
            connection = await self._connected()
            return [tuple(row) for row in await connection.execute_fetchall(sql, parameters)]
        except sqlite3.Error as error:
            await self.close()  # so that the next query sees a file that has been mended
            raise sqlite.explain(self._path, error) from None

    async def close(self) -> None:
        """Close the connection. Left open, its thread would keep the process from exiting."""
        if self._opening:
            with suppress(sqlite3.Error):
                await (await asyncio.shield(self._opening)).close()
            self._opening = None

    async def _connected(self) -> aiosqlite.Connection:
        inode = _stat(self._path).st_ino
        if inode != self._inode:
            await self.close()
        if self._opening is None:
            address = sqlite.uri(self._path, read_only=True)
            connection = aiosqlite.connect(address, uri=True, timeout=_TIMEOUT)
            self._opening, self._inode = asyncio.ensure_future(connection), inode
        return await asyncio.shield(self._opening)  # so that `close` can always see it through


def _stat(path: Path) -> os.stat_result:
    try:
        return path.stat()
    except FileNotFoundError:
        raise sqlite.missing(path) from None
    except OSError as error:
        raise LedgerError(f"The ledger cannot be opened: {error.strerror}. ({path})") from None
