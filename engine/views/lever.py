"""Views of the lever: the holds, the jobs and routines that they stop, and what they miss."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.text import one_line
from killgate.engine.policy import applied_policy
from killgate.engine.policy.settings import RoutineConfig
from killgate.engine.records import holds, routines, scope_totals
from killgate.engine.records.routines import recorded_coverage
from killgate.lever import coverage, flags, mirrors, policy_copy, processes, registry, unwrapped
from killgate.lever.flags import MAX_REASON, Hold, HoldKind
from killgate.store.reader import Reader

if TYPE_CHECKING:
    from killgate.lever.job_status import JobStatus, State


class HoldView(Struct, frozen=True):
    """One reason why a scope is paused."""

    id: str
    scope: str
    kind: HoldKind
    who: str
    reason: str
    since: float
    flag_gone: bool = False  # its flag vanished with no `resume`, so only the ledger has it
    agent: str | None = None  # if it pauses one agent, and not a scope


class JobView(Struct, frozen=True):
    """A wrapped job or a guard block that is under way."""

    name: str
    pid: int | None
    scope: str | None
    state: "State"  # `still_running` if it runs although a pause is over it
    why: str  # why it is exempt, or why it is still running
    started: float
    frozen_since: float | None = None
    processes: int = 1
    frozen_by: float | None = None  # the latest time at which a finishing job is frozen
    holding: tuple[str, ...] = ()  # the locks and connections of a finishing or frozen job
    not_reached: tuple[str, ...] = ()  # its programs whose work a freeze cannot stop


class RoutineView(Struct, frozen=True):
    """A scheduled routine, with its last start and its totals."""

    name: str
    scope: str | None
    exempt: str | None  # why it is exempt from a pause, if it is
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
    """A scheduled job that a pause may not reach."""

    name: str
    status: str
    where: str


class DrillView(Struct, frozen=True):
    """How many jobs the last drill stopped, and how many it did not."""

    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int


class MirrorView(Struct, frozen=True):
    """A file elsewhere that a pause also writes, and whether it is there."""

    path: str
    state: mirrors.State
    why: str


class LeverView(Struct, frozen=True):
    """All that `pause`, `status` and the console show of the lever."""

    now: float
    live: bool  # in replay, wrapped jobs and mirrors are unknown, not absent
    holds: tuple[HoldView, ...] = ()
    jobs: tuple[JobView, ...] = ()
    routines: tuple[RoutineView, ...] = ()
    mirrors: tuple[MirrorView, ...] = ()
    audited_at: float | None = None  # if None, what a pause would miss is unknown
    guarded: int = 0
    not_covered: tuple[GapView, ...] = ()
    drill: DrillView | None = None

    @property
    def frozen(self) -> list[JobView]:
        """List the jobs that a pause has frozen."""
        return [job for job in self.jobs if job.state == "frozen"]

    @property
    def finishing(self) -> list[JobView]:
        """List the jobs that a pause has left a few seconds to finish what they have in flight."""
        return [job for job in self.jobs if job.state == "finishing"]

    @property
    def not_reached(self) -> list[JobView]:
        """List the paused jobs that have handed work to something that the pause cannot stop."""
        return [job for job in self.jobs if job.not_reached]

    @property
    def still_running(self) -> list[JobView]:
        """List the jobs that go on running although a pause is over them."""
        return [job for job in self.jobs if job.state == "still_running"]

    @property
    def running(self) -> list[JobView]:
        """List the running jobs that no pause is over."""
        return [job for job in self.jobs if job.state == "running"]

    @property
    def exempt(self) -> dict[str, str]:
        """Map each exempt routine or job, running or not, to the reason for its exemption."""
        reasons = {routine.name: routine.exempt for routine in self.routines if routine.exempt}
        return reasons | {job.name: job.why for job in self.jobs if job.state == "exempt"}


def lever_view(reader: Reader | None, home: Home, node: str, now: float, live: bool) -> LeverView:
    """Build the lever's view. It uses only the files with no reader, only the ledger in replay."""
    if live:
        standing = holds.standing(reader, home) if reader else flags.all_holds(home)
        audit = coverage.read(home)
    else:
        standing = holds.recorded(reader) if reader else []
        audit = recorded_coverage(reader, node) if reader else coverage.Coverage()
    jobs = _wrapped_jobs(home) if live else []
    if reader:
        jobs += _guard_blocks(reader, node, standing, live=live)
    return LeverView(
        now=now,
        live=live,
        holds=tuple(
            hold_view(hold, flag_gone=live and not flags.is_set(home, hold.scope))
            for hold in standing
        ),
        jobs=tuple(jobs),
        routines=_routine_views(reader, home, node, live=live),
        mirrors=tuple(map(mirror_view, mirrors.states(home))) if live else (),
        audited_at=audit.audited_at,
        guarded=audit.guarded,
        not_covered=tuple(
            GapView(one_line(gap.name), one_line(gap.status), one_line(gap.where))
            for gap in audit.gaps
        ),
        drill=DrillView(**audit.drill._asdict()) if audit.drill else None,
    )


