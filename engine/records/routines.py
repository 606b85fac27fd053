"""What the ledger keeps of the lever's work: the runs of routines, audits and drills.

The lever needs no ledger, so it leaves these in the spool, and the next writer takes them in.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Struct

from killgate.core.home import GLOBAL, Home
from killgate.lever import runs, spool
from killgate.lever.coverage import Coverage, Drill, Gap, Schedule
from killgate.lever.runs import KIND, Cause, Result, Step
from killgate.lever.spool import Spooled
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer


class Run(Struct, frozen=True):
    """One run of a routine, as the spool has it."""

    name: Annotated[str, Meta(min_length=1, max_length=runs.MAX_NAME)]
    result: Result
    at: Annotated[float, Meta(ge=0, lt=1e11)]
    code: int | None = None
    seconds: float | None = None
    cause: Cause = ""

    def __post_init__(self) -> None:
        encoded = self.name.encode()  # a lone surrogate raises ValueError here
        if b"\n" in encoded or b"\0" in encoded:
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
    failing: bool = False  # a run that nobody watched has failed, and none has gone well since
    failure_code: int | None = None  # of that run
    failure_cause: Cause = ""


class Expected(Body, frozen=True):
    """When a routine should run, as of `since`. With no schedules, it is not expected."""

    kind: ClassVar[str] = "schedule"
    name: str
    schedules: tuple[Schedule, ...] = ()
    every: str | None = None  # if the policy says so, and not the audit
    since: float = 0.0
    forgotten_at: float = 0.0  # the operator dismissed its faults up to this time


class Intervention(Body, frozen=True):
    """The operator acted on one job or routine."""

    kind: ClassVar[str] = runs.STEP_KIND
    step: Step
    name: str
    pid: int | None = None


class Uncovered(msgspec.Struct, frozen=True):
    """A scheduled job that a pause would not stop."""

    name: str
    status: str
    where: str


class AuditResult(Body, frozen=True):
    """How many scheduled jobs a pause covers, and which it does not."""

    kind: ClassVar[str] = "audit"
    at: float
    guarded: int
    exempt: int
    gaps: tuple[Uncovered, ...]


class DrilledRoutine(msgspec.Struct, frozen=True):
    """How one routine fared in a drill."""

    name: str
    result: str
    ms: int | None = None


class DrillResult(Body, frozen=True):
    """How many routines a drill stopped, and how each fared."""

    kind: ClassVar[str] = "drill"
    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int
    routines: tuple[DrilledRoutine, ...] = ()


class Intake(Body, frozen=True):
    """Names the spool's files that were taken in, in case the writer dies before deleting them."""

    kind: ClassVar[str] = "intake"
    files: tuple[str, ...]


def with_run(before: RunHistory | None, run: Run, entry: Spooled) -> RunHistory:
    """Return a routine's history after one more run."""
    past = before or RunHistory(run.name, entry.scope)
    totals: dict[str, object] = {}
    if run.result == "skipped":
        totals = {"skips": past.skips + 1, "last_skip": run.at}
    elif run.result != "dry_run":
        totals = {"runs": past.runs + 1, "last_run": run.at}
    if run.result == "failed":
        totals |= {"failures": past.failures + 1, "last_failure": run.at}
    if run.result == "failed" and run.cause != "terminal":
        totals |= {"failing": True, "failure_code": run.code, "failure_cause": run.cause}
    elif run.result == "ran":
        totals |= {"failing": False}
    latest = {"result": run.result, "at": run.at, "code": run.code, "seconds": run.seconds}
    return msgspec.structs.replace(past, scope=entry.scope, entry=entry.name, **latest, **totals)


def take_run(tx: Writer, node: str, entry: Spooled) -> None:
    """Record a run that waited in the spool."""
    run = msgspec.convert(entry.data, Run)
    history = with_run(tx.newest(key(node, run.name), RunHistory), run, entry)
    tx.append(history, entry.scope, key=key(node, run.name), actor=entry.actor)


def take_intervention(tx: Writer, node: str, entry: Spooled) -> None:
    """Record a step of the operator's that waited in the spool."""
    tx.append(msgspec.convert(entry.data, Intervention), entry.scope, actor=entry.actor)


def expectations(reader: Reader, node: str) -> dict[str, Expected]:
    """Return what is on record of when each routine should run, by name."""
    prefix = f"schedule:{node}:"
    recorded = (reader.newest(prefix + name, Expected) for name in reader.keys(prefix))
    return {expected.name: expected for expected in recorded if expected}


