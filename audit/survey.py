"""Runs an audit: finds the jobs, assesses each, and saves the result for the rest of killgate."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from killgate.audit import disk, masking
from killgate.audit.analysis import status
from killgate.audit.analysis.context import HomeFlags
from killgate.audit.model import (
    SYSTEM,
    UNKNOWN,
    USER,
    Assessment,
    AuditedJob,
    JobSource,
    Place,
    ScheduledJob,
    Scheduler,
)
from killgate.audit.schedulers import cron, launchd, pm2, systemd
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import coverage, policy_copy
from killgate.lever.coverage import AuditedSource, Coverage, ScheduledRoutine
from killgate.lever.relaunch import LaunchSpec

_READERS: dict[Scheduler, Callable[[JobSource], Iterator[ScheduledJob]]] = {
    "crontab": cron.read,
    "cron-d": cron.read,
    "systemd": systemd.read,
    "launchd": launchd.read,
    "pm2": pm2.read,
}
KINDS = list(_READERS)
OF_USER = [JobSource(kind, USER) for kind in KINDS if kind != "cron-d"]
OF_SYSTEM = [JobSource(kind, SYSTEM) for kind in KINDS if kind != "pm2"]
_QUICK_TIMEOUT = 2  # seconds


def source_at(kind: Scheduler, path: str) -> JobSource:
    """The source at a path that the operator gave."""
    return JobSource(kind, os.path.realpath(os.path.expanduser(path)))


def count_users_jobs() -> dict[Scheduler, int | None]:
    """Count the user's jobs in each scheduler, quickly: no script is read, and nothing is saved.

    The count is None for a scheduler that cannot be read.
    """
    counts: dict[Scheduler, int | None] = {}
    for source in OF_USER:
        try:
            if source.kind == "crontab":
                jobs = cron.parse(cron.installed(_QUICK_TIMEOUT), cron.INSTALLED, source)
            else:
                jobs = _READERS[source.kind](source)
            unreadable = [bool(job.unreadable) for job in jobs]
        except (KillgateError, OSError):
            unreadable = [True]
        counts[source.kind] = None if unreadable and all(unreadable) else unreadable.count(False)
    return counts


def repeat(home: Home) -> Coverage:
    """Audit again, as the watch does. A source that cannot be read is itself a gap."""
    return audit(home)[1]


def audit(
    home: Home, named: Collection[JobSource] = (), *, system: bool = False
) -> tuple[list[AuditedJob], Coverage]:
    """Audits the named sources, or else the usual ones. The coverage is that of all sources."""
    chosen = sources(home, named, system=system)
    findings = examine(home, chosen, named)
    asked = [*named, *OF_SYSTEM] if system else named
    return findings, _save(home, chosen, findings, asked, complete=not named)


def audit_again(home: Home, keys: Collection[str]) -> None:
    """Audits only the sources with these keys, whose files have just changed."""
    chosen = [source for source in map(_source_of_key, keys) if source]
    _save(home, chosen, examine(home, chosen), (), complete=False)


def sources(home: Home, named: Collection[JobSource], *, system: bool) -> list[JobSource]:
    """Those named, or else those of the `[audit]` table and those named before that still exist."""
    if named:
        return list(dict.fromkeys([*named, *OF_SYSTEM] if system else named))
    settings = policy_copy.read(home).audit
    found = list(OF_USER) if settings.get("discover", True) else []
    if system or settings.get("system", False):
        found += OF_SYSTEM
    for kind in KINDS:
        found += [source_at(kind, path) for path in settings.get(kind.replace("-", "_"), ())]
    for key, audited in coverage.sources(home).items():
        source = _source_of_key(key)
        if source and audited.named and not _is_gone(source.path):
            found.append(source)
    return list(dict.fromkeys(found))


def examine(
    home: Home, chosen: Iterable[JobSource], named: Collection[JobSource] = ()
) -> list[AuditedJob]:
    """Assesses the jobs, and saves nothing. A `named` source that cannot be read is an error."""
    flags = HomeFlags(home)
    jobs = {
        (job.place, job.name): job for source in chosen for job in _jobs(source, source in named)
    }
    assessments = [status.assess(job, flags) for job in jobs.values()]
    names = _JobNames(flags, assessments)
    return [
        AuditedJob(names.give(job, assessment), job, assessment)
        for job, assessment in zip(jobs.values(), assessments, strict=True)
    ]


def launch_of(home: Home, name: str) -> LaunchSpec | None:
    """How the user's scheduler starts a routine, if there is one way and all of it is known."""
    flags = HomeFlags(home)
    found = [
        (job, launch)
        for _, job, assessment in examine(home, sources(home, (), system=False))
        if name in assessment.recorded_as
        for launch in status.launches(job, flags)
        if launch.name == name
    ]
    if not found or any(launch != found[0][1] for _, launch in found):
        return None
    job, launch = found[0]
    words = [*launch.argv, launch.scope or "", launch.folder]
    words += [*launch.environment, *launch.environment.values()]
    is_known = UNKNOWN not in "".join(words) and os.path.isdir(launch.folder) and not job.stdin
    has_secret = masking.masked_words(launch.argv, job) != launch.argv  # it would be shown
    return launch if is_known and disk.is_me(job.user) and not has_secret else None