def hold_view(hold: Hold, flag_gone: bool = False) -> HoldView:
    """Build the view of a hold."""
    return HoldView(
        id=hold.id,
        scope=hold.scope,
        kind=hold.kind,
        who=one_line(hold.who),
        reason=one_line(hold.why, MAX_REASON),
        since=hold.when,
        flag_gone=flag_gone,
        agent=agent_names.agent_of(hold.scope),
    )


def job_view(seen: "JobStatus") -> JobView:
    """Build the view of a wrapped job, from what its processes were seen to be doing."""
    job = seen.job
    return JobView(
        name=one_line(job.name),
        pid=job.pid,
        scope=job.scope,
        state=seen.state,
        why=one_line(seen.why),
        started=job.started,
        frozen_since=seen.frozen_since,
        processes=seen.processes,
        frozen_by=None if seen.seconds_left is None else time.time() + seen.seconds_left,
        holding=tuple(map(one_line, seen.holding)),
        not_reached=seen.not_reached,
    )


def mirror_view(mirror: mirrors.Mirror) -> MirrorView:
    """Build the view of a mirror."""
    return MirrorView(one_line(mirror.path), mirror.state, one_line(mirror.why))


def _wrapped_jobs(home: Home) -> list[JobView]:
    if not (registry.running(home) or unwrapped.running(home)):
        return []
    from killgate.lever import job_status

    return [job_view(seen) for seen in job_status.all_statuses(home)]


def _guard_blocks(
    reader: Reader, node: str, standing: list[Hold], *, live: bool
) -> Iterator[JobView]:
    """Yield the actions that run in-process under a `guard`, which a pause does not freeze."""
    paused = {hold.scope for hold in standing}
    for scope, run in scope_totals.running(reader):
        if run.wrapped or run.node != node:
            continue
        name, pid = one_line(run.text, 80), run.process.pid
        seen = processes.inspect(pid) if live else None
        if live and not (seen and seen.process == run.process):
            continue
        if paused.isdisjoint((GLOBAL, scope)):
            yield JobView(name, pid, scope, state="running", why="", started=run.at)
        elif not (seen and seen.stopped):  # else it is frozen with the job that it is part of
            why = "a guard block, which is left to finish"
            yield JobView(name, pid, scope, state="still_running", why=why, started=run.at)


def _routine_views(
    reader: Reader | None, home: Home, node: str, *, live: bool
) -> tuple[RoutineView, ...]:
    """List, by name, the routines that are declared and any others that have run."""
    views = _declared(reader, home, node, live=live)
    for history in routines.histories(reader, node, home if live else None):
        ran_in = None if history.scope == GLOBAL else history.scope
        view = views.get(history.name) or _routine_view(history.name, ran_in, exempt=None)
        views[history.name] = replace(
            view,
            result=history.result,
            at=history.at,
            code=history.code,
            runs=history.runs,
            skips=history.skips,
            failures=history.failures,
            last_run=history.last_run,
            last_skip=history.last_skip,
            last_failure=history.last_failure,
        )
    return tuple(views[name] for name in sorted(views))


def _declared(
    reader: Reader | None, home: Home, node: str, *, live: bool
) -> dict[str, RoutineView]:
    """Read the policy's routines. In the present, the lever's own copy of it is what counts."""
    declared: Mapping[str, policy_copy.RoutineSettings | RoutineConfig] = {}
    if live:
        with suppress(KillgateError):
            declared = policy_copy.read(home).routines
    elif reader and (applied := applied_policy.in_force_if_any(reader, node)):
        declared = applied.policy.routines
    return {
        name: _routine_view(name, routine.scope, routine.exempt)
        for name, routine in declared.items()
    }


def _routine_view(name: str, scope: str | None, exempt: str | None) -> RoutineView:
    return RoutineView(one_line(name), scope, one_line(exempt) if exempt else exempt)
