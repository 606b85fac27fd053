"""`directive add`, `list` and `remove`."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core import numbers
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.engine.records import directives
from killgate.engine.records.directives import Directive
from killgate.engine.records.votes import dollars
from killgate.engine.service.governed import Governed
from killgate.engine.views import snapshots


def directive_arguments(parser: ArgumentParser) -> None:
    """Add the options of `directive`."""
    parser.add_argument("step", choices=("add", "list", "remove"))
    parser.add_argument("text", nargs="?", metavar="TEXT|ID")
    parser.add_argument("--match", metavar="PATTERN", help="halt what matches, with no vote")
    parser.add_argument("--budget", metavar="USD", help="a cap on the day's spending")
    parser.add_argument("--scope", default=GLOBAL, metavar="S", help="default: every scope")


def directive(args: Namespace) -> int:
    """Add, list or remove a standing prohibition."""
    if args.step != "list" and args.text is None:
        raise KillgateError(
            f"`directive {args.step}` needs {'TEXT' if args.step == 'add' else 'an ID'}."
        )
    home = Home.find(args.home)
    if args.step == "list":
        with snapshots.present(home) as snapshot:
            return _list(directives.standing(snapshot.reader), args)
    if args.step == "remove":
        with operator_for(home) as operator:
            done, verb = operator.remove_directive(args.text), "is removed"
    else:
        cap = None if args.budget is None else numbers.parse(args.budget)
        wanted = Directive(text=args.text, match=args.match, budget_usd=cap, scope=args.scope)
        with Governed(home) as service:
            done, verb = service.add_directive(wanted), "stands"
    if args.json:
        output.emit(done)
    else:
        output.say(f"Directive {done.id} {verb}.")
    return output.YES


def _list(standing: list[Directive], args: Namespace) -> int:
    if args.json:
        output.emit({"directives": standing})
    elif standing:
        rows = (
            (
                d.id,
                d.scope,
                d.match or "",
                "" if d.budget_usd is None else dollars(d.budget_usd),
                d.text,
            )
            for d in standing
        )
        output.say(*output.table([("ID", "SCOPE", "MATCH", "CAP", "DIRECTIVE"), *rows]))
    else:
        output.say('No directive stands. Add one with `killgate directive add "TEXT"`.')
    return output.YES
