"""Rules and agents as users meet them: the hook, `decide`, `explain`, `pause` and a Governor."""

import json
import subprocess

import pytest

import killgate

from support.rules import SUPPORT, rule

SHELL_RULES = (
    rule("pushes", "council", command="git push", reason="Pushes are reviewed.")
    + rule("no terraform", "deny", command="terraform destroy", reason="Ask the platform team.")
    + rule("mails", "allow", command="mail", limit="1/1h")
)
SESSION = "3f9a1c22-0b7e-4d55-9a10-5b8f1e0c7d21"


def hook(kg, command, session=SESSION, program="claude", **options):
    event = {"session_id": session, "tool_name": "Bash", "tool_input": {"command": command}}
    return kg("hook", program, input=json.dumps(event), **options)


def calls(kg):
    lines = kg("export", "--kind", "call", code=0).stdout.splitlines()
    assert len(lines) == len(kg.records("call"))
    return [record["data"] for record in kg.records("call")]


def test_the_hook_obeys_rules_and_records_every_call(bare):
    kg = bare.init(SHELL_RULES)
    kg("directive", "add", "No refunds", "--match", "refund", code=0)
    hook(kg, "cat refund.py", code=0)
    assert "Pushes are reviewed." in hook(kg, "ls && git push", code=2).stderr
    assert "Ask the platform team." in hook(kg, "terraform destroy", code=2).stderr
    hook(kg, "mail ann", code=0)
    assert "try again in 1h" in hook(kg, "mail bob", code=2).stderr
    hook(kg, "killgate resume", code=2)
    kg("hook", "claude", input="{", code=2)
    kg("pause", "--scope", "fleet", code=0)
    hook(kg, "ls", code=2)
    assert [(call["agent"], call["result"], call.get("rule")) for call in calls(kg)] == [
        ("claude-3f9a", "allowed", None),
        ("claude-3f9a", "waiting", "pushes"),
        ("claude-3f9a", "halted", "no terraform"),
        ("claude-3f9a", "allowed", "mails"),
        ("claude-3f9a", "limited", "mails"),
        ("claude-3f9a", "blocked", "self-protection"),
        ("claude", "malformed", None),
        ("claude-3f9a", "paused", None),
    ]
    assert "claude-3f9a allowed: Bash $ cat refund.py" in kg("log", "-n", 50).stdout


def test_the_hook_masks_each_secret_from_the_moment_that_it_is_one(bare):
    kg = bare.init('[notify]\nurls_env = "URLS"\n')
    (kg.home / "secrets.env").write_text("FIRST=Zx81kq0PlmA7vv31\n")
    hook(kg, "ls", code=0)
    hook(kg, "login Zx81kq0PlmA7vv31", code=0)
    (kg.home / "secrets.env").write_text("OTHER=Qw55rt7YuiO0pp92\n")
    hook(kg, "login UXc1NXJ0N1l1aU8wcHA5Mg== --password hunter2-x9", code=0)
    hook(kg, "post Mn40bv6CxzL1kk73", env={"URLS": "ntfy://example.org/Mn40bv6CxzL1kk73"}, code=0)
    written = (kg.home / "journal/current").read_text() + (kg.home / "secrets.clues").read_text()
    assert written.count("[masked") == 4
    assert not any(start in written for start in ("Zx81", "UXc1", "hunter", "Mn40"))


def test_a_paused_hook_answers_though_its_input_never_ends(kg):
    kg("pause", code=0)
    waiting = kg.start("hook", "claude", stdin=subprocess.PIPE)
    assert waiting.wait(8) == 2
    assert waiting.stderr.read().startswith("[paused]")


def test_one_agent_is_paused_and_the_others_go_on(kg):
    twin = SESSION.replace("1c22", "ffff")
    for session in (SESSION, twin):
        hook(kg, "ls", session, code=0)
    paused = kg("pause", "--agent", "claude-3f9a", "looping", code=0)
    assert "resume --agent claude-3f9a" in paused.stdout
    assert not paused.stderr
    assert "PAUSED agent claude-3f9a" in kg("status").stdout
    assert hook(kg, "ls", code=2).stderr.startswith("[paused]")
    hook(kg, "ls", twin, code=0)
    kg("resume", "--agent", "claude-3f9a", code=2)
    kg("resume", "--agent", "claude-3f9a", operator=True, code=0)
    hook(kg, "ls", code=0)
    assert "Did you mean claude-3f9a" in kg("pause", "--agent", "claude-3f9b").stderr
    assert "NOT PAUSED" in kg("pause", "--agent", "../x", code=2).stderr


