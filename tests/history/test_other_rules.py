"""Shadow mode's reports, and `whatif --policy`."""

import json
import time

import pytest

from killgate.engine.history import other_rules

from support.calls import SUPPORT_DESK, call, recorded, rule
from support.council import command_seat, no, says, table
from support.world import Clock

WEEK = 7 * 86400


@pytest.fixture
def tried(tmp_path):
    def replay(world, policy):
        (tmp_path / "other.toml").write_text(policy)
        return other_rules.replay(recorded(world), tmp_path / "other.toml", list_all=True)

    return replay


def changes(found):
    return {(group.was, group.would_be, group.rule): group.calls for group in found.groups}


def test_a_week_in_shadow_mode_shows_what_would_be_stopped_and_takes_a_stricter_policy(
    make_world, bare, tmp_path, monkeypatch
):
    clock = Clock(float(int(time.time())) - WEEK + 3600)
    policy = command_seat("wary", says(no())) + SUPPORT_DESK
    with monkeypatch.context() as patched:
        patched.setattr(time, "time", clock)
        world = make_world(policy, clock=clock)
        world.apply(policy + table("shadow", scopes=["main"]))
    for day in range(7):
        made = [call(world, "support", "read_ticket", id=number) for number in range(30)]
        made += [
            call(world, "support", "refund", amount=usd, day=day) for usd in (20, 40, 120, 900)
        ]
        made += [call(world, "mailer", "send_email", to=number) for number in range(22)]
        made.append(call(world, "support", "delete_user", id=day))
        assert all(decision.may_run for decision in made)
        clock.advance(hours=23)
    assert world.records("escalation", "notice") == []

    stats = bare.json("stats")
    assert {(row["cause"], row["would_be"]): row["actions"] for row in stats["shadow"]} == {
        ("rule mail", "halted"): 14,
        ("rule no deleting", "halted"): 7,
        ("rule large refunds", "waiting"): 7,
        ("seat wary", "halted"): 7,
    }
    assert stats["judged"] == 0
    stopped = bare("log", "--result", "shadow", "--since", "8d").stdout.splitlines()
    assert len(stopped) == 35
    assert "SHADOW: delete_user id=6" in stopped[-1]
    assert "SHADOW" in bare("status").stdout
    assert "SHADOW" in bare("agents").stdout

    (tmp_path / "same.toml").write_text(policy)
    assert bare.json("whatif", "--policy", "same.toml")["flipped"] == []
    stricter = SUPPORT_DESK.replace("< 50", "< 25").replace("> 500", "> 100").replace("20/", "10/")
    (tmp_path / "strict.toml").write_text(stricter)
    before = world.workspace.read().head
    found = bare.json("whatif", "--policy", "strict.toml")
    assert [(one["from"], one["to"], one["rule"], one["calls"]) for one in found["groups"]] == [
        ("allow", "limited", "mail", 70),
        ("council", "ask", "large refunds", 7),
        ("allow", "council", "", 7),
    ]
    assert len(found["flipped"]) == 84
    report = bare("whatif", "--policy", "strict.toml").stdout
    assert "84 of 399 calls would change" in report
    assert "70 would be over a limit, not allowed, by rule mail" in report
    assert len(report.splitlines()) < 35
    assert world.workspace.read().head == before

    reports = (
        *(("replay", str(cycle)) for cycle in (1, 2, 3, 5)),  # a vote, a question, a limit, a rule
        ("stats",),
        ("log", "-n", "500"),
        ("whatif", "--policy", "strict.toml"),
    )
    for words in reports:
        for form in ((), ("--json",)):
            text = bare(*words, *form, code=0).stdout.lower()
            assert "shadow" in text
            assert "authoris" not in text, words
            assert "authoriz" not in text, words
    assert bare.json("whatif", "--without", "wary")["flipped"] == []


def test_limits_are_replayed_by_when_calls_were_made(make_world, tried):
    world = make_world(SUPPORT_DESK)
    for number in range(30):
        call(world, "mailer", "send_email", to=number)
        world.clock.advance(60)
    assert changes(tried(world, SUPPORT_DESK)) == {}
    assert changes(tried(world, SUPPORT_DESK.replace("20/1h", "1/2m"))) == {
        ("allow", "limited", "mail"): 10,
        ("limited", "allow", "mail"): 5,
    }


def test_what_comes_before_the_rules_is_left_out(make_world, tried, bare):
    world = make_world(SUPPORT_DESK)
    bare("directive", "add", "No wires", "--match", "wire", code=0)
    call(world, "support", "wire_money")
    world.pause("agent--held")
    call(world, "held", "refund", amount=900)
    found = tried(world, rule("all", "allow", tool="*"))
    assert (found.calls, found.changed, found.settled_earlier) == (0, 0, 2)
    assert found.unused_rules == ("all",)


def test_decisions_with_no_call_record_are_replayed_too(world, tried):
    world.decide("post it")
    world.decide("push it", command=["git", "push"])
    found = tried(world, rule("pushes", "deny", command="git push"))
    assert (found.calls, changes(found)) == (2, {("council", "deny", "pushes"): 1})
    assert found.groups[0].listed[0].cycle == 2


def test_it_says_when_a_rule_looks_at_what_was_clipped_or_masked(make_world, tried):
    world = make_world(SUPPORT_DESK)
    long = "word " * 200 + "secret plan"
    call(world, "mailer", "send_email", to="a", body=long)
    call(world, "mailer", "send_email", to="b", body="use ghp_" + "a1B2" * 9)
    call(world, "mailer", "send_email", to="c", body="secret plan")
    call(world, "support", "refund", amount=900, body=long)  # its proposal has it whole
    by_body = tried(world, SUPPORT_DESK + rule("leaks", "deny", tool="*", when=["body ~ 'plan'"]))
    assert (by_body.changed, by_body.uncertain) == (2, 2)
    by_address = tried(world, SUPPORT_DESK + rule("a", "deny", tool="send_*", when=["to == 'a'"]))
    assert (by_address.changed, by_address.uncertain) == (1, 0)


def test_a_coding_agents_commands_are_judged_as_the_hook_would(kg, tmp_path):
    kg.apply(rule("pushes", "ask", command="git push"))
    for line in ("ls", "cd x && sudo npm publish", 'git push origin "main"'):
        event = {"session_id": "one", "tool_name": "Bash", "tool_input": {"command": line}}
        kg("hook", "claude", input=json.dumps(event))
    (tmp_path / "new.toml").write_text(rule("releases", "deny", command="npm publish"))
    flipped = kg.json("whatif", "--policy", "new.toml")["flipped"]
    assert [(one["call"], one["from"], one["to"]) for one in flipped] == [
        ("Bash $ cd x && sudo npm publish", "council", "deny"),
        ('Bash $ git push origin "main"', "ask", "allow"),
    ]


def test_a_bad_policy_is_refused_with_its_rule_and_cause(kg, tmp_path):
    (tmp_path / "bad.toml").write_text(rule("typo", "deny", when=["amount"]))
    assert "rules[typo]" in kg("whatif", "--policy", "bad.toml", code=2).stderr
    assert "missing.toml" in kg("whatif", "--policy", "missing.toml", code=2).stderr
    assert "alone" in kg("whatif", "--policy", "bad.toml", "--without", "x", code=2).stderr