def expect(tx: Writer, node: str, expected: Expected) -> None:
    """Record when a routine should run."""
    tx.append(expected, GLOBAL, key=f"schedule:{node}:{expected.name}", actor="killgate")


def recent(
    reader: Reader, node: str, spooled_in: Home | None, count: int
) -> dict[str, list[RunHistory]]:
    """Return each routine's last `count` runs and skips, the oldest first."""
    found: dict[str, list[RunHistory]] = {}
    for name in reader.keys(key(node, "")):
        records = reader.find(key=key(node, name), limit=count, newest_first=True)
        found[name] = [record.read(RunHistory) for record in reversed(records)]
    for file_name, run, entry in _waiting(spooled_in) if spooled_in else ():
        earlier = found.setdefault(run.name, [])
        if not earlier or earlier[-1].entry < file_name:  # else it was taken in just now
            earlier.append(with_run(earlier[-1] if earlier else None, run, entry))
    return {name: listed[-count:] for name, listed in found.items()}


def key(node: str, name: str) -> str:
    """Return the key of one routine's runs on one host."""
    return f"routine:{node}:{name}"


def ending(code: int | None) -> str:
    """Put a run's exit code, or minus the signal that ended it, into words."""
    return f"signal {-code}" if code and code < 0 else f"exit {code}"


def command(words: str, name: str) -> str:
    """Return a killgate command about one routine, ready to be pasted."""
    return f"killgate {words} {shlex.quote(name)}"


def histories(reader: Reader | None, node: str, spooled_in: Home | None = None) -> list[RunHistory]:
    """Return each routine's newest history, by name. Given a home, its spool counts too."""
    newest: dict[str, RunHistory] = {}
    if reader:
        recorded = (reader.newest(key(node, n), RunHistory) for n in reader.keys(key(node, "")))
        newest = {history.name: history for history in recorded if history}
    for name, run, entry in _waiting(spooled_in) if spooled_in else ():
        before = newest.get(run.name)
        if before is None or before.entry < name:  # else it was taken in just now
            newest[run.name] = with_run(before, run, entry)
    return [newest[name] for name in sorted(newest)]


def skipped(
    reader: Reader | None, node: str, home: Home, scope: str, since: float
) -> dict[str, int]:
    """Count the runs of each routine that a hold on `scope` has skipped since a time."""
    counts: dict[str, int] = {}
    for history in histories(reader, node, home):
        if scope in (GLOBAL, history.scope) and (history.last_skip or 0) >= since:
            its_key = key(node, history.name)
            counts[history.name] = _skips_since(reader, its_key, since) if reader else 0
    for name, run, _ in _waiting(home):
        if run.result == "skipped" and run.at >= since and run.name in counts:
            recorded = reader and reader.newest(key(node, run.name), RunHistory)
            if not recorded or recorded.entry < name:  # else it was taken in just now
                counts[run.name] += 1
    return counts


def recorded_coverage(reader: Reader, node: str) -> Coverage:
    """Return the last audit and drill on the ledger.

    An audit is recorded only when its result changes, so its time is that of the change.
    """
    audit = reader.newest(f"audit:{node}", AuditResult)
    last = reader.newest(f"drill:{node}", DrillResult)
    drill = None
    if last:
        drill = Drill(
            at=last.at,
            stopped=last.stopped,
            failed=last.failed,
            exempt=last.exempt,
            untested=last.untested,
        )
    if audit is None:
        return Coverage(drill=drill)
    gaps = tuple(Gap(gap.name, gap.status, gap.where) for gap in audit.gaps)
    return Coverage(audit.at, audit.guarded, audit.exempt, gaps, drill)


def take_audit(tx: Writer, node: str, entry: Spooled) -> None:
    """Record an audit's result that waited in the spool."""
    audit = msgspec.convert(entry.data, AuditResult)
    tx.append(audit, entry.scope, key=f"audit:{node}", actor=entry.actor)


def take_drill(tx: Writer, node: str, entry: Spooled) -> None:
    """Record a drill's result that waited in the spool."""
    drill = msgspec.convert(entry.data, DrillResult)
    tx.append(drill, entry.scope, key=f"drill:{node}", actor=entry.actor)


def _skips_since(reader: Reader, its_key: str, since: float) -> int:
    histories = (record.read(RunHistory) for record in reader.scan_back(key=its_key))
    recent = takewhile(lambda history: history.at >= since, histories)
    return sum(history.result == "skipped" for history in recent)


def _waiting(home: Home) -> Iterator[tuple[str, Run, Spooled]]:
    for name in runs.waiting(home):
        if entry := spool.read(home, name):
            with suppress(msgspec.ValidationError):
                yield name, msgspec.convert(entry.data, Run), entry
