"""Reads crontabs, in the user's format and in the system's, which has a user column."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from killgate.audit import disk
from killgate.audit.model import SYSTEM, USER, JobSource, JobStep, Place, ScheduledJob
from killgate.core.errors import KillgateError
from killgate.core.shell import parser, tree
from killgate.lever.coverage import Schedule

INSTALLED = "crontab"  # stands for the file that only the `crontab` program may touch
_SYSTEM_TABLES = ("/etc/crontab", "/etc/cron.d", "/usr/local/etc/cron.d")
_SPOOLS = ("/var/spool/cron/crontabs", "/var/spool/cron", "/var/cron/tabs", "/usr/lib/cron/tabs")
_PATH = "/usr/bin:/bin"
_TIMEOUT = 30  # seconds, for the `crontab` program
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat"
_NUMBERS = r"[\d*~][\d*~,/-]*+"
_WORDS = rf"(?:[\d*~,/#?LW-]|(?:{_NAMES})[a-z]*+)++"
_NICKNAMES = "reboot|yearly|annually|monthly|weekly|daily|midnight|hourly|every_minute|every_second"
_WHEN = rf"[ \t]*+-?(@(?:{_NICKNAMES}|\d+)|{_NUMBERS}[ \t]+{_NUMBERS}(?:[ \t]+{_WORDS}){{3}})[ \t]+"
_OPTIONS = r"(?:-[nqs][ \t]+)*+"
_USER_JOB = re.compile(rf"{_WHEN}(){_OPTIONS}(?=\S)", re.I)
_SYSTEM_JOB = re.compile(rf"{_WHEN}([\w.@$-]++)(?:[:/]\S+)?[ \t]+{_OPTIONS}(?=\S)", re.I)
_VARIABLE = re.compile(r"""\s*+(["']?)([A-Za-z_][\w.-]*+)\1\s*+=(.*)""")
_COMMAND = re.compile(r"(?:\\.?|[^\\%])*+")  # up to the first bare %, quoted or not
_EXPRESSIONS = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@hourly": "0 * * * *",
    "@every_minute": "* * * * *",
    "@every_second": "* * * * * *",
}
_NEVER_READ = re.compile(r"^[.#]|(~|\.rpm(save|orig|new)|\.dpkg-\w+)$")


def read(source: JobSource) -> Iterator[ScheduledJob]:
    """The jobs of a crontab, of a folder of them, or of the usual places."""
    if source.path == USER:
        yield from parse(installed(), INSTALLED, source)
        return
    tops = _SYSTEM_TABLES if source.kind == "cron-d" else _SPOOLS
    for top in filter(os.path.exists, tops) if source.path == SYSTEM else [source.path]:
        if not os.path.isdir(top):
            yield from parse(disk.text(top), top, source)
            continue
        for path in disk.listing(top):
            name = os.path.basename(path)
            owner = name if source == ("crontab", SYSTEM) else None
            if _NEVER_READ.search(name) or not os.path.isfile(path):
                continue
            if owner and disk.is_me(owner):  # read through `crontab -l`
                continue
            try:
                yield from parse(disk.text(path), path, source, owner)
            except KillgateError as error:
                yield ScheduledJob(
                    source=source, name=name, place=Place(path), unreadable=str(error)
                )


def parse(
    text: str, file: str, source: JobSource, owner: str | None = None
) -> Iterator[ScheduledJob]:
    """The jobs in a crontab's text. `owner` is the user whose own table it is."""
    variables: dict[str, str] = {}
    shape = _SYSTEM_JOB if source.kind == "cron-d" else _USER_JOB
    for number, ended in enumerate(disk.lines(text, file), 1):
        line, place = ended.removesuffix("\r"), Place(file, number)
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if setting := _VARIABLE.fullmatch(line):
            variables[setting[2]] = _unquoted(setting[3].strip())
        elif start := shape.match(line):
            yield _job(source, place, start, variables, start[2] or owner)
        else:  # its text is not shown: it may be the torn half of a secret
            wanted = "a user and a command" if source.kind == "cron-d" else "a command"
            why = f"Not a cron line: it needs five time fields or an @word, then {wanted}."
            yield ScheduledJob(source=source, name=f"line-{number}", place=place, unreadable=why)


def command_of(line: str, source_kind: str) -> str:
    """All that follows a line's schedule and user, or nothing if it is no job."""
    start = (_SYSTEM_JOB if source_kind == "cron-d" else _USER_JOB).match(line)
    return line[start.end() :].rstrip() if start else ""


