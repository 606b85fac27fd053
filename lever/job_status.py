"""See what each job is really doing, which may differ from what a pause asked of it."""

import os
from collections.abc import Collection
from functools import partial
from typing import Literal, NamedTuple

from killgate.core.home import Home
from killgate.lever import control, grace, holdings, registry, trees, unwrapped
from killgate.lever.processes import ProcessInfo
from killgate.lever.registry import RunningJob

State = Literal["running", "finishing", "frozen", "still_running", "exempt"]
# Programs that have a daemon or another machine do the work, where no signal of ours arrives.
_HANDING_OFF = frozenset(
    {"docker", "docker-compose", "podman", "podman-remote", "nerdctl", "ctr", "crictl"}
    | {"kubectl", "oc", "lxc", "incus", "machinectl", "systemd-run", "systemctl", "launchctl"}
    | {"ssh", "autossh", "dbclient", "mosh-client", "rsh", "srun"}
)
_INTERPRETERS = ("sh", "bash", "dash", "zsh", "python", "python3", "perl")


class JobStatus(NamedTuple):
    """The state that a job was seen in."""

    job: RunningJob
    state: State
    processes: int
    why: str = ""  # the reason for `exempt` or `still_running`
    frozen_since: float | None = None
    seconds_left: float | None = None  # until a finishing job is frozen
    holding: tuple[str, ...] = ()  # the locks and connections of a finishing or frozen job
    not_reached: tuple[str, ...] = ()  # its programs whose work goes on elsewhere in a pause


def all_statuses(home: Home) -> list[JobStatus]:
    """Return the state of every job that runs under this home, with a wrapper or without."""
    jobs, checked = registry.running(home), unwrapped.running(home)
    if not (jobs or checked):
        return []
    table = trees.ProcessTable()
    if checked:
        wrapped = {info.process for info in table.members(jobs)}
        jobs += [job for job in checked if job.wrapper not in wrapped]
    return statuses_of(home, jobs, table)


def statuses_of(
    home: Home, jobs: Collection[RunningJob], table: trees.ProcessTable
) -> list[JobStatus]:
    """Return the state of each of these jobs that still has a process."""
    inspector, sightings = holdings.Inspector(home), []
    for job in jobs:
        members = table.members([job])
        if not members:
            continue
        seen = _sighting(home, job, members)
        if seen.state in ("finishing", "frozen"):
            pids = [info.process.pid for info in members]
            programs = {_program(table.command_line(pid)) for pid in pids}
            seen = seen._replace(
                holding=holdings.in_words(inspector.held_by(job, pids)),
                not_reached=tuple(sorted(programs & _HANDING_OFF)),
            )
        sightings.append(seen)
    return sightings


def _sighting(home: Home, job: RunningJob, members: list[ProcessInfo]) -> JobStatus:
    seen = partial(JobStatus, job=job, processes=len(members))
    unstopped = sum(not info.stopped for info in members)
    held_since = [hold.when for hold in control.holds_over(home, job)]
    marked_at = registry.marked_at(home, job, "frozen")
    starts = [*held_since, marked_at] if marked_at else held_since
    if starts and not unstopped and job.is_wrapped:
        return seen(state="frozen", frozen_since=min(starts))
    if job.exempt:
        return seen(state="exempt", why=job.exempt)
    if not held_since:
        return seen(state="running")
    action, allowance = control.required_action(home, job), grace.allowance(home, job)
    if not job.is_wrapped:
        why = "it checked only at its start, and has no wrapper to freeze it"
    elif control.is_ending(home, job) or action == "end":
        why = "told to end, and not yet gone"
    elif job.on_pause == "finish":
        why = "left to finish"
    elif action == "finish":
        why = "the operator lets it run"
    elif allowance and allowance.seconds_left and not marked_at:
        return seen(state="finishing", seconds_left=allowance.seconds_left)
    else:
        why = f"{unstopped} of {len(members)} processes not seen stopped"
    return seen(state="still_running", why=why)


def _program(words: list[str]) -> str:
    """Name the program of a command line. For a script, that is the script."""
    first, second, *_ = [*map(os.path.basename, words[:2]), "", ""]
    return second if first in _INTERPRETERS else first
