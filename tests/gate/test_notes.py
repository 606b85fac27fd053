"""The operator's note reaches whoever asked."""

import json

import pytest

import killgate

from support.waiting import wait_until

NOTE = "Offer store credit"


def test_a_caller_that_asks_again_or_waits_is_told_the_note(kg):
    waiting = kg.start("decide", "refund", "--wait")
    wait_until(lambda: kg.records("escalation"))
    kg("deny", "e1", "--note", NOTE, operator=True, code=0)
    assert NOTE in waiting.communicate()[0]
    assert NOTE in kg.json("decide", "refund")["note"]
    with (
        killgate.Governor(kg.home) as gov,
        pytest.raises(killgate.Refused, match=NOTE),
        gov.guard("refund"),
    ):
        pytest.fail("the action ran")


def test_the_note_on_an_approval_reaches_the_caller_too(kg):
    kg("decide", "refund", code=75)
    kg("approve", "e1", "--note", "This once", operator=True, code=0)
    assert "This once" in kg("decide", "refund", code=0).stdout


def test_a_hooked_agent_is_told_the_note_and_not_to_repeat_the_call(bare):
    kg = bare.init('[hook]\nask = ["refund"]\n')
    call = json.dumps({"tool_name": "Bash", "tool_input": {"command": "refund 12"}})
    assert "repeat this exact call" in kg("hook", "claude", input=call, code=2).stderr
    kg("deny", "e1", "--note", NOTE, operator=True, code=0)
    told = kg("hook", "claude", input=call, code=2).stderr
    assert NOTE in told
    assert "Do not repeat" in told
    assert "once they approve" not in told
