"""The one table of the commands that not everyone may run.

The operator's service enforces it, the hook blocks what it lists, and the manual repeats it.
"""

import os

# These need the operator: their terminal or their token.
OPERATOR_ONLY = (
    "resume",
    "approve",
    "deny",
    "extend",
    "revoke",
    "apply",
    "alive",
    "recover",
    "redact",
    "token",
    "phone",
    "adopt --write",
    "adopt --undo",
    "audit --forget",
    "directive remove",
    "hook --uninstall",
    "hosts move",
    "hosts forget",
    "watch --stop",
    "run --force",
    "job",
)

# An install script may run these with no terminal, but nothing that killgate governs may.
SET_UP_ONLY = ("hook --install", "init --grants apply")

_OPTIONS_WITH_VALUE = ("--home", "--scope")


def restricted_command(arguments: list[str]) -> str:
    """The entry of either table that killgate's arguments spell, or "" if anyone may run them."""
    name, *_ = operands(arguments) or [""]
    if name == "run" and "--" in arguments:  # the rest is the job's own command
        arguments = arguments[: arguments.index("--")]
    words = {part for word in arguments for part in word.split("=", 1)}
    for command in (*OPERATOR_ONLY, *SET_UP_ONLY):
        first, *rest = command.split()
        if first == name and words.issuperset(rest):
            return command
    return ""


def operands(arguments: list[str]) -> list[str]:
    """killgate's arguments without its options, so that the first is the command's name."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [word for last, word in pairs if word[:1] != "-" and last not in _OPTIONS_WITH_VALUE]


def is_killgate(word: str) -> bool:
    """Whether a word names the killgate program, also with a version as `uvx` takes it."""
    return os.path.basename(word).replace("==", "@").partition("@")[0] == "killgate"
