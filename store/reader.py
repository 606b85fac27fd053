"""The ledger as it stood at one `seq`. Live and replay differ only in that number."""

from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from killgate.store.backend import Backend, Row
from killgate.store.chain import GENESIS, Head
from killgate.store.errors import LedgerError
from killgate.store.record import COLUMNS, Body, Members, Record
from killgate.store.sets import SetState, set_key
from killgate.store.stretch import Stretch

T = TypeVar("T")
PAGE = 2000  # records that `scan` reads at a time
_FIRST_PAGE_BACK = 8
_LARGE_RECORD = 64_000  # characters
_MAX_LIMIT = 1 << 62  # a database's integers have 64 bits
_LIKE_ESCAPES = str.maketrans({"!": "!!", "%": "!%", "_": "!_"})
# `seq + 0` cannot use the primary key, which keeps the query planner on the index of cycles.
_IN_CYCLES = "FROM records WHERE scope = ? AND cycle >= ? AND cycle <= ? AND seq + 0 <= ?"
# A set's records after some `seq`, leaving out those that a later `set` record restates.
_SET_RECORDS = f"""
SELECT {COLUMNS} FROM records WHERE key = ? AND seq <= ? AND seq >= coalesce((
    SELECT seq FROM records WHERE key = ? AND seq <= ? AND seq > ? AND kind || '' = '{Members.kind}'
    ORDER BY seq DESC LIMIT 1
), ?) ORDER BY seq
"""
# The newest record under each key in a range. It hops from key to key along the index.
_LAST_OF_EACH = f"""
WITH RECURSIVE names(name) AS (
    SELECT min(key) FROM records WHERE key > ? AND key < ?
    UNION ALL
    SELECT (SELECT min(key) FROM records WHERE key > name AND key < ?) FROM names
    WHERE name IS NOT NULL
)
SELECT {COLUMNS} FROM records WHERE seq IN (
    SELECT (SELECT seq FROM records WHERE key = name AND seq <= ? ORDER BY seq DESC LIMIT 1)
    FROM names
)
"""


class Cache:
    """What a reader has looked up. A writer's is brought up to date for the next transaction."""

    def __init__(self) -> None:
        self.newest: dict[str, Record | None] = {}  # by key
        self.sets: dict[str, SetState] = {}  # by key; each catches up when it is next read
        self._large: list[str] = []

    def remember(self, key: str, record: Record | None) -> None:
        """Note the newest record under a key."""
        self.newest[key] = record
        if record and len(record.data) > _LARGE_RECORD:
            self._large.append(key)

    def trim(self) -> None:
        """Forget large records, which would stay in memory for as long as a writer is open."""
        while self._large:
            self.newest.pop(self._large.pop(), None)


