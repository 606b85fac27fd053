"""Plans the edits that would guard the gaps, and says which jobs are better left alone."""

import json
import re
import shlex
from collections.abc import Collection
from typing import NamedTuple

from killgate.audit import disk, masking
from killgate.audit.adopt import cron_lines, drop_ins, patches
from killgate.audit.adopt.edits import Adoptee, CannotAdoptError, Edit, would_lose_exemption
from killgate.audit.analysis.context import HomeFlags
from killgate.audit.model import UNKNOWN, AuditedJob
from killgate.audit.survey import routine_name
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import MASK

# What should not stop for an incident, and the reason to suggest.
_PRECIOUS = {
    "a backup": (
        r"backup|\b(restic|borg|borgmatic|rsnapshot|duplicity|kopia|tarsnap|mysqldump|mongodump"
        r"|pg_dump|pg_dumpall|mariadb-dump|pgbackrest|sanoid|syncoid|btrbk|snapper)(?![a-z])",
        "an incident needs a recovery point",
    ),
    "a certificate renewal": (
        r"certbot|letsencrypt|dehydrated|\bacme(\.sh|-client|tool)|\blego\b"
        r"|(cert|ssl|tls)[a-z]{0,8}[-_ ]?renew|renew[a-z]{0,3}[-_ ]?(cert|ssl|tls)",
        "a certificate must not expire during a pause",
    ),
}


class LeftAlone(NamedTuple):
    """A job that is not adopted, and why."""

    name: str
    where: str
    reason: str
    exemption: str = ""  # for killgate.toml


class AdoptionPlan(NamedTuple):
    """What `adopt` would do."""

    edits: list[Edit]
    left: list[LeftAlone]


def make(
    home: Home,
    findings: list[AuditedJob],
    names: Collection[str] = (),
    *,
    scope: str | None = None,
    quiet: bool = False,
) -> AdoptionPlan:
    """The plan for every gap, or for the jobs in `names`, even ones that would be left alone."""
    missing = set(names) - {finding.name for finding in findings}
    if missing:
        raise KillgateError(f"There is no job named {min(missing)}. `killgate audit` lists them.")
    flags = HomeFlags(home)
    tables: dict[str, list[Adoptee]] = {}  # the cron jobs, by file
    edits, left = [], []
    for finding in findings:
        name, job, assessment = finding
        is_chosen = name in names and _gains(finding) if names else finding.is_gap
        if not is_chosen:
            continue
        spared = None if names else _spared(finding)
        if spared:
            left.append(spared)
            continue
        adoptee = Adoptee(*finding, home=home, scope=scope or assessment.scope, quiet=quiet)
        try:
            _vet(finding, flags)
            if job.source.kind == "systemd":
                edits.append(drop_ins.edit(adoptee, flags))
            elif job.source.kind == "launchd":
                edits.append(patches.for_launchd(adoptee))
            elif job.source.kind == "pm2":
                edits.append(patches.for_pm2(adoptee))
            else:
                cron_lines.vet(adoptee, flags)
                tables.setdefault(job.place.file, []).append(adoptee)
        except CannotAdoptError as error:
            left.append(LeftAlone(name, str(job.place), str(error)))
    edits = [*(cron_lines.edit(adoptees, flags) for adoptees in tables.values()), *edits]
    changes = [edit for edit in edits if edit.after is None or edit.after != edit.before]
    others = {finding.name for finding in findings if not disk.is_me(finding.job.user)}
    return AdoptionPlan([_with_warnings(edit, others) for edit in changes], left)


def _gains(finding: AuditedJob) -> bool:
    """Whether adopting it closes a gap, has it watched or frozen, or renews its drop-in."""
    _, job, assessment = finding
    if assessment.status == "guarded":
        return not assessment.can_freeze or job.before_adoption is not None
    return finding.is_gap or assessment.is_unwatched


def _vet(finding: AuditedJob, flags: HomeFlags) -> None:
    """Refuses a job that a wrapper would break, even one that was named."""
    if finding.job.unreadable:
        raise CannotAdoptError(finding.job.unreadable)
    if finding.assessment.obeys_other_home:
        raise CannotAdoptError("It is guarded for another home. Point that guard at this one.")
    if finding.assessment.is_unwatched:
        _vet_exempt(finding, flags)
    elif finding.assessment.has_exempt_part or finding.assessment.runs_killgate:
        raise CannotAdoptError(
            "Part of it must run during a pause. Make the rest a job of its own."
        )


def _vet_exempt(finding: AuditedJob, flags: HomeFlags) -> None:
    """Outside cron, a guard goes before the whole command, so that must be the exempt one."""
    _, job, assessment = finding
    if job.source.kind in ("crontab", "cron-d"):
        return
    commands = [step.argv for step in job.steps]
    if job.is_daemon or len(commands) != 1 or commands[0] not in flags.exempt_commands:
        raise would_lose_exemption(assessment.routine)


def _spared(finding: AuditedJob) -> LeftAlone | None:
    """Why the job is left alone unless it is named, if it is."""
    name, job, assessment = finding
    if job.unreadable:
        return None
    # Of a path, only the last name tells, unless a folder is called just "backups".
    words = re.sub(r"[^\s/]*/", _if_named_backups, job.command[:4000])
    clues = " ".join([name, words, *assessment.programs])
    adopt = f"`killgate adopt {shlex.quote(name)}` guards it"
    for what, (pattern, reason) in _PRECIOUS.items():
        if re.search(pattern, clues, re.I):
            why = f"It looks like {what}, which a pause should not stop. If not, {adopt}."
            return LeftAlone(name, str(job.place), why, _exemption(finding, reason))
    if not disk.is_me(job.user):
        why = f"It runs as another user, {job.user}. If they can use this home, {adopt}."
        return LeftAlone(
            name, str(job.place), why, _exemption(finding, f"it belongs to {job.user}")
        )
    return None


def _if_named_backups(folder: re.Match[str]) -> str:
    return folder[0] if folder[0] in ("backup/", "backups/") else ""


def _exemption(finding: AuditedJob, reason: str) -> str:
    """The tables for killgate.toml that would exempt the job's commands."""
    job = finding.job
    steps = [step for step in job.steps if UNKNOWN not in "".join(step.argv)]
    tables = []
    for number, step in enumerate(steps, 1):
        name = routine_name(finding.name) + (f"-{number}" if number > 1 else "")
        argv = list(step.argv)
        if not step.setting and step.raw:
            command = cron_lines.without_logging(argv[2])[0]
            argv = command.split() if re.fullmatch(r"/[\w/.,:@+ -]*", command) else argv
        if step.setting and "$" in step.raw:  # its variables' values are not for showing
            argv = [word if word in step.raw else MASK for word in argv]
        shown = json.dumps(masking.masked_words(argv, job), ensure_ascii=False)
        key = name if re.fullmatch(r"[\w-]+", name) else json.dumps(name)
        tables.append(f"[routines.{key}]\ncommand = {shown}\nexempt = {json.dumps(reason)}")
    return "\n".join(tables)


def _with_warnings(edit: Edit, other_users_jobs: set[str]) -> Edit:
    note = "{} runs as another user, and will fail unless that user can use this home."
    return edit._replace(
        notes=(*edit.notes, *(note.format(n) for n in edit.names if n in other_users_jobs))
    )
