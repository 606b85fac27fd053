"""The operator's say over one job or routine. `Operator` has checked who is asking."""

import subprocess
import threading
from collections.abc import Sequence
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
                raise KillgateError(f"{one_line(name, 80)} has no skipped run to catch up on.")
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
    process = relaunch.start(home, launch, detached=detached)
    if not detached:
        return process.wait()
    _reap_later(process)
    return None


def allow(home: Home, request: RunRequest) -> list[str]:
    """Record leave for one run during a pause, and return the ids of the holds that it covers."""
    allowed = interventions.hold_ids(routine.holds_over(home, request))
    if allowed:
        interventions.record(home, "force", request.name, request.scope)
    return allowed


def start_forced(home: Home, launch: LaunchSpec) -> None:
    """Start a routine as a process of its own, paused or not."""
    allowed = allow(home, RunRequest(launch.name, launch.argv, launch.scope))
    token = interventions.issue_pass(home, launch.name, allowed)
    environment = launch.environment | {runs.PASS_VARIABLE: token}
    _reap_later(relaunch.start(home, launch._replace(environment=environment), detached=True))


def forget(workspace: Workspace, name: str) -> None:
    """Dismiss what is wrong with a routine, until it goes wrong again."""
    from killgate.engine.watch import routine_alarms

    with workspace.write() as tx:
        node = workspace.node
        known = {*routines.expectations(tx, node), *routine_alarms.sounding(tx, node)}
        known.update(history.name for history in routines.histories(tx, node))
        if name not in known:
            hint = did_you_mean(name, known) or "`killgate routines` lists them."
            raise KillgateError(f"No routine is named {one_line(name, 80)}. {hint}")
        routine_alarms.forget(tx, node, name)
        tx.append(routines.Intervention("forget", name), GLOBAL)
    skips.forget(workspace.home, name)


def _reap_later(process: "subprocess.Popen[bytes]") -> None:
    threading.Thread(target=process.wait, daemon=True).start()
