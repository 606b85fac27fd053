"""`decide` and `cycle`: the kill gate, for shell scripts."""

import os
import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from killgate.cli import output
from killgate.cli.termination import exit_on, stop_exiting_on
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.engine.parsing import limits
from killgate.engine.policy.applied_policy import EDITS_WAITING
from killgate.engine.records import actions
from killgate.engine.records.votes import dollars
from killgate.engine.service.governed import (
    FAULTS,
    Decision,
    Governed,
    Request,
    Stdin,
    chosen_scope,
    read_votes,
    this_process,
)

_EXIT_CODES = {"authorized": output.YES, "halted": output.HALTED}
_CANNOT_EXECUTE = 126  # as a shell has them
_NOT_FOUND = 127
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def decide_arguments(parser: ArgumentParser) -> None:
    """Add the options of `decide`."""
    parser.usage = "killgate decide TEXT [options] [-- COMMAND ...]"
    parser.add_argument("text", metavar="TEXT", help="what the action is, in words")
    parser.add_argument("--payload", type=Path, metavar="F", help="a file that the seats must see")
    parser.add_argument("--votes", type=Path, metavar="F", help="votes of the external seats")
    parser.add_argument("--wait", action="store_true", help="wait for a person's answer")
    _add_scope_and_cycle(parser)


def decide(args: Namespace) -> int:
    """Put an action to the gate, and run its command if it has one and is authorised."""
    exit_on(*_ENDING_SIGNALS)
    home = Home.find(args.home)
    scope = chosen_scope(args.scope)
    payload = limits.read_bytes(args.payload) if args.payload else None
    is_rereadable = args.payload is not None and args.payload.is_file()  # a pipe is not
    action = actions.propose(scope, args.text, payload=payload, command=args.wrapped or ())
    stdin = Stdin() if args.wrapped else None
    request = Request(
        action=action,
        votes=read_votes(args.votes) if args.votes else (),
        cycle=args.cycle,
        runner=this_process() if args.wrapped else None,
        session=os.getsid(0),
        read_input=lambda: stdin.look() if stdin else None,
        payload_has_changed=lambda: is_rereadable and _reread(args.payload) != payload,
    )
    with Governed(home) as service:
        if service.edits_are_waiting():
            output.warn(EDITS_WAITING)
        decision = service.authorize(request, wait=args.wait, on_wait=output.warn)
        if decision.status != "authorized" or stdin is None:
            _report(decision, args)
            return _EXIT_CODES.get(decision.status, output.HELD)
        from killgate.lever import job

        stdin.put_back()
        code = _run(service, decision, args)
    return job.exit_like(code)


def cycle_arguments(parser: ArgumentParser) -> None:
    """Add the options of `cycle`."""
    parser.add_argument("step", choices=("start", "end"), help="`start` prints the cycle's number")
    _add_scope_and_cycle(parser)


def cycle(args: Namespace) -> int:
    """Start or end one turn of a loop."""
    scope = chosen_scope(args.scope)
    session = os.getsid(0)
    with Governed(Home.find(args.home)) as service:
        if args.step == "end":
            number = args.cycle or service.open_cycle(scope, session)
            service.end_cycle(scope, number)
            answer = {"status": "ended", "scope": scope, "cycle": number}
        elif args.cycle:
            raise KillgateError("`cycle start` picks the number itself. Leave --cycle out.")
        else:
            begun = service.start_cycle(scope, session)
            status = "started" if begun.cycle else begun.status
            answer = {"status": status, "scope": scope, "cycle": begun.cycle, "note": begun.note}
            if not begun.cycle:
                output.warn(f"[{status}] {begun.note}")
            elif not args.json:
                output.say(str(begun.cycle))
    if args.json:
        output.emit(answer)
    return output.YES if answer["cycle"] else output.NO


def cycle_number(text: str) -> int:
    """Read `--cycle`. argparse quotes this function's name when it refuses a value."""
    if not 0 < int(text) < 1 << 62:
        raise ValueError(text)
    return int(text)


def _add_scope_and_cycle(parser: ArgumentParser) -> None:
    parser.add_argument("--scope", metavar="S", help="default: main")
    parser.add_argument("--cycle", type=cycle_number, metavar="N", help="from `cycle start`")


def _reread(payload: Path) -> bytes | None:
    try:
        return limits.read_bytes(payload)
    except FAULTS:
        return None


def _run(service: Governed, decision: Decision, args: Namespace) -> int:
    """Run the authorised command under the lever, and record how it ends."""
    from killgate.lever import job

    try:
        if args.json:
            output.emit(decision)
        output.flush()  # the streams are the command's from here on
    except OSError as error:
        service.finish(decision, "not_started", f"its ruling could not be printed: {error}")
        raise
    stop_exiting_on(*_ENDING_SIGNALS)  # the wrapper passes them on to the command
    name = f"cycle {decision.scope}/{decision.cycle}"
    try:
        code = job.supervise(service.home, args.wrapped, name=name, scope=decision.scope)
    except OSError as error:
        output.warn(f"{args.wrapped[0]}: {error.strerror}")
        service.finish(decision, "not_started", str(error))
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE
    try:
        if code is None:
            output.warn("paused: a pause came just before the start")
            service.finish(decision, "not_started", "a pause came just before the start")
        else:
            service.finish(decision, "failed" if code else "done", exit_code=code)
    except FAULTS as error:
        output.warn(f"The outcome could not be recorded. {error}")
    return output.HELD if code is None else code


def _report(decision: Decision, args: Namespace) -> None:
    if args.json:
        output.emit(decision)
        return
    facts = []
    if decision.cycle:
        facts.append(f"cycle {decision.cycle}")
    if decision.cost_usd is not None:
        facts.append(dollars(decision.cost_usd))
    lines = [f"{decision} ({', '.join(facts)})" if facts else str(decision)]
    lines += output.table(((r.seat, r.kind, r.detail) for r in decision.reasons), "  ")
    if decision.escalation and decision.status != "authorized":
        lines.append(f"See `killgate inbox {decision.escalation}`.")
    # With a command, stdout is the command's.
    print_lines = output.warn if args.wrapped else output.say
    print_lines("\n".join(lines))
