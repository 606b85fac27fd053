"""What the last audit and drill found, kept in a file so that `pause` can tell with no ledger."""

import json
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.locks import Lock
from killgate.lever import spool

_TIMEOUT = 10.0


class Gap(NamedTuple):
    """A scheduled job that a pause may not reach."""

    name: str
    status: str
    where: str  # file:line


class Drill(NamedTuple):
    """How many jobs had each result in a drill."""

    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int


class Coverage(NamedTuple):
    """What a pause reaches, summed over all audited sources."""

    audited_at: float | None = None  # None: never, so nothing is known
    guarded: int = 0
    exempt: int = 0
    gaps: tuple[Gap, ...] = ()
    drill: Drill | None = None


Row = tuple[str, str, str]  # any job's name, status and place


class Schedule(NamedTuple):
    """When any scheduler starts a job. `audit.schedules` turns it into times."""

    kind: Literal["cron", "calendar", "interval"]
    # cron: five fields, or six with seconds first. calendar: as OnCalendar=. interval: seconds.
    expression: str
    zone: str = ""  # such as Europe/Oslo; empty for the machine's own
    slack: float = 0  # seconds by which the scheduler may start it late on purpose
    from_end: bool = False  # an interval that counts from the end of a run, not from its start
    is_conditional: bool = False  # the job tests something first, and may rightly not run


class ScheduledRoutine(NamedTuple):
    """A routine that one scheduled job runs. With no schedules, it is not started by the clock."""

    name: str
    where: str  # file:line
    schedules: tuple[Schedule, ...]


class AuditedSource(NamedTuple):
    """One source's jobs."""

    at: float
    named: bool  # by the operator, so later audits come back to it
    rows: list[Row]
    routines: tuple[ScheduledRoutine, ...] = ()


def read(home: Home) -> Coverage:
    """The last results. A missing or damaged file reads as never audited."""
    return _summed(*_load(home))


def sources(home: Home) -> dict[str, AuditedSource]:
    """What is known of each source, by its key."""
    return _load(home)[0]


def scheduled(home: Home) -> list[ScheduledRoutine]:
    """The routines that audited jobs run. One that several jobs run is listed once for each."""
    audits = sorted(sources(home).values(), key=lambda audited: audited.at)
    newest = {(r.name, r.where): r for audited in audits for r in audited.routines}
    return list(newest.values())


def note_audit(
    home: Home, found: Mapping[str, AuditedSource], forget: Collection[str] = ()
) -> Coverage:
    """Replace what is known of these sources, and keep the rest."""
    with _locked(home):
        known, drill = _load(home)
        before = _summed(known, drill)
        known = {key: entry for key, entry in {**known, **found}.items() if key not in forget}
        _save(home, known, drill)
        after = _summed(known, drill)
        result = {"guarded": after.guarded, "exempt": after.exempt}
        first = before.audited_at is None and after.audited_at is not None
        if first or after._replace(audited_at=before.audited_at) != before:
            gaps = [gap._asdict() for gap in after.gaps]
            spool.put(home, "audit", GLOBAL, {**result, "gaps": gaps})
    return after


def note_drill(home: Home, drill: Drill, routines: Collection[Mapping[str, object]] = ()) -> None:
    """Save a drill's result, and spool its record."""
    with _locked(home):
        _save(home, sources(home), drill)
        spool.put(home, "drill", GLOBAL, {**drill._asdict(), "routines": list(routines)})


def _summed(known: Mapping[str, AuditedSource], drill: Drill | None) -> Coverage:
    """A job that two sources share counts once, as last seen. The age is the oldest source's."""
    audits = sorted(known.values(), key=lambda audited: audited.at)
    jobs = {(where, name): status for audited in audits for name, status, where in audited.rows}
    statuses = list(jobs.values())
    gaps = (
        Gap(name, status, where)
        for (where, name), status in sorted(jobs.items())
        if status not in ("guarded", "exempt")
    )
    oldest = audits[0].at if audits else None
    return Coverage(oldest, statuses.count("guarded"), statuses.count("exempt"), tuple(gaps), drill)


def _load(home: Home) -> tuple[dict[str, AuditedSource], Drill | None]:
    try:
        kept = json.loads((home.path / "coverage.json").read_bytes())
        known = {key: _source(*fields) for key, fields in kept["sources"].items()}
        drill = kept["drill"]
        return known, Drill(float(drill[0]), *map(int, drill[1:])) if drill else None
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return {}, None


def _source(at: float, named: bool, rows: list[Row], routines: Any = ()) -> AuditedSource:
    return AuditedSource(
        at=min(float(at), time.time()),
        named=bool(named),
        rows=[(str(name), str(status), str(where)) for name, status, where in rows],
        routines=tuple(
            ScheduledRoutine(str(name), str(where), tuple(Schedule(*each) for each in schedules))
            for name, where, schedules in routines
        ),
    )


def _save(home: Home, known: Mapping[str, AuditedSource], drill: Drill | None) -> None:
    content = json.dumps({"sources": known, "drill": drill})
    files.replace(home.path / "coverage.json", content.encode())


@contextmanager
def _locked(home: Home) -> Iterator[None]:
    with Lock(home.path / "coverage.lock", _TIMEOUT) as held:
        if not held:
            raise KillgateError("Another audit is saving its result. Try again.")
        yield
