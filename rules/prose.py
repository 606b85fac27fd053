"""Tell the words of a command that are only text for people from those that something acts on."""

from killgate.core.shell.command import ShellCommand

_VERSION_CONTROL = frozenset(("git", "jj", "hg", "svn", "sl", "fossil", "bzr", "gh", "glab", "tea"))
# Everything that they are given is a message.
MESSENGERS = frozenset(
    (
        *("notify-send", "terminal-notifier", "say", "espeak", "spd-say", "logger", "wall"),
        *("zenity", "kdialog", "mail", "mailx", "sendmail", "ntfy", "apprise", "pbcopy", "xclip"),
        *("wl-copy", "cowsay", "figlet"),
    )
)
# They print, store or search text, and never run it.
_TEXT_HANDLERS = (
    _VERSION_CONTROL
    | MESSENGERS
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


def only_handles_text(command: ShellCommand) -> bool:
    """Whether the command stores or shows its input, rather than acting on what it says."""
    return command.program in _TEXT_HANDLERS


def messages(command: ShellCommand) -> list[str]:
    """The arguments that are a commit message, a description, or the contents of a file."""
    files = [path for path in command.overwrites + command.appends if not path.startswith("/dev/")]
    if command.echoed() and (files or command.captured):
        return command.echoed()
    found = []
    for before, word in zip(command.argv, command.arguments, strict=False):
        is_short = command.program in _VERSION_CONTROL and _ends_in_m(before)
        is_long = before in _MESSAGE_OPTIONS or (
            "=" in word and word.partition("=")[0] in _MESSAGE_OPTIONS
        )
        if is_short or is_long or (only_handles_text(command) and has_spaces(word)):
            found.append(word)
    return found


def has_spaces(word: str) -> bool:
    """Whether a word could be a sentence, or a command line."""
    return " " in word or "\n" in word or "\t" in word


def _ends_in_m(option: str) -> bool:
    """As `-m` and `-am` do."""
    return option.startswith("-") and not option.startswith("--") and option.endswith("m")
