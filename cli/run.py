"""`run`: run a routine so that it obeys a pause."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from killgate.cli import check, output
from killgate.core import fastpath
from killgate.core.home import Home
from killgate.lever import job, routine, runs
from killgate.lever.runs import PASS_VARIABLE


def run_arguments(parser: ArgumentParser) -> None:
    """Add the options of `run`."""
    parser.usage = "killgate run NAME [options] [-- COMMAND...]"
    parser.add_argument("name", metavar="NAME", help="the routine, as killgate.toml names it")
    parser.add_argument("--scope", help="obey this scope's pause as well as the global one")
    parser.add_argument("--dry-run", action="store_true", help="run its `dry_run`, paused or not")
    parser.add_argument("--force", action="store_true", help="run it though it is paused")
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
    home, name = Home.find(args.home), runs.checked_name(args.name)
    request = routine.RunRequest(name, args.wrapped, args.scope, dry_run=args.dry_run)
    if args.force:
        from killgate.cli.operator import operator_for

        with operator_for(home) as operator:
            if routine.lacks_command(home, request):
                launch = operator.plan_run(name)
                launch = launch._replace(scope=args.scope or launch.scope)
                return job.exit_like(operator.start_run(launch, detached=False) or 0)
            request = request._replace(allowed=operator.allow_run(request))
    elif PASS_VARIABLE in os.environ:
        from killgate.lever import interventions

        request = request._replace(allowed=interventions.take_pass(home, name))
    ran = routine.run(home, request, report=lambda: _report(home))
    if ran.start_error:
        output.warn(ran.start_error)
    if ran.code is None and args.json:
        check.emit_holds(ran.holds)
    elif ran.code is None and not args.quiet:
        output.say(fastpath.PAUSED)
    if runs.has_backlog(home):
        _report(home)
    return job.exit_like(args.skip_code if ran.code is None else ran.code)


def _report(home: Home) -> None:
    """Move finished runs to the ledger, and tell the operator of failures and recoveries."""
    with suppress(Exception):  # a broken ledger must not change the job's exit code
        from killgate.engine.service.governed import Governed

        Governed(home).report_routines()
