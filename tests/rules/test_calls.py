"""Calls through the gate: rules, limits, shadow mode, agents and their spending."""

import dataclasses
import itertools
import time
from decimal import Decimal

import pytest

from killgate.core.errors import KillgateError
from killgate.engine.records import actions, calls, escalations
from killgate.engine.records.calls import Call
from killgate.engine.records.decisions import Ruling
from killgate.engine.records.directives import Directive
from killgate.engine.records.notices import Notice
from killgate.engine.service.governed import Request
from killgate.engine.watch import tasks

from support.council import all_but, all_yes, external_seats, no
from support.rules import SUPPORT, rule

NOTIFY = '[notify]\ncommand = ["true"]\n'
SHADOW = '[shadow]\nscopes = ["main"]\n'


@pytest.fixture
def store(either_store):
    return either_store


@pytest.fixture(autouse=True)
def no_deliveries(monkeypatch):
    monkeypatch.setattr("killgate.engine.notify.flushing.flush_outbox", lambda workspace: None)


def call(world, tool, agent="support", scope="main", **args):
    return world.service.authorize_call(tool, args, scope=scope, agent=agent)


def voted(world, votes, tool="refund", **args):
    action = actions.propose("main", tool, tool=tool, args=args, agent="support")
    return world.service.authorize(Request(action, votes))


def recorded(world):
    world.service.record_calls()
    return world.bodies(Call)


def test_each_call_goes_where_its_rule_says_and_is_recorded(make_world):
    world = make_world(SUPPORT + external_seats())
    head = world.workspace.read().head
    assert call(world, "read_ticket", id=7).may_run
    assert call(world, "refund", amount=20, currency="usd").rule == "small refunds"
    assert world.workspace.read().head == head, "an allowed call needs no transaction"
    assert len(voted(world, all_yes(), amount=200).votes) == 5
    asked = voted(world, all_yes(), amount="900")
    assert (asked.status, asked.votes) == ("waiting", ())
    assert "That is a lot." in str(asked)
    denied = call(world, "delete_user")
    assert [(one.seat, one.kind) for one in denied.reasons] == [("no deleting", "rule")]
    assert "Archive it instead." in str(denied)
    world.approve(asked.escalation)
    assert voted(world, (), amount="900").may_run
    world.pause()
    assert call(world, "read_ticket", id=8).status == "paused"
    found = recorded(world)
    assert [(one.result, one.rule) for one in found] == [
        ("allowed", "reads"),
        ("allowed", "small refunds"),
        ("authorized", ""),
        ("waiting", "large refunds"),
        ("halted", "no deleting"),
        ("authorized", "large refunds"),
        ("paused", "reads"),
    ]
    assert (found[0].agent, found[0].tool, found[0].args) == ("support", "read_ticket", {"id": 7})
    [totals] = calls.agents(world.workspace.read())
    assert (totals.name, totals.last.calls, totals.last.stopped) == ("support", 7, 2)


def test_a_long_lived_caller_obeys_each_change_at_its_next_call(make_world):
    world = make_world(SUPPORT)
    assert call(world, "search", q="refunds").may_run
    world.service.add_directive(Directive("No refunds", match="refunds"))
    assert call(world, "search", q="refunds").reasons[0].kind == "directive"
    assert call(world, "search", q=b"refunds").reasons[0].kind == "directive"
    assert call(world, "search", q="other").may_run
    world.home.flag("main").touch()
    assert call(world, "search", q="other").status == "paused"
    world.home.flag("main").unlink()
    world.apply(rule("none", "deny", tool="search"))
    assert call(world, "search", q="other").status == "halted"


def test_a_flag_made_by_hand_stops_a_caller_that_has_run_for_a_while(make_world):
    world = make_world(SUPPORT)
    numbers = itertools.count()
    for scope in ("agent--support", "global"):
        enough = time.monotonic() + 0.25
        while time.monotonic() < enough:  # long enough for it to trust what it has seen
            assert call(world, "search", q=next(numbers)).may_run
        world.home.flag(scope).touch()
        assert call(world, "search").status == "paused"
        world.home.flag(scope).unlink()