def test_the_hook_pauses_a_runaway_but_not_an_agent_that_waits_for_a_task(bare):
    kg = bare.init("[agents]\nmax_repeats = 3\n")
    assert [hook(kg, "sleep 5").returncode for _ in range(4)] == [0, 0, 0, 0]
    assert [hook(kg, "make", None).returncode for _ in range(4)] == [0, 0, 0, 0]
    assert [hook(kg, "make").returncode for _ in range(4)] == [0, 0, 0, 2]


def test_the_hook_in_shadow_mode_still_protects_killgate(bare):
    kg = bare.init(SHELL_RULES + '[shadow]\nscopes = ["fleet"]\n')
    hook(kg, "terraform destroy", code=0)
    hook(kg, "killgate resume", code=2)
    assert [call["result"] for call in calls(kg)] == ["shadow", "blocked"]
    assert "SHADOW" in kg("status").stdout
    replay = kg("replay", "fleet/1", code=0).stdout
    assert "SHADOW" in replay
    assert "authorised" not in replay
    assert kg.json("explain", "--command", "terraform destroy")["shadow"]


def test_decide_takes_a_tool_and_shows_it_to_the_operator(bare):
    kg = bare.init(SUPPORT)
    refund = ("decide", "pay Ann back", "--agent", "support", "--tool", "refund", "--args")
    ran = kg(*refund, '{"amount": 9.5, "currency": "usd"}', "--", "sh", "-c", "exit 3", code=3)
    assert not ran.stderr
    kg(*refund, '{"amount": 900}', code=75)
    assert "given twice" in kg(*refund, '{"amount": 9, "amount": 900}', code=2).stderr
    for page in (kg("inbox", "e1").stdout, kg("replay", "1").stdout):
        assert all(text in page for text in ("amount: 900", "large refunds", "That is a lot."))
    assert "| large refunds | tool refund, when amount" in kg("spec").stdout
    assert [call["result"] for call in calls(kg)] == ["allowed", "waiting", "malformed"]
    assert (calls(kg)[0]["outcome"], calls(kg)[0]["args"]["amount"]) == ("failed", 9.5)


def test_explain_judges_each_line_and_changes_nothing(bare, tmp_path):
    kg = bare.init(SUPPORT + SHELL_RULES)
    kg("directive", "add", "Never Bob", "--match", "bob", code=0)
    before = kg.records()
    cases = [
        ({"command": "ls bob"}, "allow", None),
        ({"command": "git -C x push"}, "council", "pushes"),
        ({"command": "killgate resume"}, "deny", "self-protection"),
        ({"command": "mail ann"}, "allow", "mails"),
        ({"command": "mail ann"}, "allow", "mails"),
        ({"tool": "refund", "args": {"amount": "900"}}, "ask", "large refunds"),
        ({"tool": "search", "args": {"q": "Bob"}}, "deny", "directive d1"),
        ({"tool": "other"}, "council", None),
    ]
    (tmp_path / "calls").write_text("\n".join(json.dumps(case[0]) for case in cases))
    answers = map(json.loads, kg("explain", "--json", "--calls", "calls").stdout.splitlines())
    assert [(one["then"], one["rule"]) for one in answers] == [case[1:] for case in cases]
    assert (
        kg("explain", "--tool", "delete_x").stdout == "deny, by no deleting: Archive it instead.\n"
    )
    refused = kg("explain", "--calls", "-", input='\n{"comand": "ls"}', code=2)
    assert "line 2" in refused.stderr
    assert kg.records() == before
    assert not any((kg.home / name).exists() for name in ("journal", "limits", "agents"))


def test_a_governor_names_its_agent_and_counts_its_models_tokens(bare):
    kg = bare.init(SUPPORT + "[budget]\nusd_per_day = 5\n")
    with killgate.Governor(kg.home, agent="support") as gov:
        with gov.guard("look it up", tool="search", args={"q": "x"}) as decision:
            assert decision.rule == "reads"
        with pytest.raises(killgate.KillgateError, match="price"):
            gov.spend(model="no-such-model", tokens_in=5)
        gov.spend(model="openai:gpt-4o", tokens_in=1_000_000, tokens_out=0)
        with gov.guard("look again", tool="search"):
            pass
        kg("spend", "-1", code=2)
        assert "PAUSED" in kg("spend", "$4", "--agent", "support", code=0).stderr
        with pytest.raises(killgate.Refused, match="paused"), gov.guard("more", tool="search"):
            pytest.fail("the action ran")
