"""What a coding agent sends to its hook."""

import json
import os

SESSION = "3f9a1c22-0b7e-4d55-9a10-5b8f1e0c7d21"


def event(tool="Bash", folder=None, **given):
    return json.dumps({"tool_name": tool, "tool_input": given, "cwd": folder or os.getcwd()})


def agent_event(command, **fields):
    """A shell call from one conversation, which is named claude-3f9a in Claude Code."""
    call = {"session_id": SESSION, "tool_name": "Bash", "tool_input": {"command": command}}
    return json.dumps(call | fields)
