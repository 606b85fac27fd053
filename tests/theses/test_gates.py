"""The rules of a gate, in this process and on a clock that the test moves."""

import tomllib
from pathlib import Path

import msgspec
import pytest

from killgate import KillgateError
from killgate.engine.records import directives, theses
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.thesis import lifecycle, observing

from support.council import CASES, all_but, all_yes, ballots, no
from support.world import read_thesis

V23 = read_thesis(CASES / "thesis-v23.toml")
V24 = msgspec.convert(
    tomllib.loads("""
        name = "v24"
        claim = "Posts bring followers"
        window = "8d"
        need = 2
        legs = [
          {name = "reach", any = ["views >= 600", "follower_delta >= 3", "bookmarks >= 1"]},
          {name = "anchor", all = ["pinned_bookmarks >= 2"]},
          {name = "conversion", all = ["conversion >= 0.30%"]},
        ]
    """),
    Spec,
)
NOTHING = dict.fromkeys(V24.metrics(), 0)


def open_thesis(world, spec=V24):
    return world.open_thesis(spec).status


def observe(world, **values):
    return observing.observe(world.workspace, "main", list(values.items()))


def evaluate(world, answers=(), early="enough is known"):
    return lifecycle.evaluate(world.workspace, "main", early=early, answers=answers)


def stage(world):
    return theses.current(world.workspace.read(), "main").stage


@pytest.fixture
def failing(world):
    open_thesis(world)
    observe(world, **NOTHING)
    return world


def test_a_failed_thesis_pivots_and_actions_wait_for_a_successor(world):
    open_thesis(world, V23)
    observe(world, replies=0, followers=77)
    result = evaluate(world, ballots("BBBBB", directive="No more dashboards"))
    assert (result.status, result.judgement.passed) == ("pivot", 0)
    page = result.verdict_file.read_text()
    assert all(fact in page for fact in (V23.claim, "0 of 2", "5-0", "77", "No more dashboards"))
    assert world.decide(votes=all_yes()).status == "waiting"
    assert world.gate.start_cycle("main").cycle
    open_thesis(world)
    assert world.decide(votes=all_yes()).status == "authorized"
    assert [one.text for one in directives.standing(world.workspace.read())] == [
        "No more dashboards"
    ]


@pytest.mark.parametrize(
    ("values", "passed"),
    [
        ({"views": 599, "conversion": "0.29%"}, 0),
        ({"views": 600, "conversion": "0.29%"}, 1),
        ({"views": 599, "conversion": "0.30%"}, 1),
        ({"views": 600, "conversion": 0.003}, 2),
        ({"follower_delta": "+3", "pinned_bookmarks": 1}, 1),
        ({"bookmarks": 1, "pinned_bookmarks": 2}, 2),
    ],
)
def test_each_boundary_of_a_three_leg_gate(world, values, passed):
    open_thesis(world)
    observe(world, **NOTHING | values)
    result = evaluate(world, ballots("BBBBB"))
    assert result.judgement.passed == passed
    assert result.status == ("continue" if passed == 2 else "pivot")


def test_unknowns_go_to_a_person_only_if_they_could_change_the_result(world):
    open_thesis(world)
    observe(world, views=600, pinned_bookmarks=2)
    assert evaluate(world).status == "continue"
    observe(world, views=600, pinned_bookmarks=0)  # the last window's values do not carry over
    unsure = evaluate(world, ballots("BBBBB"))
    assert (unsure.status, unsure.verdict_file) == ("waiting", None)
    assert world.gate.start_cycle("main").cycle is None
    world.clock.advance(days=100)
    world.approve(unsure.escalation)
    assert stage(world) == "observing"


@pytest.mark.parametrize(("age_days", "after"), [(1.9, "observing"), (2, "unsure")])
def test_a_value_counts_until_it_is_a_quarter_of_the_window_old(world, age_days, after):
    open_thesis(world)
    world.clock.advance(days=8 - age_days)
    observe(world, views=600, pinned_bookmarks=2)
    world.clock.advance(days=30)  # judged late, but as of the close
    observe(world, views=0, pinned_bookmarks=0)
    world.decide(votes=all_yes())
    world.decide(votes=all_yes())
    assert stage(world) == after
    assert len(world.records("gate")) == 1


def test_a_pause_stops_the_window(world):
    open_thesis(world)
    world.clock.advance(days=7)
    observe(world, views=600, pinned_bookmarks=2)
    world.pause("main")
    world.clock.advance(days=10)
    world.resume("main")
    assert evaluate(world, early=None).status == "observing"
    world.clock.advance(days=1)
    assert evaluate(world, early=None).status == "continue"


def test_a_window_of_cycles_is_judged_as_the_last_one_ends(world):
    open_thesis(world, msgspec.structs.replace(V24, window=None, cycles=1))
    cycle = world.gate.start_cycle("main").cycle
    observe(world, **NOTHING)
    world.gate.end_cycle("main", cycle)
    assert world.gate.start_cycle("main").status == "waiting"
    assert evaluate(world, ballots("BBBAC"), early=None).status == "pivot"
    assert world.escalation("e1").status == "expired"
    assert len(list(world.home.verdicts.iterdir())) == 1


def test_a_floor_reaches_the_seats_and_a_second_goes_to_a_person(failing):
    assert evaluate(failing, ballots("AAABC", intervention="Post less")).status == "floor"
    assert theses.current(failing.workspace.read(), "main").for_seats()["intervention"] == (
        "Post less",
    )
    observe(failing, **NOTHING)
    second = evaluate(failing, ballots("AAAAA"))
    assert second.status == "waiting"
    assert second.verdict_file.name.endswith("-2.md")
    with pytest.raises(KillgateError, match="--choice"):
        failing.approve(second.escalation)
    failing.approve(second.escalation, choice="b")
    assert stage(failing) == "pivoted"
    assert "chose to pivot" in second.verdict_file.read_text()


