"""`inbox`, `escalate`, `approve`, `deny` and `extend`."""

import shutil
from argparse import ArgumentParser, Namespace
from contextlib import suppress

import msgspec

from killgate.cli import output, shadow_notice
from killgate.cli.operator import operator_for
from killgate.core import agent_names, durations
from killgate.core.errors import KillgateError, TooLateError
from killgate.core.home import FLEET, MAIN, Home, checked_scope
from killgate.core.text import counted, folded, one_line, span
from killgate.engine.records import escalations, waiters
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.service.governed import FAULTS, Governed, chosen_scope
from killgate.engine.service.operator import Answered, OperatorReply
from killgate.engine.views import questions, snapshots
from killgate.engine.views.agents import shadow_views
from killgate.engine.views.inbox import EscalationView, escalation_view, lost_actions, pause_warning


def inbox_arguments(parser: ArgumentParser) -> None:
    """Add the options of `inbox`."""
    parser.add_argument("ids", nargs="*", metavar="ID", help="show these in full")
    parser.add_argument("--all", action="store_true", help="the answered and expired ones too")
    _add_filters(parser)


def inbox(args: Namespace) -> int:
    """List what waits for a person, or show escalations in full."""
    home = Home.find(args.home)
    with snapshots.present(home) as snapshot:
        waiting = _listed(snapshot, args, answered_too=False)
        may_kill = [one.id for one in waiting if one.asked.silence == "kill"]
    if may_kill:  # the time to answer such a question runs from when the operator sees it
        with suppress(*FAULTS), operator_for(home) as operator:
            operator.mark_shown(may_kill, "inbox")
    is_overview = not (args.ids or args.all or args.agent or args.scope)
    with snapshots.present(home) as snapshot:
        found = _listed(snapshot, args, answered_too=args.all)
        ready = {one.id for one in found if questions.is_ready(snapshot, one)}
        lost = () if args.ids else lost_actions(snapshot)
        reminders = _reminders(snapshot) if is_overview and not args.json else []
        shadows = shadow_views(snapshot)
    now = snapshot.now
    callers = waiters.states(home)
    views = [escalation_view(one, callers.get(one.id)) for one in found]
    if not args.json:
        shadow_notice.show(shadows, now)
    if args.json:
        entries = [msgspec.structs.asdict(view) | {"ready": view.id in ready} for view in views]
        output.emit({"escalations": entries, **shadow_notice.fields(shadows)})
    elif args.ids:
        output.say(*[line for view in views for line in ("", *_in_full(view, now))][1:])
    elif views:
        groups = questions.grouped(views) if is_overview else [[view] for view in views]
        rows = [_row(group, now) for group in groups]
        output.say(*output.table([("ID", "FROM", "STATUS", "ASKS"), *rows]))
        output.say("", "`killgate inbox ID` shows one in full.")
        output.say("Answer with `killgate approve ID` or `killgate deny ID`.")
    elif not lost:
        output.say("Nothing waits for you.")
    if reminders:
        output.say("", *reminders)
    for sentence in lost:
        output.warn(sentence)
    return output.YES


def escalate_arguments(parser: ArgumentParser) -> None:
    """Add the options of `escalate`."""
    parser.add_argument("text", metavar="TEXT", help="what you are asking")
    parser.add_argument("--deadline", default="24h", metavar="2h", help="default: 24h")
    parser.add_argument(
        "--evidence", action="append", default=[], metavar="TEXT", help="a fact to show with it"
    )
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
    parser.add_argument("ids", nargs="+", metavar="ID", help="as `killgate inbox` lists it")
    parser.add_argument("--note", default="", metavar="TEXT", help="for the caller and the record")
    parser.add_argument("--choice", metavar="X", help="where the question offers a choice")
    parser.add_argument(
        "--for",
        dest="length",
        metavar="1h",
        help="also allow this agent's further calls under the same rule and tool",
    )


def approve(args: Namespace) -> int:
    """Say yes to escalations."""
    seconds = None if args.length is None else durations.seconds(args.length)
    with operator_for(Home.find(args.home)) as operator:
        callers = waiters.states(operator.home)  # beforehand, since an answer ends the wait
        results = operator.answer(
            args.ids, OperatorReply("approve", args.choice, args.note, seconds)
        )
        snapshot = operator.snapshot()
        code = _report_all(snapshot, results, args)
        answered = {result.escalation.id for result in results if not result.too_late}
        for name in () if args.json else sorted(answered):
            if callers.get(name) == "gone":
                output.say(f"The caller of {name} has stopped waiting, so nothing runs now.")
        for grant in questions.grant_views(snapshot) if seconds and not args.json else ():
            if grant.id in answered:
                output.say(f"Granted: {grant.text(snapshot.now)}.")
                output.say(f"`killgate revoke {grant.id}` ends that.")
        return code


