"""What a job's call of killgate means."""

import os
from collections.abc import Sequence

from killgate.audit import flow
from killgate.audit.flow import Ask, Exempt, Node, Wrapped
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import Scene
from killgate.core import operator_commands
from killgate.core.home import MAIN
from killgate.lever.policy_copy import Routine

_WITH_VALUE = ("--home", "--scope", "--payload", "--votes", "--cycle")


def translate(scene: Scene, words: Sequence[str], at: Place) -> Node:
    plain, options, wrapped = split(words)
    command, name = [*plain, "", ""][:2]
    home, scope = options.get("--home"), options.get("--scope")
    if UNKNOWN in command:
        return flow.Doubt(at, "its killgate command is set as it runs", True)
    if options.keys() & {"--help", "-h", "--version"}:
        return flow.TRUE
    if command == "check":
        return flow.negated(scene.ask(home, [scope], at))
    if command == "decide":
        ask = scene.ask(home, [scope or MAIN], at)
        if not wrapped:  # it exits 0 only when authorised, which it never is during a pause
            return flow.both(flow.negated(ask), flow.EITHER)
        scene.trail.programs.append(os.path.basename(wrapped[0]))
        return Wrapped(ask, "") if isinstance(ask, Ask) else ask
    if command == "run":
        return _run(scene, name, options, wrapped, at)
    scene.trail.programs.append(f"killgate-{command}")
    if deed := "demo" if command == "demo" else operator_commands.deed(list(words)):
        return flow.Act(at, f"killgate {deed}")
    return Exempt(at, f"killgate's own `{command or 'console'}`")


def split(words: Sequence[str]) -> tuple[list[str], dict[str, str], list[str]]:
    plain, options, rest = [], {}, iter(words)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-"):
            option, equals, value = word.partition("=")
            options[option] = next(rest, "") if option in _WITH_VALUE and not equals else value
        else:
            plain.append(word)
    return plain, options, list(rest)


def _run(scene: Scene, name: str, options: dict[str, str], wrapped: list[str], at: Place) -> Node:
    routine = scene.lever.routines.get(name, Routine())
    ask = scene.ask(options.get("--home"), [options.get("--scope"), routine.scope], at)
    if not isinstance(ask, Ask):
        return ask
    if UNKNOWN in name and scene.lever.exempt:
        return flow.Doubt(at, "its routine is named as it runs, and may be an exempt one")
    if not ask.foreign:
        if "--dry-run" in options and routine.dry_run:
            return Exempt(at, "a declared dry run", name)
        if routine.exempt and wrapped in ([], routine.command):
            return Exempt(at, routine.exempt, name)
        if routine.exempt and UNKNOWN in "".join(wrapped):
            return flow.Doubt(at, "its command is set as it runs, and may be the exempt one")
    scene.trail.programs += map(os.path.basename, wrapped[:1])
    return Wrapped(ask, "" if UNKNOWN in name else name)