def test_a_pause_whose_flag_vanished_still_stops_an_allowed_call(make_world):
    world = make_world(SUPPORT)
    for scope in ("agent--support", "global"):
        world.pause(scope)
        world.service.record_spooled()
        world.home.flag(scope).unlink()
        assert call(world, "search").status == "paused"
        world.resume(scope)
    assert call(world, "search").may_run


def test_a_denial_outlasts_a_rule_that_allows_the_call(make_world):
    world = make_world()
    world.deny(call(world, "search", q="x").escalation)
    world.deny(call(world, "search", agent="", q="y").escalation)
    world.apply(SUPPORT)
    assert call(world, "search", q="x").status == "halted"
    assert call(world, "search", q="y").status == "halted", "a name is no way round a denial"
    assert call(world, "search", q="z").may_run


def test_two_agents_that_make_the_same_call_are_asked_about_apart(make_world):
    world = make_world()
    first, second = (call(world, "refund", agent, amount=9).escalation for agent in ("a", "b"))
    assert first != second
    assert call(world, "refund", "a", amount=9).escalation == first
    world.approve(first)
    assert call(world, "refund", "b", amount=9).status == "waiting"
    assert call(world, "refund", "a", amount=9).may_run


def test_a_limit_says_when_to_try_again_and_refusals_do_not_use_it_up(make_world):
    world = make_world(SUPPORT)
    for number in range(3):
        assert call(world, "send_email", f"agent{number}", to=number).may_run
        world.clock.advance(600)
    for number in range(12):
        refused = call(world, "send_email", to=number)
        assert (refused.status, refused.reasons[0].kind) == ("halted", "rule")
    assert "try again in 30m" in str(refused)
    world.apply(SUPPORT + NOTIFY)
    world.clock.advance(refused.retry_after - 1)
    assert not call(world, "send_email", to="x").may_run
    world.clock.advance(1)
    assert call(world, "send_email", to="x").may_run
    assert not call(world, "send_email", to="y").may_run
    assert {one.result for one in recorded(world)} == {"allowed", "limited"}


def test_a_limit_is_used_when_a_call_starts_and_not_when_it_is_asked_about(make_world):
    world = make_world(rule("refunds", "ask", tool="refund", limit="1/1h"))
    for amount in (1, 2):
        world.approve(call(world, "refund", amount=amount).escalation)
    assert call(world, "refund", amount=1).may_run
    assert call(world, "refund", amount=2).retry_after
    assert call(world, "refund", amount=3).escalation is None
    world.clock.advance(hours=1)
    assert call(world, "refund", amount=2).may_run, "its approval was kept"


def test_in_shadow_mode_only_rules_and_votes_give_way(make_world):
    world = make_world(SUPPORT + external_seats() + NOTIFY)
    world.deny(call(world, "refund", amount=999).escalation)
    world.service.add_directive(Directive("Never Bob", match="bob"))
    world.apply(SUPPORT + external_seats() + NOTIFY + SHADOW)
    notices = len(world.records("notice"))
    shadowed = [
        call(world, "delete_user"),
        call(world, "refund", amount=900),
        *(voted(world, all_but(no("gpt")), amount=200) for _ in range(3)),
        [call(world, "send_email", to=number) for number in range(4)][-1],
    ]
    assert {(one.status, one.may_run, one.escalation) for one in shadowed} == {
        ("shadow", True, None)
    }
    assert len(world.records("notice")) == notices
    assert not escalations.pending(world.service.snapshot())
    would_be = [one.would_be for one in world.bodies(Ruling) if one.status == "shadow"]
    assert would_be == ["halted", "waiting", "halted", "halted", "halted", "halted"]
    assert call(world, "refund", amount=999).status == "halted"
    assert call(world, "delete_user", name="bob").status == "halted"
    assert call(world, "delete_user", scope="other").status == "halted"
    assert world.decide("fix", all_but(no("gpt")), purpose="repair").status == "halted"
    world.pause()
    assert call(world, "delete_user").status == "paused"


