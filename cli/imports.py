"""`import`."""

from argparse import ArgumentParser, Namespace
from datetime import tzinfo
from pathlib import Path

from killgate.cli import output
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.importer import importing
from killgate.engine.importer.importing import ImportCounts, ImportOptions
from killgate.engine.records import imports
from killgate.engine.service.governed import Governed
from killgate.engine.views import snapshots

_NOUNS = {"vote": "vote", "halt": "halt record", "health": "health check", "fix": "fix record"}


def import_arguments(parser: ArgumentParser) -> None:
    """Add the options of `import`."""
    parser.add_argument("file", metavar="F", help="JSON Lines, a JSON array or CSV; - for stdin")
    parser.add_argument("-f", "--follow", action="store_true", help="go on reading as it grows")
    parser.add_argument(
        "--scope", metavar="S", default=importing.DEFAULT_SCOPE, help="default: %(default)s"
    )
    parser.add_argument("--dates", choices=("dmy", "mdy"), help="how to read 02/04/2026")
    parser.add_argument("--zone", metavar="NAME", help="of times that name none; default: UTC")
    parser.add_argument("--skip-bad", action="store_true", help="name bad rows, import the rest")


def import_(args: Namespace) -> int:
    """Import another system's log, and follow it if asked."""
    path = Path("/dev/stdin" if args.file == "-" else args.file)
    options = ImportOptions(args.scope, args.dates and args.dates == "dmy", _zone(args.zone))
    with Governed(Home.find(args.home)) as service:
        with (
            output.ProgressLine("Checking ") as checking,
            output.ProgressLine("Importing") as adding,
        ):
            batches = service.import_history(
                path,
                options,
                follow=args.follow,
                skip_bad=args.skip_bad,
                on_bad_row=output.warn,
                checking=checking,
                adding=adding,
            )
            counts = next(batches)
        _report(service.home, args, counts, first=True)
        for counts in batches:
            if counts.added:
                _report(service.home, args, counts, first=False)
    return output.YES


def _report(home: Home, args: Namespace, counts: ImportCounts, *, first: bool) -> None:
    with snapshots.present(home) as snapshot:
        cycles, halts = imports.imported_totals(snapshot.reader, args.scope)
    kinds = ", ".join(
        counted(counts.added[k], noun) for k, noun in _NOUNS.items() if k in counts.added
    )
    if args.json:
        numbers = {
            "imported": sum(counts.added.values()),
            "skipped": counts.skipped,
            "bad": counts.bad,
        }
        totals = {"cycles": cycles, "halts": halts}
        output.emit({"scope": args.scope, **numbers, "kinds": counts.added, **totals})
    elif not first:
        output.say(f"Imported {kinds}.")
    else:
        nothing = "Nothing is new." if counts.skipped or counts.bad else "The file holds no rows."
        output.say(f"Imported {kinds}." if kinds else nothing)
        if counts.skipped:
            output.say(f"Skipped {counted(counts.skipped, 'row')} that the scope had.")
        if counts.bad:
            output.say(f"Found {counted(counts.bad, 'bad row')}.")
        if kinds and counts.assumed_utc:
            output.say("Times that name no zone were read as UTC.")
        if cycles:
            has = f"{counted(cycles, 'cycle')} and {counted(halts, 'halt')}"
            output.say(f"Scope {args.scope} has {has}, by the votes present.")
        if args.follow:
            output.say(f"Following {args.file}. Ctrl-C stops.")
        elif kinds:
            output.say("Next: `killgate` to look, `killgate stats`, `killgate replay CYCLE`.")
    output.flush()


def _zone(name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name) if name else None
    except (LookupError, ValueError, OSError):
        raise KillgateError(f"{name!r} is no time zone. Name one like Europe/Berlin.") from None
