"""Run a routine by the applied policy: its scope, its exemption, its dry run."""

import time
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import flags, job, policy_copy, runs
from killgate.lever.flags import Hold
from killgate.lever.policy_copy import Routine

_NOT_FOUND = 127  # as a shell has them
_NOT_RUNNABLE = 126


class Ran(NamedTuple):
    code: int | None  # None if a pause kept it from starting
    holds: list[Hold]  # which did that
    complaint: str | None  # why it could not be started


def run(
    home: Home, name: str, argv: list[str] | None, *, scope: str | None, dry_run: bool = False
) -> Ran:
    runs.checked_name(name)
    try:
        routine = policy_copy.read(home).routines.get(name, Routine())
    except KillgateError:  # its scope is unknown, so it may not run; yet it may be plainly paused
        if argv and not dry_run and flags.is_paused(home, scope):
            return _skipped(home, name, scope)
        raise
    argv, exempt = _choose(name, routine, argv, dry_run)
    scope, also = routine.scope or scope, scope
    began, complaint = time.monotonic(), None
    try:
        code = job.supervise(
            home,
            argv,
            name=name,
            scope=scope,
            also=also,
            on_pause=routine.on_pause,
            exempt=exempt,
            is_routine=True,
        )
    except OSError as error:
        code = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
        complaint = f"Routine {name}: cannot start {argv[0]}: {error.strerror or error}."
    if code is None:
        return _skipped(home, name, scope, also)
    result: runs.Result = "dry_run" if dry_run else "failed" if code else "ran"
    seconds = round(time.monotonic() - began, 3)
    runs.note(home, name, scope, result, code=code, seconds=seconds)
    return Ran(code, [], complaint)


def _choose(
    name: str, routine: Routine, given: list[str] | None, dry_run: bool
) -> tuple[list[str], str | None]:
    """The command, and why a pause does not apply to it. Only the policy's own are exempt."""
    if dry_run:
        if not routine.dry_run:
            raise KillgateError(
                f"Routine {name} declares no dry run. Set `dry_run` under [routines.{name}] in "
                "killgate.toml, then run `killgate apply`."
            )
        return routine.dry_run, "a declared dry run"
    if not (argv := given or routine.command):
        raise KillgateError(
            f"Routine {name} has no command. Give one after `--`, or set `command` under "
            f"[routines.{name}] in killgate.toml and run `killgate apply`."
        )
    return argv, routine.exempt if argv == routine.command else None


def _skipped(home: Home, name: str, scope: str | None, also: str | None = None) -> Ran:
    holds = list(dict.fromkeys(flags.holds_over(home, scope) + flags.holds_over(home, also)))
    runs.note(home, name, scope, "skipped")
    return Ran(None, holds, None)
