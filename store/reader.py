"""The ledger as it stood at one `seq`. Live and replay differ only in that number."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

import msgspec

from killgate.store.backend import Backend, Row
from killgate.store.chain import GENESIS, Head
from killgate.store.errors import LedgerError
from killgate.store.record import COLUMNS, Body, Members, Record
from killgate.store.sets import SetState, set_key

T = TypeVar("T")
Excerpt = tuple[int, int, str, Body]  # a record's cycle, `seq`, time and body
PAGE = 2000
_BULKY = 64_000  # characters
# The sum keeps the planner on the cycles' index.
_IN_CYCLES = "FROM records WHERE scope = ? AND cycle >= ? AND cycle <= ? AND seq + 0 <= ?"
# A set's records after some `seq`, leaving out those that a later `set` record restates.
_SET_RECORDS = f"""
SELECT {COLUMNS} FROM records WHERE key = ? AND seq <= ? AND seq >= coalesce((
    SELECT seq FROM records WHERE key = ? AND seq <= ? AND seq > ? AND kind || '' = '{Members.kind}'
    ORDER BY seq DESC LIMIT 1
), ?) ORDER BY seq
"""


class Cache:
    """What a reader has looked up. A writer's is brought up to date for the next transaction."""

    def __init__(self) -> None:
        self.newest: dict[str, Record | None] = {}  # by key
        self.sets: dict[str, SetState] = {}  # by key; each catches up when it is next read
        self._bulky: list[str] = []

    def remember(self, key: str, record: Record | None) -> None:
        """Note the newest record under a key."""
        self.newest[key] = record
        if record and len(record.data) > _BULKY:
            self._bulky.append(key)

    def trim(self) -> None:
        """Forget large records, which would stay in memory for as long as a writer is open."""
        while self._bulky:
            self.newest.pop(self._bulky.pop(), None)


class Reader:
    """Looks up records at or before `head`. Later commits do not change what it sees."""

    def __init__(self, backend: Backend, head: Head, cache: Cache | None = None) -> None:
        self._backend = backend
        self._cache = cache or Cache()
        self.head = head

    def as_of(self, seq: int) -> "Reader":
        """The same ledger at an earlier `seq`."""
        found = self.find(before=seq + 1, limit=1, newest_first=True)
        return Reader(self._backend, Head(found[0].seq, found[0].hash) if found else GENESIS)

    def ahead(self, scope: str, kind: str, within: int) -> list[Record]:
        """In replay, what the next few records will bring. Live, there is nothing."""
        later = Reader(self._backend, Head(self.head.seq + within, ""))
        return later.find(kind, scope=scope, after=self.head.seq)

    def last(self, key: str) -> Record | None:
        """The newest record under a key."""
        if key not in self._cache.newest:
            found = self.find(key=key, limit=1, newest_first=True)
            self._cache.remember(key, found[0] if found else None)
        return self._cache.newest[key]

    def newest(self, key: str, shape: type[T]) -> T | None:
        """The body of the newest record under a key."""
        record = self.last(key)
        while record:
            try:
                return record.read(shape)
            except LedgerError:
                if not self._backend.shared:
                    raise  # the file is damaged
            # One host's malformed record must not stop every other host.
            earlier = self.find(key=key, before=record.seq, limit=1, newest_first=True)
            record = earlier[0] if earlier else None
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
        # A concatenation keeps the planner off a column's index when a narrower one serves.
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
            values.append(f"%{piece.replace('!', '!!').replace('%', '!%').replace('_', '!_')}%")
        sql = f"SELECT {COLUMNS} FROM records WHERE {' AND '.join(terms)} ORDER BY seq"
        sql += " DESC" * newest_first + ("" if limit is None else f" LIMIT {min(limit, 1 << 62)}")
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

    def extents(self, scope: str, low: int, high: int) -> list[tuple[int, int, int]]:
        """Each cycle from `low` to `high`, with its first and last `seq`, from the index alone."""
        sql = f"SELECT cycle, min(seq), max(seq) {_IN_CYCLES} GROUP BY cycle ORDER BY cycle"
        return self._query(sql, [scope, low, high, self.head.seq])

    def in_cycles(
        self, scope: str, low: int, high: int, shapes: Mapping[str, type[Body]]
    ) -> list[Excerpt]:
        """From cycle `low` to `high`, in order of cycle and `seq`. Whole records cost far more."""
        decoders = {kind: msgspec.json.Decoder(shape) for kind, shape in shapes.items()}
        where = f"{_IN_CYCLES} AND kind || '' IN ({', '.join('?' * len(decoders))})"
        values = [scope, low, high, self.head.seq, *decoders]
        sql = f"SELECT cycle, seq, time, kind, data {where} ORDER BY cycle, seq"
        try:
            return [
                (cycle, seq, time, decoders[kind].decode(data))
                for cycle, seq, time, kind, data in self._query(sql, values)
            ]
        except (msgspec.DecodeError, RecursionError):
            for row in self._query(f"SELECT {COLUMNS} {where}", values):
                record = Record(*row)
                record.read(shapes[record.kind])  # raises an error that names the record
            raise

    def cycle_after(self, scope: str, cycle: int, skip: int = 0) -> int | None:
        """The cycle that is reached `skip` records past `cycle`, anywhere in the ledger."""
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
