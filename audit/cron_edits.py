"""Wrap cron lines so that each does exactly what it did."""

import os
import re
import shlex

from killgate.audit import crontab, disk, edits, own_commands, secrecy
from killgate.audit.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.model import Job
from killgate.core.errors import KillgateError
from killgate.core.masking import MASK
from killgate.core.shell import parser
from killgate.core.shell.tree import Source, TooComplexError

_PLAIN = re.compile(r"/[\w/.,:=@+ \t-]*", re.ASCII)
_GUARD_FIRST = re.compile(r"[\w/.~@+-]*\bkillgate[ \t]+run[ \t][\w/.~:=@+ \t-]*?[ \t]--[ \t]+")
_LONGEST = 990  # Vixie cron and its heirs cut or refuse a command of 1,000 bytes


def wrapped(adoptee: Adoptee, raw: str) -> str:
    """Anything that needs a shell moves inside the guard, redirections and all."""
    job, verdict = adoptee.finding.job, adoptee.finding.verdict
    command, stdin = crontab.split(raw)
    command, comment = _without_comment(command)
    guard = _escaped(shlex.join(adoptee.guard))
    first = _GUARD_FIRST.match(command)
    if first and verdict.routine and (widened := _widened(first[0], adoptee)):
        guard, command = widened, command[first.end() :]
        if re.match(r"(echo|printf|time|kill|pwd|test)\s", command):  # not the shell's own
            command = f"env {command}"
    elif _PLAIN.fullmatch(command) and _starts_without_shell(command.split()[0]):
        return f"{guard} {command}{comment}{stdin}"
    shell = _escaped(shlex.quote(job.environment["SHELL"]))
    quoted = "'" + command.replace("'", "'\"'\"'") + "'"
    return f"{guard} {shell} -c {quoted}{comment}{stdin}"


def vet(adoptee: Adoptee) -> None:
    raw = wrapped(adoptee, adoptee.finding.job.steps[0].raw)
    if len(disk.encoded(raw)) > _LONGEST:
        raise CannotAdoptError("Wrapped, it would be too long for cron. Move it into a script.")
    if "\n" in raw:
        raise CannotAdoptError("A crontab cannot name a home whose path has a line break.")


def edit(adoptees: list[Adoptee]) -> Edit:
    """All of them are in one file."""
    source, file = adoptees[0].finding.job.source, adoptees[0].finding.job.place.file
    before = crontab.installed() if file == crontab.INSTALLED else disk.text(file)
    lines, hunks = before.split("\n"), []
    for adoptee in adoptees:
        job = adoptee.finding.job
        number, raw = job.place.line, job.steps[0].raw
        whole = lines[number - 1] if number <= len(lines) else ""
        line = whole.removesuffix("\r")
        if not line.endswith(raw):
            raise KillgateError(f"{file} changed while it was being read. Try again.")
        when = line.removesuffix(raw)
        lines[number - 1] = when + wrapped(adoptee, raw) + whole[len(line) :]
        safe = _hidden(raw, job)
        hunks.append((number, [when + safe], [when + wrapped(adoptee, safe)]))
    names = [adoptee.finding.name for adoptee in adoptees]
    notes = ("Its last line has no line break, which cron needs.",) * bool(lines[-1])
    return Edit(source, file, names, edits.diff(file, hunks), before, "\n".join(lines), notes)


def _widened(guard: str, adoptee: Adoptee) -> str:
    """The line's own guard with the options asked for, so that it needs no second one."""
    _, options, _ = own_commands.split(guard.split())
    if "--dry-run" in options or options.get("--scope", adoptee.scope) != adoptee.scope:
        return ""
    more = [f"--scope {adoptee.scope}"] * bool(adoptee.scope and "--scope" not in options)
    more += ["--quiet"] * ("--quiet" in adoptee.guard and "--quiet" not in options)
    return " ".join([guard.rstrip().removesuffix("--").rstrip(), *more, "--"])


def _hidden(raw: str, job: Job) -> str:
    """What follows `%` is the job's input, which is a usual place for a password."""
    command, stdin = crontab.split(raw)
    return secrecy.hidden(command, job) + f"%{MASK}" * bool(stdin)


def _without_comment(command: str) -> tuple[str, str]:
    """BusyBox's cron cuts a line at `#`, which inside our quotes would leave them open."""
    if "#" not in command or len(command) > _LONGEST:
        return command, ""
    source = Source(command)
    try:
        parser.parse(source)
    except TooComplexError:
        return command, ""
    code = command[: source.comments[-1][0]] if source.comments else command
    if code == command or not re.search(r"[^\\\s][ \t]+$", code):
        return command, ""
    return code.rstrip(" \t"), command[len(code.rstrip(" \t")) :]


def _escaped(text: str) -> str:
    return text.replace("%", "\\%")


def _starts_without_shell(program: str) -> bool:
    """A shell also runs a script that has no `#!` line."""
    try:
        start = disk.head(program, 256)
    except OSError:
        return False
    return os.access(program, os.X_OK) and (start.startswith(b"#!") or b"\0" in start)
