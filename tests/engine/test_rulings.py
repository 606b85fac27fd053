import json
from decimal import Decimal

import pytest

from killgate import KillgateError
from killgate.engine.council import seat_status
from killgate.engine.gate import checks, outcomes, patterns
from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.gate.request import Request
from killgate.engine.maintenance import recovery
from killgate.engine.notify import alarms
from killgate.engine.records import actions, retries, scope_totals
from killgate.engine.records.decisions import Halt, Proposal
from killgate.engine.records.directives import Directive
from killgate.engine.records.votes import Reason, Vote
from killgate.engine.thesis import observing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import flags

from support.council import (
    CASES,
    NAMES,
    all_but,
    all_yes,
    command_seat,
    external_seats,
    no,
    table,
    yes,
)
from support.rules import SUPPORT
from support.world import Clock, World

DISSENT = all_but(no("advocate"))
VETO = all_but(yes("qwen", kill_gate_result="TRIGGERED"))


def kinds(decision):
    return [(reason.seat, reason.kind) for reason in decision.reasons]


def test_one_dissent_outweighs_four_approvals(world):
    decision = world.decide(votes=json.loads((CASES / "votes-417.json").read_text()))
    assert (decision.status, kinds(decision)) == ("halted", [("advocate", "dissent")])


def test_the_floor_is_exact(world):
    assert world.decide(votes=all_but(yes("gpt", 0.70))).status == "authorized"
    halted = world.decide(votes=all_but(yes("gpt", 0.699)))
    assert kinds(halted) == [("gpt", "low_confidence")]
    assert "0.699" in halted.reasons[0].detail


def test_a_halt_lists_every_reason(world):
    votes = [no("opus", 0.2), yes("gpt", kill_gate_result="TRIGGERED"), yes("gemini", 88)]
    assert kinds(world.decide(votes=votes)) == [
        ("opus", "dissent"),
        ("opus", "low_confidence"),
        ("gpt", "triggered"),
        ("gemini", "invalid"),
        ("qwen", "unavailable"),
        ("advocate", "unavailable"),
    ]


def test_a_newcomer_cannot_stand_in_for_the_dissenter(world):
    world.decide(votes=DISSENT)
    second = world.decide(votes=[*all_yes(NAMES[:4]), yes("newcomer")])
    assert kinds(second) == [("newcomer", "invalid"), ("advocate", "unavailable")]


def test_a_seat_cannot_vote_twice(world):
    assert world.decide(votes=[*DISSENT, yes("advocate")]).status == "halted"


def test_a_halt_enters_the_retry_queue_with_its_cost(world):
    world.decide(votes=[{**vote, "cost_usd": 0.0004} for vote in DISSENT])
    [entry] = retries.queue(world.workspace.snapshot())
    assert entry.halt == Halt("advocate dissents", "advocate", 1, Decimal("0.002"), "post it")


def test_a_second_halt_opens_a_review_that_later_proposals_wait_on(world):
    assert world.decide("a", DISSENT, command=["x"]).escalation is None
    second = world.decide("reworded", DISSENT, command=["x"])
    third = world.decide("again", all_yes(), command=["x"])
    assert (second.status, third.status) == ("halted", "waiting")
    assert second.escalation == third.escalation == "e1"
    assert third.votes == ()
    assert [p.attempt for p in world.bodies(Proposal)] == [1, 2, 3]


@pytest.mark.parametrize("end", ["authorisation", "a quiet day"])
def test_the_count_ends(world, end):
    world.decide(votes=DISSENT)
    if end == "authorisation":
        world.decide(votes=all_yes())
    else:
        world.clock.advance(hours=24)
    assert retries.queue(world.workspace.snapshot()) == []
    assert world.decide(votes=DISSENT).escalation is None


def test_an_unanswered_review_is_no_way_back_to_a_vote(world):
    world.decide(votes=VETO)
    world.clock.advance(hours=25)
    decision = world.decide(votes=all_yes())
    assert (decision.status, decision.escalation) == ("waiting", "e2")


