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


class Cutoff(NamedTuple):
    """Records of these kinds are ruled out if they were committed later, save in some scopes."""

    kinds: Collection[str]
    at: float
    spared: Collection[str]


class Search(NamedTuple):
    """The conditions that the database can test. A record must meet them all."""

    kind: str = ""  # how it begins
    scope: str = ""  # likewise
    scopes: Collection[str] = ()  # any, if there are none
    hidden: Collection[str] = ()  # kinds
    terms: Sequence[SearchTerm] = ()
    cutoff: Cutoff | None = None

    def between(
        self, backend: Backend, after: int, before: int, limit: int, *, newest_first: bool
    ) -> list[Record]:
        """The matching records between two `seq`s. It scans them all, so keep the range short."""
        values: list[object] = []

        def bound(*given: object) -> str:
            values.extend(given)
            return ", ".join("?" * len(given))

        def outside(column: str, names: Collection[str]) -> str:
            return f"{column} NOT IN ({bound('', *names)})"  # a list may not be empty

        def like(column: str, text: str, before: str = "%") -> str:
            pattern = before + re.sub("[!%_]", r"!\g<0>", text) + "%"
            return f"{column} {'ILIKE' if backend.shared else 'LIKE'} {bound(pattern)} ESCAPE '!'"

        where = [f"seq > {bound(after)}", f"seq < {bound(before)}", outside("kind", self.hidden)]
        where += [f"kind IN ({bound('', *_kinds(backend, self.kind))})"] if self.kind else []
        where += [like("scope", self.scope, "")] if self.scope else []
        where += [f"NOT {outside('scope', self.scopes)}"] if self.scopes else []
        if late := self.cutoff:
            early = f"time <= {bound(stamp(late.at))}"
            where.append(f"{early} OR {outside('kind', late.kinds)}")
            where[-1] += f" OR NOT {outside('scope', late.spared)}"
        for kinds, spellings in self.terms:
            found = (like(column, one) for one in spellings for column in ("data", "scope"))
            where.append(" OR ".join([outside("kind", kinds), *found]))
        sql = f"SELECT {COLUMNS} FROM records WHERE ({') AND ('.join(where)}) ORDER BY seq"
        rows = backend.query(f"{sql} {'DESC' if newest_first else 'ASC'} LIMIT {limit}", values)
        return [Record(*row) for row in rows]


def _kinds(backend: Backend, start: str) -> Iterator[str]:
    """Those in use that begin so. Named in full, their records are found by index."""
    sql = "SELECT kind FROM records WHERE kind {} ? ORDER BY kind LIMIT 1"
    rows = backend.query(sql.format(">="), [start])
    while rows and (kind := rows[0][0]).startswith(start):
        yield kind
        rows = backend.query(sql.format(">"), [kind])
