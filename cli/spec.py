"""`spec`."""

from argparse import Namespace

from killgate.cli import output
from killgate.core.home import Home
from killgate.engine.views import shutdown_spec
from killgate.engine.workspace.workspace import Workspace


def spec(args: Namespace) -> int:
    with Workspace(Home.find(args.home), read_only=True) as workspace:
        page, missing = shutdown_spec.render(workspace)
    if args.json:
        output.emit({"markdown": page, "missing": missing})
    else:
        output.say(page.rstrip())
    return output.YES