def test_triggered_is_final_and_approval_only_grants_a_fresh_vote(world):
    assert world.decide(votes=VETO).escalation == "e1"
    world.approve("e1")
    again = world.decide(votes=DISSENT)
    assert (again.status, again.escalation) == ("halted", "e2")
    world.approve("e2")
    assert world.decide(votes=[]).status == "halted"


def test_a_fresh_vote_can_authorise(world):
    world.approve(world.decide(votes=VETO).escalation)
    assert world.decide(votes=all_yes()).status == "authorized"


def test_a_denied_action_halts_for_a_day_however_it_is_worded(world):
    world.deny(world.decide("a", VETO, command=["x"]).escalation)
    world.clock.advance(hours=23)
    assert kinds(world.decide("b", all_yes(), command=["x"])) == [("operator", "dissent")]
    world.clock.advance(hours=1, seconds=1)
    assert world.decide("b", all_yes(), command=["x"]).status == "authorized"


def test_missing_seats_use_no_attempt(world):
    for _ in range(4):
        assert world.decide(votes=all_yes(NAMES[:3])).escalation is None
    assert world.decide(votes=DISSENT).escalation is None


def test_a_self_halt_benches_the_seat_without_a_review(world):
    lost = no("qwen", kill_gate_result="TRIGGERED", self_halt=True)
    assert world.decide(votes=all_but(lost)).escalation is None
    assert seat_status.benched(world.workspace.read(), world.workspace.node) == ("qwen",)
    assert "distrusts" in alarms.sounding(world.workspace.read())[0].text
    assert kinds(world.decide("other", all_yes())) == [("qwen", "unavailable")]


def test_a_self_halt_halts_even_with_a_yes(world):
    assert world.decide(votes=all_but(yes("qwen", self_halt=True))).status == "halted"


@pytest.mark.parametrize(
    "action", [{"text": "a REFUND"}, {"command": ["pay", "--Refund"]}, {"payload": b"\xff refund"}]
)
def test_a_directive_halts_before_any_vote(world, action):
    patterns.add(world.workspace, Directive("No refunds", "refund"))
    decision = world.decide(votes=all_yes(), **action)
    assert (kinds(decision), decision.votes) == ([("d1", "directive")], ())
    assert world.decide(votes=all_yes()).status == "authorized"


def test_a_pattern_that_runs_away_halts_instead_of_hanging(world):
    patterns.add(world.workspace, Directive("Slow", r"(a|aa)+(a|aa)+\1b"))
    assert "too long" in world.decide("a" * 500 + "!b", all_yes()).reasons[0].detail


def test_only_the_operator_removes_a_directive(world):
    patterns.add(world.workspace, Directive("No posts", "post"))
    with pytest.raises(KillgateError, match="refused"):
        world.stranger().remove_directive("d1")
    world.operator.remove_directive("d1")
    assert world.decide(votes=all_yes()).status == "authorized"


def test_spending_over_the_lowest_cap_pauses_the_scope(make_world):
    world = make_world(external_seats() + table("budget", usd_per_day=20))
    patterns.add(world.workspace, Directive("Spend little", budget_usd=Decimal(1)))
    dear = [{**vote, "cost_usd": 0.2} for vote in all_yes()]
    assert world.decide(votes=dear, scope="other").status == "authorized"
    assert world.decide(votes=dear).status == "authorized"  # at the cap is not over it
    assert world.decide(votes=dear).status == "paused"
    assert [(hold.scope, hold.kind) for hold in flags.all_holds(world.home)] == [("main", "budget")]
    world.clock.advance(days=1)
    assert world.decide(votes=dear).status == "paused"  # nothing resumes by itself
    world.resume("main")
    assert world.decide(votes=dear).status == "authorized"


def test_unknown_cost_stays_unknown(world):
    assert world.decide(votes=all_yes()).cost_usd is None
    assert scope_totals.of(world.workspace.read(), "main").unpriced == 5


def test_a_pause_stops_only_its_own_scope(world):
    world.pause("fleet")
    assert world.decide(votes=all_yes(), scope="fleet").status == "paused"
    assert world.decide(votes=all_yes()).status == "authorized"
    world.pause()
    assert world.decide(votes=all_yes()).status == "paused"


