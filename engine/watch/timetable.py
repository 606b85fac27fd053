"""When each routine is expected to run, by its `every` or by the schedule that the audit found."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from killgate.core.durations import MINUTE, seconds
from killgate.core.home import Home
from killgate.engine.policy import applied_policy
from killgate.engine.policy.settings import RoutineConfig
from killgate.engine.records import routines
from killgate.engine.records.routines import Expected, RunHistory
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch import downtime
from killgate.engine.watch.downtime import Span
from killgate.lever import coverage, runs
from killgate.lever.coverage import Schedule
from killgate.store.writer import Writer

_CALENDAR_SLACK = 2 * MINUTE  # for the scheduler to start a run


def current(
    snapshot: Snapshot, home: Home, configs: Mapping[str, RoutineConfig]
) -> dict[str, Expected]:
    """Return what is expected of each routine, by name.

    A schedule that has left its scheduler is still expected, or a lost crontab would go unnoticed.
    """
    recorded = routines.expectations(snapshot.reader, snapshot.node)
    expected = {
        name: replace(known, schedules=(), every=None) if known.every else known
        for name, known in recorded.items()
    }
    for name, found in (_audited(home) | _declared(snapshot, configs)).items():
        known = recorded.get(name, Expected(name))
        if (known.schedules, known.every) == (found.schedules, found.every):
            expected[name] = known
        else:
            since = min(snapshot.now, max(found.since, known.forgotten_at))
            expected[name] = replace(found, since=since, forgotten_at=known.forgotten_at)
    return expected


def update(
    tx: Writer, snapshot: Snapshot, home: Home, configs: Mapping[str, RoutineConfig]
) -> dict[str, Expected]:
    """As `current`, and record what has changed."""
    recorded, expected = routines.expectations(tx, snapshot.node), current(snapshot, home, configs)
    for name, wanted in expected.items():
        if wanted != recorded.get(name):
            routines.expect(tx, snapshot.node, wanted)
    return expected


def next_run(expected: Expected, history: RunHistory, now: float) -> float | None:
    """Return when a routine should next start, if that can be told."""
    from killgate.audit.schedules import next_due

    return next_due(expected.schedules, now, last_run=_last_start(history) or None)


def missed(
    snapshot: Snapshot, home: Home, expected: Expected, history: RunHistory, scope: str | None
) -> float | None:
    """Return the time at which a routine was due and did not start, if there is one.

    A pause of `scope` excuses it. None stands for a routine that no pause applies to.
    """
    after = max(_last_start(history), expected.since)
    binding = [schedule for schedule in expected.schedules if not schedule.is_conditional]

    def overdue(lost: Sequence[Span]) -> list[float]:
        dues = ((_due(schedule, after, lost), _slack(schedule)) for schedule in binding)
        return [due for due, slack in dues if due is not None and due + slack < snapshot.now]

    if not overdue(()):  # as is usual, and then the ledger need not be searched
        return None
    last = snapshot.reader.last(routines.key(snapshot.node, history.name))
    lost = downtime.spans(snapshot, home, scope, after=last.seq if last else 0)
    return min(overdue(lost), default=None)


def _due(schedule: Schedule, after: float, lost: Sequence[Span]) -> float | None:
    """Return the first time at which a schedule was due and its scheduler could have kept it."""
    if schedule.kind == "interval":
        return downtime.later_by(after, float(schedule.expression), lost)
    due = _calendar_due(schedule, after, lost)
    if due is not None and schedule.kind == "cron" and schedule.zone:
        # Debian's cron and BusyBox's ignore CRON_TZ, and nothing says which cron reads the line.
        return max(due, _calendar_due(schedule._replace(zone=""), after, lost) or due)
    return due


def _calendar_due(schedule: Schedule, after: float, lost: Sequence[Span]) -> float | None:
    from killgate.audit.schedules import next_due  # its libraries are slow to import

    due = next_due([schedule], after)
    for start, end in lost:
        if due is not None and start - _slack(schedule) <= due <= end:
            due = next_due([schedule], end)
    return due


def _slack(schedule: Schedule) -> float:
    """Return how late a run may be before it counts as missed."""
    if schedule.kind != "interval":
        return _CALENDAR_SLACK + schedule.slack
    interval = float(schedule.expression)
    return max(min(interval, 5 * MINUTE), interval / 10) + schedule.slack


def _last_start(history: RunHistory) -> float:
    """Return when a routine was last heard from. A skipped run shows that it is being started."""
    return max(history.last_run or 0.0, history.last_skip or 0.0)


def _audited(home: Home) -> dict[str, Expected]:
    audited_at = max((source.at for source in coverage.sources(home).values()), default=0.0)
    schedules: dict[str, tuple[Schedule, ...]] = {}
    for routine in coverage.scheduled(home):
        if routine.schedules and runs.is_name(routine.name):
            joined = {*schedules.get(routine.name, ()), *routine.schedules}
            schedules[routine.name] = tuple(sorted(joined))
    return {name: Expected(name, found, since=audited_at) for name, found in schedules.items()}


def _declared(snapshot: Snapshot, configs: Mapping[str, RoutineConfig]) -> dict[str, Expected]:
    applied = snapshot.reader.last(applied_policy.key(snapshot.node))
    return {
        name: Expected(
            name=name,
            schedules=(Schedule("interval", str(seconds(config.every))),),
            every=config.every,
            since=applied.at if applied else snapshot.now,
        )
        for name, config in configs.items()
        if config.every and runs.is_name(name)
    }
