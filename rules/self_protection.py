"""What a hooked agent may never do: act as the operator, change killgate, or read its keys.

This stops mistakes and ordinary commands. It does not look into script files or encoded strings.
"""

import os
import re
from collections.abc import Iterable

from killgate.core import operator_commands
from killgate.core.fastpath import FLAG, SECRETS
from killgate.core.shell import interpreters, launchers, walk
from killgate.core.shell.command import ShellCommand, find_roots, listed_paths
from killgate.core.shell.options import values
from killgate.core.shell.tree import UNKNOWN
from killgate.rules import file_changes, folder_reads, programs, prose
from killgate.rules.protected_paths import AGENT_SETTINGS, ProtectedPaths, way_down
from killgate.rules.tool_call import patched_files

_MOST_NESTING = 8
_MOST_ARGUMENTS = 32  # that are looked at after each `killgate` in another program's words
_ONLY_SHOWING = frozenset(("--help", "-h", "--version", "--read-only"))
_COMMAND_OPTIONS = ("-c", "-e", "-x", "--command", "--cmd", "--exec", "--run")
_SENDING_VERBS = frozenset(("send", "post", "notify", "comment", "message", "note", "publish"))
_BEHIND_UNKNOWN_LAUNCHERS = ("rm", "mv", "shred", "chmod", "sh", "bash")
# In code of another language, these words show that it runs commands, or changes files.
_RUNS_COMMANDS = r"system|spawn|exec|subprocess|popen|shell script|do script"
_CHANGES_FILES = (
    r"unlink|remove|rename|replace|rmtree|rmdir|\brm|delete|truncate|(?<!stdout\.)write|append|"
    r"""chmod|touch|copy|move|connect|['"](?:[wax]b?\+?|rb?\+|>>?)['"]"""
)


class Blocked(Exception):
    """The call may not run. The message tells the agent why."""


