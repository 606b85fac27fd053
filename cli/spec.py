"""`spec`."""

from argparse import Namespace

from killgate.cli import output
from killgate.core.home import Home
from killgate.engine import shutdown_spec
from killgate.engine.site import Site


def spec(args: Namespace) -> int:
    with Site(Home.find(args.home), read_only=True) as site:
        page, missing = shutdown_spec.render(site)
    if args.json:
        output.emit({"markdown": page, "missing": missing})
    else:
        output.say(page.rstrip())
    return output.YES
