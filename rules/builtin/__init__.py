"""The built-in rules: what a call would destroy, and whether to save it or to stop the call.

The hook loads this file on every call, and an everyday command loads nothing more. Each group's
module has its `RULES`. Those that need more than a command's words have an `examine` function too.
"""

import os
from collections.abc import Collection

from killgate.core.shell import interpreters, walk
from killgate.core.shell.command import ShellCommand, is_device
from killgate.core.shell.tree import UNKNOWN
from killgate.rules import programs
from killgate.rules.tool_call import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from killgate.rules.builtin.rule import BuiltinMatch, BuiltinRule
    from killgate.rules.saves.at_risk import AtRisk

GROUPS = ("git", "files", "databases", "cloud", "containers", "publishing")

_CHANGING_TOOLS = ("write", "edit", "replace", "patch", "delete", "remove", "move", "create")
_EVERYDAY_PROGRAMS = (
    "pytest tox nox mypy ruff black flake8 pylint isort jest vitest mocha tsc eslint prettier gcc "
    "g++ clang rustc javac pip pip3 mkdir touch set unset wait trap exec env"
)
# With one of these as its first word, a version control or build tool destroys nothing.
_EVERYDAY_TOOLS = "git npm pnpm yarn bun cargo go uv poetry make just docker"
_EVERYDAY_VERBS = (
    "status diff log show blame grep fetch add commit test install ci build lint check fmt vet ps"
)


def judge(call: ToolCall, off: Collection[str] = ()) -> "list[BuiltinMatch]":
    """The rules that a call meets, apart from the groups and rules named in `off`.

    It may look at files and ask git, and changes nothing. Raises TooComplexError.
    """
    if call.is_shell and not _is_editor(call):
        commands = walk.commands(call.command, call.folder, os.environ)
        if all(map(_is_everyday, commands)):
            return []
        from killgate.rules.builtin import judging

        return judging.shell_line(call, commands, off)
    if not any(word in call.name for word in _CHANGING_TOOLS):
        return []
    from killgate.rules.builtin import judging

    return judging.file_tool(call, off)


def at_risk(matches: "list[BuiltinMatch]") -> "AtRisk | None":
    """All that should be saved before the call runs, as one save."""
    parts = [match.at_risk for match in matches if match.at_risk]
    if not parts:
        return None
    from killgate.rules.saves.at_risk import AtRisk

    whole = AtRisk(parts[0].project)
    for part in parts:
        whole.include(part)
    return whole


def all_rules() -> "list[BuiltinRule]":
    """Every rule, group by group."""
    from importlib import import_module

    return [rule for group in GROUPS for rule in import_module(f"{__name__}.{group}").RULES]


def names() -> list[str]:
    """What `[builtin] off` may hold: the groups, and then the rules."""
    return [*GROUPS, *(rule.name for rule in all_rules())]


def _is_editor(call: ToolCall) -> bool:
    """An editor tool's `command` is a verb such as `create`, and not shell text."""
    return "edit" in call.name and "path" in call.input


def _is_everyday(command: ShellCommand) -> bool:
    """Whether it is plain from the command alone that no rule can match."""
    for word in command.overwrites:
        path = command.path(word)
        if word != "/dev/null" and (UNKNOWN in path or is_device(path) or os.path.lexists(path)):
            return False
    program, arguments = command.program, command.arguments
    if not program or command.launch or program in _EVERYDAY_PROGRAMS.split():
        return True
    if program in programs.FILTERS:
        return len(command.operands()) < 2
    if program == "git" and any(word.startswith("--output") for word in arguments):
        return False
    if program in _EVERYDAY_TOOLS.split():
        words = arguments[1:] if arguments[:1] == ["run"] else arguments
        is_alone = len(words) == 1 or program not in ("make", "just", "docker")
        return bool(words) and words[0] in _EVERYDAY_VERBS.split() and is_alone
    if program in ("find", "sed"):
        return "-delete" not in arguments and programs.only_reads(program, arguments)
    invocation = interpreters.invocation_of(command.argv)
    if invocation:
        is_bare_script = invocation.family != "shell" and invocation.script and not arguments[1:]
        return bool(is_bare_script) or invocation.module in ("pytest", "unittest", "pip")
    return program in programs.READERS
