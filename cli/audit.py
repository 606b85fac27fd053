"""The commands `audit`, `adopt` and `drill`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from killgate.audit import drill as drilling
from killgate.audit import survey
from killgate.audit.adopt import plan, writer
from killgate.audit.model import JobSource
from killgate.cli import audit_reports, output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home, checked_scope
from killgate.core.text import counted, one_line
from killgate.lever import coverage

_SOURCES = {
    "crontab": ("FILE", "a user's crontab"),
    "cron-d": ("FILE", "a crontab with a user column, or a folder of them"),
    "systemd": ("DIR", "a folder of systemd units"),
    "launchd": ("DIR", "a folder of launchd plists, or one plist"),
    "pm2": ("FILE", "pm2's dump.pm2, or an ecosystem file"),
}


def audit_arguments(parser: ArgumentParser) -> None:
    """Add the options of `audit`."""
    _source_arguments(parser)
    parser.add_argument("--forget", action="store_true", help="stop auditing the named sources")


def audit(args: Namespace) -> int:
    """List each scheduled job with its status, and exit 1 if any is a gap."""
    home, named = Home.find(args.home), _named(args)
    if args.forget:
        return _forget(home, [*named, *survey.OF_SYSTEM] if args.system else named, args.json)
    findings, everywhere = survey.audit(home, named, system=args.system)
    gaps = sum(finding.is_gap for finding in findings)
    if args.json:
        output.emit({"routines": list(map(audit_reports.described, findings)), "gaps": gaps})
    else:
        output.say(*audit_reports.audit(findings, len(everywhere.gaps) - gaps))
        with suppress(KillgateError):  # then adopt has nothing to offer, and the audit still stands
            output.say(*audit_reports.next_step(plan.make(home, findings)))
    return output.NO if gaps else output.YES


def adopt_arguments(parser: ArgumentParser) -> None:
    """Add the options of `adopt`."""
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="only these jobs, even backups and jobs that check for themselves",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help="make the edits, and keep backups")
    mode.add_argument("--undo", action="store_true", help="take back the last --write")
    parser.add_argument("--scope", help="have the jobs obey this scope's pause too")
    parser.add_argument("--quiet", action="store_true", help="have them skip without printing")
    _source_arguments(parser)


def adopt(args: Namespace) -> int:
    """Show, make or undo the edits that wrap jobs in `killgate run`."""
    home, named = Home.find(args.home), _named(args)
    if args.undo:
        return _undo(home, named, args)
    if args.write:
        operator_for(home).require("adopt --write")
    findings = survey.examine(home, survey.sources(home, named, system=args.system), named)
    scope = args.scope and checked_scope(args.scope)
    planned = plan.make(home, findings, args.names, scope=scope, quiet=args.quiet)
    written = writer.write(home, planned.edits) if args.write else {}
    if args.write:
        findings = survey.audit(home, named, system=args.system)[0]
    if args.json:
        output.emit(audit_reports.adoption_json(planned, written, findings))
    else:
        output.say(*audit_reports.adoption(planned, written, findings))
    return output.YES


def drill_arguments(parser: ArgumentParser) -> None:
    """Add the options of `drill`."""
    parser.add_argument(
        "--timeout",
        type=float,
        default=drilling.TIMEOUT,
        metavar="SECONDS",
        help="end a job that takes longer to stop (default: %(default)g)",
    )
    _source_arguments(parser)


def drill(args: Namespace) -> int:
    """Start the guarded jobs during a pause, and exit 1 unless all stop or are exempt."""
    if not 0 < args.timeout <= 3600:
        raise KillgateError("--timeout must be over 0 and at most 3600 seconds.")
    with output.ProgressLine("Drilling") as progress:
        trials, summary = drilling.run(
            Home.find(args.home),
            _named(args),
            system=args.system,
            timeout=args.timeout,
            progress=progress,
        )
    if args.json:
        routines = [
            audit_reports.described(finding) | {"result": result, "why": why, "ms": ms}
            for finding, result, why, ms in trials
        ]
        output.emit({"routines": routines, **summary._asdict()})
    else:
        output.say(*audit_reports.drill(trials, summary))
    return output.NO if summary.failed or summary.untested else output.YES


def _source_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("sources (naming one turns discovery off)")
    for kind, (metavar, meaning) in _SOURCES.items():
        group.add_argument(
            f"--{kind}", dest=kind, action="append", default=[], metavar=metavar, help=meaning
        )
    parser.add_argument("--system", action="store_true", help="the machine's jobs as well")


def _named(args: Namespace) -> list[JobSource]:
    given = [(kind, path) for kind in survey.KINDS for path in getattr(args, kind)]
    if empty := next((kind for kind, path in given if not path), None):
        raise KillgateError(f"The path after --{empty} is empty.")
    return [survey.source_at(kind, path) for kind, path in given]


def _forget(home: Home, sources: list[JobSource], as_json: bool) -> int:
    keys = [source.key for source in sources if source.key in coverage.sources(home)]
    if not keys:
        raise KillgateError("Name a source that was audited before, as in --forget --crontab FILE.")
    operator_for(home).require("audit --forget")
    coverage.note_audit(home, {}, keys)
    if as_json:
        output.emit({"forgotten": keys})
    else:
        output.say(*(f"Forgot {key}." for key in keys))
    return output.YES


def _undo(home: Home, named: list[JobSource], args: Namespace) -> int:
    if args.names:
        raise KillgateError("--undo takes back a whole --write, so it takes no job's name.")
    with operator_for(home) as operator:
        undone, still_wrapped, earlier = operator.undo_adoption(named)
    code = output.NO if still_wrapped else output.YES
    if args.json:
        output.emit({"restored": [saved.file for saved in undone], "still_wrapped": still_wrapped})
        return code
    output.say(*(f"Undid the edit to {audit_reports.short(saved.file)}." for saved in undone))
    if any(saved.source.startswith("systemd:") for saved in undone):
        output.say("To take effect, run `systemctl daemon-reload` (with --user for your own).")
    for name in map(one_line, still_wrapped):
        output.say(f"{name} is STILL WRAPPED, as its command was edited since. Unwrap it by hand.")
    if earlier:
        output.say(f"That leaves {counted(earlier, 'earlier adoption')}. Undo again for the next.")
    return code
