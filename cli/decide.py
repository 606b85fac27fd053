"""`decide` and `cycle`: the kill gate, for shell scripts."""

import os
import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from killgate.cli import output
from killgate.cli.termination import exit_on, stop_exiting_on
from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.engine.parsing import limits, strict_json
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
    read_context,
    read_votes,
    this_process,
)

_EXIT_CODES = {"authorized": output.YES, "shadow": output.YES, "halted": output.HALTED}
_CANNOT_EXECUTE = 126  # as a shell has them
_NOT_FOUND = 127
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def decide_arguments(parser: ArgumentParser) -> None:
    """Add the options of `decide`."""
    parser.usage = "killgate decide TEXT [options] [-- COMMAND ...]"
    parser.add_argument("text", metavar="TEXT", help="what the action is, in words")
    parser.add_argument("--tool", metavar="NAME", help="the tool that it calls, for the rules")
    parser.add_argument("--args", metavar="JSON", help="that tool's arguments")
    parser.add_argument("--agent", metavar="NAME", help="who is asking")
    parser.add_argument("--payload", type=Path, metavar="F", help="a file that the seats must see")
    parser.add_argument(
        "--context", type=Path, metavar="F", help="what led to it: text, or messages as JSON"
    )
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
    stdin = Stdin() if args.wrapped else None
    with Governed(home) as service:
        request = Request(
            action=_action_of(service, args, scope, payload),
            votes=read_votes(args.votes) if args.votes else (),
            context=read_context(args.context) if args.context else None,
            cycle=args.cycle,
            runner=this_process() if args.wrapped else None,
            session=os.getsid(0),
            read_input=lambda: stdin.look() if stdin else None,
            payload_has_changed=lambda: is_rereadable and _reread(args.payload) != payload,
        )
        if service.edits_are_waiting():
            output.warn(EDITS_WAITING)
        decision = service.authorize(request, wait=args.wait, on_wait=output.warn)
        if not decision.may_run or stdin is None:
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


def named_agent(args: Namespace) -> str:
    """Read `--agent`. Empty if it is not given."""
    return "" if args.agent is None else agent_names.checked(args.agent)


def read_args(text: str | None) -> object:
    """Read `--args`."""
    try:
        return None if text is None else strict_json.loads_data(text)
    except ValueError as error:
        raise KillgateError(f"--args is not JSON: {error}.") from None


def _action_of(
    service: Governed, args: Namespace, scope: str, payload: bytes | None
) -> actions.Action:
    agent = named_agent(args)
    if args.args is not None and not args.tool:
        raise KillgateError("--args goes with --tool.")
    try:
        arguments = read_args(args.args)
    except KillgateError as error:
        service.record_malformed(scope, agent, args.tool, args.args, str(error))
        raise
    return service.propose(
        scope,
        args.text,
        payload=payload,
        command=args.wrapped or (),
        tool=args.tool or "",
        args=arguments,
        agent=agent,
    )


def _add_scope_and_cycle(parser: ArgumentParser) -> None:
    parser.add_argument("--scope", metavar="S", help="default: main")
    parser.add_argument("--cycle", type=cycle_number, metavar="N", help="from `cycle start`")


def _reread(payload: Path) -> bytes | None:
    try:
        return limits.read_bytes(payload)
    except FAULTS:
        return None


def _run(service: Governed, decision: Decision, args: Namespace) -> int:
    """Run the authorised command as a job that obeys a pause, and record how it ends."""
    from killgate.lever import job

    try:
        if args.json:
            output.emit(decision)
        output.flush()  # the streams are the command's from here on
    except OSError as error:
        service.finish(decision, "not_started", f"its ruling could not be printed: {error}")
        raise
    stop_exiting_on(*_ENDING_SIGNALS)  # the wrapper passes them on to the command
    if decision.status == "shadow":
        output.warn(str(decision))
    name = f"cycle {decision.scope}/{decision.cycle}" if decision.cycle else f"call {decision.call}"
    own_flag = agent_names.flag_scope(args.agent) if args.agent else None
    try:
        code = job.supervise(
            service.home, args.wrapped, name=name, scope=decision.scope, also=own_flag
        )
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
    if decision.escalation and not decision.may_run:
        lines.append(f"See `killgate inbox {decision.escalation}`.")
    # With a command, stdout is the command's.
    print_lines = output.warn if args.wrapped else output.say
    print_lines("\n".join(lines))
