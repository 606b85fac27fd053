"""The record of what a failed gate led to."""

import time
from typing import ClassVar

from killgate.core.home import Home
from killgate.engine.theses.state import Result
from killgate.store.reader import Reader
from killgate.store.record import Body, Record


class Verdict(Body, frozen=True, omit_defaults=True):
    """A gate has a second one if a person, or their silence, had the last word."""

    kind: ClassVar[str] = "verdict"
    thesis: str
    gate: int
    status: Result
    why: str
    file: str  # its name in the verdicts folder
    roster: tuple[str, ...]
    final: bool = True
    intervention: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()


def key(gate: int) -> str:
    return f"verdict:{gate}"


def latest(reader: Reader, scope: str | None = None, limit: int | None = None) -> list[Record]:
    """Each failed gate's last word, newest first."""
    records = reader.find(Verdict.kind, scope=scope, limit=limit and 3 * limit, newest_first=True)
    by_gate: dict[str | None, Record] = {}
    for record in records:
        by_gate.setdefault(record.key, record)
    return list(by_gate.values())[:limit]


def file_name(reader: Reader, home: Home, thesis: str, gate: int, now: float) -> str:
    """The gate's own, or else one that no other verdict has, on the ledger or on the disk."""
    if earlier := reader.newest(key(gate), Verdict):
        return earlier.file
    stem = f"{thesis}-verdict-{time.strftime('%Y-%m-%d', time.gmtime(now))}"
    taken = {r.read(Verdict).file.casefold() for r in reader.find(Verdict.kind)}
    name, number = f"{stem}.md", 1
    while name.casefold() in taken or (home.verdicts / name).exists():
        number += 1
        name = f"{stem}-{number}.md"
    return name
