"""Build the parser of one command, importing only that command's module."""

import argparse
from functools import partial
from importlib import import_module
from typing import NoReturn

from killgate.cli.commands import COMMANDS, GROUPS
from killgate.core.errors import KillgateError

# With no width given, argparse imports shutil to ask the terminal, on every run.
_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, width=80)
# It also searches the disk for a translation of each of its own phrases, and has none.
vars(argparse)["_"] = str


class CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        warning = "NOT PAUSED: " if self.prog == "killgate pause" else ""
        if self.prog == "killgate run" and message.startswith("unrecognized"):
            message += ". Put `--` before the command"
        raise KillgateError(f"{warning}{message}. See `{self.prog} --help`.")


def parser_for(name: str) -> CommandParser:
    command = COMMANDS[name]
    parser = CommandParser(
        prog=f"killgate {name}",
        description=command.summary[0].upper() + command.summary[1:] + ".",
        epilog=f"example:\n  killgate {name} {command.example}" if command.example else None,
        formatter_class=_FORMATTER,
        allow_abbrev=False,
    )
    module = import_module(f"killgate.cli.{command.module}")
    function = command.function or name
    if add_arguments := getattr(module, f"{function.rstrip('_')}_arguments", None):
        add_arguments(parser)
    parser.add_argument("--home", metavar="DIR", help="default: $KILLGATE_HOME, else ~/.killgate")
    if command.reports:
        parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=getattr(module, function))
    return parser


def overview() -> str:
    lines = [
        "killgate: the stop button, veto and flight recorder for unattended software",
        "",
        "usage: killgate [COMMAND] [--home DIR] [--json]",
    ]
    for title, group in GROUPS.items():
        lines += ["", title, *(f"  {name:<11} {entry.summary}" for name, entry in group.items())]
    lines += [
        "",
        "examples:",
        "  killgate demo",
        '  killgate pause "bad posts"',
        '  killgate decide "post the digest" -- ./post.sh',
        "",
        "Exit codes: 0 yes, 1 no, 2 an error. `decide`: 77 halted, 75 paused or waiting.",
        "`killgate COMMAND --help` tells more.",
    ]
    return "\n".join(lines)


def unknown_command(name: str) -> KillgateError:
    from killgate.core.text import did_you_mean

    hint = did_you_mean(name, COMMANDS) or "See `killgate --help`."
    return KillgateError(f"There is no command `{name}`. {hint}")
