"""`grants` and `revoke`."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output, shadow_notice
from killgate.cli.operator import operator_for
from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.views import questions, snapshots
from killgate.engine.views.agents import shadow_views


def grants(args: Namespace) -> int:
    """List the grants that are in force."""
    with snapshots.present(Home.find(args.home)) as snapshot:
        views, shadows = questions.grant_views(snapshot), shadow_views(snapshot)
    if args.json:
        output.emit({"grants": views, **shadow_notice.fields(shadows)})
        return output.YES
    shadow_notice.show(shadows, snapshot.now)
    if views:
        output.say(*(f"{view.id}: {view.text(snapshot.now)}." for view in views))
        output.say("", "`killgate revoke ID` ends one.")
    else:
        output.say("No grant is in force.")
    return output.YES


def revoke_arguments(parser: ArgumentParser) -> None:
    """Add the options of `revoke`."""
    parser.add_argument("id", metavar="ID", help="as `killgate grants` lists it")


def revoke(args: Namespace) -> int:
    """End a grant early."""
    with operator_for(Home.find(args.home)) as operator:
        grant = operator.revoke(args.id)
    if args.json:
        output.emit({"id": grant.id, "revoked": True})
    else:
        output.say(f"Revoked {grant.id}, by which {one_line(grant.covers, 500)}.")
    return output.YES
