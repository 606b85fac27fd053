"""`replay`, `whatif` and `stats`."""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict

from killgate.cli import output
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted, one_line
from killgate.engine.history import cycles
from killgate.engine.views import snapshots

if TYPE_CHECKING:
    from killgate.engine.history.whatif import Sweep, Variation
    from killgate.engine.views.report import Report

_FLIPS_SHOWN = 20


def replay_arguments(parser: ArgumentParser) -> None:
    """Add the options of `replay`."""
    parser.add_argument("cycle", metavar="CYCLE", help="417, or main/417")
    parser.add_argument("--scope", metavar="S", help="the cycle's scope")
    parser.add_argument("--markdown", action="store_true", help="print Markdown")


def replay(args: Namespace) -> int:
    """Explain one cycle."""
    from killgate.engine.views import report, report_text

    if args.json and args.markdown:
        raise KillgateError("Give --json or --markdown, not both.")
    with snapshots.present(Home.find(args.home)) as snapshot:
        extent = cycles.resolve(snapshot.reader, args.cycle, args.scope)
        explained = report.report(snapshot, extent.scope, extent.cycle)
    if args.json:
        output.emit(_as_json(explained))
    elif args.markdown:
        output.say(report_text.as_markdown(explained).rstrip("\n"))
    else:
        output.say(*report_text.as_lines(explained, _width()))
    return output.YES


def whatif_arguments(parser: ArgumentParser) -> None:
    """Add the options of `whatif`."""
    parser.add_argument("--policy", type=Path, metavar="FILE", help="replay calls under its rules")
    parser.add_argument("--min-confidence", metavar="X", help="another floor, from 0 to 1")
    parser.add_argument(
        "--without", action="append", default=[], metavar="SEAT", help="drop a seat; repeatable"
    )
    parser.add_argument("--all", action="store_true", help="list every change, not just some")
    stats_arguments(parser)


def whatif(args: Namespace) -> int:
    """List the past rulings that another floor or roster would flip, or other rules change."""
    if args.policy is not None:
        return _whatif_policy(args)
    from killgate.engine.history.whatif import Variation, sweep

    change = Variation.of(args.min_confidence, args.without)
    keep = None if args.json or args.all else _FLIPS_SHOWN
    with (
        snapshots.present(Home.find(args.home)) as snapshot,
        output.ProgressLine("Judging") as progress,
    ):
        found = sweep(snapshot, change, args.scope, keep=keep, progress=progress)
    if args.json:
        flipped = [_from_and_to(flip) for flip in found.flipped]
        names = set(found.__struct_fields__) - {"flipped", "objectors"}
        totals = {name: getattr(found, name) for name in sorted(names)}
        output.emit({"flipped": flipped, **totals, "objectors": dict(found.objectors)})
    else:
        output.say(*_sweep_lines(change, found))
    return output.YES


def _whatif_policy(args: Namespace) -> int:
    from killgate.cli import other_rules_text
    from killgate.engine.history import other_rules

    if args.min_confidence is not None or args.without:
        raise KillgateError(
            "--policy tries rules, and --min-confidence and --without try votes. Run each alone."
        )
    with (
        snapshots.with_calls(Home.find(args.home), output.warn) as snapshot,
        output.ProgressLine("Replaying") as progress,
    ):
        found = other_rules.replay(
            snapshot, args.policy, args.scope, list_all=args.json or args.all, progress=progress
        )
    if args.json:
        listed = sorted(
            (one for group in found.groups for one in group.listed), key=lambda one: one.at
        )
        changes = {
            "flipped": [_from_and_to(one) for one in listed],
            "groups": [_from_and_to(one) for one in found.groups],
        }
        output.emit(asdict(found) | changes)
    else:
        output.say(*other_rules_text.lines(found, args.policy.name, _width()))
    return output.YES


def _from_and_to(change: Struct) -> dict[str, object]:
    names = {"was": "from", "would_be": "to"}
    fields = asdict(change).items()
    return {names.get(name, name): value for name, value in fields if name != "listed"}


def stats_arguments(parser: ArgumentParser) -> None:
    """Add the options of `stats`."""
    parser.add_argument("--scope", metavar="S", help="only this scope")


def stats(args: Namespace) -> int:
    """Print totals over the whole ledger."""
    from killgate.cli import stats_text
    from killgate.engine.views import stats as view

    with (
        snapshots.present(Home.find(args.home)) as snapshot,
        output.ProgressLine("Counting") as progress,
    ):
        found = view.stats(snapshot, args.scope, progress)
    if args.json:
        output.emit(found)
    else:
        output.say(*stats_text.lines(found, _width()))
    return output.YES


def _width() -> int:
    return min(100, shutil.get_terminal_size().columns)


def _as_json(explained: "Report") -> dict[str, object]:
    cycle = explained.cycle
    votes = [
        {
            "decision": place,
            "seat": row.seat,
            "vote": row.word,
            "confidence": row.confidence,
            "reasoning": row.explanation,
            "raw": row.raw,
            "latency_ms": row.latency_ms,
            "cost_usd": row.cost_usd,
        }
        for place, decision in enumerate(cycle.decisions, 1)
        for row in decision.seats
        if row.voted
    ]
    return {
        "scope": cycle.scope,
        "cycle": cycle.cycle,
        "status": cycle.status,
        "reasons": [reason for decision in cycle.decisions for reason in decision.reasons],
        "votes": votes,
        "cost_usd": cycle.cost_usd,
        "imported": cycle.imported,
        "first_seq": cycle.first,
        "last_seq": cycle.last,
        "intact": explained.intact,
        "decisions": cycle.decisions,
        "report": [
            {"section": section.title, "label": fact.label, "text": fact.text}
            for section in explained.sections
            for fact in section.facts
        ],
    }


def _sweep_lines(change: "Variation", found: "Sweep") -> list[str]:
    from killgate.engine.views.report import cost_text

    if change.min_confidence is None and not change.without:
        return [
            "Nothing flips without a change. Try --policy FILE, --min-confidence 0.80, "
            "or --without SEAT."
        ]
    if not found.judged:
        return ["No cycle has been judged yet, so none can flip."]
    before, after = (
        f"{halts:,} ({halts / found.judged:.1%})"
        for halts in (found.halts_before, found.halts_after)
    )
    rows = [
        ("Halts", f"{before} → {after}"),
        ("Authorised, would halt", f"{found.newly_halted:,}"),
        ("Halted, would be authorised", f"{found.released:,}"),
    ]
    if found.to_a_person:
        rows.append(("Would wait for a person", f"{found.to_a_person:,}"))
    if found.objectors:
        rows.append(("Would object", ", ".join(f"{s} {n:,}" for s, n in found.objectors[:4])))
    if change.without:
        rows.append(("The dropped votes cost", cost_text(found.saved_usd)))
    subject = str(change)
    lines = [f"{subject[0].upper()}{subject[1:]}, {found.flips:,} of {found.among} would flip."]
    if unjudged := found.cycles - found.judged:
        rows.append(("Not authorised or halted", counted(unjudged, "cycle")))
    lines += output.table(rows, "  ")
    if found.flipped:
        listed = ((f"{f.scope}/{f.cycle}", f"→ {f.would_be}", f.why) for f in found.flipped)
        lines += ["", *(one_line(line, _width()) for line in output.table(listed, "  "))]
    if found.flips > len(found.flipped):
        lines.append(f"These are the last {len(found.flipped)}. --all lists them all.")
    return lines
