"""What the command line shows on a terminal of 80 columns."""

import json

import pytest

from support.shell import PROGRAM
from support.terminal import Terminal

COMMAND = "git status --short && ls -la src/parts"


@pytest.mark.parametrize("words", [["log", "--kind", "call"], ["agents"]], ids=["log", "agents"])
def test_a_call_is_shown_whole(kg, words):
    event = {"session_id": "3f9a", "tool_name": "Bash", "tool_input": {"command": COMMAND}}
    kg("hook", "claude", input=json.dumps({**event, "cwd": "/srv/shop"}), code=0)
    with Terminal([PROGRAM, *words], kg.environment(COLUMNS="80")) as terminal:
        terminal.until(lambda screen: COMMAND in " ".join(screen.split()))
        assert "…" not in terminal.text()
