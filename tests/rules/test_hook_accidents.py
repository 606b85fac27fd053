"""The built-in rules, saves and undo, as a hooked coding agent and its operator meet them."""

import json

import pytest

from support.hooks import agent_event
from support.rules import rule
from support.unsaved_work import UnsavedWork


@pytest.fixture
def work(tmp_path, monkeypatch):
    work = UnsavedWork(tmp_path / "dev")
    work.user.mkdir()
    monkeypatch.setenv("HOME", str(work.user))
    return work.fill()


@pytest.fixture
def hook(bare, work):
    def run(command, program="claude", code=0, **fields):

        event = agent_event(command, cwd=str(work.project), **fields)
        return bare("hook", program, input=event, code=code)

    return run


def saves(kg):
    return json.loads(kg("undo", "--json", code=0).stdout)["saves"]


def last_call(kg):
    kg("log", code=0)
    return kg.records("call")[-1]["data"]


def test_what_a_call_destroys_is_saved_and_undone_on_the_record(kg, work, hook):
    before = work.state()
    hook("git status")
    assert saves(kg) == []
    hook("git reset --hard")
    work.sh("git reset --hard")
    [save] = saves(kg)
    assert (save["command"], save["agent"]) == ("git reset --hard", "claude-3f9a")
    assert last_call(kg)["save"] == save["id"]
    kg("undo", save["id"], code=0)
    assert work.state() == before
    assert f"save {save['id']} put back" in kg("log").stdout


def test_an_agent_undoes_only_its_own_saves_and_not_while_paused(kg, hook):
    hook("rm -r notes")
    line = f"killgate undo {saves(kg)[0]['id']}"
    hook(line)
    assert "not this agent's" in hook(line, session_id="b" * 32, code=2).stderr
    hook("killgate undo $(cat id)", session_id="b" * 32, code=2)
    kg("pause", "--agent", "claude-3f9a", code=0)
    refused = kg(*line.split()[1:], code=2)
    assert "during a pause" in refused.stderr


@pytest.mark.parametrize("marker", ["KILLGATE_GOVERNED", "CLAUDECODE"])
def test_an_agent_whose_hook_has_not_seen_the_undo_is_refused(kg, work, hook, marker):
    hook("rm -r notes")
    work.sh("rm -r notes")
    undo = ("undo", saves(kg)[0]["id"])
    agent = {marker: f"1::{kg.home}"}
    assert "only its own saves" in kg(*undo, env=agent, code=2).stderr
    assert not (work.project / "notes").exists()
    hook(" ".join(["killgate", *undo]))
    kg(*undo, env=agent, code=0)
    kg(*undo, env=agent, code=2)


def test_a_stopped_call_tells_the_stake_and_a_safer_way_and_is_saved_once_approved(kg, hook):
    line = "git reset --hard && git push --force"
    assert "A safer way" in hook(line, code=2).stderr
    assert saves(kg) == []
    assert "uncommitted" in kg("inbox", "e1").stdout
    kg("approve", "e1", operator=True, code=0)
    hook(line)
    assert last_call(kg)["save"] == saves(kg)[0]["id"]


def test_a_call_that_cannot_be_saved_needs_a_person(kg, hook):
    (kg.home / "saves").write_text("in the way")
    assert "Nothing was saved" in hook("git reset --hard", code=2).stderr
    kg("approve", "e1", operator=True, code=0)
    hook("git reset --hard")


def test_an_approval_that_counted_on_a_save_is_not_enough_without_it(kg, hook):
    line = "git reset --hard && git push --force"
    hook(line, code=2)
    kg("approve", "e1", operator=True, code=0)
    (kg.home / "saves").write_text("in the way")
    assert "e2" in hook(line, code=2).stderr


def test_shadow_mode_still_saves(bare, hook):
    kg = bare.init('[shadow]\nscopes = ["fleet"]\n')
    hook("git reset --hard && git push --force", permission_mode="default")
    assert last_call(kg)["result"] == "shadow"
    assert len(saves(kg)) == 1


def test_only_builtin_off_turns_a_rule_off(bare, hook):
    kg = bare.init(rule("git", "allow", command="git") + '[builtin]\noff = ["publishing"]\n')
    hook("git push --force", code=2)
    hook("npm publish")
    explained = json.loads(kg("explain", "--command", "git push -f", "--json").stdout)
    assert (explained["then"], explained["rule"]) == ("council", "git.force-push")
    (kg.home / "killgate.toml").write_text('[builtin]\noff = ["git.force_push"]\n')
    assert "git.force-push" in kg("apply", operator=True, code=2).stderr


def test_a_built_in_question_goes_to_claude_codes_own_prompt_and_no_other_does(bare, hook):
    kg = bare.init(rule("deploys", "ask", command="deploy"))
    answer = json.loads(hook("git push -f", permission_mode="default").stdout)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "ask"
    assert "own prompt" in last_call(kg)["why"]
    assert kg.records("escalation") == []
    hook("git push -f", program="codex", permission_mode="default", code=2)
    hook("git push -f; deploy", permission_mode="default", code=2)
    hook("npm publish", permission_mode="bypassPermissions", code=2)


def test_redact_names_a_save_that_holds_the_text(kg, work, hook):
    (work.project / ".env").write_text("a few private words\n")
    hook("rm .env")
    report = kg("redact", "--matching", "few private words", operator=True, code=1).stdout
    assert f"NOT REMOVED from save {saves(kg)[0]['id']}" in report
