"""Append records in one transaction, which commits all of them or none."""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from killgate.store.backend import Backend, Row
from killgate.store.chain import Head, link
from killgate.store.errors import LedgerError
from killgate.store.reader import Cache, Reader
from killgate.store.record import Body, MemberAdded, MemberRemoved, Members, Record, stamp
from killgate.store.sets import set_key

# Takes a record's JSON, its body's type and its scope, and returns the JSON with secrets masked.
Scrub = Callable[[str, type, str], str]
_ENCODER = msgspec.json.Encoder(decimal_format="number")


class Author(Struct, frozen=True):
    """The user and the machine that records are written by."""

    actor: str
    host: str


class Writer(Reader):
    """A reader that can also append, and that sees what it has appended.

    `Ledger.write` makes one. Every record of the transaction is dated `now`.
    """

    def __init__(
        self,
        backend: Backend,
        head: Head,
        cache: Cache,
        *,
        author: Author,
        now: float,
    ) -> None:
        super().__init__(backend, head, cache)
        self.author = author
        self.scrub: Scrub = lambda data, shape, scope: data  # the caller may replace it
        self._first_seq = head.seq + 1
        self.now = now
        self._time = stamp(now)
        self._unsent: list[Row] = []

    def append(
        self,
        body: Body,
        scope: str,
        cycle: int | None = None,
        key: str | None = None,
        actor: str | None = None,
    ) -> Record:
        """Add a record to the chain and return it. It becomes the newest under its `key`."""
        actor = actor or self.author.actor
        names = f"{scope}{key}{actor}"
        # A line break separates the fields that are hashed, and a NUL ends a text in SQL.
        if "\n" in names or "\0" in names:
            raise LedgerError("A record's scope, key or actor cannot hold a line break or a NUL.")
        try:
            data = self.scrub(_ENCODER.encode(body).decode(), type(body), scope)
            data = self._backend.storable(data)
        except UnicodeEncodeError:
            raise LedgerError(f"The {body.kind} holds text that is not valid UTF-8.") from None
        seq = self.head.seq + 1
        fields = (seq, self._time, body.kind, scope, cycle, key, actor, self.author.host, data)
        self.head = Head(seq, link(self.head.hash, *fields))
        row = (*fields, self.head.hash)
        self._unsent.append(row)
        record = Record(*row)
        if key is not None:
            self._cache.remember(key, record)
        return record

    def include(self, name: str, member: str, scope: str) -> None:
        """Add a member to the end of a named set, unless it is there already."""
        if self.has_member(name, member):
            return
        if self._in_format_1:
            self._change_set(name, Members((*self.members(name), member)), scope)
        else:
            self._change_set(name, MemberAdded(member), scope)

    def exclude(self, name: str, member: str, scope: str) -> None:
        """Remove a member from a named set, if it is there."""
        if not self.has_member(name, member):
            return
        if self._in_format_1:
            rest = tuple(other for other in self.members(name) if other != member)
            self._change_set(name, Members(rest), scope)
        else:
            self._change_set(name, MemberRemoved(member), scope)
            if self._set(name).needs_restating:
                self._change_set(name, Members(self.members(name)), scope)

    def changed(self, name: str) -> bool:
        """Whether this transaction has changed a named set. It needs no query."""
        state = self._cache.sets.get(set_key(name))
        return state is not None and state.seq >= self._first_seq

    def forget(self) -> None:
        """Drop the cached records, after some have been redacted."""
        self._cache.newest.clear()

    def flush(self) -> None:
        """Send the appended rows to the database. They wait until a query or the commit."""
        if self._unsent:
            self._backend.insert(self._unsent)
            self._unsent = []

    @property
    def _in_format_1(self) -> bool:
        """A shared ledger stays in format 1 until the owner of its table migrates it."""
        return self._backend.format == 1

    def _change_set(self, name: str, change: Body, scope: str) -> None:
        state = self._set(name)
        state.apply(self.append(change, scope, key=set_key(name)))

    def _query(self, sql: str, values: list[object]) -> list[Row]:
        self.flush()
        return self._backend.query(sql, values)
