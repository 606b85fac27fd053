"""Run a named routine with the scope, exemption and dry run that the policy gives it."""

import time
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import flags, job, policy_copy, runs
from killgate.lever.flags import Hold
from killgate.lever.policy_copy import Routine

# The exit codes that a shell gives when it cannot start a command.
_NOT_FOUND = 127
_NOT_RUNNABLE = 126


class RunResult(NamedTuple):
    """How an attempt to run a routine ended."""

    code: int | None  # None if a pause kept it from starting
    holds: list[Hold]  # the holds that kept it from starting
    complaint: str | None  # why it could not be started


def run(
    home: Home, name: str, argv: list[str] | None, *, scope: str | None, dry_run: bool = False
) -> RunResult:
    """Run a routine as a job, unless it is paused, and note the result in its history.

    If `argv` is None, the command comes from the policy.
    """
    runs.checked_name(name)
    try:
        routine = policy_copy.read(home).routines.get(name, Routine())
    except KillgateError:
        # Without the policy its scope is unknown, so it may not run. If it is paused in any
        # case, report a skip instead of the error.
        if argv and not dry_run and flags.is_paused(home, scope):
            return _skipped(home, name, scope)
        raise
    argv, exempt = _choose_command(name, routine, argv, dry_run)
    also = scope  # the policy's scope comes first, but the job obeys the given one too
    scope = routine.scope or scope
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
    result: runs.Result = "failed" if code else "ran"
    if dry_run:
        result = "dry_run"
    seconds = round(time.monotonic() - began, 3)
    runs.note(home, name, scope, result, code=code, seconds=seconds)
    return RunResult(code=code, holds=[], complaint=complaint)


def _choose_command(
    name: str, routine: Routine, given: list[str] | None, dry_run: bool
) -> tuple[list[str], str | None]:
    """Return the command to run, and the reason why a pause does not apply to it, if any.

    Only a command that the policy itself names can be exempt.
    """
    if dry_run:
        if not routine.dry_run:
            raise KillgateError(
                f"Routine {name} declares no dry run. Set `dry_run` under [routines.{name}] in "
                "killgate.toml, then run `killgate apply`."
            )
        return routine.dry_run, "a declared dry run"
    argv = given or routine.command
    if not argv:
        raise KillgateError(
            f"Routine {name} has no command. Give one after `--`, or set `command` under "
            f"[routines.{name}] in killgate.toml and run `killgate apply`."
        )
    return argv, routine.exempt if argv == routine.command else None


def _skipped(home: Home, name: str, scope: str | None, also: str | None = None) -> RunResult:
    holds = list(dict.fromkeys(flags.holds_over(home, scope) + flags.holds_over(home, also)))
    runs.note(home, name, scope, "skipped")
    return RunResult(code=None, holds=holds, complaint=None)
