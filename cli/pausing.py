"""`pause` and `resume`."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.lever import switch
from killgate.lever.errors import KillgateError
from killgate.lever.flags import Hold
from killgate.lever.home import GLOBAL, Home


def pause_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reason", nargs="*", metavar="REASON")
    parser.add_argument("--scope", default=GLOBAL, help="pause this scope only")


def pause(args: Namespace) -> int:
    try:
        home = Home.named(args.home)
        switch.pause(home, Hold.new(args.scope, " ".join(args.reason)))
    except KillgateError as error:
        raise KillgateError(f"NOT PAUSED: {error}") from None
    output.say(f"PAUSED {args.scope}")
    from killgate.engine import pausing

    pausing.record_spooled(home)
    return output.YES


def resume_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--scope", default=GLOBAL, help="lift this scope's flag")


def resume(args: Namespace) -> int:
    from killgate.engine import pausing

    resumed = pausing.resume(Home.find(args.home), args.scope)
    output.say(f"Lifted {len(resumed.lifted)}; {len(resumed.staying)} stay.")
    return output.YES
