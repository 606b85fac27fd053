"""A command's scripts, variables and input are judged with it, and an approval covers them."""

import json
import subprocess
from pathlib import Path

import pytest

from support.council import command_seat, says, yes
from support.shell import PROGRAM
from support.waiting import wait_until


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


def decide(kg, *command, **options):
    return kg("decide", "tidy", "--", *command, **options)


@pytest.fixture
def willing(bare, tmp_path):
    """One seat that says yes to anything, and saves what it was asked."""
    return bare.init(command_seat("a", f"cat > {tmp_path}/asked; {says(yes())}"))


@pytest.mark.parametrize(
    "command", [["./s.sh"], ["sh", "s.sh"], ["env", "A=1", "./s.sh"], ["sh", "-c", "true; ./s.sh"]]
)
def test_a_script_that_is_edited_after_its_approval_is_asked_about_again(kg, command):
    script("s.sh", "echo harmless")
    decide(kg, *command, code=75)
    assert "echo harmless" in kg("inbox", "e1").stdout
    kg("approve", "e1", operator=True, code=0)
    script("s.sh", "echo harmful")
    assert "e2" in decide(kg, *command, code=75).stderr
    script("s.sh", "echo harmless")
    assert decide(kg, *command, code=0).stdout == "harmless\n"


def test_a_file_that_becomes_part_of_a_command_is_covered_and_not_shown(kg):
    Path("words").write_text("echo private")
    decide(kg, "sh", "-c", 'eval "$(cat words)"', code=75)
    assert "private" not in kg("export").stdout
    kg("approve", "e1", operator=True, code=0)
    Path("words").write_text("echo changed")
    assert "e2" in decide(kg, "sh", "-c", 'eval "$(cat words)"', code=75).stderr


def test_a_script_that_appears_after_the_approval_is_asked_about(kg):
    decide(kg, "./s.sh", code=75)
    kg("approve", "e1", operator=True, code=0)
    script("s.sh", "echo harmful")
    decide(kg, "./s.sh", code=75)


def test_a_script_that_is_edited_while_its_caller_waits_does_not_run(kg):
    script("s.sh", "echo harmless")
    caller = kg.start("decide", "tidy", "--wait", "--", "./s.sh")
    wait_until(lambda: kg.records("escalation"))
    script("s.sh", "echo harmful")
    kg("approve", "e1", operator=True, code=0)
    assert (caller.wait(), caller.stdout.read()) == (77, "")
    assert "the script changed" in caller.stderr.read()


def test_a_hooked_call_covers_its_script_too(bare):
    kg = bare.init('[hook]\nask = ["s.sh"]\n')
    call = json.dumps({"tool_name": "Bash", "tool_input": {"command": "cd . && ./s.sh"}})
    script("s.sh", "echo harmless")
    kg("hook", "claude", input=call, code=2)
    kg("approve", "e1", operator=True, code=0)
    script("s.sh", "echo harmful")
    assert "e2" in kg("hook", "claude", input=call, code=2).stderr


@pytest.mark.parametrize("command", [["sh", "-c", "echo $TARGET"], ["./s.sh"]])
def test_an_approval_covers_the_variables_that_are_mentioned(kg, command):
    script("s.sh", 'echo "${TARGET}"')
    decide(kg, *command, env={"TARGET": "staging"}, code=75)
    assert "TARGET=staging" in kg("inbox", "e1").stdout
    kg("approve", "e1", operator=True, code=0)
    decide(kg, *command, env={"TARGET": "prod"}, code=75)
    ran = decide(kg, *command, env={"TARGET": "staging", "UNMENTIONED": "1"}, code=0)
    assert ran.stdout == "staging\n"


def test_a_variable_that_may_hold_a_secret_is_covered_and_not_recorded(willing):
    decide(willing, "sh", "-c", ": $AUTH", env={"AUTH": "x9!fk2 Qe81"}, code=0)
    assert "x9!fk2" not in willing("export").stdout + Path("asked").read_text()


def test_an_approval_covers_piped_input(kg):
    decide(kg, "cat", input="select 1", code=75)
    assert "select 1" in kg("inbox", "e1").stdout
    kg("approve", "e1", operator=True, code=0)
    decide(kg, "cat", input="delete from users", code=75)
    decide(kg, "cat", code=75)
    assert decide(kg, "cat", input="select 1", code=0).stdout == "select 1"


def test_piped_input_reaches_the_seats_the_ledger_and_the_directives(willing):
    decide(willing, "cat", input="select 1", code=0)
    assert json.loads(Path("asked").read_text())["action"]["input"] == "select 1"
    assert "select 1" in willing("replay", "1").stdout
    willing("directive", "add", "No dropping", "--match", r"drop\s+table", code=0)
    decide(willing, "cat", input="BEGIN;\nDROP TABLE users", code=77)


def test_input_past_the_limit_reaches_the_command_whole(willing):
    text = "".join(f"{number}\n" for number in range(400_000))
    assert decide(willing, "cat", input=text, code=0).stdout == text
    assert "still open" in json.loads(Path("asked").read_text())["action"]["uncovered"]


def test_a_file_on_stdin_is_judged_from_its_offset_and_stays_there(willing):
    Path("rows").write_text("read already\nthe rest\n")
    line = f"read -r first; {PROGRAM} decide tidy -- true; cat"
    with open("rows") as rows:
        done = subprocess.run(
            ["sh", "-c", line], stdin=rows, env=willing.environment(), capture_output=True
        )
    assert done.stdout == b"the rest\n"
    assert json.loads(Path("asked").read_text())["action"]["input"] == "the rest\n"


def test_input_is_left_alone_when_there_is_no_command(willing):
    line = f"echo kept | ({PROGRAM} decide tidy >/dev/null; cat)"
    assert subprocess.check_output(["sh", "-c", line], env=willing.environment()) == b"kept\n"


def test_an_approval_of_an_open_stream_goes_only_to_the_caller_that_waits(kg):
    def start(*options):
        caller = kg.start("decide", "tidy", *options, "--", "cat", stdin=subprocess.PIPE)
        caller.stdin.write("first\n")
        caller.stdin.flush()
        return caller

    assert start().wait() == 75
    assert "still open" in kg("inbox", "e1").stdout
    kg("approve", "e1", operator=True, code=0)
    waiting = start("--wait")
    wait_until(lambda: len(kg.records("escalation")) == 2)
    kg("approve", "e2", operator=True, code=0)
    assert waiting.communicate("second\n")[0] == "first\nsecond\n"
