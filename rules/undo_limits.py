"""A hooked agent may undo its own saves, and no others."""

from killgate.core import operator_commands
from killgate.core.shell.tree import UNKNOWN
from killgate.rules import command_patterns
from killgate.rules.saves import storage
from killgate.rules.saves.at_risk import SaveError
from killgate.rules.self_protection import Blocked
from killgate.rules.tool_call import ToolCall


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


def _require_own(home: str, save_id: str, agent: str) -> None:
    if UNKNOWN in save_id:
        raise Blocked("`killgate undo` needs the save's id spelt out")
    try:
        owner = storage.find(home, save_id).agent
    except SaveError:  # the command itself will say so
        return
    if owner != agent:
        raise Blocked(f"save {save_id} is not this agent's, so only the operator may undo it")
