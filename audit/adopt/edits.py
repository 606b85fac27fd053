"""What the editors of all schedulers share: the job to wrap, and the change that wraps it."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from killgate.audit import quoting
from killgate.audit.model import Assessment, JobSource, ScheduledJob
from killgate.audit.survey import routine_name
from killgate.core.home import Home

_TRY_AGAIN = 75  # EX_TEMPFAIL


class Adoptee(NamedTuple):
    """A job that is to be wrapped, and the options for its guard."""

    name: str
    job: ScheduledJob
    assessment: Assessment
    home: Home
    scope: str | None
    quiet: bool

    def guard(self, options: Sequence[str] = (), *, suffix: str = "") -> list[str]:
        """The words from `killgate run NAME` to `--`."""
        is_exempt = self.assessment.is_unwatched  # and stays so only under its routine's name
        name = self.assessment.routine if is_exempt else routine_name(self.name) + suffix
        words = [*quoting.own_command(), "run", name]
        words += ["--home", str(self.home.path)]
        if self.scope:
            words += ["--scope", self.scope]
        if self.quiet:
            words.append("--quiet")
        return [*words, *options, "--"]

    def retry_code(self) -> str:
        """The exit code that gets a skipped daemon started again, if exit code 0 would not."""
        job = self.job
        if job.restarts or not (job.is_daemon and job.restarts_on_failure):
            return ""
        taken = {*job.success_codes, *job.settings.get("RestartPreventExitStatus", "").split()}
        if "TEMPFAIL" in taken:
            taken.add(str(_TRY_AGAIN))
        return next((str(code) for code in range(_TRY_AGAIN, 126) if str(code) not in taken), "")


class Edit(NamedTuple):
    """A change to one file, which guards the jobs in `names`."""

    source: JobSource
    file: str
    names: list[str]
    shown: list[str]  # a diff or instructions, with secrets masked
    before: str | None = None  # None: there is no such file
    after: str | None = None  # None: it is for the operator to apply
    notes: tuple[str, ...] = ()


class CannotAdoptError(Exception):
    """Says why one job is left as it is."""


def would_lose_exemption(routine: str) -> CannotAdoptError:
    """The refusal of an exempt job that would obey a pause once it was wrapped."""
    return CannotAdoptError(
        "Wrapped as a whole, it would lose its exemption. To have it watched, put "
        f"`killgate run {shlex.quote(routine)} --` right before its exempt command."
    )


def diff(
    file: str, hunks: list[tuple[int, list[str], list[str]]], *, new: bool = False
) -> list[str]:
    """A unified diff, from each change's first line number, old lines and new lines.

    It has no context lines, since those could hold a secret.
    """
    lines, shift = [f"--- {'/dev/null' if new else file}", f"+++ {file}"], 0
    for number, removed, added in hunks:
        start = number if removed else number - 1
        lines.append(f"@@ -{start},{len(removed)} +{number + shift},{len(added)} @@")
        lines += [*(f"-{line}" for line in removed), *(f"+{line}" for line in added)]
        shift += len(added) - len(removed)
    return lines
