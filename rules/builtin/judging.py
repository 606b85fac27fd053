"""Take a call that is not plainly harmless through the groups of rules that may bear on it."""

import os
from collections.abc import Collection

from killgate.core.shell import walk
from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN
from killgate.rules import programs
from killgate.rules.builtin import files
from killgate.rules.builtin.findings import Findings
from killgate.rules.builtin.rule import BuiltinMatch
from killgate.rules.tool_call import ToolCall

_IGNORE_LISTS = (".gitignore", "git/ignore", "info/exclude", "core.excludesfile")


def shell_line(
    call: ToolCall, commands: list[ShellCommand], off: Collection[str]
) -> list[BuiltinMatch]:
    """Judge the commands of a shell line, in the order that they would run."""
    if _acts_on_a_listing(commands):
        from killgate.rules.builtin import listings

        commands = walk.commands(call.command, call.folder, os.environ, listings.listed_exactly)
    findings = Findings(call.folder)
    redirected: set[int] = set()  # an inner command inherits the very words of the outer one
    for command in commands:
        for word in command.overwrites:
            if id(word) not in redirected:
                redirected.add(id(word))
                files.examine_redirection(command, word, findings)
        if command.argv and not command.launch:
            _examine(command, findings)
        findings.ignores_changed = findings.ignores_changed or _changes_ignores(command)
    return findings.matches(set(off))


def file_tool(call: ToolCall, off: Collection[str]) -> list[BuiltinMatch]:
    """Judge a call of an agent's own tool for writing, editing, moving or deleting files."""
    from killgate.rules.builtin import file_tools

    findings = Findings(call.folder)
    file_tools.examine(call, findings)
    return findings.matches(set(off))


def _acts_on_a_listing(commands: list[ShellCommand]) -> bool:
    """Whether it is worth finding out exactly what an `ls` or a `find` hands on."""
    return any(command.program in ("ls", "find") for command in commands) and any(
        command.program in files.PROGRAMS and UNKNOWN in "".join(command.arguments)
        for command in commands
        if command.program != "find"
    )


def _changes_ignores(command: ShellCommand) -> bool:
    only_reads = command.program in programs.READERS and "-delete" not in command.arguments
    words = command.overwrites + command.appends + ([] if only_reads else command.arguments)
    return any(word.lower().endswith(_IGNORE_LISTS) for word in words)


def _examine(command: ShellCommand, findings: Findings) -> None:
    if command.program == "git":
        from killgate.rules.builtin import git

        git.examine(command, findings)
        return
    files.examine(command, findings)
    is_only_about_files = command.program in files.PROGRAMS and command.program != "perl"
    if is_only_about_files or command.program in programs.READERS | programs.MESSENGERS:
        return
    from killgate.rules.builtin import cloud, containers, databases, publishing, spellings

    words = spellings.Words(command)
    if words.only_pretends or databases.examine(command, words, findings):
        return
    groups = (files, databases, containers, publishing, cloud)
    rule = spellings.first_match(words, [rule for group in groups for rule in group.RULES])
    if rule:
        findings.object(rule, words.summary)
