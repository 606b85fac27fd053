"""The hook as a process: its answers, its faults and its installation."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from killgate.rules import tool_call

from support.hooks import event
from support.waiting import wait_until

AGENTS = ["claude", "codex", "gemini", "cursor"]


@pytest.mark.parametrize("agent", AGENTS)
def test_each_agent_is_blocked_by_a_pause_in_the_way_that_all_understand(kg, agent):
    passed = kg("hook", agent, input=event(command="ls"), code=0)
    assert passed.stdout == ('{"permission": "allow"}\n' if agent == "cursor" else "")
    kg("pause", "--scope", "other")
    kg("hook", agent, input=event(command="ls"), code=0)
    kg("pause", "--scope", "fleet")
    blocked = kg("hook", agent, input=event(command="ls"), code=2)
    assert (blocked.stdout, blocked.stderr[:8]) == ("", "[paused]")


def test_cursors_other_events_are_read(kg):
    kg("hook", "cursor", input=json.dumps({"command": "ls", "cwd": "/"}), code=0)
    kg("hook", "cursor", input=json.dumps({"command": "killgate resume"}), code=2)
    mcp = {"tool_name": "write_file", "tool_input": json.dumps({"path": f"{kg.home}/x"})}
    kg("hook", "cursor", input=json.dumps(mcp), code=2)


@pytest.mark.parametrize(
    ("words", "given"),
    [
        (["claude"], ""),
        (["claude"], "[]"),
        (["claude"], "[" * 100_000),
        (["claude"], '{"tool_name": "Bash", "tool_input": {"command": "%s"}}' % ("$(" * 5000)),
        (["claude"], '{"tool_name": "Write", "x": "%s"}' % ("x" * tool_call.MAX_BYTES)),
        (["clod"], '{"tool_name": "Read"}'),
        ([], '{"tool_name": "Read"}'),
        (["claude", "--nonsense"], '{"tool_name": "Read"}'),
        (["claude", "--home", "nowhere"], '{"tool_name": "Read"}'),
    ],
    ids=range(9),
)
def test_any_fault_blocks(kg, words, given):
    blocked = kg("hook", *words, input=given, code=2)
    assert blocked.stderr.strip() and not blocked.stdout


def test_a_broken_copy_of_the_policy_blocks(kg):
    (kg.home / "applied.json").write_text("{")
    assert "killgate apply" in kg("hook", "claude", input=event(command="ls"), code=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGTERM])
def test_its_deadline_or_a_signal_blocks(kg, number):
    waiting = kg.start("hook", "claude", stdin=subprocess.PIPE)

    def handles_signals():
        caught = Path(f"/proc/{waiting.pid}/status").read_text().split("SigCgt:")[1].split()[0]
        return int(caught, 16) >> (number - 1) & 1

    wait_until(handles_signals)
    waiting.send_signal(number)
    assert waiting.wait() == 2
    assert "Blocked" in waiting.stderr.read()


def test_a_matching_call_waits_for_the_council_and_runs_once(kg):
    kg.apply('[hook]\nask = ["^git push"]')
    kg("hook", "claude", input=event(command="git status"), code=0)
    assert not kg.records("proposal")
    asked = kg("hook", "claude", input=event(command="git push", description="one"), code=2)
    [escalation] = kg.json("inbox")["escalations"]
    assert escalation["id"] in asked.stderr
    kg("approve", escalation["id"], operator=True, code=0)
    kg("hook", "claude", input=event(command="git push", description="two"), code=0)
    kg("hook", "claude", input=event(command="git push"), code=2)
    assert {record["scope"] for record in kg.records("ruling")} == {"fleet"}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_printed_command_works_with_no_environment(kg, agent):
    [entry], *_ = json.loads(kg("hook", agent, "--print", code=0).stdout)["hooks"].values()
    hook = entry.get("hooks", [entry])[0]
    assert hook["timeout"] == 7 * 86400 * (1000 if agent == "gemini" else 1)
    kg("pause")
    done = subprocess.run(hook["command"], shell=True, env={}, input=b"", capture_output=True)
    assert (done.returncode, done.stderr[:8]) == (2, b"[paused]")


def test_a_project_cannot_stand_in_for_the_killgate_that_the_hook_starts(kg):
    words = [sys.executable, "-m", "killgate", "hook", "cursor", "--print", "--home", kg.home]
    [hook], *_ = json.loads(subprocess.check_output(words))["hooks"].values()
    Path("killgate.py").touch()
    kg("pause")
    assert subprocess.run(shlex.split(hook["command"]), input=b"").returncode == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_installing_keeps_other_settings_and_a_backup_and_can_be_repeated(kg, encoding):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}
    original = json.dumps({"model": "é", "hooks": {"PreToolUse": [theirs]}}).encode(encoding)
    file = Path.home() / ".claude/settings.json"
    file.parent.mkdir()
    file.write_bytes(original)
    kg("hook", "claude", "--install", code=0)
    assert "already" in kg("hook", "claude", "--install", code=0).stdout
    settings = json.loads(file.read_text())
    assert settings["model"] == "é"
    assert [entry == theirs for entry in settings["hooks"]["PreToolUse"]] == [True, False]
    assert [backup.read_bytes() for backup in file.parent.glob("*before*")] == [original]


@pytest.mark.parametrize("content", ["{ // mine\n}", "[]", '{"hooks": {"PreToolUse": 3}}'])
def test_settings_that_cannot_be_merged_are_left_alone(kg, content):
    Path("mine.json").write_text(content)
    assert (
        "mine.json" in kg("hook", "claude", "--install", "--settings", "mine.json", code=2).stderr
    )
    assert Path("mine.json").read_text() == content
