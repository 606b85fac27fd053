"""Wraps cron lines so that each does exactly what it did."""

import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace

from killgate.audit import disk, masking
from killgate.audit.adopt import edits
from killgate.audit.adopt.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.analysis import killgate_calls, status
from killgate.audit.analysis.context import HomeFlags
from killgate.audit.model import JobStep, ScheduledJob
from killgate.audit.schedulers import cron
from killgate.core.errors import KillgateError
from killgate.core.masking import MASK
from killgate.core.shell import parser, tree

_PLAIN = re.compile(r"/[\w/.,:=@+ \t-]*", re.ASCII)
_GUARD_FIRST = re.compile(r"[\w/.~@+-]*\bkillgate[ \t]+run[ \t][\w/.~:=@+ \t-]*?[ \t]--[ \t]+")
# Redirections that discard output or add it to a log. A skipped run loses nothing by them.
_LOGGING = re.compile(
    r"([ \t]+([12]?>>?[ \t]*/dev/null|[12]?>>[ \t]*[\w/.~-]*\blog|2>&1))+[ \t]*$", re.ASCII
)
_LONGEST = 990  # Vixie cron and its heirs cut or refuse a command of 1,000 bytes


def vet(adoptee: Adoptee, flags: HomeFlags) -> None:
    """Raises CannotAdoptError if the line could not be wrapped and still do the same."""
    job = adoptee.job
    if job.busybox_command and not _is_one_command(job.busybox_command):
        raise CannotAdoptError(
            "Most crons cut its command at the %, and BusyBox's does not, so no one guard suits "
            r"both. Write \% for a percent sign, or move the command into a script."
        )
    raw = _wrapper(adoptee, flags)(adoptee, job.steps[0].raw)
    if len(disk.encoded(raw)) > _LONGEST:
        raise CannotAdoptError("Wrapped, it would be too long for cron. Move it into a script.")
    if "\n" in raw:
        raise CannotAdoptError("A crontab cannot name a home whose path has a line break.")
    # Cron's own shell reads that file, before any guard in the line.
    if "BASH_ENV" in job.environment and not adoptee.assessment.is_unwatched:
        argv = (job.environment["SHELL"], "-c", shlex.join([*adoptee.guard(), "true"]))
        bare = replace(job, steps=(JobStep(argv, job.place),))
        if status.assess(bare, flags).status != "guarded":
            raise CannotAdoptError(
                "Its BASH_ENV file runs before any guard. Source that file in the job instead."
            )


def edit(adoptees: list[Adoptee], flags: HomeFlags) -> Edit:
    """The change to one crontab that wraps these jobs of it."""
    source, file = adoptees[0].job.source, adoptees[0].job.place.file
    before = cron.installed() if file == cron.INSTALLED else disk.text(file)
    lines, hunks = before.split("\n"), []
    for adoptee in adoptees:
        job = adoptee.job
        number, raw = job.place.line, job.steps[0].raw
        whole = lines[number - 1] if number <= len(lines) else ""
        line = whole.removesuffix("\r")
        if not line.endswith(raw):
            raise KillgateError(f"{file} changed while it was being read. Try again.")
        when, wrap = line.removesuffix(raw), _wrapper(adoptee, flags)
        lines[number - 1] = when + wrap(adoptee, raw) + whole[len(line) :]
        safe = _masked(raw, job)
        hunks.append((number, [when + safe], [when + wrap(adoptee, safe)]))
    names = [adoptee.name for adoptee in adoptees]
    return Edit(
        source=source,
        file=file,
        names=names,
        shown=edits.diff(file, hunks),
        before=before,
        after="\n".join(lines),
        notes=("Its last line has no line break, which cron needs.",) if lines[-1] else (),
    )


def without_logging(command: str) -> tuple[str, str]:
    """Split one simple command from the redirections that send its output to a log or nowhere."""
    found = _LOGGING.search(command) if len(command) <= _LONGEST else None
    rest = command[: found.start()] if found else ""
    if rest and not re.search(r"[;&|<>`()#]|\\$", rest) and cron.is_valid_shell(rest):
        return rest, command[len(rest) :]
    return command, ""


