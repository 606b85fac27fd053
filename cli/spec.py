"""`spec`."""

from argparse import Namespace

from killgate.cli import output
from killgate.core.home import Home
from killgate.engine.views import snapshots


def spec(args: Namespace) -> int:
    """Print who decides what, on what evidence, and what stops everything."""
    page, missing = snapshots.shutdown_spec(Home.find(args.home))
    if args.json:
        output.emit({"markdown": page, "missing": missing})
    else:
        output.say(page.rstrip())
    return output.YES
