"""Whether a call does again what an earlier one did, however it is spelt."""

from killgate.core.masking import MASK_START
from killgate.rules import command_patterns, conditions
from killgate.rules.tool_call import ToolCall


def repeats(call: ToolCall, earlier: ToolCall) -> bool:
    """Whether it has the same arguments or, as a shell line, runs all the same commands."""
    ours, theirs = (_commands(one) for one in (call, earlier))
    if theirs:
        return all(any(_is_alike(argv, other) for argv in ours) for other in theirs)
    return _is_alike(call.without_commentary(), earlier.without_commentary())


def _commands(call: ToolCall) -> list[list[str]]:
    commands = command_patterns.commands_of(call)
    launchers = command_patterns.only_launches(commands)
    return [[one.program, *one.arguments] for one in commands if one not in launchers]


def _is_alike(value: object, earlier: object) -> bool:
    if isinstance(value, dict) and isinstance(earlier, dict):
        return all(_is_alike(value.get(key), earlier.get(key)) for key in {*value, *earlier})
    if isinstance(value, list) and isinstance(earlier, list):
        return len(value) == len(earlier) and all(map(_is_alike, value, earlier))
    if isinstance(earlier, str) and MASK_START in earlier:  # its record hides what stood there
        return True
    if (number := conditions.as_number(value)) is not None:
        return number == conditions.as_number(earlier)
    return str(value).casefold().split() == str(earlier).casefold().split()
