"""Guard a service with a drop-in, and leave its unit as it is."""

import os
from dataclasses import replace
from itertools import groupby

from killgate.audit import disk, edits, judging, quoting, secrecy, systemd, unit_folders
from killgate.audit.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.model import SYSTEM, Job, Step
from killgate.audit.scene import Lever
from killgate.core.home import GLOBAL

_NAME = "zz-killgate.conf"
_SANDBOXES = ("ProtectHome", "DynamicUser", "RootDirectory", "RootImage")
_HEADER = [
    "# Written by `killgate adopt`. It repeats the unit's commands: to change",
    "# one, delete this file, edit the unit, and adopt it again.",
]


def vet(adoptee: Adoptee) -> None:
    job = adoptee.finding.job
    sandboxes = [key for key in _SANDBOXES if systemd.is_on(job.settings.get(key, "no"))]
    sandboxes += ["ProtectSystem"] * (job.settings.get("ProtectSystem") == "strict")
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


def edit(adoptee: Adoptee, lever: Lever) -> Edit:
    job = adoptee.finding.job
    lines, shown, notes = ["[Service]"], ["[Service]"], []
    for setting, steps in groupby(job.steps, lambda step: step.setting):
        lines.append(f"{setting}=")
        shown.append(f"{setting}=")
        for step in steps:
            start = f"{setting}={step.prefix}{_guard(adoptee, step, lever)}"
            lines.append(start + step.raw)
            shown.append(start + secrecy.hidden(step.raw, job))
    notifies = job.settings.get("Type", "").startswith("notify")
    more = ["NotifyAccess=all"] * notifies
    # To exit without having said that it is ready is a failure.
    if job.restarts or (notifies and job.settings.get("Restart") == "on-failure"):
        # A paused start exits at once, and must not use up its tries
        more += ["RestartSec=10"] * ("RestartSec" not in job.settings)
        more += ["[Unit]", "StartLimitIntervalSec=0"]
        notes.append("If it starts during a pause, it tries again until you resume.")
    elif job.schedule == "service":
        notes.append("If it starts during a pause, it stays down until you start it again.")
    if job.overwrites:  # systemd opens that file before it starts any guard
        flags = [
            lever.home.flag(scope) for scope in dict.fromkeys([GLOBAL, adoptee.scope or GLOBAL])
        ]
        more += ["[Unit]", *(f"ConditionPathExists=!{flag}".replace("%", "%%") for flag in flags)]
    user = "" if job.source.path == SYSTEM or "/systemd/system" in job.source.path else " --user"
    again = ", then restart it" * (job.schedule == "service")
    notes.append(f"To take effect, run `systemctl{user} daemon-reload`{again}.")
    path = _drop_in(job)
    before = disk.text(path) if os.path.lexists(path) else None
    old = [secrecy.hidden(line, job) for line in (before or "").splitlines()]
    diff = edits.diff(path, [(1, old, [*_HEADER, *shown, *more])], new=before is None)
    after = "\n".join([*_HEADER, *lines, *more, ""])
    return Edit(job.source, path, [adoptee.finding.name], diff, before, after, tuple(notes))


def _guard(adoptee: Adoptee, step: Step, lever: Lever) -> str:
    alone = replace(adoptee.finding.job, steps=(step,), absent=(), overwrites="")
    if judging.judge(alone, lever).status == "guarded":
        return ""
    suffix = "" if step.setting == "ExecStart" else f".{step.setting.removeprefix('Exec').lower()}"
    return quoting.systemd_command(adoptee.guard_named(suffix)) + " "


def _drop_in(job: Job) -> str:
    """Drop-ins apply in the order of their names, and this one must come last."""
    last = os.path.basename(job.settings["drop-ins"].rpartition("\n")[2])
    name = max(_NAME, last if last.endswith("killgate.conf") else f"{last[:-5]}_killgate.conf")
    return f"{unit_folders.search_path(job.source)[0][0]}/{job.name}.service.d/{name}"
