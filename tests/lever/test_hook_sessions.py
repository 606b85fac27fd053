"""What happens around Claude Code's own prompt, and when one of its conversations ends."""

import json
import os
import shlex
import subprocess

import pytest

from killgate.core.home import Home
from killgate.engine.views import cycle, snapshots

from support.hooks import SESSION, agent_event
from support.unsaved_work import UnsavedWork


@pytest.fixture
def work(tmp_path, monkeypatch):
    work = UnsavedWork(tmp_path / "dev")
    work.user.mkdir()
    monkeypatch.setenv("HOME", str(work.user))
    return work.fill()


def tell(kg, name):
    event = json.dumps({"session_id": SESSION, "hook_event_name": name})
    assert kg("hook", "claude", "--report", input=event, code=0).stdout == ""


@pytest.fixture
def shell(kg, work, tmp_path, monkeypatch):
    """Runs a command as Claude Code does, after what the conversation's start left for it."""
    script = tmp_path / "session-env.sh"
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(script))
    tell(kg, "SessionStart")
    tell(kg, "SessionStart")
    assert script.read_text().count("\n") == 1

    def run(command, before=lambda line: line):
        own = f"eval {shlex.quote(command)} < /dev/null && pwd -P >| {os.devnull}"
        line = f"{before(script.read_text())}: && {own}"
        return subprocess.run(["bash", "-c", line], cwd=work.project, capture_output=True)

    return run


def saves(kg):
    return json.loads(kg("undo", "--json", code=0).stdout)["saves"]


@pytest.mark.parametrize("command", ["git clean -f", "echo \"it's\" > 'late.txt'\ntrue"])
def test_an_edit_made_while_claudes_prompt_waits_is_saved(kg, work, shell, command):
    kg("hook", "claude", input=agent_event(command, cwd=str(work.project)), code=0)
    (work.project / "late.txt").write_text("typed meanwhile\n")
    before = work.state()
    assert shell(command).returncode == 0
    assert work.state() != before
    newest = saves(kg)[0]
    assert (newest["command"], newest["agent"]) == (command, "claude-3f9a")
    assert "The save was made" in kg("undo", newest["id"], code=0).stdout
    assert work.state() == before


def test_nothing_is_saved_twice_if_nothing_changed(kg, work, shell):
    kg("hook", "claude", input=agent_event("git reset --hard", cwd=str(work.project)), code=0)
    shell("git reset --hard")
    assert len(saves(kg)) == 1


@pytest.mark.parametrize("program", ["killgate hook", "gone hook"])
def test_the_late_save_changes_neither_the_output_nor_the_exit_code(shell, program):
    done = shell("echo out; exit 3", lambda line: line.replace("killgate hook", program))
    assert (done.returncode, done.stdout, done.stderr) == (3, b"out\n", b"")


def test_a_conversation_that_has_ended_is_idle_until_it_calls_again(kg):
    def state():
        return kg.json("agents")["agents"][0]["state"]

    kg("hook", "claude", input=agent_event("ls"), code=0)
    tell(kg, "SessionEnd")
    assert state() == "idle"
    kg("pause", code=0)
    assert state() == "idle"
    kg("hook", "claude", input=agent_event("ls"), code=2)
    assert state() == "paused"


@pytest.mark.parametrize(("has_run", "stopped"), [(False, 1), (True, 0)])
def test_a_call_left_to_claudes_prompt_counts_as_stopped_unless_it_ran(kg, has_run, stopped):
    fields = {"permission_mode": "default", "tool_use_id": "t1"}
    assert "ask" in kg("hook", "claude", input=agent_event("npm publish", **fields), code=0).stdout
    if has_run:
        report = agent_event("npm publish", hook_event_name="PostToolUse", **fields)
        kg("hook", "claude", "--report", input=report, code=0)
    assert kg.json("agents")["agents"][0]["stopped"] == stopped
    kg("hook", "claude", input=agent_event("ls"), code=0)
    assert kg.json("agents")["agents"][0]["stopped"] == stopped
    with snapshots.present(Home(kg.home)) as snapshot:
        assert cycle.newest_decision(snapshot).gate == "ASKED"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_held_agent_is_shown_what_holds_it(kg, agent):
    hooks = json.loads(kg("hook", agent, "--print", code=0).stdout)["hooks"]
    assert "killgate status" in hooks["PreToolUse"][0]["hooks"][0]["statusMessage"]


def test_uninstalling_names_all_that_it_leaves(kg, tmp_path):
    settings = tmp_path / "settings.json"
    settings.write_text("{}")
    kg("hook", "claude", "--install", "--settings", settings, operator=True, code=0)
    said = kg("hook", "claude", "--uninstall", "--settings", settings, operator=True, code=0).stdout
    [backup] = tmp_path.glob("settings.json.with-killgate")
    assert str(backup) in said
    assert f"saved copies of files: {kg.home}" in said
    assert json.loads(settings.read_text()) == {}
