"""A scheduled job, whichever scheduler holds it, and what the audit makes of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from killgate.core.shell.command import is_device
from killgate.core.shell.tree import UNKNOWN as UNKNOWN
from killgate.lever.coverage import Schedule

Scheduler = Literal["crontab", "cron-d", "systemd", "launchd", "pm2"]
Status = Literal["guarded", "exempt", "unguarded", "partial", "wrong_flag", "late_check", "unknown"]

_EXPENDABLE = re.compile(
    r"^/proc/|^\d$|^-$|(?<![a-z])(logs?|lock)(?![a-z])[^/]*$|/logs?/|\.(out|err)$"
)
# These stand in for the path of a source that was discovered, and not named.
USER, SYSTEM = "user", "system"


def is_expendable(path: str) -> bool:
    """Whether it is a log, a lock or a device, so that emptying it loses nothing the job made."""
    return is_device(path) or bool(_EXPENDABLE.search(path))


class JobSource(NamedTuple):
    """A file or folder of one scheduler's jobs."""

    kind: Scheduler
    path: str  # absolute, or USER or SYSTEM

    @property
    def key(self) -> str:
        """Its name in the saved coverage."""
        return f"{self.kind}:{self.path}"


class Place(NamedTuple):
    """A line of a scheduler's file or of a script."""

    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class JobStep(NamedTuple):
    """One command that the scheduler starts. Only a systemd job can have several."""

    argv: tuple[str, ...]
    place: Place
    setting: str = ""  # systemd: ExecStart, ExecStartPre and so on
    prefix: str = ""  # systemd: the marks before the program, such as `-`
    raw: str = ""  # as it is written in the file


@dataclass(frozen=True, kw_only=True)
class ScheduledJob:
    """One job as its scheduler would start it. Fields that may hold secrets are kept from repr."""

    source: JobSource
    name: str  # empty for cron, where the command gives the name
    place: Place
    unreadable: str = ""  # if set, why nothing more is known

    command: str = field(default="", repr=False)  # for people to read
    steps: tuple[JobStep, ...] = field(default=(), repr=False)
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: str = UNKNOWN
    user: str | None = None  # None: whoever is auditing
    stdin: str = field(default="", repr=False)
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)  # in its own words

    schedule: str = ""  # for people to read
    schedules: tuple[Schedule, ...] = ()
    is_daemon: bool = False  # it is meant to keep running
    restarts: bool = False  # it is started again even after exit code 0
    restarts_on_failure: bool = False
    success_codes: frozenset[str] = frozenset()  # exit codes besides 0 that are no failure

    # cron
    busybox_command: str = field(default="", repr=False)  # if BusyBox would run something else
    # systemd
    blocking_files: tuple[tuple[str, Place], ...] = ()  # it is not started while one exists
    conditions: tuple[str, ...] = ()  # the values of its `Condition…=` settings
    overwrites: str = ""  # the setting that writes its output over a file that is no log
    drop_ins: tuple[str, ...] = ()  # their paths, in the order in which they apply
    before_adoption: "ScheduledJob | None" = None  # the job without the drop-in of `adopt`
    stale_setting: str = ""  # one that was edited after the drop-in copied it


class Assessment(NamedTuple):
    """A job's status, and what else was learnt on the way to it."""

    status: Status
    why: str
    at: Place | None = None  # the line that settles it, which may be in a script
    notes: tuple[str, ...] = ()
    parts: tuple[tuple[str, Status], ...] = ()  # the scripts that run-parts starts
    programs: tuple[str, ...] = ()  # the names of those that it starts

    routine: str = ""  # its first name under `killgate run`
    recorded_as: tuple[str, ...] = ()  # every routine name under which its runs are recorded
    conditional: frozenset[str] = frozenset()  # those of them that start only if a test passes
    stopped_by: frozenset[str] = frozenset()  # the scopes whose flags stop all of it
    scope: str | None = None  # of a flag that it tests
    mirrors: tuple[str, ...] = ()  # that it tests

    can_freeze: bool = False  # all its work runs under killgate's wrapper
    checks_in_loop: bool = False
    obeys_other_home: bool = False
    has_exempt_part: bool = False
    is_unwatched: bool = False  # it is exempt, and with no wrapper its failures go unseen
    runs_killgate: bool = False  # to watch or report, which must go on during a pause


class AuditedJob(NamedTuple):
    """A job with its assessment, under the name by which the commands know it."""

    name: str
    job: ScheduledJob
    assessment: Assessment

    @property
    def is_gap(self) -> bool:
        """Whether a pause may fail to stop it."""
        return self.assessment.status not in ("guarded", "exempt")