def _save(
    home: Home,
    chosen: list[JobSource],
    findings: list[AuditedJob],
    asked: Collection[JobSource],
    *,
    complete: bool,
) -> Coverage:
    """Saves the findings. A complete audit also drops the sources that it did not look at."""
    known = coverage.sources(home)
    named = {key for key, audited in known.items() if audited.named} | {s.key for s in asked}
    found = {}
    for source in chosen:
        own = [finding for finding in findings if finding.job.source == source]
        found[source.key] = AuditedSource(
            at=time.time(),
            named=source.key in named,
            rows=[(name, assessment.status, str(job.place)) for name, job, assessment in own],
            routines=tuple(
                _scheduled(name, job, is_conditional=name in assessment.conditional)
                for _, job, assessment in own
                for name in assessment.recorded_as
            ),
        )
    # One that was named while this audit ran is not among `found`, and must stay.
    stale = [k for k, old in known.items() if not old.named or _is_gone(k.partition(":")[2])]
    return coverage.note_audit(home, found, {*stale} - {*found} if complete else ())


def _scheduled(name: str, job: ScheduledJob, *, is_conditional: bool) -> ScheduledRoutine:
    schedules = tuple(one._replace(is_conditional=is_conditional) for one in job.schedules)
    return ScheduledRoutine(masking.masked(name, job), str(job.place), schedules)


def _source_of_key(key: str) -> JobSource | None:
    word, _, path = key.partition(":")
    return next((JobSource(kind, path) for kind in KINDS if kind == word), None)


def _jobs(source: JobSource, must_read: bool) -> Iterator[ScheduledJob]:
    try:
        if _is_gone(source.path):
            raise KillgateError(f"There is no {source.path}.")
        yield from _READERS[source.kind](source)
    except KillgateError as error:
        if must_read:
            raise
        yield ScheduledJob(
            source=source, name=source.kind, place=Place(source.path), unreadable=str(error)
        )


def _is_gone(path: str) -> bool:
    return path not in (USER, SYSTEM) and disk.is_missing(path)


class _JobNames:
    """A cron job has no name, so it takes its program's, and never one that a routine has."""

    def __init__(self, flags: HomeFlags, assessments: list[Assessment]) -> None:
        self._taken = {*flags.routines, *(assessment.routine for assessment in assessments)}
        self._tries = Counter[str]()

    def give(self, job: ScheduledJob, assessment: Assessment) -> str:
        """The job's own name, or a new one that no other job or routine has."""
        given = job.name or assessment.routine
        if given:
            return masking.masked(given, job)
        program = masking.masked(
            assessment.programs[0] if assessment.programs else job.command, job
        )
        file_name = program.split(" ")[0].rpartition("/")[2]
        stem = routine_name(re.sub(r"\.(sh|py|[cm]?js|ts|php|rb|pl)$", "", file_name))
        while True:
            self._tries[stem] += 1
            name = stem if self._tries[stem] == 1 else f"{stem}-{self._tries[stem]}"
            if name not in self._taken:
                self._taken.add(name)
                return name


def routine_name(text: str) -> str:
    """A name that `killgate run` takes, and that no scheduler needs quoted."""
    return re.sub(r"[^A-Za-z0-9_.@-]+", "-", text)[:80].strip("-.@") or "job"
