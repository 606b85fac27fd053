"""The lever as `pause`, `status` and the console all show it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.text import one_line
from killgate.engine.policy import applied_policy
from killgate.engine.records import holds, scope_totals
from killgate.engine.records import routines as records_routines
from killgate.engine.records.routines import RunHistory, recorded_coverage
from killgate.lever import coverage, flags, mirrors, policy_copy, processes, registry
from killgate.lever.flags import MAX_REASON, Hold, HoldKind
from killgate.store.reader import Reader

if TYPE_CHECKING:
    from killgate.lever.control import Sighting, State


class HoldView(Struct, frozen=True):
    id: str
    scope: str
    kind: HoldKind
    who: str
    reason: str
    since: float
    flag_gone: bool = False  # without a `resume`, so it stands on the ledger alone


class JobView(Struct, frozen=True):
    name: str
    pid: int | None
    scope: str | None
    state: "State"  # `running`: no pause is over it. `still_running`: one is
    why: str  # it is exempt, or still running
    started: float
    frozen_since: float | None = None
    processes: int = 1


class RoutineView(Struct, frozen=True):
    name: str
    scope: str | None
    exempt: str | None  # the reason
    result: str | None = None  # of its last start; None if there has been none
    at: float | None = None
    code: int | None = None
    runs: int = 0
    skips: int = 0
    failures: int = 0
    last_run: float | None = None
    last_skip: float | None = None
    last_failure: float | None = None


class GapView(Struct, frozen=True):
    name: str
    status: str
    where: str


class DrillView(Struct, frozen=True):
    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int


class MirrorView(Struct, frozen=True):
    path: str
    state: mirrors.State
    why: str


class LeverView(Struct, frozen=True):
    now: float
    live: bool  # in replay, wrapped jobs and mirrors are unknown, not absent
    holds: tuple[HoldView, ...] = ()
    jobs: tuple[JobView, ...] = ()
    routines: tuple[RoutineView, ...] = ()
    mirrors: tuple[MirrorView, ...] = ()
    audited_at: float | None = None  # None: no audit is known, so neither is what a pause misses
    guarded: int = 0
    not_covered: tuple[GapView, ...] = ()
    drill: DrillView | None = None

    @property
    def frozen(self) -> list[JobView]:
        return [job for job in self.jobs if job.state == "frozen"]

    @property
    def still_running(self) -> list[JobView]:
        return [job for job in self.jobs if job.state == "still_running"]

    @property
    def running(self) -> list[JobView]:
        return [job for job in self.jobs if job.state == "running"]

    @property
    def exempt(self) -> dict[str, str]:
        """The reasons by name, of exempt routines whether or not they run now."""
        reasons = {routine.name: routine.exempt for routine in self.routines if routine.exempt}
        return reasons | {job.name: job.why for job in self.jobs if job.state == "exempt"}


def lever_view(reader: Reader | None, home: Home, node: str, now: float, live: bool) -> LeverView:
    """With no reader, what the files know. In replay, only what the ledger knew."""
    if live:
        standing = holds.standing(reader, home) if reader else flags.all_holds(home)
        audit = coverage.read(home)
    else:
        standing = holds.recorded(reader) if reader else []
        audit = recorded_coverage(reader, node) if reader else coverage.Coverage()
    jobs = _jobs(home) if live else []
    return LeverView(
        now,
        live,
        tuple(hold_view(hold, live and not flags.is_set(home, hold.scope)) for hold in standing),
        (*jobs, *(_guard_blocks(reader, node, standing, live) if reader else ())),
        _routines(reader, home, node, live),
        tuple(map(mirror_view, mirrors.look(home) if live else ())),
        audit.audited_at,
        audit.guarded,
        tuple(GapView(*map(one_line, (g.name, g.status, g.where))) for g in audit.gaps),
        DrillView(*audit.drill) if audit.drill else None,
    )


def hold_view(hold: Hold, flag_gone: bool = False) -> HoldView:
    who, why = one_line(hold.who), one_line(hold.why, MAX_REASON)
    return HoldView(hold.id, hold.scope, hold.kind, who, why, hold.when, flag_gone)


def job_view(seen: "Sighting") -> JobView:
    job, since = seen.job, seen.frozen_since
    name, why, pid = one_line(job.name), one_line(seen.why), (*job.roots, job.wrapper)[0].pid
    return JobView(name, pid, job.scope, seen.state, why, job.started, since, seen.processes)


def mirror_view(mirror: mirrors.Mirror) -> MirrorView:
    return MirrorView(one_line(mirror.path), mirror.state, one_line(mirror.why))


def _jobs(home: Home) -> list[JobView]:
    if not (jobs := registry.running(home)):
        return []
    from killgate.lever import control

    return [job_view(seen) for seen in control.look_at(home, jobs)]


def _guard_blocks(reader: Reader, node: str, standing: list[Hold], live: bool) -> Iterator[JobView]:
    paused = {hold.scope for hold in standing}
    for scope, run in scope_totals.running(reader):
        if run.wrapped or run.node != node:
            continue
        name, pid = one_line(run.text, 80), run.process.pid
        seen = processes.look(pid) if live else None
        if live and not (seen and seen.process == run.process):
            continue
        if paused.isdisjoint((GLOBAL, scope)):
            yield JobView(name, pid, scope, "running", "", run.at)
        elif not (seen and seen.stopped):  # else it is frozen with the job that it is part of
            why = "a guard block, which is left to finish"
            yield JobView(name, pid, scope, "still_running", why, run.at)


def _routines(reader: Reader | None, home: Home, node: str, live: bool) -> tuple[RoutineView, ...]:
    found = records_routines.histories(reader, node, home if live else None)
    declared = _declared(reader, home, node, live)
    views = {name: RoutineView(one_line(name), *facts) for name, facts in declared.items()}
    for past in found:
        ran_in = None if past.scope == GLOBAL else past.scope
        views[past.name] = _routine_view(past, *declared.get(past.name, (ran_in, None)))
    return tuple(views[name] for name in sorted(views))


def _declared(
    reader: Reader | None, home: Home, node: str, live: bool
) -> dict[str, tuple[str | None, str | None]]:
    """Each routine's scope and exemption. Live, the lever's own copy is what counts."""
    if live:
        try:
            facts = [
                (name, r.scope, r.exempt) for name, r in policy_copy.read(home).routines.items()
            ]
        except KillgateError:
            return {}
    elif reader and reader.last(applied_policy.key(node)):
        routines = applied_policy.in_force(reader, node).policy.routines
        facts = [(name, r.scope, r.exempt) for name, r in routines.items()]
    else:
        return {}
    return {name: (scope, exempt and one_line(exempt)) for name, scope, exempt in facts}


def _routine_view(past: RunHistory, scope: str | None, exempt: str | None) -> RoutineView:
    latest, counts = (past.result, past.at, past.code), (past.runs, past.skips, past.failures)
    times = (past.last_run, past.last_skip, past.last_failure)
    return RoutineView(one_line(past.name), scope, exempt, *latest, *counts, *times)
