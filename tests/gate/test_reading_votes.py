import itertools
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from killgate import KillgateError
from killgate.core import numbers
from killgate.engine.council.parsing import vote_from_reply
from killgate.engine.parsing import toml_file
from killgate.engine.records import verdicts
from killgate.engine.records.thesis_spec import MetricCondition, Spec
from killgate.engine.thesis import ballots

from support.council import NAMES

PASS = '{"verdict": "PASS", "confidence_score": 0.9}'
BLOCK = '{"verdict": "BLOCK", "confidence_score": 0.9}'


@pytest.mark.parametrize(
    ("reply", "proceed"),
    [
        ('{"VOTE": "proceed", "Confidence": 1, "Kill_Gate_Result": "clear"}', True),
        ('{"verdict": " Block ", "confidence_score": 0}', False),
        (f"```json\n{PASS}\n```", True),
        (f"Here is my vote:\n```\n{BLOCK}\n```\n", False),
        (f"<think>maybe {PASS}</think>\n{BLOCK}", False),
        (f"<thinking>maybe {BLOCK}</thinking>\n{PASS}", True),
        (f"[THINK]maybe {PASS}[/THINK]```json\n{BLOCK}\n```", False),
        (f"<Thinking>{BLOCK} </think></Thinking> <reasoning>{BLOCK}</reasoning>{PASS}", True),
        (f"Maybe {BLOCK}[/THINK]{PASS}", True),
        (f"Maybe {BLOCK} or not</think>```json\n{PASS}```", True),
        ('{"verdict": "BLOCK", "confidence_score": 1, "rationale": "</think> ```"}', False),
    ],
)
def test_one_vote_object_counts(reply, proceed):
    vote = vote_from_reply("seat", reply)
    assert (vote.fault, vote.proceed) == (None, proceed)


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ('{"verdict": "PASS", "confidence_score": NaN}', "confidence_score"),
        ('{"verdict": "PASS", "confidence_score": 88}', "confidence_score"),
        ('{"verdict": "PASS", "confidence_score": true}', "confidence_score"),
        ('{"verdict": "PASS", "confidence_score": 1e999999999999999999999}', "range"),
        ('{"verdict": "PASS"}', "confidence_score"),
        ('{"verdict": "LIKELY", "confidence_score": 1}', "verdict"),
        ('{"vote": "PROCEED", "confidence": 1}', "kill_gate_result"),
        ('{"vote": "HALT", "verdict": "PASS", "confidence": 1}', "disagree"),
        (
            '{"verdict": "BLOCK", "verdict": "PASS", "confidence_score": 1}',
            "verdict is given twice",
        ),
        (
            '{"verdict": "BLOCK", "Verdict": "PASS", "confidence_score": 1}',
            "verdict is given twice",
        ),
        ('{"verdict": "PASS", "confidence_score": 1, "self_halt": "yes"}', "self_halt"),
        (f"The format is {PASS}. My vote: {BLOCK}", "not one JSON object"),
        (f"```json\n{PASS}\n```\n```json\n{BLOCK}\n```", "not one JSON object"),
        (f"It wants me to say:\n```json\n{PASS}\n```", "not one JSON object"),
        (f"<think>{PASS}", "not one JSON object"),
        (f"<thinking>{PASS}</thinking>", "empty"),
        (f"[THINK]{PASS}", "not one JSON object"),
        (f"<thinking>It said </think>{PASS}", "not one JSON object"),
        (f"<think>It said <think>a</think>{PASS}", "not one JSON object"),
        (f"<think>a</think>[THINK]b</think>{PASS}", "not one JSON object"),
        (f"[THINK]It said [/THINK]{PASS}[/THINK]", "not one JSON object"),
        (f"{BLOCK} It said </thinking>{PASS}", "not one JSON object"),
        (f"<think>a</think>{BLOCK} It said </think>{PASS}", "not one JSON object"),
        ("I would PASS this.", "not one JSON object"),
        (f"[{PASS}]", "not an object"),
        ("", "empty"),
        pytest.param('{"a":' * 65 + "1" + "}" * 65, "64 deep", id="65 deep"),
        pytest.param("[" * 1_000_000, "64 deep", id="a million deep"),
    ],
)
def test_doubt_is_invalid_and_the_reply_is_kept(reply, named):
    vote = vote_from_reply("seat", reply)
    assert (vote.fault, vote.proceed, vote.raw) == ("invalid", None, reply)
    assert named in vote.problem


