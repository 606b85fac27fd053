"""What the ledger keeps of the routines' runs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Struct

from killgate.core.home import GLOBAL, Home
from killgate.lever import runs, spool
from killgate.lever.coverage import Coverage, Drill, Gap
from killgate.lever.runs import KIND, Result
from killgate.lever.spool import Spooled
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer


class Run(Struct, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=runs.MAX_NAME)]
    result: Result
    at: Annotated[float, Meta(ge=0, lt=1e11)]
    code: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if not {*b"\n\0"}.isdisjoint(self.name.encode()):
            raise ValueError("the name cannot be part of a key")


class RunHistory(Body, frozen=True):
    """One run, with the routine's totals after it."""

    kind: ClassVar[str] = KIND
    name: str
    scope: str
    result: Result = "checked"
    at: float = 0.0
    code: int | None = None
    seconds: float | None = None
    entry: str = ""  # its name in the spool
    runs: int = 0
    skips: int = 0
    failures: int = 0
    last_run: float | None = None
    last_skip: float | None = None
    last_failure: float | None = None


def advanced(before: RunHistory | None, run: Run, entry: Spooled) -> RunHistory:
    past = before or RunHistory(run.name, entry.scope)
    totals: dict[str, object] = {}
    if run.result == "skipped":
        totals = {"skips": past.skips + 1, "last_skip": run.at}
    elif run.result != "dry_run":
        totals = {"runs": past.runs + 1, "last_run": run.at}
    if run.result == "failed":
        totals |= {"failures": past.failures + 1, "last_failure": run.at}
    latest = {"result": run.result, "at": run.at, "code": run.code, "seconds": run.seconds}
    return msgspec.structs.replace(past, scope=entry.scope, entry=entry.name, **latest, **totals)


def take_run(tx: Writer, node: str, entry: Spooled) -> None:
    run = msgspec.convert(entry.data, Run)
    key = _prefix(node) + run.name
    history = advanced(tx.newest(key, RunHistory), run, entry)
    tx.append(history, entry.scope, key=key, actor=entry.actor)


def histories(reader: Reader | None, node: str, spooled_in: Home | None = None) -> list[RunHistory]:
    """Each routine's newest, by name. Given a home, runs that wait in its spool count too."""
    found: dict[str, RunHistory] = {}
    if reader:
        recorded = (
            reader.newest(_prefix(node) + n, RunHistory) for n in reader.keys(_prefix(node))
        )
        found = {history.name: history for history in recorded if history}
    for name, run, entry in _waiting(spooled_in) if spooled_in else ():
        before = found.get(run.name)
        if before is None or before.entry < name:  # else it was taken in just now
            found[run.name] = advanced(before, run, entry)
    return [found[name] for name in sorted(found)]


def skipped(
    reader: Reader | None, node: str, home: Home, scope: str, since: float
) -> dict[str, int]:
    """How many runs of each routine under the flag of `scope` were skipped since a time."""
    counts: dict[str, int] = {}
    for history in histories(reader, node, home):
        if scope in (GLOBAL, history.scope) and (history.last_skip or 0) >= since:
            counts[history.name] = _skips_since(reader, _prefix(node) + history.name, since)
    for name, run, _ in _waiting(home):
        if run.result == "skipped" and run.at >= since and run.name in counts:
            recorded = reader and reader.newest(_prefix(node) + run.name, RunHistory)
            counts[run.name] += not recorded or recorded.entry < name
    return counts


def _skips_since(reader: Reader | None, key: str, since: float) -> int:
    count, before = 0, None
    while reader and (page := reader.find(key=key, before=before, limit=500, newest_first=True)):
        for record in page:
            if (history := record.read(RunHistory)).at < since:
                return count
            count += history.result == "skipped"
        before = page[-1].seq
    return count


def _waiting(home: Home) -> Iterator[tuple[str, Run, Spooled]]:
    for name in runs.waiting(home):
        if entry := spool.read(home, name):
            with suppress(msgspec.ValidationError):
                yield name, msgspec.convert(entry.data, Run), entry


def _prefix(node: str) -> str:
    return f"routine:{node}:"


class Uncovered(msgspec.Struct, frozen=True):
    name: str
    status: str
    where: str


class AuditResult(Body, frozen=True):
    kind: ClassVar[str] = "audit"
    at: float
    guarded: int
    exempt: int
    gaps: tuple[Uncovered, ...]


class Tried(msgspec.Struct, frozen=True):
    name: str
    result: str
    ms: int | None = None


class DrillResult(Body, frozen=True):
    kind: ClassVar[str] = "drill"
    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int
    routines: tuple[Tried, ...] = ()


def recorded_coverage(reader: Reader, node: str) -> Coverage:
    """As the ledger knew it. An audit is recorded when its result changes, and dated then."""
    audit = reader.newest(f"audit:{node}", AuditResult)
    last = reader.newest(f"drill:{node}", DrillResult)
    drill = Drill(last.at, last.stopped, last.failed, last.exempt, last.untested) if last else None
    if audit is None:
        return Coverage(drill=drill)
    gaps = tuple(Gap(gap.name, gap.status, gap.where) for gap in audit.gaps)
    return Coverage(audit.at, audit.guarded, audit.exempt, gaps, drill)


class Intake(Body, frozen=True):
    """Names the spool's files that were taken in, in case the writer dies before deleting them."""

    kind: ClassVar[str] = "intake"
    files: tuple[str, ...]


def take_audit(tx: Writer, node: str, entry: Spooled) -> None:
    """Record an audit's result that waited in the spool."""
    audit = msgspec.convert(entry.data, AuditResult)
    tx.append(audit, entry.scope, key=f"audit:{node}", actor=entry.actor)


def take_drill(tx: Writer, node: str, entry: Spooled) -> None:
    """Record a drill's result that waited in the spool."""
    drill = msgspec.convert(entry.data, DrillResult)
    tx.append(drill, entry.scope, key=f"drill:{node}", actor=entry.actor)
