"""`directive add`, `list` and `remove`."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.engine.gate import patterns
from killgate.engine.parsing import numbers
from killgate.engine.records import directives
from killgate.engine.records.directives import Directive
from killgate.engine.records.votes import dollars
from killgate.engine.workspace.workspace import Workspace


def directive_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("step", choices=("add", "list", "remove"))
    parser.add_argument("text", nargs="?", metavar="TEXT|ID")
    parser.add_argument("--match", metavar="PATTERN", help="halt what matches, with no vote")
    parser.add_argument("--budget", metavar="USD", help="a cap on the day's spending")
    parser.add_argument("--scope", default=GLOBAL, metavar="S", help="default: every scope")


def directive(args: Namespace) -> int:
    if args.step != "list" and args.text is None:
        raise KillgateError(
            f"`directive {args.step}` needs {'TEXT' if args.step == 'add' else 'an ID'}."
        )
    with Workspace(Home.find(args.home), read_only=args.step == "list") as workspace:
        if args.step == "list":
            return _list(directives.standing(workspace.read()), args)
        if args.step == "remove":
            done, verb = patterns.remove(workspace, args.text), "is removed"
        else:
            cap = None if args.budget is None else numbers.parse(args.budget)
            wanted = Directive(args.text, args.match, cap, args.scope)
            done, verb = patterns.add(workspace, wanted), "stands"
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
