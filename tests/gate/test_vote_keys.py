"""A vote means the same whether a seat says it, it is handed in, or it is imported."""

import json

import pytest

from killgate import KillgateError
from killgate.engine.records.votes import Vote
from killgate.engine.thesis import ballots

from support.council import command_seat, external_seats, saved, says
from support.logs import load

PASS = {"modelId": "a", "Verdict": "PASS", "confidence-score": 0.9}


@pytest.mark.parametrize(
    ("more", "word"),
    [
        ({}, "PASS"),
        ({"kill_gate_result": "CLEAR", "killGateResult": "clear", "selfHalt": False}, "PASS"),
        ({"before": [{"model_id": "b", "kill_gate_result": "TRIGGERED"}]}, "PASS"),
        ({"rationale": "TRIGGERED"}, "PASS"),
        ({"killGateResult": "TRIGGERED"}, "TRIGGERED"),
        ({"KILLGATERESULT": "triggered"}, "TRIGGERED"),
        ({" Kill-Gate.result": "TRIGGERED"}, "TRIGGERED"),
        ({"kill_gate": {"result": "TRIGGERED"}}, "TRIGGERED"),
        ({"killGate": {"triggered": True}}, "TRIGGERED"),
        ({"checks": [{"killGateResult": "TRIGGERED"}]}, "TRIGGERED"),
        ({"selfHalt": True}, "SELF-HALT"),
        ({"SelfHalt": "true"}, "SELF-HALT"),
        ({"flags": {"self halt": True}}, "SELF-HALT"),
        ({"killGateResult": "TRIGGERED", "kill_gate_result": "CLEAR"}, "TRIGGERED"),
        ({"self_halt": True, "selfHalt": False}, "SELF-HALT"),
        ({"confidenceScore": 0.1}, "INVALID"),
    ],
)
def test_every_way_in_reads_a_vote_alike(make_world, tmp_path, more, word):
    vote = {**PASS, **more}
    world = make_world(external_seats(["a"]) + command_seat("live", says(vote)))
    decision = world.decide(votes=[vote])
    assert (decision.status == "authorized") == (word == "PASS")
    rows = [{**PASS, "cycle": 1}, {**vote, "cycle": 2}]
    load(world, rows, complain=lambda _: None)
    words = [vote.word for vote in world.bodies(Vote)]
    assert words == [word, word, "PASS", word]


def test_a_ballot_is_read_in_any_spelling():
    said = {"Choice": "a", "needsPerson": True, "whatFailed": "price", "explanation": "close"}
    ballot = ballots.from_reply("seat", json.dumps(said))
    assert (ballot.needs_person, ballot.what_failed, ballot.reasoning) == (True, "price", "close")


def test_a_veto_beside_a_list_of_votes_is_not_dropped(bare, make_world, tmp_path):
    listed = {"cycle": 1, "Votes": [PASS], "killGateResult": "TRIGGERED"}
    kg = bare.init(external_seats(["a"]))
    done = kg("decide", "go", "--votes", saved(tmp_path / "votes.json", listed), code=2)
    assert "a veto stands beside" in done.stderr
    with pytest.raises(KillgateError, match="a veto stands beside"):
        load(make_world(), [listed])
