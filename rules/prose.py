"""Tell the words of a command that are only text for people from those that something acts on."""

from killgate.core.shell.command import ShellCommand
from killgate.rules import programs

# They print, store or search text, and never run it.
_TEXT_HANDLERS = (
    programs.VERSION_CONTROL
    | programs.MESSENGERS
    | {"echo", "printf", "cat", "tee", "sponge", "dd", "head", "tail", "wc", "sort", "uniq", "tr"}
    | {"cut", "less", "more", "grep", "egrep", "fgrep", "rg", "ag", "sed", "jq", "diff", "patch"}
    | {"apply_patch", "read", "export", "local", "declare", "readonly", "killgate", ":", ""}
)
_MESSAGE_OPTIONS = frozenset(
    (
        *("--message", "-message", "--body", "--title", "-title", "--description", "--notes"),
        *("--note", "--comment", "--subject", "--summary", "--text", "--reason", "--grep"),
    )
)


def only_handles_text(program: str) -> bool:
    """Whether a program stores or shows text, rather than acting on what it says."""
    return program in _TEXT_HANDLERS


def messages(command: ShellCommand) -> list[str]:
    """The arguments that are a commit message, a description, or the contents of a file."""
    if command.echoed() and (command.written_files() or command.captured):
        return command.echoed()
    found = option_messages(command.program, command.arguments)
    if only_handles_text(command.program):
        found += filter(has_spaces, command.arguments)
    return found


def option_messages(program: str, arguments: list[str]) -> list[str]:
    """The arguments that an option such as `--message` marks as text."""
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if before in _MESSAGE_OPTIONS
        or ("=" in word and word.partition("=")[0] in _MESSAGE_OPTIONS)
        or (_ends_in_m(before) and (program in programs.VERSION_CONTROL or has_spaces(word)))
    ]


def has_spaces(word: str) -> bool:
    """Whether a word could be a sentence, or a command line."""
    return " " in word or "\n" in word or "\t" in word


def _ends_in_m(option: str) -> bool:
    """As `-m` and `-am` do."""
    return option.startswith("-") and not option.startswith("--") and option.endswith("m")