def test_deleting_the_flag_does_not_open_the_gate(world):
    world.pause()
    world.decide(votes=all_yes())
    world.home.flag("global").unlink()
    assert world.decide(votes=all_yes()).status == "paused"
    world.resume()
    assert world.decide(votes=all_yes()).status == "authorized"


def test_a_long_lived_gate_sees_what_others_wrote_however_much_that_is(world):
    with Workspace(world.home, clock=world.clock) as other:
        for number, fillers in enumerate((0, 5, 300), 1):
            assert world.decide(f"pay {number}", all_yes()).status == "authorized"
            patterns.add(other, Directive(f"Not {number}", f"pay {number}"))
            observing.observe(other, "main", [(f"m{n}", n) for n in range(fillers)])
            assert world.decide(f"pay {number}", all_yes()).status == "halted"


def test_text_stays_text_in_sql(world):
    text = "'); DROP TABLE records; -- \\' %s ? $1 \x00 é"
    world.decide(text, all_yes())
    assert world.bodies(Proposal)[0].action.text == text
    assert recovery.verify_ledger(world.workspace, (), lambda *_: None).bad is None


def test_cycles_overlap_and_a_halted_one_counts_once(world):
    first, second = (world.gate.start_cycle("main").cycle for _ in range(2))
    world.decide("a", DISSENT, cycle=first)
    world.decide("b", DISSENT, cycle=first)
    world.decide("c", all_yes(), cycle=second)
    world.gate.end_cycle("main", first)
    assert world.decide("d", all_yes()).cycle == 3
    assert world.decide("e", all_yes(), scope="other").cycle == 1
    totals = scope_totals.of(world.workspace.read(), "main")
    assert (totals.cycles, totals.halts, totals.completed) == (3, 1, 2)
    with pytest.raises(KillgateError, match="is over"):
        world.decide("f", all_yes(), cycle=first)


@pytest.mark.parametrize("swept_after", [0, 1, 2])
def test_a_round_that_was_taken_for_dead_is_charged_once_and_authorises_nothing(
    tmp_path, swept_after
):
    seats = "".join(command_seat(name, "true") for name in "ab")
    world = World(tmp_path / "home", seats, Clock(1_800_000_000))
    with world.workspace.write() as tx:
        run = DecisionRun(world.workspace, tx, Request(actions.propose("main", "post it")))
        assert run.open(tx) is None
    for step, seat in enumerate(("a", "b", None)):
        world.clock.advance(200 * (step == swept_after))
        with world.workspace.write() as tx:
            outcomes.settle_abandoned(tx, world.workspace.snapshot(tx), "main")
            if seat:
                run.add_votes(tx, [Vote(seat, True, Decimal(1), cost_usd=Decimal("0.25"))])
    with world.workspace.write() as tx:
        decision = run.close(tx)
        assert (decision.status, decision.cost_usd) == ("waiting", Decimal("0.50"))
        assert scope_totals.of(tx, "main").spent == Decimal("0.50")


def test_a_new_check_above_the_allow_rules_binds_the_fast_path(make_world, monkeypatch):
    def ask(world):
        return world.service.authorize_call("read_ticket", {}, scope="main")

    def never(facts):
        return checks.CheckResult("halted", reasons=(Reason("never", "rule"),))

    before = ask(make_world(SUPPORT))
    assert (before.status, before.cycle) == ("authorized", None)  # it never reached the ledger
    monkeypatch.setattr(checks, "CHECKS", ((never, "before"), *checks.CHECKS))
    assert ask(make_world(SUPPORT, name="other")).status == "halted"


def test_a_check_that_shadow_mode_waives_does_not_hide_one_that_it_may_not(make_world, monkeypatch):
    def waivable(facts):
        return checks.CheckResult("halted", reasons=(Reason("new", "rule"),), yields_to_shadow=True)

    monkeypatch.setattr(checks, "CHECKS", ((waivable, "before"), *checks.CHECKS))
    world = make_world('[shadow]\nscopes = ["main"]\n')
    world.service.add_directive(Directive("No refunds.", match="refund"))
    assert world.decide("post it").status == "shadow"
    assert world.decide("issue a refund").status == "halted"
