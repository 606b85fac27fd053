"""Floods, retries and crowds of callers."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from killgate import KillgateError

from support.council import all_but, command_seat, no, says, table, yes

ASKING = "killgate.engine.escalations.asking"
VETO = all_but(no("qwen", kill_gate_result="TRIGGERED"))


def stored_bytes(world):
    return sum(len(record.data) for record in world.records())


def test_the_ledger_grows_in_proportion_to_the_vetoes(world):
    sizes = []
    for batch in range(3):
        for number in range(150):
            world.decide(f"action {batch} {number}", VETO)
        sizes.append(stored_bytes(world))
    assert sizes[2] - sizes[1] < 1.05 * sizes[0]


def test_past_the_limit_a_veto_still_halts_and_opens_its_review_later(world, monkeypatch):
    monkeypatch.setattr(f"{ASKING}.MOST_PENDING", 2)
    decisions = [world.decide(f"action {number}", VETO) for number in range(3)]
    assert [(d.status, d.escalation) for d in decisions][1:] == [("halted", "e2"), ("halted", None)]
    with pytest.raises(KillgateError, match="limit"):
        world.decide("action 2", all_but())
    world.deny("e1")
    assert world.decide("action 2", all_but()).escalation == "e3"


def test_a_flood_in_one_scope_leaves_the_others_free_to_ask(make_world):
    world = make_world()
    for number in range(500):
        world.decide(f"action {number}", scope="flood")
    with pytest.raises(KillgateError, match="flood has reached its limit"):
        world.decide("one more", scope="flood")
    assert world.decide("a quiet one").escalation == "e501"


def test_floods_in_many_scopes_leave_a_quiet_one_free_to_ask(make_world, monkeypatch):
    for name, value in {"MOST_PENDING": 3, "_CROWDED": 4, "_MOST_WHEN_CROWDED": 1}.items():
        monkeypatch.setattr(f"{ASKING}.{name}", value)
    world = make_world()
    for number, scope in enumerate("aabb"):
        world.decide(f"action {number}", scope=scope)
    with pytest.raises(KillgateError, match="limit"):
        world.decide("one more", scope="a")
    assert world.decide("a quiet one").escalation == "e5"


@pytest.mark.parametrize("part", ["payload", "command"])
def test_the_bulk_of_an_action_is_stored_once_however_often_it_is_tried(world, bare, part):
    bulk = "lorem ipsum " * 17_000 + "the very end"
    world.pause()
    for number in range(200):
        world.decide(f"try {number}", **{part: bulk if part == "payload" else ["post", bulk]})
    assert stored_bytes(world) < 3 * len(bulk)
    assert "the very end" in bare.json("replay", "200")["decisions"][0][part]


def test_rounds_under_way_count_against_the_cap(make_world):
    seat = command_seat("a", says(yes(cost_usd=0.01)))
    world = make_world(seat + table("budget", usd_per_day=0.05))
    with ThreadPoolExecutor(30) as pool:
        decisions = list(pool.map(world.decide, (f"action {n}" for n in range(30))))
    assert sum(decision.cost_usd or 0 for decision in decisions) == Decimal("0.06")
    assert Counter(decision.status for decision in decisions) == {"authorized": 6, "paused": 24}


def test_rounds_that_fit_under_the_cap_run_side_by_side(make_world, tmp_path):
    arrived = tmp_path / "arrived"
    arrived.mkdir()
    meet = f"touch {arrived}/$$; until [ $(ls {arrived} | wc -l) = 3 ]; do sleep 0.02; done"
    script = f"grep -q together && {{ {meet}; }}; {says(yes(cost_usd=0.01))}"
    world = make_world(command_seat("a", script) + table("budget", usd_per_day=1))
    world.decide("shows what a round costs")
    with ThreadPoolExecutor(3) as pool:
        decisions = pool.map(world.decide, (f"together {n}" for n in range(3)))
    assert [decision.status for decision in decisions] == ["authorized"] * 3


def test_spending_under_a_fast_clock_does_not_pile_up_for_a_month(make_world):
    seat = command_seat("a", says(yes(cost_usd=0.04)))
    world = make_world(seat + table("budget", usd_per_day=0.1))
    world.clock.advance(days=30)
    world.decide()
    world.clock.advance(days=-30)
    for _ in range(4):
        assert world.decide().status == "authorized"
        world.clock.advance(days=1)


def test_an_approval_under_a_fast_clock_does_not_last_for_a_month(make_world):
    world = make_world()
    world.clock.advance(days=30)
    world.approve(world.decide().escalation)
    world.clock.advance(days=-28)
    assert world.decide().status == "waiting"