class Reader:
    """Looks up records at or before `head`. Later commits do not change what it sees."""

    def __init__(self, backend: Backend, head: Head, cache: Cache | None = None) -> None:
        self._backend = backend
        self._cache = cache or Cache()
        self.head = head

    def as_of(self, seq: int) -> "Reader":
        """Return a reader of the same ledger at an earlier `seq`."""
        record = self.find_last(before=seq + 1)
        return Reader(self._backend, Head(record.seq, record.hash) if record else GENESIS)

    def ahead(self, scope: str, kind: str, within: int) -> list[Record]:
        """Return the records of a kind among the `within` that follow `head`, for a replay."""
        later = Reader(self._backend, Head(self.head.seq + within, ""))
        return later.find(kind, scope=scope, after=self.head.seq)

    def last(self, key: str) -> Record | None:
        """Return the newest record under a key."""
        if key not in self._cache.newest:
            self._cache.remember(key, self.find_last(key=key))
        return self._cache.newest[key]

    def newest(self, key: str, shape: type[T]) -> T | None:
        """Return the body of the newest record under a key, decoded as `shape`."""
        record = self.last(key)
        while record:
            try:
                return record.read(shape)
            except LedgerError:
                if not self._backend.shared:
                    raise  # the file is damaged
            # One host's malformed record must not stop every other host.
            record = self.find_last(key=key, before=record.seq)
        return None

    def members(self, name: str) -> tuple[str, ...]:
        """The members of a named set, in the order in which they were added."""
        return tuple(self._set(name).members)

    def has_member(self, name: str, member: str) -> bool:
        """Whether a named set holds `member`."""
        return member in self._set(name).members

    def count_members(self, name: str) -> int:
        """The size of a named set."""
        return len(self._set(name).members)

    @property
    def backend(self) -> Backend:
        """The database itself, for what lies past `head`."""
        return self._backend

    def at(self, seq: int) -> Record | None:
        """Return the record with this `seq`, if there is one."""
        return next(iter(self.find(after=seq - 1, before=seq + 1)), None)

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
        """Return the records that match every given filter, in order of `seq`.

        A key, a kind, or a scope with a cycle is found by index. `containing` lists pieces of text
        that `data` must hold, in any ASCII letter case; those need a scan.
        """
        narrow = key is not None or cycle is not None
        if len(kinds) > 1 and not narrow:  # a query for each kind uses the index and needs no sort
            records = [
                record
                for kind in kinds
                for record in self.find(
                    kind,
                    scope=scope,
                    after=after,
                    before=before,
                    containing=containing,
                    limit=limit,
                    newest_first=newest_first,
                )
            ]
            return sorted(records, key=lambda record: record.seq, reverse=newest_first)[:limit]
        newest = self.head.seq if before is None else min(self.head.seq, before - 1)
        terms = ["seq > ?", "seq <= ?"]
        values: list[object] = [after, newest]
        # `column || ''` cannot use that column's index, so the planner takes the narrower one.
        keyed = "key" if cycle is None else "key || ''"
        for column, value in ((keyed, key), ("scope", scope), ("cycle", cycle)):
            if value is not None:
                terms.append(f"{column} = ?")
                values.append(value)
        if kinds:
            column = "kind || ''" if narrow else "kind"
            terms.append(f"{column} IN ({', '.join('?' * len(kinds))})")
            values += kinds
        for piece in containing:
            terms.append("lower(data) LIKE lower(?) ESCAPE '!'")
            values.append(f"%{piece.translate(_LIKE_ESCAPES)}%")
        sql = f"SELECT {COLUMNS} FROM records WHERE {' AND '.join(terms)} ORDER BY seq"
        if newest_first:
            sql += " DESC"
        if limit is not None:
            sql += f" LIMIT {min(limit, _MAX_LIMIT)}"
        return [Record(*row) for row in self._query(sql, values)]

    def find_last(self, *kinds: str, **filters: Any) -> Record | None:
        """Return the newest record that `find` would with these filters, if there is one."""
        records = self.find(*kinds, limit=1, newest_first=True, **filters)
        return records[0] if records else None

    def scan(self, *kinds: str, scope: str | None = None, after: int = 0) -> Iterator[Record]:
        """Yield records, oldest first, a page at a time.

        Memory stays flat, and no cursor is left open, which would hold up SQLite's checkpoints.
        """
        while page := self.find(*kinds, scope=scope, after=after, limit=PAGE):
            yield from page
            after = page[-1].seq

    def scan_back(self, *kinds: str, key: str | None = None, after: int = 0) -> Iterator[Record]:
        """Yield records, newest first. The pages start small, since most callers stop early."""
        before, limit = None, _FIRST_PAGE_BACK
        while page := self.find(
            *kinds, key=key, after=after, before=before, limit=limit, newest_first=True
        ):
            yield from page
            before, limit = page[-1].seq, min(4 * limit, PAGE)

    def keys(self, prefix: str) -> list[str]:
        """Return what follows `prefix` in each key in use, with one query for each key."""
        suffixes: list[str] = []
        key, end = prefix, _past(prefix)
        sql = "SELECT key FROM records WHERE key > ? AND key < ? ORDER BY key LIMIT 1"
        while rows := self._query(sql, [key, end]):
            key = rows[0][0]
            if self.last(key):
                suffixes.append(key.removeprefix(prefix))
        return suffixes

    def last_of_each(self, prefix: str) -> dict[str, Record]:
        """Return the newest record under each key, by what follows `prefix`, with one query."""
        end = _past(prefix)
        records = (
            Record(*row) for row in self._query(_LAST_OF_EACH, [prefix, end, end, self.head.seq])
        )
        return {str(record.key).removeprefix(prefix): record for record in records}

    def extents(self, scope: str, low: int, high: int) -> list[tuple[int, int, int]]:
        """Return each cycle from `low` to `high`, with its first and last `seq`."""
        sql = f"SELECT cycle, min(seq), max(seq) {_IN_CYCLES} GROUP BY cycle ORDER BY cycle"
        return self._query(sql, [scope, low, high, self.head.seq])

    def in_cycles(
        self,
        scope: str,
        low: int,
        high: int,
        *,
        placed: Collection[type[Body]],
        bare: Collection[type[Body]],
    ) -> Stretch:
        """Fetch some kinds of record from the cycles `low` to `high`, as `Stretch` describes."""
        values = [scope, low, high, self.head.seq]
        return Stretch(self._backend, _IN_CYCLES, values, placed=placed, bare=bare)

    def cycle_after(self, scope: str, cycle: int, skip: int = 0) -> int | None:
        """Return the cycle that lies `skip` records past `cycle`, even if it is past `head`."""
        sql = "SELECT cycle FROM records WHERE scope = ? AND cycle > ? ORDER BY cycle"
        rows = self._query(f"{sql} LIMIT 1 OFFSET {int(skip)}", [scope, cycle])
        return rows[0][0] if rows else None

    def _set(self, name: str) -> SetState:
        key = set_key(name)
        state = self._cache.sets.get(key) or SetState()
        last = self.last(key)
        if last and last.seq > state.seq:
            values = [key, last.seq, key, last.seq, state.seq, state.seq + 1]
            for row in self._query(_SET_RECORDS, values):
                state.apply(Record(*row))
        self._cache.sets[key] = state  # only now, so that no other thread sees it half read
        return state

    def _query(self, sql: str, values: list[object]) -> list[Row]:
        return self._backend.query(sql, values)


def _past(prefix: str) -> str:
    """The first text that sorts after all that begin with `prefix`."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)
