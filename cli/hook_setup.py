"""`hook --print`, `--install` and `--uninstall`."""

import json
import os
import shlex
from argparse import Namespace

from killgate.agents import installing
from killgate.audit.quoting import own_command
from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core import fastpath
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import folded
from killgate.lever.agent_hooks import AGENTS

_WHAT_CHANGES = (
    "From its next start, the agent asks killgate before each tool call. Ordinary calls just run, "
    "files are saved before they are destroyed, and risky calls wait for you. To try it: "
    "`killgate pause`, ask the agent to run a command, then `killgate resume`."
)


def set_up(args: Namespace) -> int:
    """Print, install or remove the hook, for one agent or for all that this user has."""
    named = args.settings and os.path.abspath(os.path.expanduser(args.settings))
    if args.agent == "all" and (named or not (args.install or args.uninstall)):
        raise KillgateError("`hook all` goes with --install or --uninstall, and no --settings.")
    if args.print:
        settings = installing.merged({}, args.agent, _line(args, args.agent, named))
        output.say(json.dumps(settings, indent=2))
        return output.YES
    command = "hook --install" if args.install else "hook --uninstall"
    operator_for(Home.find(args.home)).require(command)
    agents = list(filter(installing.is_present, AGENTS)) if args.agent == "all" else [args.agent]
    if not agents:
        raise KillgateError(
            f"No coding agent was found. Install one, or name it: {', '.join(AGENTS)}."
        )
    code = output.YES
    for agent in agents:
        file = named or installing.users_file(agent)
        try:
            if args.install:
                _install(agent, file, _line(args, agent, named))
            else:
                _uninstall(agent, file)
        except (KillgateError, OSError) as error:  # one bad file must not keep the others out
            output.warn(str(error))
            code = output.ERROR
    if args.install and code == output.YES:
        output.say("", *folded(_WHAT_CHANGES))
    elif args.uninstall:
        home = fastpath.find_home(args.home)
        output.say(f"killgate's home remains, with its ledger and saved copies of files: {home}")
    return code


def _line(args: Namespace, agent: str, named: str | None) -> str:
    # Absolute throughout, as the agent may have another PATH and folder.
    words = [*own_command(), "hook", agent, "--home", fastpath.find_home(args.home)]
    words += ["--settings", named] if named else []
    words += ["--scope", fastpath.checked_scope(args.scope)] if args.scope else []
    return shlex.join(words)


def _install(agent: str, file: str, line: str) -> None:
    done = installing.install(file, agent, line)
    output.say(f"The hook is {'now' if done.changed else 'already'} in {file}.")
    if done.backup:
        output.say(f"The file as it was: {done.backup}")
    if agent == "codex" and done.changed:
        output.say(
            "Codex is NOT COVERED until you trust the hook: open /hooks there.",
            "It silently skips a new or changed hook, even if you trusted an earlier one.",
        )
    elif agent == "codex":
        output.say("Codex is not covered until you trust the hook: see /hooks there.")


def _uninstall(agent: str, file: str) -> None:
    done = installing.uninstall(file, agent)
    output.say(f"The hook is {'no longer' if done.changed else 'not'} in {file}.")
    if done.backup:
        output.say(f"The file as it was: {done.backup}")
