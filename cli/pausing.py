"""`pause` and `resume`. The engine is imported only once the flag is set and the jobs stopped."""

import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from killgate.cli import output
from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import authority, control, registry, switch
from killgate.lever.flags import Hold


def pause_arguments(parser: ArgumentParser) -> None:
    """Add the options of `pause`."""
    parser.add_argument("reason", nargs="*", metavar="REASON", help="shown wherever the pause is")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--scope", default=GLOBAL, help="only this scope; coding agents are in fleet"
    )
    which.add_argument("--agent", metavar="NAME", help="pause this agent only")
    parser.add_argument(
        "--end", action="store_true", help="end running jobs instead of freezing them"
    )
    parser.add_argument(
        "--now", action="store_true", help="freeze at once, even a job that holds a lock"
    )


def pause(args: Namespace) -> int:
    """Set a flag and stop the jobs under it. This calls the lever itself, and needs no ledger."""
    try:
        hold = Hold.new(_flag_scope(args), " ".join(args.reason))
        home = Home.named(args.home)
    except (KillgateError, OSError) as error:
        raise KillgateError(f"NOT PAUSED: {error}") from None
    by_script = not authority.was_typed()
    with _freezing_if_interrupted(home):
        try:
            paused = switch.pause(home, hold, end=args.end, at_once=args.now, by_script=by_script)
        except (KillgateError, OSError) as error:
            raise KillgateError(f"NOT PAUSED: {error}") from None
        # A locked ledger or a slow pipe may hold the report up, and the freezing must not wait.
        wait = switch.freeze_in_background(home, paused.finishing)
        try:
            from killgate.cli import pause_reports

            confirmed = pause_reports.of_pause(home, hold.scope, paused, args.json, wait)
            output.flush()
        except Exception as error:  # the flag is set all the same
            unread = isinstance(error, BrokenPipeError)  # as with `| head`
            output.try_to_warn("PAUSED" if unread else f"PAUSED, but the report failed: {error}")
            confirmed = not home.membership.exists()
            wait()
    return output.YES if confirmed else output.NO


def resume_arguments(parser: ArgumentParser) -> None:
    """Add the options of `resume`."""
    parser.add_argument("words", nargs="*", metavar="REASON", help="why, for --revive")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--scope", default=GLOBAL, help="lift this scope's pause")
    which.add_argument("--agent", metavar="NAME", help="lift this agent's pause")
    parser.add_argument("--thaw", action="store_true", help="let frozen jobs go on, however old")
    parser.add_argument(
        "--end", action="store_true", help="end frozen jobs instead of letting them go on"
    )
    parser.add_argument(
        "--catch-up", action="store_true", help="then run each skipped routine once"
    )
    parser.add_argument("--revive", action="store_true", help="lift a kill too; needs a reason")
    parser.add_argument("--reason", metavar="TEXT", help="the same as REASON")


def resume(args: Namespace) -> int:
    """Lift a scope's pause. Exits 1 if a hold stays on it."""
    from killgate.cli import pause_reports
    from killgate.cli.operator import operator_for
    from killgate.engine.records.holds import revive_command

    scope = _flag_scope(args)
    reason = " ".join(filter(None, (args.reason, *args.words))).strip()
    if args.thaw and args.end:
        raise KillgateError("Frozen jobs are either thawed or ended. Give --thaw or --end.")
    if args.catch_up and args.json:
        raise KillgateError("The runs print their own output, so --catch-up takes no --json.")
    if args.revive and not reason:
        how = revive_command(scope)
        raise KillgateError(f"A kill is lifted only with a reason: {how}")
    if args.words and not args.revive:  # `resume fleet` must not lift the global pause
        raise KillgateError(
            "Nothing was resumed: only --revive takes a reason. Name a scope with --scope."
        )
    home = Home.find(args.home)
    choice: switch.Choice | None = "end" if args.end else "thaw" if args.thaw else None
    with operator_for(home) as operator:
        resumed = operator.resume(scope, revive=reason if args.revive else None, choice=choice)
    pause_reports.of_resume(home, resumed, scope, args.json, catching_up=args.catch_up)
    if resumed.unrecorded:
        output.warn(f"The resume's record waits for the ledger. {resumed.unrecorded}")
        if home.membership.exists():
            output.warn("OTHER HOSTS STAY PAUSED until then, and this one may be paused again.")
    if any(hold.scope == scope for hold in resumed.staying):
        return output.NO
    if args.catch_up and resumed.skipped:
        return _catch_up(home, list(resumed.skipped))
    return output.YES


def _catch_up(home: Home, skipped: list[str]) -> int:
    from killgate.cli import jobs
    from killgate.cli.operator import operator_for
    from killgate.lever import skips

    waiting = skips.waiting(home)
    for name in skipped:
        if name not in waiting:
            output.say(f"{name} is left out: it has run since, or no scheduler started it.")
    if waiting.keys().isdisjoint(skipped):
        return output.YES
    with operator_for(home) as operator:
        return jobs.catch_up(operator, [name for name in skipped if name in waiting])


@contextmanager
def _freezing_if_interrupted(home: Home) -> Iterator[None]:
    """Make Ctrl-C, or any other order to stop, cut the grace periods short."""
    endings = (signal.SIGTERM, signal.SIGHUP)
    for number in endings:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        for number in (signal.SIGINT, *endings):
            signal.signal(number, signal.SIG_IGN)
        control.enforce(home, registry.running(home), at_once=True)
        output.try_to_warn("Interrupted, so no paused job is left to finish.")
        raise


def _flag_scope(args: Namespace) -> str:
    return str(args.scope) if args.agent is None else agent_names.flag_scope(args.agent)
