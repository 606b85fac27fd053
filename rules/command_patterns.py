"""Match a rule's `command`, such as `git push`, against the simple commands of a shell line."""

import os
from collections.abc import Mapping

from killgate.core.errors import KillgateError
from killgate.core.shell import walk
from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN
from killgate.rules.tool_call import ToolCall

_LONGEST_CLUSTER = 4  # characters, as in -rfv. A longer one is a word, like find's -delete.


class CommandPattern:
    """A program and its leading words. Options that end the pattern may stand anywhere."""

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self._words = _words_of(text)
        options = len(self._words)
        while options > 1 and self._words[options - 1].startswith("-"):
            options -= 1
        self._leading, self._options = self._words[:options], self._words[options:]

    def matches(self, command: ShellCommand) -> bool | None:
        """Whether it is this command. None if that turns on a word that cannot be worked out."""
        found = self._fits(command.argv)
        launcher = command.parent
        # `uv run pytest` names the command that is launched, and `uv` or `xargs` alone does not.
        names_it = command.program in map(os.path.basename, self._words[1:])
        while not found and names_it and launcher and launcher.launch:
            found = self._fits(launcher.argv) or found
            launcher = launcher.parent
        return found

    def _fits(self, argv: list[str]) -> bool | None:
        if not argv:
            return False
        program = os.path.basename(argv[0])
        if self._words[0] not in (argv[0], program) and UNKNOWN not in program:
            return False
        from killgate.rules import matching  # most commands are of other programs

        if any(words[: len(self._leading)] == self._leading for words in matching.spellings(argv)):
            return all(_has_option(argv[1:], option) for option in self._options)
        pairs = list(zip(self._leading, [program, *argv[1:]], strict=False))
        known = [wanted == word for wanted, word in pairs if UNKNOWN not in word]
        return None if known and all(known) and len(known) < len(pairs) else False


def commands_of(call: ToolCall, environment: Mapping[str, str] = os.environ) -> list[ShellCommand]:
    """Every simple command that a call would run, launchers too. Raises TooComplexError."""
    if not (call.argv or call.is_shell):
        return []
    found = walk.commands(call.argv or call.command, call.folder or UNKNOWN, environment)
    return [command for command in found if command.argv or command.written_files()]


def only_launches(commands: list[ShellCommand]) -> set[ShellCommand]:
    """Those, like `sudo` in `sudo ls`, that do nothing but start others in the list."""
    parents = (command.parent for command in commands)
    return {parent for parent in parents if parent and (parent.launch or parent.code)}


def _words_of(text: str) -> list[str]:
    words = text.split()
    if not words or words[0].startswith("-"):
        raise KillgateError('`command` must start with a program, like "git push".')
    if any(mark in text for mark in "*?|;&<>$`'\"()\\^"):
        raise KillgateError(
            f'`command` is a program and its leading words, like "git push", and {text[:60]!r} '
            "is a pattern or a shell line. Whatever follows those words is matched already."
        )
    return words


def _has_option(arguments: list[str], option: str) -> bool:
    """`--force` is also in `--force=yes`, and `-rf` in `-fr` and in `-r -f`."""
    if any(word.partition("=")[0] == option or word == option for word in arguments):
        return True
    if option.startswith("--") or not 1 < len(option) <= _LONGEST_CLUSTER:
        return False
    clusters = (word for word in arguments if word.startswith("-") and word[1:].isalpha())
    return set(option[1:]) <= set("".join(clusters))