def test_silence_kills_only_once_the_operator_has_seen_it_and_not_in_a_pause(failing):
    plea = evaluate(failing, ballots("AAABB", needs_person=True)).escalation
    failing.clock.advance(days=3)
    assert not failing.stranger().mark_shown([plea], "an agent's inbox")
    assert failing.decide(votes=all_yes()).status == "authorized"
    failing.operator.mark_shown([plea], "inbox")
    failing.clock.advance(hours=23)
    failing.pause()
    failing.clock.advance(days=2)
    failing.resume()
    assert failing.decide(votes=all_yes()).status == "authorized"
    failing.clock.advance(hours=1)
    assert failing.decide(votes=all_yes()).status == "paused"
    assert stage(failing) == "killed"


def test_a_kill_is_lifted_only_by_reviving(failing):
    open_thesis(failing, V23)
    assert evaluate(failing, ballots("CCCCC")).status == "kill"
    failing.resume("main")
    assert failing.decide(votes=all_yes()).status == "paused"
    failing.resume("main", revive="a new market")
    assert failing.decide(votes=all_yes()).status == "authorized"
    assert theses.current(failing.workspace.read(), "main").spec.name == "v23"


def test_a_split_ballot_binds_the_scope_but_not_repairs(failing):
    assert evaluate(failing, ballots("CCCC-")).status == "waiting"
    assert failing.decide(votes=all_yes()).status == "waiting"
    assert failing.decide(votes=all_yes(), purpose="repair").status == "authorized"
    assert evaluate(failing, ballots("BBBBB")).status == "waiting"  # cast ballots stay cast


def test_a_queued_successor_opens_with_the_pivot(failing):
    assert open_thesis(failing, V23) == "queued"
    assert evaluate(failing, ballots("BBBBB")).status == "pivot"
    assert failing.decide(votes=all_yes()).status == "authorized"


def test_an_open_thesis_is_frozen(failing):
    with pytest.raises(KillgateError, match="frozen"):
        open_thesis(failing, msgspec.structs.replace(V24, need=1))


def test_an_agent_needs_the_councils_vote_to_open_one(world):
    assert world.service.propose_thesis("main", V24, all_but(no("gpt"))).status == "refused"
    assert theses.current(world.workspace.read(), "main") is None
    assert world.service.propose_thesis("main", V24, all_yes()).status == "opened"


def test_a_faulty_ballot_is_refused_before_anything_is_judged(failing):
    with pytest.raises(KillgateError, match="ballot of gpt"):
        evaluate(failing, ballots("BDBBB"))
    assert failing.records("gate") == []


def test_a_verdict_is_rebuilt_from_the_ledger_and_keeps_text_as_text(failing):
    Path("contacts.csv").write_text("who,answer\n")
    observing.observe(
        failing.workspace, "main", (), notes=["# hi"], attachments=[Path("contacts.csv")]
    )
    result = evaluate(failing, ballots("BBBBB", reasoning="a | b\n<script> [x](http://y)"))
    page = result.verdict_file.read_text()
    assert r"a \| b \<script> \[x\](http\://y)" in page
    assert "contacts.csv" in page
    result.verdict_file.unlink()
    observe(failing, views=5)
    lifecycle.write_verdict(failing.workspace, failing.records("gate")[0].seq)
    assert result.verdict_file.read_text() == page


def test_a_near_miss_is_pointed_out(failing):
    assert observe(failing, veiws=3, weather=1) == ["No leg uses veiws. Did you mean views?"]


def open_under_a_fast_clock(world, spec):
    world.clock.advance(days=30)
    open_thesis(world, spec)
    observe(world, **NOTHING)
    world.clock.advance(days=-30)


@pytest.mark.parametrize("days", [8, 60])
def test_a_window_opened_under_a_fast_clock_runs_from_when_it_was_put_right(world, days):
    open_under_a_fast_clock(world, msgspec.structs.replace(V24, window=f"{days}d"))
    for _ in range(days):
        observe(world, **NOTHING | {"views": 600, "pinned_bookmarks": 2})
        assert evaluate(world, early=None).status == "observing"
        world.clock.advance(days=1)
    assert evaluate(world, early=None).status == "continue"


def test_a_clock_that_is_slow_for_a_moment_does_not_shorten_a_window(failing):
    failing.clock.advance(days=-30)
    observe(failing, **NOTHING)
    evaluate(failing, early=None)
    failing.clock.advance(days=37)
    assert evaluate(failing, early=None).status == "observing"
    assert theses.current(failing.workspace.read(), "main").gate is None


@pytest.mark.parametrize(("due_in", "stage_after"), [(60, "ballot"), (30 * 86400, "pivoted")])
def test_another_process_keeps_a_ballot_unless_its_lease_is_dated_far_ahead(
    failing, due_in, stage_after
):
    with failing.workspace.write() as tx:
        steps = lifecycle.transitions_for(failing.workspace, tx, "main")
        failed = steps.judged(theses.current(tx, "main"), "enough is known")
        lease = theses.BallotLease(failing.workspace.node, None, tx.now + due_in)
        theses.save(tx, "main", msgspec.structs.replace(failed, teller=lease))
    evaluate(failing, ballots("BBBBB"))
    assert stage(failing) == stage_after
