"""Rule records out inside the database, so that a search reads only those that may match."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from killgate.store.backend import Backend
from killgate.store.record import COLUMNS, Record, stamp


class SearchTerm(NamedTuple):
    """Records of these kinds are ruled out unless their data or scope has one of the spellings."""

    kinds: Collection[str]
    spellings: Collection[str]  # ASCII letters match in either case


class Pattern(NamedTuple):
    """The records of a kind or, with a `field`, those in which its first value is this word."""

    kind: str
    field: str = ""
    word: str = ""
    unless: str = ""  # text that the data of such a record must not hold

    def fits(self, record: Record) -> bool:
        """Test a record that has been read already."""
        if record.kind != self.kind or (self.unless and self.unless in record.data):
            return False
        value = record.data.partition(f'"{self.field}":')[2]
        return not self.field or value.startswith(f'"{self.word}"')


class Period(NamedTuple):
    """Rules out records that certainly happened outside it. None leaves that end open."""

    since: float | None
    until: float | None
    self_dated: Collection[str]  # kinds that happened at the time in their field `at`
    punctual: Collection[str]  # kinds that happened as they were committed; others did by then
    spared: Collection[str]  # scopes in which even those happened earlier


class Search(NamedTuple):
    """The conditions that the database can test. A record must meet them all."""

    kind: str = ""  # how it begins
    scope: str = ""  # likewise
    scopes: Collection[str] = ()  # any, if there are none
    hidden: Collection[str] = ()  # kinds
    terms: Sequence[SearchTerm] = ()
    period: Period | None = None
    key: str | None = None
    only: Pattern | None = None
    without: Sequence[Pattern] = ()

    def between(
        self, backend: Backend, after: int, before: int, limit: int, *, newest_first: bool
    ) -> list[Record]:
        """The matching records between two `seq`s. Without a kind or a key, it scans them all."""
        where, values = self._where(backend, after, before)
        order = f"ORDER BY seq {'DESC' if newest_first else 'ASC'} LIMIT {limit}"
        rows = backend.query(f"SELECT {COLUMNS} FROM records WHERE {where} {order}", values)
        return [Record(*row) for row in rows]

    def count_between(self, backend: Backend, after: int, before: int) -> int:
        """How many records between two `seq`s match."""
        where, values = self._where(backend, after, before)
        return int(backend.query(f"SELECT count(*) FROM records WHERE {where}", values)[0][0])

    def _where(self, backend: Backend, after: int, before: int) -> tuple[str, list[object]]:
        sql = _Phrases(backend)
        where = [f"seq > {sql.bound(after)}", f"seq < {sql.bound(before)}"]
        if self.key is not None:
            where.append(f"key = {sql.bound(self.key)}")
        if self.only:
            where.append(sql.fits(self.only, by_index=self.key is None))
        if self.hidden:
            where.append(f"NOT {sql.among('kind', self.hidden)}")
        if self.kind:
            where.append(sql.among("kind", list(_kinds(backend, self.kind))))
        if self.scope:
            where.append(sql.like("scope", self.scope, before=""))
        if self.scopes:
            where.append(sql.among("scope", self.scopes))
        where += [f"NOT ({sql.fits(pattern)})" for pattern in self.without]
        if self.period:
            where += sql.within(self.period)
        for kinds, spellings in self.terms:
            other_kind = f"NOT {sql.among('kind', kinds)}"
            found = [sql.like(column, one) for one in spellings for column in ("data", "scope")]
            where.append(" OR ".join([other_kind, *found]))
        return f"({') AND ('.join(where)})", sql.values


class _Phrases:
    """Writes conditions in a database's dialect, and keeps their parameters in order."""

    def __init__(self, backend: Backend) -> None:
        self._is_postgres = backend.shared
        self.values: list[object] = []

    def bound(self, *given: object) -> str:
        self.values.extend(given)
        return ", ".join("?" * len(given))

    def among(self, column: str, names: Collection[str]) -> str:
        return f"{column} IN ({self.bound('', *names)})"  # a list may not be empty

    def like(self, column: str, text: str, before: str = "%") -> str:
        pattern = before + re.sub("[!%_]", r"!\g<0>", text) + "%"
        operator = "ILIKE" if self._is_postgres else "LIKE"
        return f"{column} {operator} {self.bound(pattern)} ESCAPE '!'"

    def fits(self, pattern: Pattern, *, by_index: bool = False) -> str:
        column = "kind" if by_index else "kind || ''"
        tests = [f"{column} = {self.bound(pattern.kind)}"]
        if pattern.field:
            word = f'"{pattern.word}"'
            tests.append(f"{self._value_of(pattern.field, len(word))} = {self.bound(word)}")
        if pattern.unless:
            tests.append(f"{self._place_of(pattern.unless)} = 0")
        return " AND ".join(tests)

    def within(self, period: Period) -> list[str]:
        tests = []
        if period.since is not None:
            tests.append(
                f"CASE WHEN {self.among('kind', period.self_dated)} "
                f"THEN {self._own_time()} >= {self.bound(period.since)} "
                f"ELSE time >= {self.bound(stamp(period.since))} END"
            )
        if period.until is not None:
            tests.append(
                f"CASE WHEN {self.among('kind', period.self_dated)} "
                f"THEN {self._own_time()} <= {self.bound(period.until)} "
                f"ELSE time <= {self.bound(stamp(period.until))} "
                f"OR NOT {self.among('kind', period.punctual)} "
                f"OR {self.among('scope', period.spared)} END"
            )
        return tests

    def _own_time(self) -> str:
        """Read as text, since the JSON functions are slower and fail on a damaged record."""
        text = self._value_of("at", 20)
        if self._is_postgres:
            return f"CAST(substring({text} from '^[0-9]+[.][0-9]+') AS double precision)"
        return f"CAST({text} AS REAL)"

    def _value_of(self, field: str, length: int) -> str:
        name = f'"{field}":'
        return f"substr(data, {self._place_of(name)} + {len(name)}, {length})"

    def _place_of(self, text: str) -> str:
        return f"{'strpos' if self._is_postgres else 'instr'}(data, {self.bound(text)})"


def _kinds(backend: Backend, start: str) -> Iterator[str]:
    """Those in use that begin so. Named in full, their records are found by index."""
    sql = "SELECT kind FROM records WHERE kind {} ? ORDER BY kind LIMIT 1"
    rows = backend.query(sql.format(">="), [start])
    while rows and (kind := rows[0][0]).startswith(start):
        yield kind
        rows = backend.query(sql.format(">"), [kind])
