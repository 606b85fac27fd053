"""`inbox`, `escalate`, `approve`, `deny` and `extend`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from killgate.cli import output
from killgate.core import durations
from killgate.core.errors import TooLateError
from killgate.core.home import Home
from killgate.core.text import one_line, span
from killgate.engine.escalations import answering, asking
from killgate.engine.gate import request
from killgate.engine.notify import flushing
from killgate.engine.records import escalations
from killgate.engine.records.escalations import Escalation
from killgate.engine.views.inbox import EscalationView, escalation_view, lost_actions
from killgate.engine.workspace.workspace import FAULTS, Workspace


def inbox_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="show this one in full")
    parser.add_argument("--all", action="store_true", help="the answered and expired ones too")


def inbox(args: Namespace) -> int:
    home = Home.find(args.home)
    with Workspace(home, read_only=True) as workspace:
        found = _listed(workspace, args)
        with suppress(*FAULTS), Workspace(home) as writable:
            if answering.mark_shown(writable, found, "inbox"):
                found = _listed(workspace, args)
        snapshot = workspace.snapshot()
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
    parser.add_argument("text", metavar="TEXT", help="what you are asking")
    parser.add_argument("--deadline", default="24h", metavar="2h", help="default: 24h")
    parser.add_argument("--evidence", action="append", default=[], metavar="TEXT")
    parser.add_argument("--scope", metavar="S", help="default: main")
    parser.add_argument("--wait", action="store_true", help="wait, and exit 0 only if approved")


def escalate(args: Namespace) -> int:
    allowed, scope = durations.seconds(args.deadline), request.chosen_scope(args.scope)
    with Workspace(Home.find(args.home)) as workspace:
        escalation = asking.escalate(
            workspace, args.text, scope, allowed=allowed, evidence=args.evidence
        )
        flushing.flush_outbox(workspace)
        if args.wait:
            output.warn(f"Waiting for an answer to {escalation.id}.")
            escalation = answering.wait_for(workspace, escalation.id)
        _report(workspace, escalation, args)
    return output.YES if escalation.status in ("pending", "approved") else output.NO


def approve_arguments(parser: ArgumentParser) -> None:
    deny_arguments(parser)
    parser.add_argument("--choice", metavar="X", help="where the escalation offers a choice")


def approve(args: Namespace) -> int:
    return _answer(args, partial(answering.approve, choice=args.choice, note=args.note))


def deny_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--note", default="", metavar="TEXT", help="why, for the record")


def deny(args: Namespace) -> int:
    return _answer(args, partial(answering.deny, note=args.note))


def extend_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("more", metavar="12h", help="how much longer")


def extend(args: Namespace) -> int:
    return _answer(args, partial(answering.extend, seconds=durations.seconds(args.more)))


def _answer(args: Namespace, answer: Callable[[Workspace, str], Escalation]) -> int:
    with Workspace(Home.find(args.home)) as workspace:
        try:
            return _report(workspace, answer(workspace, args.id), args)
        except TooLateError:
            if args.json:
                _report(workspace, escalations.require(workspace.snapshot(), args.id), args)
            raise


def _listed(workspace: Workspace, args: Namespace) -> list[Escalation]:
    snapshot = workspace.snapshot()
    if args.id:
        return [escalations.require(snapshot, args.id)]
    return escalations.latest(snapshot) if args.all else escalations.pending(snapshot)


def _report(workspace: Workspace, escalation: Escalation, args: Namespace) -> int:
    flushing.flush_outbox(workspace)
    view = escalation_view(escalation)
    if args.json:
        output.emit(msgspec.structs.asdict(view))
    elif view.status == "pending":
        output.say(f"{view.id} is pending: {view.timing(workspace.clock())}.")
    else:
        effect = view.effect
        output.say(f"{view.id} {view.answer}" + (f": {effect}." if effect else "."))
        if view.status == "approved" and escalation.asked.grants and workspace.snapshot().holds():
            output.say("An approval never overrides a pause. See `killgate status`.")
    return output.YES


def _in_full(view: EscalationView, now: float) -> list[str]:
    opened = f"{span(now - view.opened_at)} ago by {view.by} on {view.host}"
    cycle = f", cycle {view.cycle}" if view.cycle else ""
    facts = [
        ("Asks", view.text),
        ("Opened", f"{opened}, in scope {view.scope}{cycle}"),
        ("Command", view.command),
        ("Folder", view.folder),
        ("Payload", view.payload),
        *view.sources,
        *(("Objection", objection) for objection in view.objections),
        *(("Evidence", evidence) for evidence in view.evidence),
        ("Answer", view.answer),
    ]
    if view.status == "pending":
        facts += [(f"--choice {name}", what) for name, what in view.choices.items()]
        facts += [
            ("Approve", view.on_approve),
            ("Deny", view.on_deny),
            ("Silence", view.on_silence),
            ("To answer", f"killgate approve {view.id}" + _or_deny(view)),
        ]
    margin = "\n" + " " * 11
    lines = (label.ljust(11) + text.replace("\n", margin) for label, text in facts if text)
    return [f"{view.id}: {view.timing(now)}", *lines]


def _or_deny(view: EscalationView) -> str:
    return " --choice X" if view.choices else f", or killgate deny {view.id}"
