"""Translates a job's call of the `killgate` command."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from killgate.audit.analysis import flow
from killgate.audit.analysis.context import JobContext, Trace
from killgate.audit.analysis.flow import Exempt, FlagCheck, Node, Unknown, Wrapped
from killgate.audit.model import UNKNOWN, Place
from killgate.core import operator_commands
from killgate.core.errors import KillgateError
from killgate.core.home import MAIN
from killgate.lever.policy_copy import RoutineSettings
from killgate.lever.relaunch import LaunchSpec

_WITH_VALUE = ("--home", "--scope", "--payload", "--votes", "--cycle", "--skip-code")


def translate(context: JobContext, arguments: Sequence[str], at: Place) -> Node:
    """What `killgate` does with these arguments."""
    context.trace.signs_of_a_check += 1
    operands, options, wrapped = split(arguments)
    command, name = [*operands, "", ""][:2]
    home, scope = options.get("--home"), options.get("--scope")
    if UNKNOWN in command:
        return Unknown(at, "its killgate command is set as it runs", may_be_check=True)
    if options.keys() & {"--help", "-h", "--version"}:
        return flow.TRUE
    if command == "check":
        return flow.negated(context.killgate_check(home, [scope], at))
    if command == "decide":
        check = context.killgate_check(home, [scope or MAIN], at)
        if not wrapped:  # it exits 0 only when authorised, which it never is during a pause
            return flow.both(flow.negated(check), flow.EITHER)
        context.trace.programs.append(os.path.basename(wrapped[0]))
        _look_for_hand_offs(context, wrapped, at)
        return Wrapped(check, routine="") if isinstance(check, FlagCheck) else check
    if command == "run":
        return _run(context, name, options, wrapped, at)
    context.trace.programs.append(f"killgate-{command}")
    restricted = operator_commands.restricted_command(list(arguments))
    if restricted or command == "demo":
        return flow.Act(at, f"killgate {restricted or command}")
    return Exempt(at, f"killgate's own `{command or 'console'}`")


def split(arguments: Sequence[str]) -> tuple[list[str], dict[str, str], list[str]]:
    """The operands, the options, and the command after `--`."""
    operands, options, rest = [], {}, iter(arguments)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-"):
            option, equals, value = word.partition("=")
            options[option] = next(rest, "") if option in _WITH_VALUE and not equals else value
        else:
            operands.append(word)
    return operands, options, list(rest)


def _run(
    context: JobContext, name: str, options: dict[str, str], wrapped: list[str], at: Place
) -> Node:
    routine = context.flags.routines.get(name, RoutineSettings())
    scopes = [options.get("--scope"), routine.scope]
    check = context.killgate_check(options.get("--home"), scopes, at)
    if not isinstance(check, FlagCheck):
        return check
    if UNKNOWN in name and context.flags.exempt_commands:
        return Unknown(at, "its routine is named as it runs, and may be an exempt one")
    if not check.other_home and "--dry-run" in options and routine.dry_run:
        return Exempt(at, "a declared dry run", routine=name)
    context.note_routine(name, check)
    if wrapped and not check.other_home:
        scope, environment = options.get("--scope"), dict(context.environment)
        context.trace.launches.append(LaunchSpec(name, wrapped, scope, context.folder, environment))
    if not check.other_home and routine.exempt:
        if wrapped in ([], routine.command):
            return Exempt(at, routine.exempt, routine=name)
        if UNKNOWN in "".join(wrapped):
            return Unknown(at, "its command is set as it runs, and may be the exempt one")
        context.trace.notes.append(
            f"It is not exempt, as what follows `--` is not exactly the `command` of {name} in "
            "killgate.toml."
        )
    context.trace.programs += map(os.path.basename, wrapped[:1])
    _look_for_hand_offs(context, wrapped or routine.command or [], at)
    return Wrapped(check, routine="" if UNKNOWN in name else name)


def _look_for_hand_offs(context: JobContext, wrapped: list[str], at: Place) -> None:
    """A wrapped command is guarded whatever it does, so only look for docker and the like."""
    trace = Trace(handed_to=context.trace.handed_to, steps=context.trace.steps)
    with suppress(RecursionError, UnicodeError, KillgateError):
        replace(context.deeper(), trace=trace).start(wrapped, at)
