"""Copy records from one database to another, hashes and all."""

from killgate.store.backend import Backend
from killgate.store.progress import Progress, unwatched
from killgate.store.record import COLUMNS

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
