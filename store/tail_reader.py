"""A reader that keeps the ledger's newest records in memory, for a screen that follows it."""

from collections.abc import Collection, Sequence

from killgate.store.backend import Backend, Row
from killgate.store.chain import Head
from killgate.store.reader import Cache, Reader
from killgate.store.record import Record

_MOST_CACHED = 10_000  # keys
_MOST_ANSWERS = 500


class TailReader(Reader):
    """Answers from the newest records where they suffice, and else asks the database.

    Most of what a commit changes on the screen lies in those records, so showing it takes few
    queries or none. Until there is a new record, no query is put twice.
    """

    def __init__(
        self, backend: Backend, tail: Sequence[Record], cache: Cache | None = None
    ) -> None:
        """`tail` is an unbroken run of records, the oldest first. Its last is the head."""
        super().__init__(backend, Head(tail[-1].seq, tail[-1].hash), cache)
        self._tail = tail
        self._answers: dict[tuple[object, ...], list[Row]] = {}

    def advanced(self, tail: Sequence[Record]) -> "TailReader":
        """Return a reader of a later tail of the same ledger. This one must not be used again.

        What has been looked up is kept, if the new tail shows all that has changed since.
        """
        if tail[-1].hash == self.head.hash and len(self._answers) <= _MOST_ANSWERS:
            return self
        if tail[0].seq > self.head.seq + 1 or len(self._cache.newest) > _MOST_CACHED:
            return TailReader(self._backend, tail)
        for record in tail:
            if record.seq > self.head.seq and record.key:
                self._cache.remember(record.key, record)
        self._cache.trim()
        return TailReader(self._backend, tail, self._cache)

    def find(
        self,
        *kinds: str,
        key: str | None = None,
        scope: str | None = None,
        cycle: int | None = None,
        after: int = 0,
        before: int | None = None,
        containing: Collection[str] = (),
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[Record]:
        """As `Reader.find`, with no query if the answer lies within the tail."""
        covers_range = after + 1 >= self._tail[0].seq
        if not containing and (covers_range or (newest_first and limit)):
            found = [
                record
                for record in self._tail
                if key in (None, record.key)
                and (not kinds or record.kind in kinds)
                and scope in (None, record.scope)
                and cycle in (None, record.cycle)
                and record.seq > after
                and (before is None or record.seq < before)
            ]
            found = (found[::-1] if newest_first else found)[:limit]
            if covers_range or len(found) == limit:
                return found
        return super().find(
            *kinds,
            key=key,
            scope=scope,
            cycle=cycle,
            after=after,
            before=before,
            containing=containing,
            limit=limit,
            newest_first=newest_first,
        )

    def _query(self, sql: str, values: list[object]) -> list[Row]:
        asked = (sql, *values)
        if asked not in self._answers:
            self._answers[asked] = super()._query(sql, values)
        return self._answers[asked]
