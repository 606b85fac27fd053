"""The ledger as it stood at one `seq`. Live and replay differ only in that number."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from killgate.store.backend import Backend, Row
from killgate.store.chain import Head
from killgate.store.record import COLUMNS, Members, Record

T = TypeVar("T")
PAGE = 2000


class Reader:
    def __init__(self, backend: Backend, head: Head, newest: dict[str, Record | None]) -> None:
        self._backend = backend
        self._newest = newest  # by key; it stays true, as nothing at or before `head` changes
        self.head = head

    def last(self, key: str) -> Record | None:
        """The newest record under a key."""
        if key not in self._newest:
            self._newest[key] = next(iter(self.find(key=key, limit=1, newest_first=True)), None)
        return self._newest[key]

    def newest(self, key: str, shape: type[T]) -> T | None:
        record = self.last(key)
        return record.read(shape) if record else None

    def members(self, name: str) -> tuple[str, ...]:
        found = self.newest(f"set:{name}", Members)
        return found.members if found else ()

    def at(self, seq: int) -> Record | None:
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
        """Records in order of `seq`. A key, a kind, or a scope with a cycle is found by index.

        `containing` are pieces of `data`, in any ASCII letter case; they are looked for by a scan.
        """
        narrow = key is not None or cycle is not None
        if len(kinds) > 1 and not narrow:  # one walk down the index for each, instead of a sort
            found = [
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
            return sorted(found, key=lambda record: record.seq, reverse=newest_first)[:limit]
        newest = self.head.seq if before is None else min(self.head.seq, before - 1)
        terms, values = ["seq > ?", "seq <= ?"], list[object]((after, newest))
        for column, value in (("key", key), ("scope", scope), ("cycle", cycle)):
            if value is not None:
                terms.append(f"{column} = ?")
                values.append(value)
        if kinds:
            # The concatenation keeps the planner off the kind's index when a narrower one serves.
            column = "kind || ''" if narrow else "kind"
            terms.append(f"{column} IN ({', '.join('?' * len(kinds))})")
            values += kinds
        for piece in containing:
            terms.append("lower(data) LIKE lower(?) ESCAPE '!'")
            values.append(f"%{piece.replace('!', '!!').replace('%', '!%').replace('_', '!_')}%")
        sql = f"SELECT {COLUMNS} FROM records WHERE {' AND '.join(terms)} ORDER BY seq"
        sql += " DESC" * newest_first + ("" if limit is None else f" LIMIT {int(limit)}")
        return [Record(*row) for row in self._query(sql, values)]

    def scan(self, *kinds: str, scope: str | None = None, after: int = 0) -> Iterator[Record]:
        """Oldest first, in flat memory, and with no cursor left open to starve checkpoints."""
        while page := self.find(*kinds, scope=scope, after=after, limit=PAGE):
            yield from page
            after = page[-1].seq

    def keys(self, prefix: str) -> list[str]:
        """What follows `prefix` in each key in use. The cost grows with the keys alone."""
        found: list[str] = []
        key, end = prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)
        sql = "SELECT key FROM records WHERE key > ? AND key < ? ORDER BY key LIMIT 1"
        while rows := self._query(sql, [key, end]):
            key = rows[0][0]
            if self.last(key):
                found.append(key.removeprefix(prefix))
        return found

    def cycle_beside(self, scope: str, cycle: int, *, later: bool) -> int | None:
        """The nearest cycle on one side of `cycle`, anywhere in the ledger."""
        sign, order = (">", "ASC") if later else ("<", "DESC")
        sql = f"SELECT cycle FROM records WHERE scope = ? AND cycle {sign} ? ORDER BY cycle {order}"
        rows = self._query(f"{sql} LIMIT 1", [scope, cycle])
        return rows[0][0] if rows else None

    def _query(self, sql: str, values: list[object]) -> list[Row]:
        return self._backend.query(sql, values)
