"""The start and the end of a Claude Code conversation.

Claude Code runs its hooks before its own permission prompt, and files can change while that waits.
No hook follows the prompt, but a conversation's start may leave a line for the shell to run before
each command. That line saves once more. It has no say in whether the command runs.
"""

import os
import re
import shlex
from pathlib import Path

from killgate.agents import conversations
from killgate.lever.lazy_masker import LazyMasker
from killgate.rules import builtin, runaways, screening
from killgate.rules.tool_call import ToolCall

# Claude Code's shell is given its set-up, then the command as one quoted word, then `pwd`.
_COMMAND = re.compile(r"""&& eval ((?:'[^']*'|"'"|\\.)+)(?: \\?< /dev/null)? && pwd -P""")
_ALL_THAT_THE_SHELL_RUNS = '"${BASH_EXECUTION_STRING-${ZSH_EXECUTION_STRING-}}"'


def note(home: str, event: dict[str, object]) -> None:
    """Act on a SessionStart or a SessionEnd event."""
    agent = conversations.find_name(home, "claude", event)
    if not agent:
        return
    if event["hook_event_name"] == "SessionEnd":
        Path(runaways.end_file(home, agent)).touch(0o600)
    elif script := os.environ.get("CLAUDE_ENV_FILE"):
        _add_late_save(script, home, agent)


def save_late(home: str, agent: str, shell_line: str) -> None:
    """Save what the command in `shell_line` is about to destroy, unless a save has just that."""
    found = _COMMAND.search(shell_line)
    if not found:
        return
    [command] = shlex.split(found[1])
    call = ToolCall("Bash", {"command": command}, os.getcwd())
    at_risk = builtin.at_risk(builtin.judge(call, screening.HookPolicy(home).builtin_off))
    if at_risk:
        from killgate.rules.saves import storage

        storage.save(home, at_risk, LazyMasker(home)(command), agent, unless_repeated=True)


def _add_late_save(script: str, home: str, agent: str) -> None:
    from killgate.audit.quoting import own_command

    saving = shlex.join([*own_command(), "hook", "claude", "--home", home, "--save-for", agent])
    line = f"printf %s {_ALL_THAT_THE_SHELL_RUNS} | {saving} >/dev/null 2>&1 || true\n"
    with open(script, "a+") as file:
        file.seek(0)
        if line not in file.read():  # a conversation starts again when it is resumed or compacted
            file.write(line)
