"""What a database must provide to hold a ledger, and copying from one database to another."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from killgate.store.record import COLUMNS

FORMAT = 2  # of the ledgers that this release writes
Row = tuple[Any, ...]
Progress = Callable[[int, int], None]  # is called with how much is done, and the total
_PAGE = 5000  # rows that are copied at a time
NEWEST = f"SELECT {COLUMNS} FROM records WHERE seq >= ? ORDER BY seq DESC LIMIT ?"


class Backend(Protocol):
    """A database that holds the `records` table. The rest of the store works with any of them."""

    shared: bool  # whether other hosts write to it too
    format: int  # of the records that it takes

    @property
    def may_govern(self) -> bool:
        """Whether it may write the operator's records. An agent's database role may not."""

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run one statement, with `?` for each parameter, and return its rows."""

    def storable(self, data: str) -> str:
        """Return the same JSON, escaped if need be so that the database can hold it."""

    def lines_of(self, expression: str) -> str:
        """Return SQL that joins the rows' values into bytes, one to a line, in order of `seq`."""

    def transaction(self, since: int = 0, most: int = 0) -> AbstractContextManager[list[Row]]:
        """Exclude every other writer, and yield the `most` newest rows from `since` on.

        The rows come with the lock to save a round trip to a server. Whatever has not been
        committed when the block ends is rolled back.
        """

    def insert(self, rows: Sequence[Row]) -> None:
        """Add rows, inside a transaction."""

    def commit(self) -> None:
        """Commit durably. The home's other writers stay excluded until the block ends."""

    def close(self) -> None:
        """Close the connection. The next use opens a new one."""


def ignore_progress(done: int, total: int) -> None:
    """Ignore reports of progress. This is the default wherever a `Progress` is taken."""


def copy_records(
    source: Backend,
    target: Backend,
    upto: int,
    progress: Progress = ignore_progress,
) -> None:
    """Copy the records up to `upto`, with their hashes, into an empty database in one commit."""
    sql = f"SELECT {COLUMNS} FROM records WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT {_PAGE}"
    done = 0
    with target.transaction():
        while rows := source.query(sql, [done, upto]):
            target.insert(rows)
            done = rows[-1][0]
            progress(done, upto)
        target.commit()
