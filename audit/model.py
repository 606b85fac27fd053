"""A scheduled job, whichever scheduler holds it, and what the audit makes of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["crontab", "cron-d", "systemd", "launchd", "pm2"]
Status = Literal["guarded", "exempt", "unguarded", "partial", "wrong_flag", "late_check", "unknown"]

# Stands in a word for whatever is only known when the job runs. No real word can hold it.
UNKNOWN = "\0"
# Files whose emptying loses nothing that the job made.
EXPENDABLE = re.compile(
    r"^/dev/|^/proc/|^\d$|^-$|(?<![a-z])(logs?|lock)(?![a-z])[^/]*$|/logs?/|\.(out|err)$"
)
# The path of a source that is found, and not named.
USER, SYSTEM = "user", "system"


class Source(NamedTuple):
    kind: Kind
    path: str  # absolute, or USER or SYSTEM

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.path}"


class Place(NamedTuple):
    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Step(NamedTuple):
    """One command that the scheduler starts."""

    argv: tuple[str, ...]
    place: Place
    setting: str = ""  # systemd: ExecStart and its kin
    prefix: str = ""  # systemd: the marks before the program
    raw: str = ""  # as it is written in the file


@dataclass(frozen=True)
class Job:
    source: Source
    name: str  # empty for cron, where the command gives the name
    place: Place
    command: str = field(default="", repr=False)  # for people, secrets still in it
    schedule: str = ""
    steps: tuple[Step, ...] = field(default=(), repr=False)
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: str = UNKNOWN
    user: str | None = None  # None: whoever is auditing
    stdin: str = field(default="", repr=False)
    restarts: bool = False  # started again whenever it exits, so it is meant to keep running
    absent: tuple[tuple[str, Place], ...] = ()  # files that keep it from starting
    overwrites: str = ""  # the setting that has its output written over a file that is no log
    passing: frozenset[str] = frozenset()  # exit codes besides 0 that count as success
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    unreadable: str = ""  # why nothing can be said of it


class Verdict(NamedTuple):
    status: Status
    why: str
    at: Place | None = None  # the line that settles it, which may be in a script
    hears: frozenset[str] = frozenset()  # the flags that stop all of it
    routine: str = ""  # its name under `killgate run`
    scope: str | None = None  # of a flag that it tests
    foreign: bool = False  # killgate guards it for another home
    exempts: bool = False  # some of it may run during a pause
    own: bool = False  # some of it is killgate, watching or reporting
    waits: bool = False  # it sits out a pause in a loop
    mirrors: tuple[str, ...] = ()  # that it reads
    programs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    parts: tuple[tuple[str, Status], ...] = ()  # the scripts that run-parts starts


class Finding(NamedTuple):
    name: str
    job: Job
    verdict: Verdict

    @property
    def is_gap(self) -> bool:
        return self.verdict.status not in ("guarded", "exempt")
