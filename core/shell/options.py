"""Tell a program's options from its operands."""

from collections.abc import Sequence
from itertools import pairwise

from killgate.core.shell.tree import UNKNOWN

Options = list[tuple[str, str]]  # in order, each with its value; an operand is the value of ""
_OFF = ("false", "none", "no", "off", "0")


def leading(arguments: Sequence[str], with_value: str) -> tuple[Options, list[str]]:
    """The options before the first operand, and the words from there on.

    `with_value` lists the options that take a value, with spaces between them.
    """
    options, place = _read(arguments, 0, with_value.split())
    return options, list(arguments[place:])


def anywhere(arguments: Sequence[str], with_value: str) -> Options:
    """Options and operands, for a program that lets them mix."""
    found: Options = []
    place, names = 0, with_value.split()
    while place < len(arguments):
        options, place = _read(arguments, place, names)
        ended = place > 0 and arguments[place - 1] == "--"
        operands = arguments[place:] if ended else arguments[place : place + 1]
        found += options + [("", operand) for operand in operands]
        place += len(operands)
    return found


def values(options: Options, *names: str) -> list[str]:
    """The value of each use of these options. The name "" gives the operands."""
    return [value for option, value in options if option in names]


def is_turned_off(arguments: Sequence[str], name: str) -> bool:
    """Whether any word may turn a long option off, as `--no-NAME` and `--NAME=false` do.

    Programs differ on whether the first or the last use wins, so the order is not looked at.
    """
    for word, following in pairwise([*arguments, ""]):
        given, equals, value = word.partition("=")
        if given.startswith("--no-") and given[5:] and name.lstrip("-").startswith(given[5:]):
            return True  # it may be abbreviated
        if given == name and (value if equals else following).lower() in _OFF:
            return True
        if given == name and equals and (not value or UNKNOWN in value):
            return True
    return False


def _read(arguments: Sequence[str], place: int, with_value: list[str]) -> tuple[Options, int]:
    options: Options = []
    while place < len(arguments):
        word = arguments[place]
        if word == "-" or not (word.startswith("-") or word in with_value):
            break
        place += 1
        if word == "--":
            break
        attached = ""
        if word.startswith("--") or word in with_value:
            name, equals, attached = word.partition("=")
            takes_next = name in with_value and not equals
        else:  # a bundle, such as -rf or -n5
            for end, letter in enumerate(word[1:], 2):
                name = f"-{letter}"
                if name in with_value or end == len(word):
                    attached = word[end:]
                    break
                options.append((name, ""))
            takes_next = name in with_value and not attached
        if takes_next and place < len(arguments):
            attached = arguments[place]
            place += 1
        options.append((name, attached))
    return options, place