def deny_arguments(parser: ArgumentParser) -> None:
    """Add the options of `deny`."""
    parser.add_argument("ids", nargs="*", metavar="ID", help="as `killgate inbox` lists it")
    parser.add_argument("--note", default="", metavar="TEXT", help="for the caller and the record")
    parser.add_argument("--all", action="store_true", help="all from one --agent or --scope")
    _add_filters(parser)


def deny(args: Namespace) -> int:
    """Say no to escalations."""
    if bool(args.ids) == args.all or args.all != bool(args.agent or args.scope):
        raise KillgateError("Give ids, or else --all with --agent NAME or --scope S.")
    with operator_for(Home.find(args.home)) as operator:
        names = args.ids
        if args.all:
            pending = _filtered(escalations.pending(operator.snapshot()), args)
            is_plain = {one.id: questions.is_plain(escalation_view(one)) for one in pending}
            names = [name for name in is_plain if is_plain[name]]
            if left := [name for name in is_plain if not is_plain[name]]:
                output.warn(f"Left for you to answer by id: {', '.join(left)}.")
        results = operator.answer(names, OperatorReply("deny", note=args.note))
        if args.all and not args.json:
            denied = sum(1 for result in results if not result.too_late)
            output.say(f"Denied {counted(denied, 'question')}.")
            return output.YES
        return _report_all(operator.snapshot(), results, args)


def extend_arguments(parser: ArgumentParser) -> None:
    """Add the options of `extend`."""
    parser.add_argument("id", metavar="ID")
    parser.add_argument("more", metavar="12h", help="how much longer")


def extend(args: Namespace) -> int:
    """Move an escalation's deadline on."""
    seconds = durations.seconds(args.more)
    with operator_for(Home.find(args.home)) as operator:
        try:
            escalation = operator.extend(args.id, seconds)
        except TooLateError:
            if args.json:
                snapshot = operator.snapshot()
                _report(snapshot, escalations.require(snapshot, args.id), args)
            raise
        return _report(operator.snapshot(), escalation, args)


def _add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="A", help="only this agent's")
    parser.add_argument("--scope", metavar="S", help="only those in this scope")


def _filtered(found: list[Escalation], args: Namespace) -> list[Escalation]:
    agent = None if args.agent is None else agent_names.checked(args.agent)
    scope = None if args.scope is None else checked_scope(args.scope)
    return [one for one in found if agent in (None, one.agent) and scope in (None, one.scope)]


def _listed(snapshot: Snapshot, args: Namespace, *, answered_too: bool) -> list[Escalation]:
    if args.ids:
        return [escalations.require(snapshot, name) for name in args.ids]
    found = escalations.latest(snapshot) if answered_too else escalations.pending(snapshot)
    return _filtered(found, args)


def _row(group: list[EscalationView], now: float) -> tuple[str, str, str, str]:
    first = group[0]
    asker = first.agent or first.scope
    if first.agent and first.scope not in (MAIN, FLEET):
        asker += f" in {first.scope}"
    if len(group) == 1:
        return first.id, asker, first.timing(now), one_line(first.summary, 120)
    option = f"--agent {first.agent}" if first.agent else f"--scope {first.scope}"
    asks = f"{len(group)} questions, such as: {one_line(first.summary, 50)} (inbox {option})"
    return f"{first.id}…", asker, first.timing(now), asks


def _reminders(snapshot: Snapshot) -> list[str]:
    """What the operator has allowed, and may have forgotten."""
    lines = []
    for view, lapses_at in questions.unused_approvals(snapshot):
        call = one_line(view.summary, 80)
        lines += [
            f"{view.id} is approved, but its caller has not come back: {call}",
            f"  That call may run once. Unused, this lapses in {span(lapses_at - snapshot.now)}.",
        ]
    grants = questions.grant_views(snapshot)
    return lines + [f"{grant.id} grants: {grant.text(snapshot.now)}." for grant in grants]


def _report_all(snapshot: Snapshot, results: list[Answered], args: Namespace) -> int:
    """Report each answer. Raises TooLateError, afterwards, if any was settled already."""
    if args.json and len(args.ids) != 1:
        output.emit({"escalations": [escalation_view(result.escalation) for result in results]})
    else:
        for result in results:
            if args.json or not result.too_late:
                _report(snapshot, result.escalation, args)
    if late := [result.too_late for result in results if result.too_late]:
        raise TooLateError(" ".join(late))
    return output.YES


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
    margin = max(len(label) for label, _ in facts) + 2
    line_break = "\n" + " " * margin
    lines = (
        label.ljust(margin) + line_break.join(_folded_lines(text, margin)) for label, text in facts
    )
    return [f"{view.id}: {view.timing(now)}", *lines]


def _folded_lines(text: str, margin: int) -> list[str]:
    """A text's lines, folded for a terminal. A line that goes on is indented further."""
    width = max(shutil.get_terminal_size((10**6, 0)).columns - margin, 20)
    return [
        part
        for line in text.split("\n")
        for part in (folded(line, later="      ", width=width) if len(line) > width else [line])
    ]


def _or_deny(view: EscalationView) -> str:
    return " --choice X" if view.choices else f", or killgate deny {view.id}"
