"""The console's filter: free text, and terms such as `scope:fleet status:halted since:2h`."""

import re
import unicodedata
from collections.abc import Collection

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean
from killgate.engine.parsing import times

TERMS = ("scope", "seat", "status", "kind", "cycle", "since", "until")
_TOKEN = re.compile(r'(?:([A-Za-z]+):)?(?:"([^"]*)"?|(\S*))')


class Filter(Struct, frozen=True):
    """Every part must hold. Names match by their beginning, so a filter narrows as it is typed."""

    words: tuple[str, ...] = ()
    scope: str = ""
    seat: str = ""
    status: str = ""
    kind: str = ""
    cycle: int | None = None
    since: float | None = None
    until: float | None = None

    def admits(
        self,
        *texts: object,
        scope: str = "",
        seats: Collection[str] = (),
        statuses: Collection[str] = (),
        kind: str = "",
        cycle: int | None = None,
        at: float | None = None,
    ) -> bool:
        """Whether a thing with these texts and properties passes the filter."""
        named = (
            (self.scope, (scope,)),
            (self.seat, seats),
            (self.status, statuses),
            (self.kind, (kind,)),
        )
        if not all(_begins(names, start) for start, names in named if start):
            return False
        if self.cycle not in (None, cycle):
            return False
        if self.since is not None and (at is None or at < self.since):
            return False
        if self.until is not None and (at is None or at > self.until):
            return False
        if not self.words:
            return True
        whole = _folded(" ".join(map(str, (*texts, scope, kind, *seats, *statuses))))
        return all(_folded(word) in whole for word in self.words)


EVERYTHING = Filter()


def parse(text: str, now: float) -> Filter:
    """Read a typed filter. A bare number is a cycle, unless it is quoted. Raises KillgateError."""
    words, terms = [], dict[str, str]()
    for token in _TOKEN.finditer(text):
        name, quoted, bare = (token[1] or "").lower(), token[2], token[3] or ""
        if name in TERMS:
            terms[name] = quoted or bare
        elif name and (hint := did_you_mean(name, TERMS, likeness=0.75)):
            raise KillgateError(f'There is no {name}: term. {hint} For the text, "quote it".')
        elif cycle := re.fullmatch(r"(?:([\w-]*[a-z_-][\w-]*)/)?([0-9]{1,9})", token[0]):
            terms |= {"cycle": cycle[2], **({"scope": cycle[1]} if cycle[1] else {})}
        elif word := token[0] if name or quoted is None else quoted:
            words.append(word.lower())
    number = terms.get("cycle", "")
    if not re.fullmatch("[0-9]{0,9}", number):
        raise KillgateError("cycle: takes a number, like cycle:417.")
    scope, seat, status, kind = (terms.get(name, "").lower() for name in TERMS[:4])
    since, until = (times.typed(terms[end], now) if terms.get(end) else None for end in TERMS[5:])
    status = status.replace("authoris", "authoriz")
    cycle_number = int(number) if number else None
    return Filter(
        words=tuple(words),
        scope=scope,
        seat=seat,
        status=status,
        kind=kind,
        cycle=cycle_number,
        since=since,
        until=until,
    )


def _folded(text: str) -> str:
    """So that letter case, and how an accent was typed, make no difference."""
    return unicodedata.normalize("NFC", text.casefold())


def _begins(names: Collection[str], start: str) -> bool:
    return any(name.lower().startswith(start) for name in names)
