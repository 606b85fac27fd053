"""`observe` and `thesis`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted, folded
from killgate.engine.parsing import limits, toml_file
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.service.governed import Governed, chosen_scope, read_votes
from killgate.engine.views.thesis import (
    BallotView,
    LegView,
    ThesisView,
    leg_view,
    thesis_view,
    verdict_views,
)

_MARKS = {"pass": "✓", "fail": "✗", "unknown": "?"}
_NO_THESIS = "No thesis has been opened in scope {}. Open one with `killgate thesis open FILE`."


def observe_arguments(parser: ArgumentParser) -> None:
    """Add the options of `observe`."""
    parser.add_argument("values", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--note", action="append", default=[], metavar="TEXT", help="evidence")
    parser.add_argument("--attach", action="append", default=[], type=Path, metavar="F")
    parser.add_argument("--collect", action="store_true", help="run the [metrics] commands")
    parser.add_argument("--scope", metavar="S", help="default: main")


def observe(args: Namespace) -> int:
    """Record metrics and evidence for a scope's thesis."""
    if not (args.values or args.note or args.attach or args.collect):
        raise KillgateError("Give NAME=VALUE, --note, --attach or --collect.")
    scope = chosen_scope(args.scope)
    with Governed(Home.find(args.home)) as service:
        values = service.metric_pairs(args.values)
        sources = service.metric_sources(scope) if args.collect else []
        if args.collect and not sources:
            raise KillgateError(f"The policy has no [metrics.NAME] command for scope {scope}.")
        hints = service.observe(scope, values, notes=args.note, attachments=args.attach)
        problems = []
        for name in sources:
            try:
                hints += service.collect(name)
            except KillgateError as error:  # one broken source must not starve the other legs
                problems.append(str(error))
        view = thesis_view(service.snapshot(), scope)
    for hint in hints:
        output.warn(hint)
    if problems:
        raise KillgateError("\n".join(problems))
    if args.json:
        output.emit({"hints": hints, "passed": view and view.passed, "need": view and view.need})
    else:
        output.say(f"Recorded. {_headline(view)}" if view else "Recorded.")
    return output.YES


def thesis_arguments(parser: ArgumentParser) -> None:
    """Add the options of `thesis`."""
    parser.add_argument("step", choices=tuple(_STEPS), help="`rebuild` rewrites the verdict files")
    parser.add_argument("file", nargs="?", type=Path, metavar="F", help="for `open`")
    parser.add_argument("--early", metavar="REASON", help="judge before the window closes")
    parser.add_argument("--votes", type=Path, metavar="F", help="from the external seats")
    parser.add_argument("--scope", metavar="S", help="default: main")


def thesis(args: Namespace) -> int:
    """Run one step of `thesis`."""
    if (args.file is None) == (args.step == "open"):
        raise KillgateError("`thesis open` takes a file, and the other steps take none.")
    with Governed(Home.find(args.home)) as service:
        return _STEPS[args.step](service, chosen_scope(args.scope), args)


def _open(service: Governed, scope: str, args: Namespace) -> int:
    spec = toml_file.load(limits.read_text(args.file), Spec, args.file)
    votes = read_votes(args.votes) if args.votes else ()
    with operator_for(service.home) as operator:
        opening = operator.open_thesis(scope, spec)
    status, decision = opening or service.propose_thesis(scope, spec, votes)
    refusal = decision if status == "refused" else None
    if args.json:
        fields = msgspec.structs.asdict(decision) if decision else {}
        fields["status"] = refusal.status if refusal else status
        output.emit({**fields, "name": spec.name, "need": spec.need})
    elif refusal:
        text = f"Not opened. Only the operator skips the council's vote, and it is {refusal}."
        if refusal.escalation:
            text += f" Once {refusal.escalation} is approved, open it again."
        output.say(*folded(text))
    else:
        how = "open" if status == "opened" else "queued as the successor"
        output.say(f"Thesis {spec.name} is {how}.")
    return output.NO if status == "refused" else output.YES


