"""What changes while the seats think, or just before the start, still stops the action."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import killgate

from support.council import all_but, all_yes, command_seat, external_seats, no, says, yes
from support.waiting import wait_until


@pytest.fixture
def slow(make_world, tmp_path):
    """A seat that keeps the action `slow` waiting for the file `go`, and one external seat."""
    wait = f"touch {tmp_path}/asked; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    seat = command_seat("a", f"""grep -q '"text":"slow"' && {{ {wait}; }}; {says(yes())}""")
    return make_world(seat + external_seats(["b"]))


def while_voting(world, meanwhile, vote=yes):
    with ThreadPoolExecutor(1) as pool:
        deciding = pool.submit(world.decide, "slow", [vote("b")], command=["pay"])
        wait_until(Path("asked").exists)
        try:
            meanwhile()
        finally:
            Path("go").touch()
        return deciding.result()


def open_a_review(world):
    for _ in range(2):
        world.decide("quick", [no("b")], command=["pay"])


def test_a_review_that_opens_during_the_vote_is_waited_for(slow):
    decision = while_voting(slow, lambda: open_a_review(slow))
    assert (decision.status, decision.escalation) == ("waiting", "e1")


def test_a_denial_during_the_vote_outlasts_that_votes_halt(slow):
    while_voting(slow, lambda: (open_a_review(slow), slow.deny("e1")), vote=triggered)
    decision = slow.decide("quick", [yes("b")], command=["pay"])
    assert (decision.status, decision.reasons[0].seat) == ("halted", "operator")


def triggered(seat):
    return no(seat, kill_gate_result="TRIGGERED")


@pytest.mark.parametrize("most_pending", [500, 0])
def test_an_older_approval_is_no_use_after_triggered(world, monkeypatch, most_pending):
    def decide(text, votes):
        return world.decide(text, votes, command=["pay"])

    for _ in range(2):
        decide("first wording", all_but(no("qwen")))
    world.approve("e1")
    decide("second wording", all_yes())
    world.approve("e2")
    assert decide("second wording", all_yes()).status == "authorized"
    # With the inbox full, no new review takes the place of the unspent approval.
    monkeypatch.setattr("killgate.engine.escalations.asking.MOST_PENDING", most_pending)
    assert decide("third wording", all_but(triggered("qwen"))).status == "halted"
    monkeypatch.setattr("killgate.engine.escalations.asking.MOST_PENDING", 500)
    assert decide("first wording", all_yes()).status == "waiting"


def test_a_pause_between_the_ruling_and_the_block_stops_the_block(five):
    def pause_once_ruled(frame, event, result):
        if event == "return" and isinstance(result, killgate.Decision):
            (five.home / "PAUSED").touch()

    with killgate.Governor(five.home) as gov:
        guard = gov.guard("post", votes=all_yes())
        sys.setprofile(pause_once_ruled)
        try:
            with pytest.raises(killgate.Refused) as refusal, guard:
                pytest.fail("the action ran")
        finally:
            sys.setprofile(None)
    assert refusal.value.status == "paused"
    [ruling, outcome] = (record["data"] for record in five.records("ruling", "outcome"))
    assert (ruling["status"], outcome["result"]) == ("authorized", "not_started")
