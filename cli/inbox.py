"""`inbox`, `escalate`, `approve`, `deny` and `extend`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from killgate.cli import output
from killgate.core.errors import TooLateError
from killgate.core.home import Home
from killgate.core.text import one_line, span
from killgate.engine import scopes
from killgate.engine.escalations import answering, asking, model
from killgate.engine.escalations.model import Escalation
from killgate.engine.notify import courier
from killgate.engine.reading import durations
from killgate.engine.site import FAULTS, Site
from killgate.engine.views.inbox import EscalationView, escalation_view, lost_actions


def inbox_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="show this one in full")
    parser.add_argument("--all", action="store_true", help="the answered and expired ones too")


def inbox(args: Namespace) -> int:
    home = Home.find(args.home)
    with Site(home, read_only=True) as site:
        found = _listed(site, args)
        with suppress(*FAULTS), Site(home) as writable:
            if answering.mark_shown(writable, found, "inbox"):
                found = _listed(site, args)
        moment = site.moment()
        lost = () if args.id else lost_actions(moment)
    now = moment.now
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
    allowed, scope = durations.seconds(args.deadline), scopes.chosen(args.scope)
    with Site(Home.find(args.home)) as site:
        escalation = asking.escalate(
            site, args.text, scope, allowed=allowed, evidence=args.evidence
        )
        courier.hurry(site)
        if args.wait:
            output.warn(f"Waiting for an answer to {escalation.id}.")
            escalation = answering.wait_for(site, escalation.id)
        _report(site, escalation, args)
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


def _answer(args: Namespace, answer: Callable[[Site, str], Escalation]) -> int:
    with Site(Home.find(args.home)) as site:
        try:
            return _report(site, answer(site, args.id), args)
        except TooLateError:
            if args.json:
                _report(site, asking.require(site.moment(), args.id), args)
            raise


def _listed(site: Site, args: Namespace) -> list[Escalation]:
    moment = site.moment()
    if args.id:
        return [asking.require(moment, args.id)]
    return model.latest(moment) if args.all else model.pending(moment)


def _report(site: Site, escalation: Escalation, args: Namespace) -> int:
    courier.hurry(site)
    view = escalation_view(escalation)
    if args.json:
        output.emit(msgspec.structs.asdict(view))
    elif view.status == "pending":
        output.say(f"{view.id} is pending: {view.timing(site.clock())}.")
    else:
        effect = view.effect
        output.say(f"{view.id} {view.answer}" + (f": {effect}." if effect else "."))
        if view.status == "approved" and escalation.asked.grants and site.moment().holds():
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
