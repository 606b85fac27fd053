"""`doctor` and `pause` tell the truth about which coding agents a pause reaches."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from killgate.agents import running
from killgate.agents.reach import codex_hash

from support.hooks import agent_event


@pytest.fixture
def user(kg, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    folder = Path(os.environ["HOME"])
    for agent in ("claude", "codex", "gemini"):
        (folder / f".{agent}").mkdir()
    (folder / ".claude/settings.json").write_text('{"model": "opus"}')
    kg("hook", "all", "--install", code=0)
    return folder


@pytest.fixture
def start(tmp_path):
    """Starts a stand-in that has an agent's name and arguments."""
    started = []

    def run(agent, *arguments, folder=tmp_path):
        (tmp_path / agent).write_text("read line\n")
        words = ["sh", tmp_path / agent, *arguments]
        started.append(subprocess.Popen(words, cwd=folder, stdin=subprocess.PIPE))

    yield run
    for process in started:
        process.communicate()


def reach(kg, agent):
    return next(one for one in kg.json("pause")["coding_agents"] if one["agent"] == agent)


def test_uninstalling_is_the_operators_and_leaves_other_settings(kg, user):
    assert reach(kg, "claude")["covered"]
    kg("hook", "all", "--uninstall", code=2)
    kg("hook", "all", "--uninstall", operator=True, code=0)
    assert json.loads((user / ".claude/settings.json").read_text()) == {"model": "opus"}
    assert "claude: NOT COVERED" in kg("pause").stdout


def test_doctor_says_when_an_agent_was_last_heard_from(kg, user):
    assert reach(kg, "claude")["heard_at"] is None
    kg("hook", "claude", input=agent_event("ls"))
    assert "hook installed, heard from" in kg("doctor").stdout


def test_codex_is_covered_only_while_it_trusts_the_hook_as_it_is(kg, user):
    assert "does not trust" in kg("doctor", code=1).stdout
    file = user / ".codex/hooks.json"
    [hook] = json.loads(file.read_text())["hooks"]["PreToolUse"][0]["hooks"]
    digest = codex_hash(
        "pre_tool_use", ".*", hook["command"], hook["timeout"], hook["statusMessage"]
    )
    trust = f'[hooks.state."{file}:pre_tool_use:0:0"]\ntrusted_hash = "{digest}"\n'
    (user / ".codex/config.toml").write_text(trust)
    assert reach(kg, "codex")["covered"]
    assert "write_stdin" in kg("pause").stdout
    kg("hook", "codex", "--install", "--scope", "other", code=0)
    assert not reach(kg, "codex")["covered"]


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude", ".claude/settings.local.json", '{"disableAllHooks": true}'),
        ("codex", ".codex/config.toml", "[features]\nhooks = false"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
    ],
)
def test_a_running_agents_project_may_turn_hooks_off(kg, user, start, agent, name, content):
    file = user / "project" / name
    file.parent.mkdir(parents=True)
    file.write_text(content)
    start(agent, folder=user / "project")
    assert f"{file} turns hooks off" in " ".join(reach(kg, agent)["faults"])


def test_cursor_is_known_by_its_programs_name(user, start):
    start("cursor-agent")
    assert [process.agent for process in running.agents()] == ["cursor"]


def test_a_bare_claude_code_is_not_covered(kg, user, start):
    start("claude", "--bare")
    assert "--bare" in reach(kg, "claude")["faults"][0]


@pytest.mark.parametrize("words", [("codex", "app-server"), ("claude", "daemon", "run")])
def test_a_daemon_is_listed_as_beyond_a_freeze(kg, user, start, words):
    start(*words)
    assert "freez" in reach(kg, words[0])["limits"][0]
