"""The view of the routines: when each runs, how its runs went, and what is wrong with it."""

from collections.abc import Iterable

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import ago, one_line, plain, span
from killgate.engine.policy import applied_policy
from killgate.engine.policy.settings import RoutineConfig
from killgate.engine.records import routines
from killgate.engine.records.routines import Expected, RunHistory
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch import routine_alarms, timetable
from killgate.engine.watch.routine_alarms import Fault
from killgate.lever import failures, skips
from killgate.lever.coverage import Schedule

_RECENT = 30  # runs


class RunView(Struct, frozen=True):
    """One run of a routine."""

    result: str
    at: float
    code: int | None
    seconds: float | None

    def text(self, now: float) -> str:
        """Say how it went, and when."""
        how = f" ({routines.ending(self.code)})" if self.result == "failed" else ""
        return f"{self.result.replace('_', ' ')}{how} {ago(now - self.at)}"


class RoutineDetail(Struct, frozen=True):
    """One routine, with its schedule and its recent runs."""

    name: str
    scope: str | None
    exempt: str | None
    schedule: str  # empty if none is known
    next_run: float | None
    timeout: str | None
    faults: tuple[Fault, ...]  # those whose alarms sound
    recent: tuple[RunView, ...]  # the oldest first
    runs: int
    skips: int
    failures: int
    last_failure: float | None
    output: str  # the end of its last failure's; unknown in replay
    can_catch_up: bool  # a pause skipped it, and it has not run since

    @property
    def last(self) -> RunView | None:
        """Its newest run or skip."""
        return self.recent[-1] if self.recent else None


def routine_details(snapshot: Snapshot, running: Iterable[str] = ()) -> tuple[RoutineDetail, ...]:
    """List this host's routines by name: declared, scheduled, `running` or with a history."""
    reader, node, home = snapshot.reader, snapshot.node, snapshot.home
    applied = applied_policy.in_force_if_any(reader, node)
    configs = applied.policy.routines if applied else {}
    expected = (
        timetable.current(snapshot, home, configs) if home else routines.expectations(reader, node)
    )
    histories = {history.name: history for history in routines.histories(reader, node, home)}
    recent = routines.recent(reader, node, home, _RECENT)
    faults, skipped = routine_alarms.sounding(reader, node), skips.waiting(home) if home else {}
    details = []
    scheduled = (name for name in expected if expected[name].schedules)
    for name in sorted({*configs, *histories, *scheduled, *running}):
        config, wanted = configs.get(name, RoutineConfig()), expected.get(name, Expected(name))
        history = histories.get(name, RunHistory(name, GLOBAL))
        detail = RoutineDetail(
            name=one_line(name),
            scope=config.scope or (None if history.scope == GLOBAL else history.scope),
            exempt=config.exempt and one_line(config.exempt),
            schedule=one_line("; ".join(map(_schedule_text, wanted.schedules))),
            next_run=timetable.next_run(wanted, history, snapshot.now),
            timeout=config.timeout,
            faults=tuple(faults.get(name, ())),
            recent=tuple(
                RunView(run.result, run.at, run.code, run.seconds) for run in recent.get(name, ())
            ),
            runs=history.runs,
            skips=history.skips,
            failures=history.failures,
            last_failure=history.last_failure,
            output=plain(failures.output(home, name)) if home and history.failures else "",
            can_catch_up=name in skipped,
        )
        details.append(detail)
    return tuple(details)


def _schedule_text(schedule: Schedule) -> str:
    condition = " (conditional)" if schedule.is_conditional else ""
    if schedule.kind == "interval":
        return f"every {span(float(schedule.expression))}{condition}"
    return f"{schedule.expression} {schedule.zone}".strip() + condition
