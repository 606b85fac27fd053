"""`check`: the quickest way to ask whether work is paused."""

from killgate.cli import output
from killgate.core import fastpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from killgate.lever.flags import Hold


def check_arguments(parser: "ArgumentParser") -> None:
    """Add the options of `check`."""
    parser.add_argument("--scope", help="look at this scope's pause as well as the global one")


def check(args: "Namespace") -> int:
    """Exit 1 if the scope is paused."""
    if not args.json:
        return ask(args.home, args.scope)
    from killgate.core.home import Home
    from killgate.lever import flags

    holds = flags.holds_over(Home.find(args.home), args.scope)
    emit_holds(holds)
    return output.NO if holds else output.YES


def ask(home: str | None, scope: str | None) -> int:
    """Answer a `check` that has no --json. It runs often, so it loads as little as it can."""
    path = fastpath.find_home(home)
    if not fastpath.is_paused(path, scope):
        from killgate.lever import check_note

        check_note.note_script(path, fastpath.obeyed(scope))
        return output.YES
    output.say(fastpath.PAUSED)
    return output.NO


def emit_holds(holds: "list[Hold]") -> None:
    """Print the holds as JSON."""
    output.emit({"paused": [{"scope": hold.scope, "reason": hold.why} for hold in holds]})