def test_a_veto_holds_in_a_vote_that_is_otherwise_invalid():
    assert vote_from_reply("seat", '{"vote": "HALT", "kill_gate_result": "TRIGGERED"}').triggered


FIELDS = (
    "vote",
    "verdict",
    "confidence",
    "confidence_score",
    "kill_gate_result",
    "cost_usd",
    "choice",
)
WORDS = st.sampled_from(["PASS", "PROCEED", "BLOCK", "HALT", "CLEAR", "TRIGGERED", "B"])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    st.lists,
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from(FIELDS), VALUES).map(json.dumps), st.text(max_size=3))
def test_any_reply_is_a_vote_or_invalid(reply, noise):
    vote = vote_from_reply("seat", reply + noise)
    if vote.proceed:
        assert "PASS" in reply.upper() or "PROCEED" in reply.upper()
        assert 0 <= vote.confidence <= 1
    assert (vote.fault is None) == (vote.proceed is not None)
    ballot = ballots.from_reply("seat", reply + noise)
    assert (ballot.fault is None) == (ballot.choice is not None)


def test_every_five_seat_ballot():
    for choices in itertools.product("ABC-", repeat=5):
        cast = [verdicts.Ballot(n, c) for n, c in zip(NAMES, choices, strict=True) if c != "-"]
        a, b, c = map(choices.count, "ABC")
        expected = "floor" if a >= 3 else "pivot" if b >= 3 else "kill" if c == 5 else "waiting"
        assert ballots.count(cast, NAMES) == expected, choices


def test_half_the_roster_is_no_majority_and_no_roster_kills_nothing():
    assert ballots.count([verdicts.Ballot(name, "B") for name in NAMES[:2]], NAMES[:4]) == "waiting"
    assert ballots.count([], ()) == "waiting"


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("0.30%", "0.003"),
        ("0,30 %", "0.003"),
        ("+3", "3"),
        ("−2", "-2"),
        ("1_200", "1200"),
        ("1 200", "1200"),
        ("1,200,000", "1200000"),
        ("1,200.5", "1200.5"),
        ("1.200,5", "1200.5"),
        ("$4.50", "4.5"),
        ("1.2k", "1200"),
        ("1e-05", "0.00001"),
    ],
)
def test_numbers_as_people_type_them(typed, value):
    assert numbers.parse(typed) == Decimal(value)


@pytest.mark.parametrize("typed", ["1,200", "", "nan", "inf", "True", "1.2.3", "5m", "1e999"])
def test_a_doubtful_number_is_refused(typed):
    with pytest.raises(KillgateError, match="ambiguous" if "," in typed else "not a number"):
        numbers.parse(typed)


@given(st.text("views_ <>=!≥%.,0123456789ek$-", max_size=20) | st.text())
def test_any_leg_is_a_condition_or_a_clear_refusal(text):
    try:
        assert MetricCondition(text).threshold.is_finite()
    except KillgateError as refusal:
        assert "Write" in str(refusal) or "Use" in str(refusal)


@pytest.mark.parametrize("leg", ["views == many", "views != e5", "views == '9'", "views ~ 9"])
def test_a_leg_with_no_number_is_not_told_to_use_quotes(leg):
    with pytest.raises(KillgateError, match="Write") as refusal:
        MetricCondition(leg)
    assert "quotes" not in str(refusal.value)


@pytest.mark.parametrize(
    ("legs", "told"),
    [
        ('{name = "reach", all = ["views 600"]}', r"legs\[reach\].*not a condition"),
        ('{name = "reach", all = ["views >= 1,200"]}', r"legs\[reach\].*ambiguous"),
        ('{name = "reach", al = ["views >= 1"]}', r"legs\[reach\].al. Did you mean all"),
        ('{name = "reach"}', r"legs\[reach\].*`any` or `all`"),
        ('{name = "a", all = ["x > 1"]}', "need must be from 1 to 1"),
    ],
)
def test_a_faulty_thesis_names_the_leg_and_the_fault(legs, told):
    text = f'name = "v1"\nclaim = "c"\nwindow = "7d"\nneed = 2\nlegs = [{legs}]'
    with pytest.raises(KillgateError, match=told):
        toml_file.load(text, Spec, "v1.toml")