class SelfProtection:
    """Checks the parts of one tool call. Each check raises Blocked, or returns nothing."""

    def __init__(self, protected: ProtectedPaths, folder: str) -> None:
        self._protected = protected
        self._call_folder = folder
        self._folder = folder  # of the command being checked
        self._nesting = 0

    def check_shell(self, line: str | list[str]) -> None:
        """Every command in a shell line or an argv."""
        if self._nesting > _MOST_NESTING:
            raise Blocked("the command is nested too deeply to be checked")
        folder, environment = self._folder, {"KILLGATE_HOME": self._protected.home, **os.environ}
        self._nesting += 1
        for command in walk.commands(line, folder, environment, self._listed):
            self._folder = command.folder
            self._check_command(command)
        self._folder = folder
        self._nesting -= 1

    def check_changes(self, paths: Iterable[str], *, with_contents: bool = False) -> None:
        """Paths that would be written or removed."""
        for path in paths:
            for what in self._reached(path, with_contents=with_contents)[:1]:
                raise _only_the_operator_changes(path, what)

    def check_reads(self, paths: Iterable[str]) -> None:
        """Files that would be read."""
        for path in paths:
            if path.endswith(f"/{UNKNOWN}"):  # any file in that folder
                path = path.removesuffix(UNKNOWN) + SECRETS
            if self._protected.is_secret(self._full(path)):
                raise Blocked(f"the keys in killgate's {SECRETS} are not for agents")

    def check_folder_read(self, read: folder_reads.FolderRead) -> None:
        """Folders that would be searched, copied or packed."""
        for root in read.roots:
            for way in self._protected.ways_to_secrets(self._full(root), read.follows_links):
                if read.reaches(way):
                    raise Blocked(
                        f"{_shown(root)} holds killgate's {SECRETS}, whose keys are not for "
                        f"agents. Name a narrower folder, or leave it out: most programs take "
                        f"--exclude={way[-1]} before the folder, and rg the glob !{way[-1]}"
                    )

    def check_code(self, code: str) -> None:
        """A program in another language, by the commands and paths that it names."""
        words = re.findall(r"""[^\s'"`,;()\[\]{}+=]+""", code)
        named = {word for word in words if "/" in word or word.startswith((".", FLAG, SECRETS))}
        bases = ["~", self._protected.home] if "KILLGATE_HOME" in code else ["~"]
        paths = [*named, *(f"{base}/{path.lstrip('/')}" for path in named for base in bases)]
        self.check_reads(paths)
        if SECRETS in words:  # it may be joined to any folder that is named
            self.check_reads(f"{path}/{SECRETS}" for path in paths)
        runs_commands = re.search(_RUNS_COMMANDS, code)
        if runs_commands:
            _refuse_operator_commands(words)
        if runs_commands or re.search(_CHANGES_FILES, code):
            self.check_changes(paths)

    def _check_command(self, command: ShellCommand) -> None:
        self.check_changes(command.overwrites + command.appends)
        self.check_reads(command.reads)
        if command.launch:  # what it starts comes next; here only its own lock or log file counts
            own = [value for _, value in command.launch.options if value != command.launch.folder]
            self.check_reads(programs.named_files(own + command.launch.assignments))
            self.check_changes(word for word in own if "/" in word or "." in word)
            return
        if not command.argv:
            return
        if command.program not in programs.LISTERS:
            self.check_reads(programs.named_files(command.assignments + command.argv))
        invocation = interpreters.invocation_of(command.argv)
        if invocation and invocation.module:
            self._check_program(command, invocation.module, invocation.arguments)
        elif invocation and not invocation.script and invocation.family != "shell":
            code = command.fed() if invocation.code is None else [invocation.code]
            self.check_code("\n".join(code + invocation.arguments))
            self.check_changes(invocation.arguments if invocation.has("-i") else [])
        elif not command.code:
            self._check_program(command, command.program, command.arguments)

    def _check_program(self, command: ShellCommand, program: str, arguments: list[str]) -> None:
        # A container has its own files, so its `/` or `~` does not hold ours.
        here = command.elsewhere != launchers.CONTAINER
        if here:
            piped = bool(command.feeder or command.reads or command.inputs)
            self.check_folder_read(folder_reads.of(program, arguments, piped=piped))
        if operator_commands.is_killgate(program):
            self._check_killgate(arguments)
        elif program == "find":
            self.check_changes(self._listed(command) if here and "-delete" in arguments else [])
        elif program in ("chmod", "chown", "chgrp") and here:
            self._check_permissions(program, arguments)
        else:
            changes = file_changes.of(program, arguments)
            self.check_changes(changes.paths)
            self.check_changes(changes.trees, with_contents=here)
            if program.endswith("patch"):
                self.check_changes(patched_files("\n".join(arguments + command.fed())))
            elif not _never_runs_arguments(program):
                self._check_as_launcher(program, arguments)

    def _check_killgate(self, arguments: list[str]) -> None:
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        name, *rest = operator_commands.operands(own) or ["console"]
        if _ONLY_SHOWING.isdisjoint(own):
            _refuse_operator_commands(["killgate", name, *own])
        if name == "backup":
            self.check_changes(rest)

    def _check_permissions(self, program: str, arguments: list[str]) -> None:
        """An agent's settings need only stay readable. killgate's own files must stay private."""
        flags = [word for word in arguments if re.fullmatch(r"--.*|-[RvfchHLP]+", word)]
        recursive = bool(values(programs.options_of(program, flags), "-R", "--recursive"))
        mode, *paths = [word for word in arguments if word not in flags] or [""]
        if any(flag.startswith("--reference") for flag in flags):
            mode, paths = UNKNOWN, [mode, *paths]
        for path in paths:
            is_folder = os.path.isdir(self._full(path))
            locks_out = program == "chmod" and file_changes.locks_owner_out(
                mode, recursive=is_folder
            )
            for what in self._reached(path, with_contents=recursive or locks_out):
                if what == AGENT_SETTINGS and not locks_out:
                    continue
                if program != "chmod" or not file_changes.is_only_a_safeguard(mode):
                    raise _only_the_operator_changes(path, what)

    def _check_as_launcher(self, program: str, arguments: list[str]) -> None:
        """A program that is not known may run its arguments, where they look like a command."""
        _refuse_operator_commands(arguments)
        if {"uninstall", "remove"}.intersection(arguments[:3]) and "killgate" in arguments:
            raise Blocked("without killgate, this hook could not run")
        sends = not _SENDING_VERBS.isdisjoint(arguments[:3])
        messages = set(prose.option_messages(program, arguments))
        for place, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False)):
            if word in _BEHIND_UNKNOWN_LAUNCHERS:
                self.check_shell(arguments[place:])
                break
            if not prose.has_spaces(word) or word in messages:
                continue
            is_code = program in programs.TERMINALS or before in _COMMAND_OPTIONS
            if is_code or (_starts_like_a_command(word) and not sends):
                self.check_shell(word)

    def _listed(self, command: ShellCommand) -> list[str]:
        """What `ls` prints, or the protected files that `find` could come upon."""
        if command.program != "find":
            return listed_paths(command)
        arguments, found = command.arguments, []
        if "-empty" in arguments and "d" in arguments:
            return []
        for root in find_roots(arguments):
            top = self._full(command.path(root))
            itself = [top] if self._protected.named(top) else []
            inside = [*self._protected.beneath(top)]
            for folder in [path for path in itself + inside if os.path.isdir(path)]:
                inside += [f"{folder}/{name}" for name in (*os.listdir(folder), FLAG)]
            found += itself + [
                path
                for path in inside
                if folder_reads.find_selects(arguments, root, way_down(top, path))
            ]
        return found

    def _reached(self, path: str, *, with_contents: bool) -> list[str]:
        """The protected things that a path is, or holds."""
        if path in ("", "-"):
            return []
        full = self._full(path)
        inside = self._protected.beneath(full).values() if with_contents else ()
        return [what for what in (self._protected.named(full), *inside) if what]

    def _full(self, path: str) -> str:
        """An absolute path, in which what is not known is some harmless name."""
        path = os.path.expanduser(path.replace(UNKNOWN, "_"))
        return os.path.join(self._call_folder, self._folder.replace(UNKNOWN, "_"), path)


def _never_runs_arguments(program: str) -> bool:
    known = (programs.READERS, programs.FILE_TOOLS)
    return any(program in names for names in known) or prose.only_handles_text(program)


def _starts_like_a_command(text: str) -> bool:
    first = os.path.basename((text.split(maxsplit=1) or [""])[0])
    known = (programs.READERS, programs.FILE_TOOLS, launchers.LAUNCHERS, ("killgate", "sed"))
    return any(first in names for names in known) or bool(interpreters.family_of(first))


def _refuse_operator_commands(words: list[str]) -> None:
    for place, word in enumerate(words, 1):
        if operator_commands.is_killgate(word):
            arguments = words[place : place + _MOST_ARGUMENTS]
            opens_console = operator_commands.operands(arguments)[:1] == ["console"]
            name = "console" if opens_console else operator_commands.restricted_command(arguments)
            if name:
                raise Blocked(f"`killgate {name}` is for the operator alone")


def _only_the_operator_changes(path: str, what: str) -> Blocked:
    return Blocked(f"{_shown(path)} is, or holds, {what}, which only the operator changes")


def _shown(path: str) -> str:
    return path[:200].replace(UNKNOWN, "*")
