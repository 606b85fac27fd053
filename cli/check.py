"""`check`: the quickest way to ask the flags."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.lever import flags
from killgate.lever.flags import Hold
from killgate.lever.home import Home


def check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--scope", help="ask for this scope's flag as well as the global one")


def check(args: Namespace) -> int:
    holds = flags.holds_over(Home.find(args.home), args.scope)
    report(holds, as_json=args.json, paused=bool(holds))
    return output.NO if holds else output.YES


def report(holds: list[Hold], *, as_json: bool, paused: bool) -> None:
    if as_json:
        output.emit({"paused": [{"scope": hold.scope, "reason": hold.why} for hold in holds]})
    elif paused:
        output.say("[paused]")
