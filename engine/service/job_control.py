"""The operator's say over one job or routine. `Operator` has checked who is asking."""

import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.text import did_you_mean, one_line
from killgate.engine.records import routines
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import interventions, relaunch, routine, runs, skips
from killgate.lever.relaunch import LaunchSpec
from killgate.lever.routine import RunRequest


class CatchUpPlan(NamedTuple):
    """The skipped routines that can be started now, and why each of the others cannot."""

    launches: list[LaunchSpec]
    obstacles: list[str]


def plan_catch_up(home: Home, names: Sequence[str]) -> CatchUpPlan:
    """Plan one run of each named routine, or of all that were skipped and have not run since."""
    plan, waiting = CatchUpPlan([], []), skips.waiting(home)
    for name in names or waiting:
        try:
            if name not in waiting:
                raise KillgateError(
                    f"{one_line(name, 80)} has no skipped run to catch up on. None is kept once "
                    "it has run again, or if a terminal or a governed program started it."
                )
            if routine.holds_over(home, RunRequest(name, None, waiting[name].scope)):
                raise KillgateError(f"{name} is still paused.")
            plan.launches.append(relaunch.plan(home, name))
        except KillgateError as error:
            plan.obstacles.append(str(error))
    return plan


def catch_up(home: Home, launch: LaunchSpec, *, detached: bool) -> int | None:
    """Start a skipped run, at most once. Returns its exit code, unless it is `detached`."""
    if not skips.forget(home, launch.name):
        raise KillgateError(f"{launch.name} has run meanwhile.")
    interventions.record(home, "catch_up", launch.name, launch.scope)
    return _start(home, launch, detached=detached)


def plan_run(home: Home, name: str) -> LaunchSpec:
    """Plan a run from the routine's skipped run or its `command`, or else from its scheduler."""
    from killgate.audit import survey

    try:
        return relaunch.plan(home, name)
    except KillgateError:
        if scheduled := survey.launch_of(home, name):
            return scheduled
        raise


def allow(home: Home, request: RunRequest) -> list[str]:
    """Record leave for one run during a pause, and return the ids of the holds that it covers."""
    allowed = interventions.hold_ids(routine.holds_over(home, request))
    if allowed:
        interventions.record(home, "force", request.name, request.scope)
    return allowed


def start_forced(home: Home, launch: LaunchSpec, *, detached: bool) -> int | None:
    """Start a routine, paused or not. Returns its exit code, unless it is `detached`."""
    allowed = allow(home, RunRequest(launch.name, launch.argv, launch.scope))
    token = interventions.issue_pass(home, launch.name, allowed)
    environment = launch.environment | {runs.PASS_VARIABLE: token}
    return _start(home, launch._replace(environment=environment), detached=detached)


def forget(workspace: Workspace, name: str) -> None:
    """Dismiss what is wrong with a routine, until it goes wrong again."""
    from killgate.engine.watch import routine_alarms

    with workspace.write() as tx:
        node = workspace.node
        known = {*routines.expectations(tx, node), *routine_alarms.sounding(tx, node)}
        known.update(history.name for history in routines.histories(tx, node))
        is_declared = name in workspace.policy(tx).routines
    if name not in known and is_declared:
        raise KillgateError(
            f"{one_line(name, 80)} has no runs or alarms to forget. To be rid of it, take its "
            "table out of killgate.toml, and run `killgate apply`."
        )
    if name not in known:
        hint = did_you_mean(name, known) or "`killgate routines` lists them."
        raise KillgateError(f"No routine is named {one_line(name, 80)}. {hint}")
    retire(workspace, [name])


def retire(workspace: Workspace, names: Collection[str]) -> None:
    """Clear these routines' alarms and skipped runs, and the schedules that they have lost."""
    from killgate.engine.watch import routine_alarms

    with workspace.write() as tx:
        for name in sorted(names):
            routine_alarms.forget(tx, workspace.node, name)
            tx.append(routines.Intervention("forget", name), GLOBAL)
    for name in names:
        skips.forget(workspace.home, name)


def _start(home: Home, launch: LaunchSpec, *, detached: bool) -> int | None:
    process = relaunch.start(home, launch, detached=detached)
    if not detached:
        return process.wait()
    threading.Thread(target=process.wait, daemon=True).start()
    return None
