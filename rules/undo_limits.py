"""An agent may undo its own saves, and no others.

Only the hook knows which agent is calling. When it sees one undo a save of its own, it leaves a
claim in that save's folder. The `undo` command, run by any agent, then needs that claim.
"""

import os

from killgate.core import operator_commands
from killgate.core.shell.tree import UNKNOWN
from killgate.rules import command_patterns
from killgate.rules.saves import storage
from killgate.rules.saves.at_risk import SaveError
from killgate.rules.saves.storage import Save
from killgate.rules.self_protection import Blocked
from killgate.rules.tool_call import ToolCall

_CLAIM = "claimed"
# Coding agents set one of these in the commands that they run.
_AGENT_VARIABLES = ("CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI", "CURSOR_AGENT")


def check(home: str, call: ToolCall, agent: str) -> None:
    """Raise Blocked if the call would undo a save that may not be this agent's."""
    for command in command_patterns.commands_of(call):
        words = list(command.argv)
        if words[1:2] == ["-m"]:  # python -m killgate
            words = words[2:]
        if words and operator_commands.is_killgate(words[0]):
            name, *save_ids = operator_commands.operands(words[1:]) or [""]
            for save_id in save_ids if name == "undo" else ():
                _require_own(home, save_id, agent)


def is_under_coding_agent() -> bool:
    """Whether a coding agent started this process, with or without a hook."""
    return any(os.environ.get(name) for name in _AGENT_VARIABLES)


def is_claimed(save: Save) -> bool:
    """Whether the hook has seen the save's own agent ask to undo it."""
    return (save.folder / _CLAIM).exists()


def drop_claim(save: Save) -> None:
    """A claim is good for one undo."""
    (save.folder / _CLAIM).unlink(missing_ok=True)


def _require_own(home: str, save_id: str, agent: str) -> None:
    if UNKNOWN in save_id:
        raise Blocked("`killgate undo` needs the save's id spelt out")
    try:
        save = storage.find(home, save_id)
    except SaveError:  # the command itself will say so
        return
    if save.agent != agent:
        raise Blocked(f"save {save_id} is not this agent's, so only the operator may undo it")
    (save.folder / _CLAIM).touch(0o600)
