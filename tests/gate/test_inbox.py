"""Several answers at once, grants, floods, and what an `apply` does to approvals."""

import pytest

import killgate
from killgate.core.errors import KillgateError
from killgate.core.threads import run_in_thread
from killgate.engine.gate.request import Request
from killgate.engine.records import actions, notices, summaries
from killgate.engine.service.operator import OperatorReply
from killgate.engine.views import questions
from killgate.lever.authority import NotOperatorError
from killgate.rules.rulebook import RuleMatch
from killgate.rules.tool_call import ToolCall

from support.council import table
from support.rules import rule
from support.waiting import wait_until

REFUNDS = rule("refunds", "ask", tool="refund*")
SEAT = table("[council.seats]", name="judge", provider="external")


def call(world, amount, *, agent="support", tool="refund", scope="main", **request):
    action = actions.propose(scope, tool, tool=tool, args={"amount": amount}, agent=agent)
    return world.gate.decide(Request(action, **request))


def granted(make_world, config=REFUNDS):
    world = make_world(config)
    world.approve(call(world, 1).escalation, grant_seconds=3600)
    return world


def vote(**fields):
    return [{"model_id": "judge", "confidence_score": 0.9, "rationale": "why", **fields}]


def test_a_grant_covers_one_agent_tool_and_scope_until_it_runs_out(make_world):
    world = granted(make_world)
    assert [call(world, amount).status for amount in (1, 2, 2)] == ["authorized"] * 3
    for other in ({"agent": "sales"}, {"agent": ""}, {"tool": "refund_all"}, {"scope": "shop"}):
        assert call(world, 3, **other).status == "waiting"
    world.clock.advance(hours=1)
    assert call(world, 4).status == "waiting"


def test_only_the_operator_gives_and_revokes_a_grant(make_world):
    world = granted(make_world)
    with pytest.raises(NotOperatorError):
        world.stranger().revoke("e1")
    assert [grant.id for grant in questions.grant_views(world.workspace.snapshot())] == ["e1"]
    world.operator.revoke("e1")
    assert questions.grant_views(world.workspace.snapshot()) == []
    assert call(world, 2).status == "waiting"


def test_a_grant_passes_no_denial_other_rule_limit_or_pause(make_world):
    world = make_world(
        rule("refunds", "ask", tool="refund", limit="1/1h")
        + rule("large", "ask", tool="refund", when=["amount > 500"])
        + rule("absurd", "deny", tool="refund", when=["amount > 9000"])
    )
    world.deny(call(world, 7).escalation)
    world.approve(call(world, 1).escalation, grant_seconds=3600)
    statuses = [call(world, amount).status for amount in (7, 600, 9999, 2, 3)]
    assert statuses == ["halted", "waiting", "halted", "authorized", "halted"]
    world.pause()
    assert call(world, 4).status == "paused"


def run(world, line, default="council"):
    action = actions.propose("main", "sh", tool="sh", args={"command": line}, agent="coder")
    return world.gate.decide(Request(action, default=default))


def test_a_grant_carries_no_other_command_of_a_line(make_world):
    world = make_world(
        rule("echoes", "ask", command="echo")
        + rule("lists", "allow", command="ls")
        + rule("deploys", "council", command="deploy")
    )
    world.approve(run(world, "echo hi").escalation, grant_seconds=3600)
    assert run(world, "ls && sudo echo there").status == "authorized"
    assert run(world, "echo hi; rm data", "allow").status == "authorized"
    assert run(world, "echo hi; rm data").status == "waiting"
    assert run(world, "echo hi; > data").status == "waiting"
    assert run(world, "echo hi; deploy", "allow").status == "waiting"


def test_a_grant_passes_no_denial_in_another_spelling(make_world):
    world = make_world(REFUNDS + rule("pushes", "ask", command="git push"))
    world.deny(call(world, 777).escalation)
    world.deny(run(world, "git push origin a").escalation)
    world.approve(call(world, 1).escalation, grant_seconds=3600)
    world.approve(run(world, "git push origin b").escalation, grant_seconds=3600)
    assert {call(world, amount).status for amount in ("777", 777.0, " 777")} == {"waiting"}
    respelt = ("git  push origin a", "git push origin 'a' 2>&1", "/usr/bin/git push origin a")
    assert {run(world, line).status for line in respelt} == {"waiting"}
    assert {call(world, 778).status, run(world, "git push origin c").status} == {"authorized"}


def test_what_an_apply_has_voided_stays_void_when_the_rule_is_put_back(make_world):
    world = granted(make_world)
    world.apply(rule("refunds", "deny", tool="refund*"))
    world.apply(REFUNDS)
    assert world.operator.made_void_by_apply() == []
    assert (call(world, 1).status, call(world, 2).status) == ("waiting", "waiting")


def test_a_grant_passes_no_built_in_rule(make_world):
    world = granted(make_world)
    hook = {"hook_call": ToolCall("refund", {"amount": 2}, "/")}
    built_in = (RuleMatch("council", "git.force-push", "it rewrites history"),)
    assert call(world, 2, **hook).status == "authorized"
    assert call(world, 2, **hook, built_in=built_in).status == "waiting"


