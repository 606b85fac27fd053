"""Run a named routine with the scope, exemption and dry run that the policy gives it."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from killgate.core import governed_env
from killgate.core.durations import seconds
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import failures, flags, job, policy_copy, runs, skips
from killgate.lever.flags import Hold
from killgate.lever.policy_copy import RoutineSettings
from killgate.lever.supervisor import Exit

# The exit codes that a shell gives when it cannot start a command.
_NOT_FOUND = 127
_NOT_RUNNABLE = 126


class RunResult(NamedTuple):
    """How an attempt to run a routine ended."""

    code: int | None  # None if a pause kept it from starting
    holds: list[Hold]  # the holds that kept it from starting
    start_error: str | None  # why it could not be started


class RunRequest(NamedTuple):
    """A routine that is to be run."""

    name: str
    argv: list[str] | None  # if None, the command comes from the policy
    scope: str | None
    dry_run: bool = False
    allowed: Sequence[str] = ()  # the ids of the holds that the operator lets it run under


def run(home: Home, request: RunRequest, report: Callable[[], object]) -> RunResult:
    """Run a routine as a job, unless it is paused, and note the result in its history.

    `report` is called when there is news for the operator: a failure, a time-out or a recovery.
    """
    name = runs.checked_name(request.name)
    try:
        routine = policy_copy.read(home).routines.get(name, RoutineSettings())
    except KillgateError:
        # Without the policy its scope is unknown, so it may not run. If it is paused in any
        # case, report a skip instead of the error.
        if request.argv and not request.dry_run and flags.is_paused(home, request.scope):
            return _skipped(home, request, request.scope)
        raise
    argv, exempt = _choose_command(name, routine, request.argv, request.dry_run)

    def on_timeout() -> None:
        failures.note_trouble(home, name)
        report()

    terms = job.Terms(
        name=name,
        scope=routine.scope or request.scope,
        also=request.scope,
        on_pause=routine.on_pause,
        exempt=exempt,
        grace=routine.grace_seconds,
        allowed=request.allowed,
        is_routine=True,
        timeout=seconds(routine.timeout) if routine.timeout and not request.dry_run else None,
        on_timeout=on_timeout,
    )
    start_error = None
    try:
        ended = job.run(home, argv, terms)
    except OSError as error:
        code = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
        start_error = f"Routine {name}: cannot start {argv[0]}: {error.strerror or error}."
        ended = Exit(code=code, seconds=0.0, output=start_error.encode(errors="replace"))
    if ended is None:
        return _skipped(home, request, terms.scope)
    if request.dry_run:
        runs.note(home, name, terms.scope, "dry_run", code=ended.code, seconds=ended.seconds)
    elif _note_run(home, terms, ended):
        report()
    return RunResult(code=ended.code, holds=[], start_error=start_error)


def holds_over(home: Home, request: RunRequest) -> list[Hold]:
    """Return the holds that would keep a routine from starting."""
    routine = policy_copy.read(home).routines.get(request.name, RoutineSettings())
    return _holds_on_either(home, routine.scope, request.scope)


def lacks_command(home: Home, request: RunRequest) -> bool:
    """Whether neither the request nor the policy says what to run."""
    routine = policy_copy.read(home).routines.get(request.name, RoutineSettings())
    return not (request.argv or request.dry_run or routine.command)


def _note_run(home: Home, terms: job.Terms, ended: Exit) -> bool:
    """Note how a run ended, and return whether that is news."""
    name = terms.name
    result: runs.Result = "ended" if ended.was_ended else "failed" if ended.code else "ran"
    cause: runs.Cause = "terminal" if os.isatty(0) else "signal" if ended.was_signalled else ""
    if result == "failed":
        failures.keep_output(home, name, ended.output)
        failures.note_trouble(home, name)
    skips.forget(home, name)
    runs.note(home, name, terms.scope, result, code=ended.code, seconds=ended.seconds, cause=cause)
    if result == "ran":
        return failures.end_trouble(home, name)
    return result == "failed" and cause != "terminal"


def _choose_command(
    name: str, routine: RoutineSettings, given: list[str] | None, dry_run: bool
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


def _skipped(home: Home, request: RunRequest, scope: str | None) -> RunResult:
    runs.note(home, request.name, scope, "skipped")
    # A governed program must not be able to leave a command for the operator to run.
    if not (governed_env.is_governed() or os.isatty(0)):
        skips.remember(home, request.name, request.argv, request.scope)
    return RunResult(
        code=None, holds=_holds_on_either(home, scope, request.scope), start_error=None
    )


def _holds_on_either(home: Home, scope: str | None, other: str | None) -> list[Hold]:
    return list(dict.fromkeys(flags.holds_over(home, scope) + flags.holds_over(home, other)))
