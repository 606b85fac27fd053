"""The audit: find the jobs, judge each, and leave the result for the rest of killgate."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from killgate.audit import crontab, disk, judging, launchd, pm2, secrecy, systemd
from killgate.audit.model import SYSTEM, USER, Finding, Job, Kind, Place, Source, Verdict
from killgate.audit.scene import Lever
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import coverage, policy_copy
from killgate.lever.coverage import Audited, Coverage

_READERS: dict[Kind, Callable[[Source], Iterator[Job]]] = {
    "crontab": crontab.read,
    "cron-d": crontab.read,
    "systemd": systemd.read,
    "launchd": launchd.read,
    "pm2": pm2.read,
}
KINDS = list(_READERS)
OF_USER = [Source(kind, USER) for kind in KINDS if kind != "cron-d"]
OF_SYSTEM = [Source(kind, SYSTEM) for kind in KINDS if kind != "pm2"]


def source_at(kind: Kind, path: str) -> Source:
    return Source(kind, os.path.realpath(os.path.expanduser(path)))


def repeat(home: Home) -> Coverage:
    """Audit again, as the watch does. A source that cannot be read is itself a gap."""
    return audit(home)[1]


def audit(
    home: Home, named: Collection[Source] = (), *, system: bool = False
) -> tuple[list[Finding], Coverage]:
    """Naming sources turns discovery off. What is returned of coverage is for all sources."""
    chosen = sources(home, named, system=system)
    findings = examine(home, chosen, named)
    asked = [*named, *OF_SYSTEM * system]
    return findings, _note(home, chosen, findings, asked, complete=not named)


def audit_again(home: Home, keys: Collection[str]) -> None:
    """Only these sources, whose files have just changed."""
    chosen = [source for source in map(_keyed, keys) if source]
    _note(home, chosen, examine(home, chosen), (), complete=False)


def sources(home: Home, named: Collection[Source], *, system: bool) -> list[Source]:
    """Those named, or else those of the `[audit]` table and those named before that still exist."""
    if named:
        return list(dict.fromkeys([*named, *OF_SYSTEM * system]))
    settings = policy_copy.read(home).audit
    found = OF_USER * settings.get("discover", True)
    found += OF_SYSTEM * (system or settings.get("system", False))
    for kind in KINDS:
        found += [source_at(kind, path) for path in settings.get(kind.replace("-", "_"), ())]
    for key, audited in coverage.sources(home).items():
        source = _keyed(key)
        if source and audited.named and not _is_gone(source.path):
            found.append(source)
    return list(dict.fromkeys(found))


def examine(home: Home, chosen: Iterable[Source], named: Collection[Source] = ()) -> list[Finding]:
    """Reads only. A source in `named` that cannot be read is an error."""
    lever = Lever(home, policy_copy.read(home))
    jobs = {
        (job.place, job.name): job for source in chosen for job in _jobs(source, source in named)
    }
    verdicts = [judging.judge(job, lever) for job in jobs.values()]
    names = _Names(lever, verdicts)
    return [
        Finding(names.give(job, verdict), job, verdict)
        for job, verdict in zip(jobs.values(), verdicts, strict=True)
    ]


def _note(
    home: Home,
    chosen: list[Source],
    findings: list[Finding],
    asked: Collection[Source],
    *,
    complete: bool,
) -> Coverage:
    """A complete audit drops the sources that are no longer looked at."""
    known = coverage.sources(home)
    named = {key for key, audited in known.items() if audited.named} | {s.key for s in asked}
    found = {source.key: Audited(time.time(), source.key in named, []) for source in chosen}
    for name, job, verdict in findings:
        found[job.source.key].rows.append((name, verdict.status, str(job.place)))
    # One that was named while this audit ran is not among `found`, and must stay.
    stale = [k for k, old in known.items() if not old.named or _is_gone(k.partition(":")[2])]
    return coverage.note_audit(home, found, {*stale} - {*found} if complete else ())


def _keyed(key: str) -> Source | None:
    word, _, path = key.partition(":")
    return next((Source(kind, path) for kind in KINDS if kind == word), None)


def _jobs(source: Source, must_read: bool) -> Iterator[Job]:
    try:
        if _is_gone(source.path):
            raise KillgateError(f"There is no {source.path}.")
        yield from _READERS[source.kind](source)
    except KillgateError as error:
        if must_read:
            raise
        yield Job(source, source.kind, Place(source.path), unreadable=str(error))


def _is_gone(path: str) -> bool:
    return path not in (USER, SYSTEM) and disk.is_missing(path)


class _Names:
    """A cron job has no name, so it takes its program's, and never one that a routine has."""

    def __init__(self, lever: Lever, verdicts: list[Verdict]) -> None:
        self._taken = {*lever.routines, *(verdict.routine for verdict in verdicts)}
        self._tries = Counter[str]()

    def give(self, job: Job, verdict: Verdict) -> str:
        if given := job.name or verdict.routine:
            return secrecy.hidden(given, job)
        program = secrecy.hidden(verdict.programs[0] if verdict.programs else job.command, job)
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