def test_a_grant_passes_no_veto(make_world):
    world = make_world(SEAT + rule("refunds", "council", tool="refund"))
    vetoed = call(world, 9, votes=vote(verdict="BLOCK", kill_gate_result="TRIGGERED"))
    with pytest.raises(KillgateError, match="TRIGGERED"):
        world.approve(vetoed.escalation, grant_seconds=60)
    world.approve(
        call(world, 1, votes=vote(verdict="BLOCK"), waits=True).escalation, grant_seconds=60
    )
    assert (call(world, 2).status, call(world, 9).status) == ("authorized", "waiting")


def test_a_question_that_no_rule_sent_gives_no_grant_and_stays_open(make_world):
    world = make_world()
    with pytest.raises(KillgateError, match="none of your own"):
        world.approve(call(world, 1).escalation, grant_seconds=60)
    assert world.escalation("e1").status == "pending"


def test_a_call_that_a_grant_lets_run_leaves_no_question_behind(make_world):
    world = make_world(REFUNDS)
    first, second = call(world, 1), call(world, 2)
    world.approve(first.escalation, grant_seconds=60)
    assert call(world, 2).status == "authorized"
    assert world.escalation(second.escalation).status == "expired"


def test_an_apply_voids_only_what_it_bears_on(make_world):
    world = granted(make_world, REFUNDS + rule("mail", "ask", tool="mail"))
    world.approve(call(world, 1, tool="mail").escalation)
    world.apply(
        rule("refunds", "ask", tool="refund*", reason="Money.") + rule("mail", "ask", tool="mail")
    )
    voided = [what.partition(":")[0] for what in world.operator.made_void_by_apply()]
    assert voided == ["the approval in e1", "the grant from e1"]
    assert (call(world, 1).status, call(world, 1, tool="mail").status) == ("waiting", "authorized")


@pytest.mark.parametrize(("then", "status"), [("allow", "authorized"), ("deny", "halted")])
def test_a_waiting_call_is_judged_again_when_its_rule_changes(make_world, then, status):
    mail = rule("mail", "ask", tool="mail")
    world = make_world(REFUNDS + mail)
    call(world, 1, tool="mail")
    ask = world.service.authorize_call
    waiting = run_in_thread(lambda: ask("refund", {"amount": 1}, scope="main", wait=True))
    wait_until(lambda: len(world.records("escalation")) == 2)
    world.apply(rule("refunds", then, tool="refund*") + mail)
    assert waiting.result(30).status == status
    assert [world.escalation(name).status for name in ("e1", "e2")] == ["pending", "expired"]
    assert world.operator.made_void_by_apply() == ["the question e2: refund amount=1"]


def test_a_waiting_caller_is_asked_about_on_its_first_halt(make_world):
    world = make_world(SEAT)
    request = Request(actions.propose("main", "post it"), vote(verdict="BLOCK"))
    decision = world.gate.authorize(request, wait=True, on_wait=lambda _: world.approve("e1"))
    assert (decision.status, decision.escalation) == ("authorized", "e1")


def test_a_mistyped_id_answers_none_and_a_settled_one_spoils_none(make_world):
    world = make_world(REFUNDS)
    names = [call(world, amount).escalation for amount in (1, 2)]
    with pytest.raises(KillgateError, match="no escalation"):
        world.operator.answer([*names, "e9"], OperatorReply("approve"))
    world.deny("e1")
    results = world.operator.answer(names, OperatorReply("approve"))
    assert [(one.escalation.status, bool(one.too_late)) for one in results] == [
        ("denied", True),
        ("approved", False),
    ]


def test_one_agents_flood_does_not_silence_another(make_world, monkeypatch):
    monkeypatch.setattr("killgate.engine.escalations.asking.MOST_PENDING", 12)
    world = make_world(REFUNDS + table("notify", command=["true"]))
    for amount in range(12):
        call(world, amount)
    with pytest.raises(KillgateError, match="limit"):
        call(world, 99)
    quiet = call(world, 1, agent="sales").escalation
    sent = [waiting.notice for waiting in notices.waiting(world.workspace.read())]
    assert [notice.escalation for notice in sent] == ["e1", "e2", "e3", "e4", "e5", None, quiet]
    assert "pause --agent support" in sent[5].text


def test_a_program_learns_its_answers_and_a_flood_is_cleared_at_once(bare):
    kg = bare.init(REFUNDS)
    with killgate.Governor(kg.home, agent="support") as gov:

        @gov.tool
        def refund(amount):
            return amount

        for amount in range(8):
            with pytest.raises(killgate.Refused):
                refund(amount)
        kg("approve", "e2", "e3", "--note", "fine", operator=True, code=0)
        listed = kg("inbox", code=0).stdout
        assert "6 questions" in listed
        assert "e2 is approved, but its caller has not come back" in listed
        assert "Denied 6" in kg("deny", "--all", "--agent", "support", operator=True, code=0).stdout
        assert [refund(**one.args) for one in gov.questions() if one.ready] == [1, 2]
        [second] = gov.questions("e2")
        assert (second.used, second.ready, second.note) == (True, False, "fine")


def test_the_log_and_explain_tell_of_a_grant(make_world):
    world = granted(make_world)
    call(world, 90_000)
    [record] = world.workspace.read().find("call", limit=1, newest_first=True)
    assert summaries.call(record)[1] == (
        "support authorised: refund amount=90000  (allowed by the grant from e1)"
    )
    explained = world.service.explain(ToolCall("refund", {}, "/"), "main", in_hook=False)
    assert (explained.then, explained.granted_to) == ("ask", ("support",))
