"""`run`: a routine under the lever."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from killgate.cli import check, output
from killgate.core import fastpath
from killgate.core.home import Home
from killgate.lever import job, routine, runs


def run_arguments(parser: ArgumentParser) -> None:
    """Add the options of `run`."""
    parser.usage = "killgate run NAME [options] [-- COMMAND...]"
    parser.add_argument("name", metavar="NAME", help="the routine, as killgate.toml names it")
    parser.add_argument("--scope", help="obey this scope's flag as well as the global one")
    parser.add_argument("--dry-run", action="store_true", help="run its `dry_run`, paused or not")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing when paused")
    parser.add_argument(
        "--skip-code",
        type=int,
        choices=range(256),
        default=0,
        metavar="N",
        help="exit with this code when paused, instead of 0",
    )


def run(args: Namespace) -> int:
    """Run a routine unless it is paused, and exit as it did."""
    home = Home.find(args.home)
    ran = routine.run(home, args.name, args.wrapped, scope=args.scope, dry_run=args.dry_run)
    if ran.complaint:
        output.warn(ran.complaint)
    if ran.code is None and args.json:
        check.emit_holds(ran.holds)
    elif ran.code is None and not args.quiet:
        output.say(fastpath.PAUSED)
    if runs.has_backlog(home):
        with suppress(Exception):  # whatever ails the ledger, the job's exit code stands
            from killgate.engine.service.governed import Governed

            Governed(home).record_spooled()
    return job.exit_like(args.skip_code if ran.code is None else ran.code)
