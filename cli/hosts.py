"""`hosts`: the machines that share a PostgreSQL ledger."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.views import snapshots
from killgate.engine.views.hosts import HostView, host_views


def hosts_arguments(parser: ArgumentParser) -> None:
    """Add the options of `hosts`."""
    parser.add_argument(
        "step",
        nargs="?",
        default="list",
        choices=("list", "move", "forget"),
        help="`move` takes this home's SQLite ledger to the server that [store] names",
    )
    parser.add_argument("name", nargs="?", metavar="HOST", help="for `forget`")


def hosts(args: Namespace) -> int:
    """List the hosts, after moving the ledger or forgetting one if asked."""
    if (args.name is None) == (args.step == "forget"):
        raise KillgateError("`hosts forget` takes a host's name, and the other steps take none.")
    home = Home.find(args.home)
    if args.step == "move":
        with operator_for(home) as operator, output.ProgressLine("Moving") as progress:
            head = operator.move_ledger(progress)
        output.warn(f"Moved {counted(head.seq, 'record')}. Restart any program with a Governor.")
    elif args.step == "forget":
        with operator_for(home) as operator:
            operator.forget_host(args.name)
    with snapshots.present(home) as snapshot:
        views = host_views(snapshot)
    if args.json:
        output.emit({"hosts": views})
    else:
        output.say(*host_lines(views, snapshot.now) or ["This home has a ledger of its own."])
    return output.YES


def host_lines(views: Iterable[HostView], now: float) -> list[str]:
    """A line for each host: when it was last heard from, and whether it has paused."""
    rows = []
    for view in views:
        name = f"{view.name} (here)" if view.is_here else view.name
        rows.append((name, view.contact(now), _pause(view, now)))
    return output.table(rows)


def _pause(view: HostView, now: float) -> str:
    if not view.confirmed_pause:
        return "" if view.confirmed_pause is None else "pause NOT CONFIRMED"
    jobs = {"ended": view.ended, "frozen": view.frozen, "STILL RUNNING": view.still_running}
    counts = (f"{count} {what}" for what, count in jobs.items() if count and not view.is_here)
    finishing = "" if view.is_here else view.finishing_text(now)
    return ", ".join(filter(None, ["pause confirmed", finishing, *counts]))
