"""From a command line to the function that handles it. Only that command's module is loaded."""

import argparse
from functools import partial
from importlib import import_module
from typing import NoReturn

from killgate.cli import output
from killgate.cli.commands import COMMANDS, GROUPS
from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean

_OPTIONS_WITH_VALUE = ("--home", "--scope")


class CommandParser(argparse.ArgumentParser):
    """Reports a mistake as one KillgateError, with no usage text."""

    def error(self, message: str) -> NoReturn:
        """Raise argparse's complaint, and say where help is."""
        warning = "NOT PAUSED: " if self.prog == "killgate pause" else ""
        if self.prog == "killgate run" and message.startswith("unrecognized"):
            message += ". Put `--` before the command"
        raise KillgateError(f"{warning}{message}. See `{self.prog} --help`.")


def dispatch(words: list[str]) -> int:
    """Parse a command line, run its command, and return the exit code."""
    name, words = _split_command(words)
    if name == "help":
        name, words = (words[0] if words else None), ["--help"]
    if name is None and {"-h", "--help"} & set(words):
        print(_overview())
        return output.YES
    if name is None and "--version" in words:
        from importlib.metadata import version

        print("killgate", version("killgate"))
        return output.YES
    name = name or "console"
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or "See `killgate --help`."
        raise KillgateError(f"There is no command `{name}`. {hint}")
    wrapped = None
    if COMMANDS[name].wraps and "--" in words:
        cut = words.index("--")
        words, wrapped = words[:cut], words[cut + 1 :]
        if not wrapped:
            raise KillgateError("Nothing follows `--`. Name the command to run.")
    parser = parser_for(name)
    args, left_over = parser.parse_known_args(words)
    if left_over:  # as when an option stands between two positional arguments
        args = parser.parse_args(words) if "--" in words else parser.parse_intermixed_args(words)
    args.wrapped = wrapped
    code: int = args.handler(args)
    return code


def parser_for(name: str) -> CommandParser:
    """The parser of one command, with the options that all commands share."""
    command = COMMANDS[name]
    parser = CommandParser(
        prog=f"killgate {name}",
        description=command.summary[0].upper() + command.summary[1:] + ".",
        epilog=f"example:\n  killgate {name} {command.example}" if command.example else None,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=80),
        allow_abbrev=False,
    )
    module = import_module(f"killgate.cli.{command.module}")
    function = command.function or name
    add_arguments = getattr(module, f"{function.rstrip('_')}_arguments", None)
    if add_arguments:
        add_arguments(parser)
    parser.add_argument("--home", metavar="DIR", help="default: $KILLGATE_HOME, else ~/.killgate")
    if command.reports:
        parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=getattr(module, function))
    return parser


def _split_command(words: list[str]) -> tuple[str | None, list[str]]:
    """Options may stand before the command, as in `killgate --home DIR status`."""
    for place, word in enumerate(words):
        if not word.startswith("-") and (place == 0 or words[place - 1] not in _OPTIONS_WITH_VALUE):
            return word, words[:place] + words[place + 1 :]
    return None, words


def _overview() -> str:
    lines = [
        "killgate: the stop button, veto and flight recorder for AI agents and jobs",
        "",
        "usage: killgate [COMMAND] [--home DIR] [--json]",
    ]
    for title, group in GROUPS.items():
        lines += ["", title, *(f"  {name:<11} {entry.summary}" for name, entry in group.items())]
    lines += [
        "",
        "examples:",
        "  killgate demo",
        "  killgate hook all --install",
        '  killgate pause "bad posts"',
        '  killgate decide "post the digest" -- ./post.sh',
        "",
        "Exit codes: 0 yes, 1 no, 2 an error. `decide`: 77 halted, 75 paused or waiting.",
        "`killgate COMMAND --help` tells more.",
    ]
    return "\n".join(lines)
