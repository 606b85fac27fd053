"""Guards a systemd service with a drop-in, and leaves its unit as it is."""

import os
from dataclasses import replace
from itertools import groupby

from killgate.audit import disk, masking, quoting
from killgate.audit.adopt import edits
from killgate.audit.adopt.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.analysis import status
from killgate.audit.analysis.context import HomeFlags
from killgate.audit.model import JobStep, ScheduledJob
from killgate.audit.schedulers import systemd, systemd_units
from killgate.core.home import GLOBAL

_NAME = f"zz-{systemd.DROP_IN_ENDING}"
_SANDBOXES = ("ProtectHome", "DynamicUser", "RootDirectory", "RootImage")
_HEADER = [
    "# Written by `killgate adopt`. It repeats the unit's commands: to change",
    "# one, delete this file, edit the unit, and adopt it again.",
]


def edit(adoptee: Adoptee, flags: HomeFlags) -> Edit:
    """The drop-in that repeats each of the service's commands inside a guard."""
    adoptee = adoptee._replace(job=adoptee.job.before_adoption or adoptee.job)
    job = adoptee.job
    _refuse_if_a_wrapper_breaks(job)
    lines, shown = [*_HEADER, "[Service]"], [*_HEADER, "[Service]"]
    for setting, steps in groupby(job.steps, lambda step: step.setting):
        lines.append(f"{setting}=")
        shown.append(f"{setting}=")
        for step in steps:
            start = f"{setting}={step.prefix}{_guard(adoptee, step, flags)}"
            lines.append(start + step.raw)
            shown.append(start + masking.masked(step.raw, job))
    more, notes = _more_settings(adoptee)
    reload = "daemon-reload" if systemd.is_system(job.source) else "--user daemon-reload"
    then = ", then restart it" if job.schedule == "service" else ""
    notes.append(f"To take effect, run `systemctl {reload}`{then}.")
    path = _path(job)
    before = disk.text(path) if os.path.lexists(path) else None
    old = [masking.masked(line, job) for line in (before or "").splitlines()]
    return Edit(
        source=job.source,
        file=path,
        names=[adoptee.name],
        shown=edits.diff(path, [(1, old, shown + more)], new=before is None),
        before=before,
        after="\n".join([*lines, *more, ""]),
        notes=tuple(notes),
    )


def _refuse_if_a_wrapper_breaks(job: ScheduledJob) -> None:
    sandboxes = [key for key in _SANDBOXES if systemd.is_on(job.settings.get(key, "no"))]
    if job.settings.get("ProtectSystem") == "strict":
        sandboxes.append("ProtectSystem")
    if sandboxes:
        raise CannotAdoptError(f"Its {sandboxes[0]}= would keep killgate from using the home.")
    if job.settings.get("Type") == "forking" or "Sockets" in job.settings:
        raise CannotAdoptError(
            "It forks away or is handed a socket, so a wrapper would not hold it. "
            "Have it ask a reader as it works."
        )
    if systemd.is_on(job.settings.get("WatchdogSec") or "0"):
        raise CannotAdoptError(
            "Its watchdog would not hear it through a wrapper. Have it ask a reader as it works."
        )
    if any(mark in step.prefix for step in job.steps for mark in "@|:"):
        raise CannotAdoptError("A wrapper cannot keep the `@`, `|` or `:` before its program.")


def _guard(adoptee: Adoptee, step: JobStep, flags: HomeFlags) -> str:
    """What goes before one command, unless killgate starts that command already."""
    job = adoptee.job
    alone = status.assess(replace(job, steps=(step,), blocking_files=(), overwrites=""), flags)
    if alone.status == "guarded" and alone.can_freeze:
        return ""
    options = []
    if step.setting == "ExecStart" and adoptee.retry_code():
        options += ["--skip-code", adoptee.retry_code()]
    suffix = "" if step.setting == "ExecStart" else f".{step.setting.removeprefix('Exec').lower()}"
    return quoting.systemd_command(adoptee.guard(options, suffix=suffix)) + " "


def _more_settings(adoptee: Adoptee) -> tuple[list[str], list[str]]:
    """The lines that follow the commands, and notes about them."""
    job, retry_code = adoptee.job, adoptee.retry_code()
    lines, notes = [], []
    if job.settings.get("Type", "").startswith("notify"):
        lines.append("NotifyAccess=all")
    if retry_code and job.settings.get("Type") != "oneshot":
        lines.append(f"RestartForceExitStatus={retry_code}")
    if job.restarts or retry_code:  # a start during a pause exits at once, and is tried again
        if "RestartSec" not in job.settings:
            lines.append("RestartSec=10")
        lines += ["[Unit]", "StartLimitIntervalSec=0"]
        notes.append("If it starts during a pause, it tries again until you resume.")
    elif job.schedule == "service":
        notes.append("If it starts during a pause, it stays down until you start it again.")
    if job.overwrites:  # systemd opens that file before it starts any guard
        lines.append("[Unit]")
        for scope in dict.fromkeys([GLOBAL, adoptee.scope or GLOBAL]):
            lines.append(f"ConditionPathExists=!{adoptee.home.flag(scope)}".replace("%", "%%"))
    return lines, notes


def _path(job: ScheduledJob) -> str:
    """Drop-ins apply in the order of their names, so this one is named to come last."""
    last = os.path.basename(job.drop_ins[-1]) if job.drop_ins else ""
    if not last.endswith(systemd.DROP_IN_ENDING):
        last = f"{last.removesuffix('.conf')}_{systemd.DROP_IN_ENDING}"
    return f"{systemd_units.drop_in_folder(job.source)}/{job.name}.service.d/{max(_NAME, last)}"
