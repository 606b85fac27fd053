import os
import re
import sys
from pathlib import Path

import pytest

from killgate.core.operator_commands import OPERATOR_ONLY, SET_UP_ONLY

from support.shell import PROGRAM
from support.terminal import Terminal

QUESTION = "Allow it? [y/N]"


@pytest.fixture
def shell(kg):
    """The operator's own interactive shell."""
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    with Terminal(["sh", "-i"], kg.environment(PATH=path), 200, 50) as terminal:
        yield terminal


def start_script(shell, text, ending=""):
    Path("agent.sh").write_text(text + "\n")
    shell.type(f"sh agent.sh {ending}\n")


def test_a_command_that_a_person_types_needs_no_confirming(kg, shell):
    kg("pause", code=0)
    shell.type("killgate decide x; killgate resume; killgate decide y; killgate approve e1\n")
    shell.seen("e1 approved")
    assert QUESTION not in shell.text()


@pytest.mark.parametrize("launcher", ["", "setsid -w", "env"])
@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 2), ("yesterday", 2)])
def test_a_script_resumes_only_if_the_person_confirms(kg, shell, launcher, answer, code):
    kg("pause", code=0)
    start_script(shell, f"{launcher} killgate resume >/dev/null 2>&1; echo exit=$?")
    shell.seen(QUESTION)
    shell.type(answer + "\n")
    shell.seen(f"exit={code}")
    kg("check", code=1 if code else 0)


def test_a_script_gets_no_token_unless_the_person_confirms(shell):
    start_script(shell, "killgate token; echo exit=$?")
    shell.seen(QUESTION)
    shell.type("n\n")
    shell.seen("exit=2")
    assert "kgt_" not in shell.text()


@pytest.mark.parametrize(
    "script",
    [
        "setsid -w killgate decide pay -- echo paid; killgate approve e1",
        "killgate decide pay -- echo paid </dev/null; exec killgate approve e1",
    ],
)
def test_a_script_cannot_approve_what_it_asked_and_the_person_sees_what_that_is(kg, shell, script):
    start_script(shell, script)
    shell.seen(QUESTION)
    assert "$ echo paid" in shell.text()
    shell.type("\n")
    shell.seen("was not confirmed")
    assert kg.json("inbox", "e1")["escalations"][0]["status"] == "pending"


def test_a_yes_that_was_typed_before_the_question_is_no_answer(kg, shell):
    kg("pause", code=0)
    script = "echo rea''dy; until [ -e go ]; do sleep 0.02; done; killgate resume; echo exit=$?"
    start_script(shell, script)
    shell.seen("ready")
    shell.type("yes\n")
    shell.seen("yes")
    Path("go").touch()
    shell.seen(QUESTION)
    shell.type("\n")
    shell.seen("exit=2")


def test_silence_is_a_no(kg, shell):
    kg("pause", code=0)
    hurried = (
        "import sys; from killgate.lever import authority; authority.CONFIRM_SECONDS = 0.2; "
        "from killgate.cli.main import main; sys.exit(main())"
    )
    start_script(shell, f"{sys.executable} -c '{hurried}' resume; echo exit=$?")
    shell.seen("exit=2")
    assert "nobody confirmed it" in shell.text()


def test_a_script_in_the_background_is_refused_at_once(kg, shell):
    kg("pause", code=0)
    start_script(shell, "killgate resume </dev/tty; echo exit=$?", "&")
    shell.seen("exit=2")
    assert "in the background" in shell.text()


def test_alive_never_asks(kg, shell):
    start_script(shell, "killgate alive; echo exit=$?")
    shell.seen("exit=0")


@pytest.mark.parametrize("command", [*OPERATOR_ONLY, *SET_UP_ONLY])
def test_a_hooked_agent_is_blocked_from_each_restricted_command(kg, command):
    call = f'{{"tool_name": "Bash", "tool_input": {{"command": "killgate {command}"}}}}'
    assert command in kg("hook", "claude", input=call, code=2).stderr


def test_the_manual_lists_exactly_the_restricted_commands():
    page = (Path(__file__).parents[2] / "docs" / "threat-model.md").read_text()
    section = page.partition("### The operator's commands")[2].partition("\n#")[0]
    assert set(re.findall("`([^`]+)`", section)) == {*OPERATOR_ONLY, *SET_UP_ONLY}
