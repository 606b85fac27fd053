"""`hook`: guard a coding agent's tool calls.

Every agent lets a call run when its hook crashes or is slow. All of them block on exit code 2
with plain text on stderr, so every fault here ends that way.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` builds enums as it loads
import os
import sys

from killgate.agents.hook_run import PAUSED, HookRun
from killgate.cli import output
from killgate.core import fastpath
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
    parser.add_argument("agent", choices=list(protected_paths.SETTINGS))
    parser.add_argument("--scope", help="obey this scope's flag as well as fleet's")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--print", action="store_true", help="print the agent's settings")
    action.add_argument("--install", action="store_true", help="merge them into its file")
    parser.add_argument("--settings", metavar="FILE", help="that file, if not the user's own")


def hook(args: "Namespace") -> int:
    """Judge the tool call on stdin, or print or install the hook's settings."""
    if args.print or args.install:
        return _set_up(args)
    return guard(args.agent, args.home, args.scope, args.settings)


def guard(agent: str, home: str | None, scope: str | None, settings: str | None) -> int:
    """Judge the tool call on stdin. Exit code 0 lets it run, and 2 blocks it."""
    _give_up_on_signals(None)
    signal.alarm(_DEADLINE)
    run = None
    try:
        run = HookRun(fastpath.find_home(home), agent, scope, settings)
        reason = _objection(run, agent, settings)
        if reason is None and agent == "cursor":
            output.emit({"permission": "allow"})
            sys.stdout.flush()
    except BaseException as error:
        fault = str(error) if isinstance(error, KillgateError) else repr(error)
        reason = f"Blocked, as killgate's hook could not check this call. {fault}"
        if run:
            run.record_refusal("blocked", fault)
    signal.alarm(0)
    if reason is None:
        return output.YES
    try:
        output.warn(reason)
    except OSError:
        os._exit(output.ERROR)
    return output.ERROR


def _objection(run: HookRun, agent: str, settings: str | None) -> str | None:
    if not run.scope_is_paused():
        _give_up_on_signals(run)
        return run.objection(_read_stdin(), lambda: _give_up_before_the_agent(agent, settings))
    # The answer is settled. The call is read only for its record, which must not hold that up.
    _exit_soon(PAUSED)
    try:
        run.read(_read_stdin())
    except Exception as error:
        run.record_refusal("paused", str(error))
    run.record_refusal("paused")
    return PAUSED


def _read_stdin() -> bytes:
    return sys.stdin.buffer.read(tool_call.MAX_BYTES + 1)


def _give_up_before_the_agent(agent: str, settings: str | None) -> None:
    from killgate.lever import agent_hooks, processes

    allowed = agent_hooks.time_to_answer(agent, os.environ, os.getcwd(), settings)
    itself = processes.identify(os.getpid())
    left = min(allowed, _LONGEST_VOTE) - (processes.age(itself) if itself else 0)
    signal.setitimer(signal.ITIMER_REAL, max(left, 0.001))


def _give_up_on_signals(run: HookRun | None) -> None:
    def give_up(number: int, _: object) -> None:
        why = "ran out of time" if number == signal.SIGALRM else "was interrupted"
        message = f"Blocked, as killgate's hook {why}."
        try:
            if run:
                _exit_soon(message)
                run.record_refusal("blocked", f"the hook {why}")
        finally:
            _block(message)

    for number in _ENDING_SIGNALS:
        signal.signal(number, give_up)


def _exit_soon(message: str) -> None:
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: _block(message))
    signal.alarm(_TIME_TO_RECORD)


def _block(message: str) -> None:
    try:
        os.write(2, f"{message}\n".encode())
    finally:
        os._exit(output.ERROR)


def _set_up(args: "Namespace") -> int:
    import json
    import shlex

    from killgate.agents import installing
    from killgate.audit.quoting import own_command
    from killgate.core.home import Home

    agent, own = args.agent, args.settings and os.path.abspath(os.path.expanduser(args.settings))
    # Absolute throughout, as a hook that cannot be found fails open.
    words = [*own_command(), "hook", agent, "--home", fastpath.find_home(args.home)]
    words += ["--settings", own] if own else []
    words += ["--scope", fastpath.checked_scope(args.scope)] if args.scope else []
    line = shlex.join(words)
    if args.print:
        output.say(json.dumps(installing.merged({}, agent, line), indent=2))
        return output.YES
    from killgate.cli.operator import operator_for

    operator_for(Home.find(args.home)).require("hook --install")
    file = own or protected_paths.user_settings(agent)[0]
    done = installing.install(file, agent, line)
    output.say(f"The hook is {'now' if done.changed else 'already'} in {file}.")
    if done.backup:
        output.say(f"The file as it was: {done.backup}")
    if agent == "codex" and done.changed:
        output.say(
            "Codex is NOT COVERED until you trust the hook: open /hooks there.",
            "It skips a new or changed hook without a word, even if you trusted an earlier one.",
        )
    elif agent == "codex":
        output.say("Codex is not covered until you trust the hook: see /hooks there.")
    output.say("To try it: `killgate pause --scope fleet`, then ask the agent to run a command.")
    return output.YES