def test_shadow_mode_ends_by_itself_with_one_message_a_day_ahead(make_world):
    world = make_world(SUPPORT + NOTIFY)
    world.apply(SUPPORT + NOTIFY + SHADOW)
    for day in range(1, 7):
        world.apply(SUPPORT + NOTIFY + SHADOW + rule(f"day {day}", "deny", tool="other"))
        tasks.handle_deadlines(world.workspace)
        assert not world.records("notice")
        world.clock.advance(days=1)
    for _ in range(2):
        tasks.handle_deadlines(world.workspace)
    assert ["Shadow mode ends" in one.text for one in world.bodies(Notice)] == [True]
    assert call(world, "delete_user").status == "shadow"
    world.clock.advance(days=1)
    assert call(world, "delete_user").status == "halted"


def test_an_agent_that_repeats_itself_is_paused_with_one_notification(make_world):
    world = make_world(SUPPORT + NOTIFY)
    for _ in range(30):  # too slowly to count
        assert call(world, "search", q="slow").may_run
        world.clock.advance(30)
    assert [call(world, "search", q="x").may_run for _ in range(28)].count(True) == 25
    assert call(world, "search", agent="other", q="x").may_run
    assert all(call(world, "search", agent="", q="x").may_run for _ in range(30))
    [notice] = world.bodies(Notice)
    assert "same call 25 times" in notice.text
    world.resume("agent--support")
    assert call(world, "search", q="x").may_run
    assert call(world, "search", q="x").may_run, "its count began anew"


def test_an_agent_that_is_halted_again_and_again_is_paused(make_world):
    world = make_world(SUPPORT + "[agents]\nmax_halts = 3\n")
    for number in range(7):
        call(world, "send_email", to=number)
        call(world, "refund", amount=900 + number)
    for tool in ("delete_a", "delete_b", "search", "delete_c", "delete_d", "delete_e"):
        assert call(world, tool).status != "paused"
    assert "halted 3 times in a row" in call(world, "search").note


def test_an_agents_own_spending_counts_against_the_budget(make_world):
    world = make_world(SUPPORT + "[budget]\nusd_per_day = 5\n")
    world.service.spend("main", "support", usd=4.9)
    for wrong in (-1, "nan", float("inf"), None, True):
        with pytest.raises(KillgateError):
            world.service.spend("main", "support", usd=wrong)
    assert call(world, "search").may_run
    for _ in range(2):
        assert world.service.spend("main", "support", usd="0.2")[1].is_over
    assert [(hold.scope, hold.kind) for hold in world.service.snapshot().holds()] == [
        ("agent--support", "budget")
    ]
    assert call(world, "search", agent="other").status == "paused"
    assert calls.agents(world.workspace.read())[-1].cost_usd == Decimal("5.3")


@pytest.mark.parametrize(
    ("args", "cause"),
    [({"x": "y" * 2_000_000}, "1 MB"), ({"x": object()}, "JSON data"), ([1], "JSON object")],
    ids=["large", "not data", "a list"],
)
def test_a_malformed_call_is_refused_with_its_cause_and_recorded(make_world, args, cause):
    world = make_world(SUPPORT)
    with pytest.raises(KillgateError, match=cause):
        world.service.authorize_call("search", args, scope="main", agent="support")
    [found] = recorded(world)
    assert (found.result, found.tool, cause in found.why) == ("malformed", "search", True)


def test_arguments_of_any_json_like_kind_are_judged_and_recorded(make_world):
    @dataclasses.dataclass
    class Refund:
        amount: Decimal

    world = make_world(rule("small", "allow", tool="pay", when="refund.amount < 50"))
    odd = {"nul": "a\0b", "pair": (1, 2), "nan": float("nan"), "huge": 10**18 * 10**18}
    assert call(world, "pay", refund=Refund(Decimal("9.5")), **odd).may_run
    assert not call(world, "pay", refund=Refund(Decimal(90))).may_run
    assert recorded(world)[0].args["refund"] == {"amount": "9.5"}


def test_a_result_is_recorded_with_its_call_or_after_it(make_world):
    world = make_world(SUPPORT)
    quick, slow = call(world, "search", q=1), call(world, "search", q=2)
    world.service.finish(quick, "done")
    recorded(world)
    world.service.finish(slow, "failed", "TimeoutError")
    found = recorded(world)
    reader = world.workspace.read()
    ended = [calls.outcome_of(reader, one) for one in found]
    assert ended == [("done", ""), ("failed", "TimeoutError")]
    assert len(world.records("call_result")) == 1