def split(raw: str) -> tuple[str, str]:
    """The command as written, and the rest from the `%` that begins its input."""
    found = _COMMAND.match(raw)
    end = found.end() if found else 0
    return raw[:end], raw[end:]


def schedules(when: str, *, zone: str = "", slack: int = 0) -> tuple[Schedule, ...]:
    """The schedule that a cron line's time fields or nickname stand for, if there is one."""
    expression = _EXPRESSIONS.get(when.lower(), when)
    if re.fullmatch(r"@[0-9]+", expression):  # FreeBSD
        return (Schedule("interval", expression[1:], from_end=True),)
    # cronie picks one time in `a~b`. For minutes and hours, take the first and allow the rest.
    fields = expression.split()
    for index, (seconds, highest) in enumerate([(60, 59), (3600, 23)][: len(fields)]):
        if span := re.fullmatch(r"([0-9]{0,2})~([0-9]{0,2})", fields[index]):
            fields[index] = span[1] or "0"
            slack += seconds * (int(span[2] or highest) - int(fields[index]))
    if len(fields) not in (5, 6) or "~" in "".join(fields):
        return ()
    return (Schedule("cron", " ".join(fields), zone=zone, slack=slack),)


def is_valid_shell(code: str) -> bool:
    """Whether a shell could parse it."""
    try:
        return not any(statement.error_line for statement in parser.parse(tree.Source(code)))
    except tree.TooComplexError:
        return False


def installed(timeout: float = _TIMEOUT) -> str:
    """The user's own crontab, or nothing if there is none."""
    if shutil.which("crontab") is None:
        return ""
    done = _crontab("-l", timeout=timeout)
    if done.returncode and not re.search(rb"no crontab|No such file", done.stderr):
        raise KillgateError(f"`crontab -l` failed: {done.stderr.decode(errors='replace').strip()}")
    return disk.decoded(done.stdout, "Your crontab")


def install(text: str) -> None:
    """Replaces the user's own crontab."""
    done = _crontab("-", disk.encoded(text))
    if done.returncode:  # its complaint may quote a line, secrets and all
        raise KillgateError(f"`crontab -` refused the new table, with exit code {done.returncode}.")


def _crontab(
    option: str, table: bytes = b"", *, timeout: float = _TIMEOUT
) -> subprocess.CompletedProcess[bytes]:
    environment = {**os.environ, "LC_ALL": "C"}
    try:
        return subprocess.run(
            ["crontab", option], input=table, capture_output=True, timeout=timeout, env=environment
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KillgateError(f"Cannot run `crontab {option}`: {error}.") from None


def _job(
    source: JobSource,
    place: Place,
    start: re.Match[str],
    variables: dict[str, str],
    user: str | None,
) -> ScheduledJob:
    raw, when = start.string[start.end() :], " ".join(start[1].split())
    command, rest = split(raw)
    environment = {"SHELL": "/bin/sh", **disk.login(user, _PATH), **variables}
    argv = (environment["SHELL"], "-c", command.replace("\\%", "%"))
    delay = variables.get("RANDOM_DELAY", "")
    return ScheduledJob(
        source=source,
        name="",
        place=place,
        command=argv[2].rstrip(),
        steps=(JobStep(argv, place, raw=raw),),
        environment=environment,
        folder=environment["HOME"],
        user=user,
        stdin=re.sub(r"\\.|%", lambda m: {"%": "\n", "\\%": "%"}.get(m[0], m[0]), rest[1:]),
        schedule=when,
        schedules=schedules(
            when,
            zone=variables.get("CRON_TZ", ""),
            slack=60 * int(delay) if re.fullmatch("[0-9]{1,4}", delay) else 0,
        ),
        is_daemon=when.lower() == "@reboot",
        busybox_command=raw if _percent_may_be_text(command, rest) else "",
    )


def _percent_may_be_text(command: str, rest: str) -> bool:
    """Whether the line makes sense to BusyBox's cron, which gives `%` no special meaning."""
    if not rest:
        return False
    if not is_valid_shell(command):  # as in `$(date +%F)`, which other crons cut in two
        return True
    ends_in_file = re.search(r">\s*[\w./~-]+$", command)  # as in `cat > notes%first line`
    return not ends_in_file and is_valid_shell(command + rest)


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] in "'\"" else value