def _wrapper(adoptee: Adoptee, flags: HomeFlags) -> Callable[[Adoptee, str], str]:
    """The way to wrap this line. An exempt command must reach `run` word for word."""
    job, routine = adoptee.job, adoptee.assessment.routine
    if not adoptee.assessment.is_unwatched:
        return _wrapped
    program = (flags.routines[routine].command or [""])[0]
    path = shutil.which(program, path=job.environment["PATH"]) or program
    if _starts_without_shell(os.path.join(job.folder, path)):
        for wrap in (_prefixed, _in_shell):
            command = cron.split(wrap(adoptee, job.steps[0].raw))[0].replace("\\%", "%")
            step = JobStep((job.environment["SHELL"], "-c", command), job.place)
            after = status.assess(replace(job, steps=(step,)), flags)
            if after.status == "exempt" and not after.is_unwatched:
                return wrap
    raise edits.would_lose_exemption(routine)


def _prefixed(adoptee: Adoptee, raw: str) -> str:
    return f"{_escaped(shlex.join(adoptee.guard()))} {raw}"


def _in_shell(adoptee: Adoptee, raw: str) -> str:
    command, stdin = cron.split(raw)
    return _prefixed(adoptee, _shell_call(adoptee.job, command) + stdin)


def _shell_call(job: ScheduledJob, command: str) -> str:
    quoted = "'" + command.replace("'", "'\"'\"'") + "'"
    return f"{_escaped(shlex.quote(job.environment['SHELL']))} -c {quoted}"


def _wrapped(adoptee: Adoptee, raw: str) -> str:
    """The guarded command. What needs a shell moves inside the guard.

    Only its logging stays outside, where the wrapper can keep the output of a failure.
    """
    job, assessment = adoptee.job, adoptee.assessment
    if job.busybox_command:  # `vet` let it pass, so it needs no quotes that a `%` could break
        return _prefixed(adoptee, raw)
    command, stdin = cron.split(raw)
    command, comment = _without_comment(command)
    command, logging = without_logging(command)
    guard, ending = _escaped(shlex.join(adoptee.guard())), logging + comment + stdin
    first = _GUARD_FIRST.match(command)
    widened = _widened(first[0], adoptee) if first and assessment.routine else ""
    if first and widened:
        guard, command = widened, command[first.end() :]
        if re.match(r"(echo|printf|time|kill|pwd|test)\s", command):  # not the shell's own
            command = f"env {command}"
    elif _PLAIN.fullmatch(command) and _starts_without_shell(command.split()[0]):
        return f"{guard} {command}{ending}"
    return f"{guard} {_shell_call(job, command)}{ending}"


def _is_one_command(line: str) -> bool:
    """Whether it is just a program and plain arguments, whether or not it is cut at its `%`."""
    command = cron.split(line)[0]
    is_builtin = re.match(r"(cd|exec|eval|export|source|\.|set|command|time|if|for|while)\s", line)
    has_syntax = re.search(r"[;&|<>`(){}!#]|^\S*=", line)
    return not (is_builtin or has_syntax) and all(map(cron.is_valid_shell, (command, line)))


def _widened(guard: str, adoptee: Adoptee) -> str:
    """The line's own guard with the options asked for, so that it needs no second one."""
    _, options, _ = killgate_calls.split(guard.split())
    if "--dry-run" in options or options.get("--scope", adoptee.scope) != adoptee.scope:
        return ""
    words = [guard.rstrip().removesuffix("--").rstrip()]
    if adoptee.scope and "--scope" not in options:
        words += ["--scope", adoptee.scope]
    if adoptee.quiet and "--quiet" not in options:
        words.append("--quiet")
    return " ".join([*words, "--"])


def _masked(raw: str, job: ScheduledJob) -> str:
    """What follows `%` is the job's input, which is a usual place for a password."""
    command, stdin = cron.split(raw)
    return masking.masked(command, job) + (f"%{MASK}" if stdin else "")


def _without_comment(command: str) -> tuple[str, str]:
    """BusyBox's cron cuts a line at `#`, which inside our quotes would leave them open."""
    if "#" not in command or len(command) > _LONGEST:
        return command, ""
    source = tree.Source(command)
    try:
        parser.parse(source)
    except tree.TooComplexError:
        return command, ""
    code = command[: source.comments[-1][0]] if source.comments else command
    if code == command or not re.search(r"[^\\\s][ \t]+$", code):
        return command, ""
    return code.rstrip(" \t"), command[len(code.rstrip(" \t")) :]


def _escaped(text: str) -> str:
    return text.replace("%", "\\%")


def _starts_without_shell(program: str) -> bool:
    """Whether the kernel can start it. A script with no `#!` line needs a shell."""
    try:
        start = disk.head(program, 256)
    except OSError:
        return False
    return os.access(program, os.X_OK) and (start.startswith(b"#!") or b"\0" in start)
