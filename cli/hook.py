"""`hook`: guard a coding agent's tool calls.

Every agent lets a call run when its hook crashes or is slow. All of them block on exit code 2
with plain text on stderr, so every fault here ends that way.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` builds enums as it loads
import os
import sys

from killgate.agents import hook_results
from killgate.agents.hook_run import PAUSED, HookAnswer, HookRun
from killgate.cli import output
from killgate.core import agent_names, fastpath
from killgate.core.errors import KillgateError
from killgate.rules import protected_paths, tool_call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

_DEADLINE = 10
_LONGEST_VOTE = 570
_TIME_TO_RECORD = 1  # for a call that is refused in any case
_ENDING_SIGNALS = (signal.SIGALRM, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def hook_arguments(parser: "ArgumentParser") -> None:
    """Add the options of `hook`."""
    parser.add_argument("agent", choices=[*protected_paths.SETTINGS, "all"])
    parser.add_argument("--scope", help="obey this scope's pause too")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--print", action="store_true", help="print the settings that --install adds"
    )
    action.add_argument(
        "--install", action="store_true", help="add the hook to the agent's settings"
    )
    action.add_argument("--uninstall", action="store_true", help="take it out again")
    action.add_argument("--report", action="store_true", help="record how a call has ended")
    action.add_argument(
        "--save-for", metavar="AGENT", help="save again, after Claude Code's own prompt"
    )
    parser.add_argument("--wait", action="store_true", help="hold a call that may run later")
    parser.add_argument("--settings", metavar="FILE", help="a settings file other than your own")


def hook(args: "Namespace") -> int:
    """Judge the tool call on stdin, or print, install or remove the hook's settings."""
    if args.print or args.install or args.uninstall or args.agent == "all":
        from killgate.cli import hook_setup

        return hook_setup.set_up(args)
    if args.save_for:
        return save_late(args.home, args.save_for)
    if args.report:
        return report(args.agent, args.home, args.scope)
    return guard(args.agent, args.home, args.scope, args.settings, waits=args.wait)


def guard(
    agent: str, home: str | None, scope: str | None, settings: str | None, *, waits: bool
) -> int:
    """Judge the tool call on stdin. Exit code 0 lets it run, and 2 blocks it."""
    _give_up_on_signals(None)
    signal.alarm(_DEADLINE)
    run = None
    try:
        run = HookRun(fastpath.find_home(home), agent, scope, settings, waits=waits)
        answer = _answer(run, settings)
        reason = answer.refusal
        if answer.question:
            asking = {"permissionDecision": "ask", "permissionDecisionReason": answer.question}
            output.emit({"hookSpecificOutput": {"hookEventName": "PreToolUse", **asking}})
        elif not reason and agent == "cursor":
            output.emit({"permission": "allow"})
        output.flush()
    except BaseException as error:
        fault = str(error) if isinstance(error, KillgateError) else repr(error)
        reason = f"Blocked, as killgate's hook could not check this call. {fault}"
        if run:
            run.record_refusal("blocked", fault)
    signal.alarm(0)
    if not reason:
        return output.YES
    try:
        output.warn(reason)
    except OSError:
        os._exit(output.ERROR)
    return output.ERROR


def report(agent: str, home: str | None, scope: str | None) -> int:
    """Record the result on stdin. The call is over, so no fault here is the agent's concern."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(output.YES))
    signal.alarm(_DEADLINE)
    try:
        found = fastpath.find_home(home)
        event = tool_call.read_event(_read_stdin())
        if event.get("hook_event_name") in ("SessionStart", "SessionEnd"):
            from killgate.agents import sessions

            sessions.note(found, event)
        else:
            run = HookRun(found, agent, scope, None, waits=False)
            run.read(event)
            run.record_result()
    except Exception:
        return output.YES
    finally:
        signal.alarm(0)
    return output.YES


def save_late(home: str | None, agent: str) -> int:
    """Save what the shell line on stdin is about to destroy."""
    from killgate.agents import sessions

    signal.alarm(_DEADLINE)  # this ends the process, and the command goes ahead
    try:
        line = os.fsdecode(_read_stdin())
        sessions.save_late(fastpath.find_home(home), agent_names.checked(agent), line)
    finally:
        signal.alarm(0)
    return output.YES


def _answer(run: HookRun, settings: str | None) -> HookAnswer:
    is_paused = run.scope_is_paused()
    if is_paused and not run.waits:  # the call is read only for its record, so that must be quick
        _exit_soon(PAUSED)
    else:
        _give_up_on_signals(run)
    try:
        run.read(tool_call.read_event(_read_stdin()))
    except Exception as error:
        run.record_refusal("paused" if is_paused else "malformed", str(error))
        if not is_paused:
            raise
        return HookAnswer(refusal=PAUSED)
    if hook_results.is_report(run.event):
        run.record_result()
        return HookAnswer()
    return run.answer(lambda: _give_up_before_the_agent(run, settings))


def _read_stdin() -> bytes:
    return sys.stdin.buffer.read(tool_call.MAX_BYTES + 1)


def _give_up_before_the_agent(run: HookRun, settings: str | None) -> None:
    """Set the alarm to block the call before the agent's own time-out would let it run."""
    from killgate.lever import agent_hooks, processes

    allowed = agent_hooks.time_to_answer(run.program, os.environ, os.getcwd(), settings)
    if not run.waits:
        allowed = min(allowed, _LONGEST_VOTE)
    itself = processes.identify(os.getpid())
    left = allowed - (processes.age(itself) if itself else 0)
    signal.setitimer(signal.ITIMER_REAL, max(left, 0.001))


def _give_up_on_signals(run: HookRun | None) -> None:
    """Have the alarm, and any order to stop, block the call."""

    def give_up(number: int, _: object) -> None:
        why = "ran out of time" if number == signal.SIGALRM else "was interrupted"
        message = f"Blocked, as killgate's hook {why}."
        if run and run.waits and run.is_recorded:
            message += " The call was waiting for the operator. Stop here and tell the user."
        try:
            if run:
                _exit_soon(message)
                run.record_refusal("blocked", f"the hook {why}")
        finally:
            _block(message)

    for number in _ENDING_SIGNALS:
        signal.signal(number, give_up)


def _exit_soon(message: str) -> None:
    """Block the call in a second, even if recording it hangs."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: _block(message))
    signal.alarm(_TIME_TO_RECORD)


def _block(message: str) -> None:
    try:
        os.write(2, f"{message}\n".encode())
    finally:
        os._exit(output.ERROR)
