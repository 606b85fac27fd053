"""`check`: the quickest way to ask the flags."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.lever import flags
from killgate.lever.home import Home


def check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--scope", help="ask for this scope's flag as well as the global one")


def check(args: Namespace) -> int:
    holds = flags.holds_over(Home.find(args.home), args.scope)
    if args.json:
        output.emit({"paused": [{"scope": hold.scope, "reason": hold.why} for hold in holds]})
    elif holds:
        output.say("[paused]")
    return output.NO if holds else output.YES
