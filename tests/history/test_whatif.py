import pytest

from killgate.engine.history import whatif
from killgate.engine.history.whatif import Variation

from support.council import CASES, NAMES, all_but, all_yes, no, yes
from support.logs import council, load, vote


def flips(world, floor=None, *without):
    found = whatif.sweep(world.workspace.snapshot(), Variation.of(floor, without))
    return [(flip.cycle, flip.would_be) for flip in found.flipped]


def test_the_reference_history(kg):
    kg("import", CASES / "history-838.jsonl", code=0)
    before = kg.records()
    assert kg.json("whatif", "--min-confidence", "0.60")["flipped"] == []
    stricter = kg.json("whatif", "--min-confidence", "80%")
    assert (stricter["newly_halted"], stricter["released"]) == (506, 0)
    freed = kg.json("whatif", "--without", "Advocate")["flipped"]
    assert [flip["cycle"] for flip in freed] == [37, 101, 240, 417, 455, 529, 671, 802]
    assert {(flip["from"], flip["to"]) for flip in freed} == {("halted", "authorized")}
    assert "506 of 838 cycles would flip" in kg("whatif", "--min-confidence", "0.8").stdout
    assert "Did you mean advocate?" in kg("whatif", "--without", "advocat", code=2).stderr
    assert "from 0 to 1" in kg("whatif", "--min-confidence", "80", code=2).stderr
    assert kg.records() == before


def test_cycles_that_cannot_flip_are_accounted_for(kg):
    kg("import", CASES / "incidents.jsonl", code=0)  # cycle 612 has a fix, and no vote
    found = kg.json("whatif", "--min-confidence", "0.99")
    assert (found["cycles"], found["judged"], found["flips"]) == (4, 3, 1)
    text = " ".join(kg("whatif", "--min-confidence", "0.99").stdout.split())
    assert "1 of 3 judged cycles would flip" in text
    assert "Not authorised or halted 1 cycle" in text


def test_in_replay_a_round_that_is_still_voting_does_not_flip(world):
    load(world, council(1))
    then = world.workspace.past(world.records("vote")[1].seq)
    assert whatif.one_cycle(then, "old", 1, Variation.of("0.5")).would_be == "voting"


def test_a_vote_exactly_at_the_floor_passes(world):
    world.decide("a", all_but(yes("gpt", 0.65)))
    assert flips(world, "0.65") == [(1, "authorized")]
    assert flips(world, "0.651") == []


def test_a_missing_vote_halts_until_its_seat_is_dropped(world):
    world.decide("a", all_yes(NAMES[:4]))
    assert flips(world, "0") == []
    assert flips(world, None, "advocate") == [(1, "authorized")]


def test_dropping_every_seat_never_authorises(world):
    world.decide("a", all_but(no("gpt")))
    world.decide("b", all_yes())
    load(world, council(3, "gpt"))
    assert flips(world, None, *NAMES) == [(1, "waiting"), (2, "waiting"), (3, "waiting")]


def test_what_the_votes_did_not_decide_stays(world):
    for _ in range(2):
        halted = world.decide("a", all_but(no("gpt")))
    world.deny(halted.escalation)
    assert world.decide("a", all_yes()).status == "halted"
    world.pause()
    world.decide("b", all_yes())
    assert flips(world, None, "gpt") == [(1, "authorized"), (2, "authorized")]


@pytest.mark.parametrize(("confidence", "expected"), [(0.65, [(1, "authorized")]), (0.9, [])])
def test_an_imported_halt_record_yields_only_if_the_votes_explain_it(world, confidence, expected):
    halt = {"halt_reason": "no", "blocking_model": "opus", "cycle_id": 1}
    load(world, [vote(1, confidence=confidence), halt])
    assert flips(world, "0.6") == expected


def test_one_cycle_halts_while_any_of_its_actions_does(world):
    number = world.gate.start_cycle("main").cycle
    world.decide("a", all_but(no("gpt")), cycle=number)
    world.decide("b", all_but(no("qwen")), cycle=number)
    now = world.workspace.snapshot()
    assert whatif.one_cycle(now, "main", number, Variation.of(None, ["gpt"])).why == "qwen dissents"
    assert whatif.one_cycle(now, "main", number, Variation.of(None, ["gpt", "qwen"])).flips
