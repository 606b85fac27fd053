"""`inbox`, `escalate`, `approve`, `deny` and `extend`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress

import msgspec

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core import durations
from killgate.core.errors import TooLateError
from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.records import escalations
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.service.governed import FAULTS, Governed, chosen_scope
from killgate.engine.service.operator import Operator
from killgate.engine.views import snapshots
from killgate.engine.views.inbox import EscalationView, escalation_view, lost_actions, pause_warning


def inbox_arguments(parser: ArgumentParser) -> None:
    """Add the options of `inbox`."""
    parser.add_argument("id", nargs="?", metavar="ID", help="show this one in full")
    parser.add_argument("--all", action="store_true", help="the answered and expired ones too")


def inbox(args: Namespace) -> int:
    """List what waits for a person, or show one escalation in full."""
    home = Home.find(args.home)
    with snapshots.present(home) as snapshot:
        may_kill = [one.id for one in _listed(snapshot, args) if one.asked.silence == "kill"]
    if may_kill:  # the time to answer such a question runs from when the operator sees it
        with suppress(*FAULTS), operator_for(home) as operator:
            operator.mark_shown(may_kill, "inbox")
    with snapshots.present(home) as snapshot:
        found = _listed(snapshot, args)
        lost = () if args.id else lost_actions(snapshot)
    now = snapshot.now
    views = [escalation_view(escalation) for escalation in found]
    if args.json:
        output.emit({"escalations": views})
    elif args.id:
        output.say(*_in_full(views[0], now))
    elif views:
        rows = (
            (
                v.id,
                v.scope,
                v.timing(now),
                one_line(f"{v.text}  $ {v.command}" if v.command else v.text, 120),
            )
            for v in views
        )
        output.say(*output.table([("ID", "SCOPE", "STANDING", "ASKS"), *rows]))
        output.say("", "`killgate inbox ID` shows one in full. Answer with `approve` or `deny`.")
    elif not lost:
        output.say("Nothing waits for you.")
    for sentence in lost:
        output.warn(sentence)
    return output.YES


def escalate_arguments(parser: ArgumentParser) -> None:
    """Add the options of `escalate`."""
    parser.add_argument("text", metavar="TEXT", help="what you are asking")
    parser.add_argument("--deadline", default="24h", metavar="2h", help="default: 24h")
    parser.add_argument("--evidence", action="append", default=[], metavar="TEXT")
    parser.add_argument("--scope", metavar="S", help="default: main")
    parser.add_argument("--wait", action="store_true", help="wait, and exit 0 only if approved")


def escalate(args: Namespace) -> int:
    """Ask the operator a question."""
    allowed, scope = durations.seconds(args.deadline), chosen_scope(args.scope)
    with Governed(Home.find(args.home)) as service:
        escalation = service.escalate(args.text, scope, allowed=allowed, evidence=args.evidence)
        if args.wait:
            output.warn(f"Waiting for an answer to {escalation.id}.")
            escalation = service.wait_for(escalation.id)
        _report(service.snapshot(), escalation, args)
    return output.YES if escalation.status in ("pending", "approved") else output.NO


def approve_arguments(parser: ArgumentParser) -> None:
    """Add the options of `approve`."""
    deny_arguments(parser)
    parser.add_argument("--choice", metavar="X", help="where the escalation offers a choice")


def approve(args: Namespace) -> int:
    """Say yes to an escalation."""
    return _answer(
        args, lambda operator: operator.approve(args.id, choice=args.choice, note=args.note)
    )


def deny_arguments(parser: ArgumentParser) -> None:
    """Add the options of `deny`."""
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--note", default="", metavar="TEXT", help="why, for the record")


def deny(args: Namespace) -> int:
    """Say no to an escalation."""
    return _answer(args, lambda operator: operator.deny(args.id, note=args.note))


def extend_arguments(parser: ArgumentParser) -> None:
    """Add the options of `extend`."""
    parser.add_argument("id", metavar="ID")
    parser.add_argument("more", metavar="12h", help="how much longer")


def extend(args: Namespace) -> int:
    """Move an escalation's deadline on."""
    seconds = durations.seconds(args.more)
    return _answer(args, lambda operator: operator.extend(args.id, seconds))


def _answer(args: Namespace, answer: Callable[[Operator], Escalation]) -> int:
    with operator_for(Home.find(args.home)) as operator:
        try:
            escalation = answer(operator)
        except TooLateError:
            if args.json:
                snapshot = operator.snapshot()
                _report(snapshot, escalations.require(snapshot, args.id), args)
            raise
        return _report(operator.snapshot(), escalation, args)


def _listed(snapshot: Snapshot, args: Namespace) -> list[Escalation]:
    if args.id:
        return [escalations.require(snapshot, args.id)]
    return escalations.latest(snapshot) if args.all else escalations.pending(snapshot)


def _report(snapshot: Snapshot, escalation: Escalation, args: Namespace) -> int:
    view = escalation_view(escalation)
    if args.json:
        output.emit(msgspec.structs.asdict(view))
        return output.YES
    output.say(view.outcome(snapshot.now))
    if warning := pause_warning(escalation, (hold.scope for hold in snapshot.holds())):
        output.say(f"{warning} See `killgate status`.")
    return output.YES


def _in_full(view: EscalationView, now: float) -> list[str]:
    facts = [(fact.label, fact.text) for fact in view.facts(now)]
    if view.status == "pending":
        facts.append(("To answer", f"killgate approve {view.id}" + _or_deny(view)))
    margin = "\n" + " " * 11
    lines = (f"{label:<10} " + text.replace("\n", margin) for label, text in facts)
    return [f"{view.id}: {view.timing(now)}", *lines]


def _or_deny(view: EscalationView) -> str:
    return " --choice X" if view.choices else f", or killgate deny {view.id}"
