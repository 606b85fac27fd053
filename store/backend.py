"""What a database must do to hold a ledger. Everything else in the store is written once."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from killgate.store.record import COLUMNS

FORMAT = 2
Row = tuple[Any, ...]
NEWEST = f"SELECT {COLUMNS} FROM records WHERE seq >= ? ORDER BY seq DESC LIMIT ?"


class Backend(Protocol):
    shared: bool  # whether other hosts write to it too
    format: int  # of the records that it takes

    @property
    def may_govern(self) -> bool:
        """False for a database role that is refused the operator's records."""

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run a SELECT that has `?` for its parameters."""

    def storable(self, data: str) -> str:
        """The same JSON, spelt so that the database can hold it."""

    def lines_of(self, expression: str) -> str:
        """SQL for an aggregate: the rows' values in order of `seq`, one to a line, as bytes."""

    def transaction(self, since: int = 0, most: int = 0) -> AbstractContextManager[list[Row]]:
        """Exclude every other writer, and give the `NEWEST` rows, in one exchange.

        What was not committed by the end is rolled back.
        """

    def insert(self, rows: Sequence[Row]) -> None: ...

    def commit(self) -> None:
        """Durably. This home's other writers stay excluded until the transaction is left."""

    def close(self) -> None: ...


Progress = Callable[[int, int], None]  # how much is done, and of how much


def unwatched(done: int, total: int) -> None:
    """The progress of work that nobody looks at."""


_PAGE = 5000


def copy_records(
    source: Backend,
    target: Backend,
    upto: int,
    progress: Progress = unwatched,
) -> None:
    """Into an empty target, in one commit."""
    sql = f"SELECT {COLUMNS} FROM records WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT {_PAGE}"
    done = 0
    with target.transaction():
        while rows := source.query(sql, [done, upto]):
            target.insert(rows)
            done = rows[-1][0]
            progress(done, upto)
        target.commit()