def _show(service: Governed, scope: str, args: Namespace) -> int:
    snapshot = service.snapshot()
    view, past = thesis_view(snapshot, scope), verdict_views(snapshot, scope, 10)
    if args.json:
        fields = msgspec.structs.asdict(view) if view else {}
        output.emit({**fields, **service.thesis_summary(scope).facts(), "verdicts": past})
        return output.YES
    if view is None:
        output.say(_NO_THESIS.format(scope))
        return output.YES
    output.say(_headline(view), *folded(view.claim, "  "), "", *_legs(view.legs))
    if view.ballots:
        output.say("", "Ballot", *_ballots(view.ballots))
    notes = [f"Intervention: {text}" for text in view.intervention]
    notes += [f"Successor: {view.successor}"] if view.successor else []
    notes += [f"Waiting: {view.waiting}."] if view.waiting else []
    notes += [f"Needs you: `killgate inbox {view.escalation}`"] if view.escalation else []
    if notes:
        output.say("", *(line for note in notes for line in folded(note, later="  ")))
    if past:
        rows = ((v.thesis, v.status, str(service.home.verdicts / v.file)) for v in past)
        output.say("", "Verdicts", *output.table(rows, "  "))
    return output.YES


def _evaluate(service: Governed, scope: str, args: Namespace) -> int:
    answers = read_votes(args.votes) if args.votes else ()
    result = service.evaluate_thesis(scope, early=args.early, ballots=answers)
    is_undecided = result.escalation and not result.verdict_file
    if answers and (is_undecided or result.status == "observing"):
        output.warn("No gate has failed, so the ballots were not recorded.")
    if args.json:
        output.emit(result.facts())
        return output.YES
    assert result.judgement
    legs, spec = result.judgement.legs, result.judgement.spec
    score = f"{result.judgement.passed} of {counted(len(legs), 'leg')} pass, {spec.need} needed"
    output.say(f"Thesis {spec.name}: {result.status}. {score}.", *_legs(tuple(map(leg_view, legs))))
    if result.status == "observing":
        output.say("Its window is still open. To judge it now, give --early REASON.")
    if result.status in ("continue", "floor"):
        output.say("A new window has begun, in which the metrics are observed afresh.")
    if result.verdict_file:
        output.say(result.why, f"Verdict: {result.verdict_file}")
    if result.escalation:
        output.say(f"It needs a person: `killgate inbox {result.escalation}`.")
    return output.YES


def _publish(service: Governed, scope: str, args: Namespace) -> int:
    receipt, published = service.publish_verdict(scope)
    if args.json:
        output.emit({**published.facts(), "receipt": receipt.receipt})
    else:
        output.say(f"{receipt.file} is published. {receipt.receipt}")
    return output.YES


def _rebuild(service: Governed, scope: str, args: Namespace) -> int:
    paths = [str(path) for path in service.rebuild_verdicts(scope)]
    if args.json:
        output.emit({"verdict_files": paths})
    else:
        output.say(*paths or [f"Scope {scope} has no verdict."])
    return output.YES


def _headline(view: ThesisView) -> str:
    facts = (
        view.stage,
        f"{view.passed} of {len(view.legs)} legs pass",
        f"needs {view.need}",
        view.left,
    )
    return f"Thesis {view.name}: {', '.join(filter(None, facts))}."


def _ballots(ballots: tuple[BallotView, ...]) -> Iterator[str]:
    rows = output.table(((b.seat, b.choice or "…", b.confidence) for b in ballots), "  ")
    width = max(map(len, rows)) + 2
    for row, ballot in zip(rows, ballots, strict=True):
        yield from folded(ballot.reasoning, row.ljust(width), " " * width) or [row]


def _legs(legs: tuple[LegView, ...]) -> list[str]:
    rows = (
        (
            f"{_MARKS[leg.state]} {leg.name}"
            if place == 0
            else f"    {'or' if leg.mode == 'any' else 'and'}",
            f"{reading.metric} {reading.test} {reading.threshold}",
            reading.observed,
        )
        for leg in legs
        for place, reading in enumerate(leg.readings)
    )
    return output.table(rows, "  ")


_STEPS = {
    "open": _open,
    "show": _show,
    "evaluate": _evaluate,
    "publish": _publish,
    "rebuild": _rebuild,
}
