"""The list of agents, their timelines, and how their arguments are shown."""

import json
from decimal import Decimal

import pytest

from killgate.engine.records.call_text import arguments_text
from killgate.engine.records.calls import Spend, spend_key
from killgate.engine.views import agents

from support.calls import SUPPORT_DESK, call, recorded, rule
from support.council import command_seat, says, yes


@pytest.fixture
def desk(make_world):
    return make_world(SUPPORT_DESK)


def states(snapshot):
    return [(view.name, view.state) for view in agents.agent_views(snapshot)]


def test_those_that_need_a_person_come_first_live_and_in_replay(make_world, either_store):
    desk = make_world(SUPPORT_DESK + either_store)
    call(desk, "early", "read_ticket", id=1)
    then = recorded(desk).reader.head.seq
    desk.clock.advance(hours=1)
    asked = call(desk, "asker", "refund", amount=900)
    call(desk, "held", "read_ticket", id=2)
    call(desk, "busy", "read_ticket", id=3)
    desk.pause("agent--held")
    assert states(recorded(desk)) == [
        ("held", "paused"),
        ("asker", "waiting"),
        ("busy", "active"),
        ("early", "idle"),
    ]
    assert states(desk.workspace.past(then)) == [("early", "active")]
    assert agents.agent_views(recorded(desk))[1].escalation == asked.escalation
    desk.deny(asked.escalation)
    assert ("asker", "active") in states(recorded(desk))
    desk.pause()
    assert {state for _, state in states(recorded(desk))} == {"paused"}


def test_an_agent_is_voting_before_its_first_call_is_on_record(make_world):
    world = make_world(command_seat("only", says(yes())))
    call(world, "support", "refund", amount=120)
    [proposal] = world.records("proposal")
    [view] = agents.agent_views(world.workspace.past(proposal.seq))
    assert (view.state, view.doing, view.calls) == ("voting", "refund amount=120", 0)


def test_an_unknown_cost_is_not_zero_and_an_estimate_is_marked(desk):
    for name in ("unknown", "free", "paid", "guessed"):
        call(desk, name, "read_ticket", id=1)
    desk.service.spend("main", "free", usd=0)
    desk.service.spend("main", "paid", usd="0.25")
    with desk.workspace.write() as tx:
        guess = Spend(Decimal(2), Decimal(2), "guessed", estimated=True)
        tx.append(guess, "main", key=spend_key("guessed"))
    costs = {view.name: view.cost_text for view in agents.agent_views(recorded(desk))}
    assert costs == {"unknown": "?", "free": "$0.00", "paid": "$0.25", "guessed": "~$2.00"}


def test_a_timeline_comes_in_pages_with_each_rule_result_and_outcome(desk):
    slow = call(desk, "support", "read_ticket", outcome=None, id=1)
    recorded(desk)
    desk.service.finish(slow, "failed", "no such ticket")
    call(desk, "other", "read_ticket", id=2)
    call(desk, "support", "delete_user", id=3)
    desk.approve(call(desk, "support", "refund", amount=900).escalation)
    call(desk, "support", "refund", amount=900)
    snapshot = recorded(desk)
    newest = agents.timeline(snapshot, "support", limit=3)
    rows = newest + agents.timeline(snapshot, "support", before=newest[-1].seq)
    assert [(row.summary, row.rule, row.result_text, row.outcome_text) for row in rows] == [
        ("refund amount=900", "large refunds", "authorised", "done"),
        ("refund amount=900", "large refunds", "waiting", ""),
        ("delete_user id=3", "no deleting", "halted", ""),
        ("read_ticket id=1", "reads", "allowed", "failed: no such ticket"),
    ]
    assert [row.cycle for row in rows] == [3, 2, 1, None]


def test_the_command_lists_calls_that_still_wait_in_the_journal(desk, bare, tmp_path):
    assert "No agent" in bare("agents", code=0).stdout
    call(desk, "support", "read_ticket", id=7, note="\x1b[2J")
    [agent] = bare.json("agents")["agents"]
    wanted = {"name": "support", "state": "active", "folder": str(tmp_path), "calls": 1}
    assert agent.items() >= {**wanted, "last_call": desk.clock(), "cost_usd": None}.items()
    bare("pause", "looping", "--agent", "support", code=0)
    listed = bare("agents").stdout
    assert "read_ticket id=7 note=␛[2J" in listed
    assert "support is paused: looping. To go on: killgate resume --agent support" in listed
    assert "PAUSED agent support" in bare("status").stdout


def test_a_question_shows_its_arguments_unescaped(kg):
    kg.apply(rule("all", "ask", tool="*"))
    args = {"to": {"name": 'Zoë "Z"'}, "body": "Hello,\nto.name: someone else"}
    kg("decide", "mail", "--tool", "send_email", "--args", json.dumps(args), code=75)
    event = {"tool_name": "Write", "tool_input": {"file_path": "a.txt", "content": 'a\n"b"'}}
    kg("hook", "claude", input=json.dumps(event), code=2)
    shown = kg("inbox", "e1").stdout + kg("inbox", "e2").stdout + kg("replay", "main/1").stdout
    assert 'to.name: Zoë "Z"' in shown
    assert "file_path: a.txt" in shown
    assert "\\" not in shown + kg("log").stdout


@pytest.mark.parametrize(
    ("args", "brief", "full"),
    [
        ({"n": 1.5, "ok": True, "x": None}, "n=1.5 ok=true x=null", "n: 1.5\nok: true\nx: null"),
        ({"to": ["a", "b"], "cc": []}, "to=[a, b] cc=[]", "to: [a, b]\ncc: []"),
        ({"items": [{"sku": 7}]}, "items.0.sku=7", "items.0.sku: 7"),
        ({"say": 'a "b"', "no": ""}, '''say='a "b"' no=""''', 'say: a "b"\nno: ""'),
        ({"a": "x\nb: 2"}, 'a="x b: 2"', "a:\n    x\n    b: 2"),
        ({"a: 1\nb": 2, "c.d": 3}, '"a: 1 b"=2 "c.d"=3', '"a: 1 b": 2\n"c.d": 3'),
    ],
)
def test_arguments_are_readable_and_none_can_pass_for_another(args, brief, full):
    assert (arguments_text(args, brief=True), arguments_text(args)) == (brief, full)
