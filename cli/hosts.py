"""`hosts`: the machines that share a PostgreSQL ledger."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from killgate.cli import output
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.views.hosts import HostView, host_views
from killgate.engine.workspace.workspace import Workspace


def hosts_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "step",
        nargs="?",
        default="list",
        choices=("list", "move", "forget"),
        help="`move` takes this home's SQLite ledger to the server that [store] names",
    )
    parser.add_argument("name", nargs="?", metavar="HOST", help="for `forget`")


def hosts(args: Namespace) -> int:
    from killgate.engine.hosts import joining

    if (args.name is None) == (args.step == "forget"):
        raise KillgateError("`hosts forget` takes a host's name, and the other steps take none.")
    home = Home.find(args.home)
    if args.step == "move":
        with output.ProgressLine("Moving") as progress:
            head = joining.move(home, progress)
        output.warn(f"Moved {counted(head.seq, 'record')}. Restart any program with a Governor.")
    with Workspace(home, read_only=args.step != "forget") as workspace:
        if args.step == "forget":
            joining.forget(workspace, args.name)
        snapshot = workspace.snapshot()
        views = host_views(snapshot)
    if args.json:
        output.emit({"hosts": views})
    else:
        output.say(*host_lines(views, snapshot.now) or ["This home has a ledger of its own."])
    return output.YES


def host_lines(views: Iterable[HostView], now: float) -> list[str]:
    return output.table(
        (view.name + " (here)" * view.is_here, view.contact(now), _pause(view)) for view in views
    )


def _pause(view: HostView) -> str:
    if not view.confirmed_pause:
        return "" if view.confirmed_pause is None else "pause NOT CONFIRMED"
    jobs = {"ended": view.ended, "frozen": view.frozen, "STILL RUNNING": view.still_running}
    counts = (f"{count} {what}" for what, count in jobs.items() if count and not view.is_here)
    return ", ".join(["pause confirmed", *counts])
