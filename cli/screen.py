"""`killgate` with no command: the console."""

from argparse import ArgumentParser, Namespace

from killgate.core.home import Home


def console_arguments(parser: ArgumentParser) -> None:
    """Add the options of `console`."""
    parser.add_argument("--read-only", action="store_true", help="look, and change nothing")


def console(args: Namespace) -> int:
    """Open the console."""
    from killgate.console import launch

    return launch.run(Home.find(args.home), read_only=args.read_only)
