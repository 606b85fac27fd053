"""`decide` and `cycle`."""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from killgate.cli import output
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.engine.council import external
from killgate.engine.gate import outcomes, sources
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request, chosen_scope
from killgate.engine.notify import flushing
from killgate.engine.parsing import limits
from killgate.engine.policy import applied_policy
from killgate.engine.records import actions, cycles
from killgate.engine.records.votes import dollars
from killgate.engine.workspace.workspace import FAULTS, Workspace

_CODES = {"authorized": output.YES, "halted": output.HALTED}
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127


def decide_arguments(parser: ArgumentParser) -> None:
    parser.usage = "killgate decide TEXT [options] [-- COMMAND ...]"
    parser.add_argument("text", metavar="TEXT", help="what the action is, in words")
    parser.add_argument("--payload", type=Path, metavar="F", help="a file that the seats must see")
    parser.add_argument("--votes", type=Path, metavar="F", help="votes of the external seats")
    parser.add_argument("--wait", action="store_true", help="wait for a person's answer")
    _add_place(parser)


def decide(args: Namespace) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that no seat is left running
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    home, scope = Home.find(args.home), chosen_scope(args.scope)
    payload = limits.read_bytes(args.payload) if args.payload else None
    rereadable = args.payload and args.payload.is_file()  # a pipe is not
    bare = Request(
        action=actions.propose(scope, args.text, payload=payload, command=args.wrapped or ()),
        votes=external.read_file(args.votes) if args.votes else (),
        cycle=args.cycle,
        runner=outcomes.this_process() if args.wrapped else None,
        session=os.getsid(0),
    )
    stdin = sources.Stdin() if args.wrapped else None
    request = sources.with_sources(bare, args.wrapped or (), stdin.look() if stdin else None)

    def what_changed() -> str:
        if rereadable and _reread(args.payload) != payload:
            return "payload"
        return sources.what_changed(bare, request, args.wrapped, stdin.look()) if stdin else ""

    with Workspace(home) as workspace:
        gate = Gate(workspace)
        _mention_edits(workspace)
        decision = gate.authorize(
            request, wait=args.wait, on_wait=output.warn, what_changed=what_changed
        )
        if decision.status != "authorized" or not args.wrapped:
            _report(decision, args)
            return _CODES.get(decision.status, output.HELD)
        assert stdin
        stdin.put_back()
        code = _run(gate, decision, args)
    from killgate.lever import job

    return job.exit_like(code)


def cycle_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("step", choices=("start", "end"), help="`start` prints the cycle's number")
    _add_place(parser)


def cycle(args: Namespace) -> int:
    scope, session = chosen_scope(args.scope), os.getsid(0)
    with Workspace(Home.find(args.home)) as workspace:
        gate = Gate(workspace)
        if args.step == "end":
            number = args.cycle or cycles.the_open_one(workspace.read(), scope, session)
            gate.end_cycle(scope, number)
            answer = {"status": "ended", "scope": scope, "cycle": number}
        elif args.cycle:
            raise KillgateError("`cycle start` picks the number itself. Leave --cycle out.")
        else:
            begun = gate.start_cycle(scope, session)
            status = "started" if begun.cycle else begun.status
            answer = {"status": status, "scope": scope, "cycle": begun.cycle, "note": begun.note}
            if not begun.cycle:
                output.warn(f"[{status}] {begun.note}")
            elif not args.json:
                output.say(str(begun.cycle))
        flushing.flush_outbox(workspace)
    if args.json:
        output.emit(answer)
    return output.YES if answer["cycle"] else output.NO


def _add_place(parser: ArgumentParser) -> None:
    parser.add_argument("--scope", metavar="S", help="default: main")
    parser.add_argument("--cycle", type=cycle_number, metavar="N", help="from `cycle start`")


def cycle_number(text: str) -> int:
    if not 0 < int(text) < 1 << 62:
        raise ValueError(text)
    return int(text)


def _reread(payload: Path) -> bytes | None:
    try:
        return limits.read_bytes(payload)
    except FAULTS:
        return None


def _run(gate: Gate, decision: Decision, args: Namespace) -> int:
    from killgate.lever import job

    try:
        if args.json:
            output.emit(decision)
        output.flush()  # the streams are the command's from here on
    except OSError as error:
        gate.finish(decision, "not_started", f"its ruling could not be printed: {error}")
        raise
    for number in (signal.SIGTERM, signal.SIGHUP):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    name = f"cycle {decision.scope}/{decision.cycle}"
    try:
        code = job.supervise(gate.workspace.home, args.wrapped, name=name, scope=decision.scope)
    except OSError as error:
        output.warn(f"{args.wrapped[0]}: {error.strerror}")
        gate.finish(decision, "not_started", str(error))
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE
    try:
        if code is None:
            output.warn("paused: a pause came just before the start")
            gate.finish(decision, "not_started", "a pause came just before the start")
        else:
            gate.finish(decision, "failed" if code else "done", exit_code=code)
    except FAULTS as error:
        output.warn(f"The outcome could not be recorded. {error}")
    return output.HELD if code is None else code


def _mention_edits(workspace: Workspace) -> None:
    try:
        if applied_policy.edits_are_waiting(workspace.home, workspace.applied(workspace.read())):
            output.warn(applied_policy.EDITS_WAITING)
    except FAULTS:
        return  # only a paused decision gets this far without a ledger


def _report(decision: Decision, args: Namespace) -> None:
    if args.json:
        output.emit(decision)
        return
    facts = [f"cycle {decision.cycle}"] if decision.cycle else []
    facts += [dollars(decision.cost_usd)] if decision.cost_usd is not None else []
    lines = [f"{decision} ({', '.join(facts)})" if facts else str(decision)]
    if details := [(r.seat, r.kind, r.detail) for r in decision.reasons]:
        lines += output.table(details, "  ")
    if decision.escalation and decision.status != "authorized":
        lines.append(f"See `killgate inbox {decision.escalation}`.")
    (output.warn if args.wrapped else output.say)("\n".join(lines))
