"""Plan the edits that would guard the gaps, and say which jobs are better left alone."""

import json
import os
import re
import shlex
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from killgate.audit import cron_edits, disk, hand_edits, judging, quoting, secrecy, systemd_edits
from killgate.audit.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.model import UNKNOWN, Finding, Step
from killgate.audit.scene import Lever
from killgate.audit.survey import routine_name
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import MASK
from killgate.lever import policy_copy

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


class Left(NamedTuple):
    name: str
    where: str
    reason: str
    exemption: str = ""  # for killgate.toml


class Plan(NamedTuple):
    edits: list[Edit]
    left: list[Left]


def plan(
    home: Home,
    findings: list[Finding],
    names: Collection[str] = (),
    *,
    scope: str | None = None,
    quiet: bool = False,
) -> Plan:
    """With `names`, only those jobs, even ones that would be left alone."""
    if missing := set(names) - {finding.name for finding in findings}:
        raise KillgateError(f"There is no job named {min(missing)}. `killgate audit` lists them.")
    lever, program = Lever(home, policy_copy.read(home)), quoting.own_command()
    tables: dict[str, list[Adoptee]] = {}
    edits, left = [], []
    for finding in findings:
        name, job, verdict = finding
        if not finding.is_gap or (names and name not in names):
            continue
        if not names and (spared := _spared(finding)):
            left.append(spared)
            continue
        obeyed = scope or verdict.scope
        options = [*(["--scope", obeyed] if obeyed else []), *["--quiet"] * quiet]
        guard = [*program, "run", routine_name(name), "--home", str(home.path), *options, "--"]
        adoptee = Adoptee(finding, guard, obeyed)
        try:
            _vet(finding)
            if job.source.kind in ("crontab", "cron-d"):
                cron_edits.vet(adoptee)
                _vet_start_up(adoptee, lever)
                tables.setdefault(job.place.file, []).append(adoptee)
            else:
                edits.append(_single(adoptee, lever))
        except CannotAdoptError as error:
            left.append(Left(name, str(job.place), str(error)))
    edits = [*map(cron_edits.edit, tables.values()), *edits]
    strangers = {finding.name for finding in findings if not disk.is_me(finding.job.user)}
    return Plan([_warned(edit, strangers) for edit in edits], left)


def _single(adoptee: Adoptee, lever: Lever) -> Edit:
    kind = adoptee.finding.job.source.kind
    if kind == "systemd":
        systemd_edits.vet(adoptee)
        return systemd_edits.edit(adoptee, lever)
    hand_edits.vet(adoptee)
    return hand_edits.launchd(adoptee) if kind == "launchd" else hand_edits.pm2(adoptee)


def _vet(finding: Finding) -> None:
    """Naming the job does not lift these: a wrapper would break it."""
    if finding.job.unreadable:
        raise CannotAdoptError(finding.job.unreadable)
    if finding.verdict.foreign:
        raise CannotAdoptError("It is guarded for another home. Point that guard at this one.")
    if finding.verdict.exempts or finding.verdict.own:
        raise CannotAdoptError(
            "Part of it must run during a pause. Make the rest a job of its own."
        )


def _vet_start_up(adoptee: Adoptee, lever: Lever) -> None:
    """cron's own shell starts before any guard in the line."""
    job = adoptee.finding.job
    if "BASH_ENV" in job.environment:
        argv = (job.environment["SHELL"], "-c", shlex.join([*adoptee.guard, "true"]))
        bare = replace(job, steps=(Step(argv, job.place),))
        if Finding("", bare, judging.judge(bare, lever)).is_gap:
            raise CannotAdoptError(
                "Its BASH_ENV file runs before any guard. Source that file in the job instead."
            )


def _spared(finding: Finding) -> Left | None:
    name, job, verdict = finding
    if job.unreadable:
        return None
    # Of a path, only the last name tells, unless a folder is called just "backups".
    words = re.sub(
        r"[^\s/]*/", lambda m: m[0] * (m[0] in ("backup/", "backups/")), job.command[:4000]
    )
    clues = " ".join([name, words, *verdict.programs])
    adopt = f"`killgate adopt {shlex.quote(name)}` guards it"
    for what, (pattern, reason) in _PRECIOUS.items():
        if re.search(pattern, clues, re.I):
            why = f"It looks like {what}, which a pause should not stop. If not, {adopt}."
            return Left(name, str(job.place), why, _exemption(finding, reason))
    if not disk.is_me(job.user):
        why = f"It runs as another user, {job.user}. If they can use this home, {adopt}."
        return Left(name, str(job.place), why, _exemption(finding, f"it belongs to {job.user}"))
    return None


def _exemption(finding: Finding, reason: str) -> str:
    job = finding.job
    steps = [step for step in job.steps if UNKNOWN not in "".join(step.argv)]
    tables = []
    for number, step in enumerate(steps, 1):
        name = routine_name(finding.name) + f"-{number}" * (number > 1)
        argv = list(step.argv)
        if not step.setting and step.raw and re.fullmatch(r"[\w/.][\w/.,:@+ -]*", argv[2]):
            argv = argv[2].split() if os.path.isabs(argv[2]) else argv
        if step.setting and "$" in step.raw:  # its variables' values are not for showing
            argv = [word if word in step.raw else MASK for word in argv]
        shown = json.dumps(secrecy.hidden_words(argv, job), ensure_ascii=False)
        key = name if re.fullmatch(r"[\w-]+", name) else json.dumps(name)
        tables.append(f"[routines.{key}]\ncommand = {shown}\nexempt = {json.dumps(reason)}")
    return "\n".join(tables)


def _warned(edit: Edit, strangers: set[str]) -> Edit:
    note = "{} runs as another user, and will fail unless that user can use this home."
    return edit._replace(
        notes=(*edit.notes, *(note.format(n) for n in edit.names if n in strangers))
    )
