"""What a coding agent sends to its hook."""

import json
import os


def event(tool="Bash", folder=None, **given):
    return json.dumps({"tool_name": tool, "tool_input": given, "cwd": folder or os.getcwd()})
