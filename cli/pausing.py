"""`pause` and `resume`. The engine is imported only once the flag is set and the jobs stopped."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import switch
from killgate.lever.flags import Hold


def pause_arguments(parser: ArgumentParser) -> None:
    """Add the options of `pause`."""
    parser.add_argument("reason", nargs="*", metavar="REASON", help="shown wherever the pause is")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--scope", default=GLOBAL, help="pause this scope only")
    which.add_argument("--agent", metavar="NAME", help="pause this agent only")
    parser.add_argument("--end", action="store_true", help="end running jobs, not freeze them")


def pause(args: Namespace) -> int:
    """Set a flag and stop the jobs under it. This calls the lever itself, and needs no ledger."""
    try:
        scope = _flag_scope(args)
        home = Home.named(args.home)
        paused = switch.pause(home, Hold.new(scope, " ".join(args.reason)), end=args.end)
    except (KillgateError, OSError) as error:
        raise KillgateError(f"NOT PAUSED: {error}") from None
    try:
        from killgate.cli import pause_reports

        confirmed = pause_reports.of_pause(home, scope, paused, args.json)
        output.flush()
    except Exception as error:  # the flag is set all the same
        unread = isinstance(error, BrokenPipeError)  # as with `| head`
        output.last_words("PAUSED" if unread else f"PAUSED, but the report failed: {error}")
        confirmed = not home.membership.exists()
    return output.YES if confirmed else output.NO


def resume_arguments(parser: ArgumentParser) -> None:
    """Add the options of `resume`."""
    parser.add_argument("words", nargs="*", metavar="REASON", help="why, for --revive")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--scope", default=GLOBAL, help="lift this scope's flag")
    which.add_argument("--agent", metavar="NAME", help="lift this agent's flag")
    parser.add_argument("--thaw", action="store_true", help="let frozen jobs go on, however old")
    parser.add_argument("--end", action="store_true", help="end frozen jobs, not thaw them")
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
    pause_reports.of_resume(resumed, scope, args.json)
    if resumed.unrecorded:
        output.warn(f"The resume's record waits for the ledger. {resumed.unrecorded}")
        if home.membership.exists():
            output.warn("OTHER HOSTS STAY PAUSED until then, and this one may be paused again.")
    return output.NO if any(hold.scope == scope for hold in resumed.staying) else output.YES


def _flag_scope(args: Namespace) -> str:
    return str(args.scope) if args.agent is None else agent_names.flag_scope(args.agent)
