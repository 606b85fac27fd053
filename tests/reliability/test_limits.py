"""Each stated limit, just past it, with little memory and little processor time."""

import json
import resource
from pathlib import Path

import pytest

from support.council import all_yes, external_seats, saved

MB = 1 << 20
DEEP = "[" * 200_000
THESIS = 'name = "v"\nclaim = "c"\nwindow = "1d"\nneed = 1\nlegs = [{}]'


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MB, 256 * MB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize(
    ("command", "content", "told"),
    [
        ("decide x --payload input", "x" * MB, "1 MB"),
        ("decide x --payload /dev/zero", "", "1 MB"),
        ("decide x --votes /dev/zero", "", "1 MB"),
        ("decide x --votes input", DEEP, "64 deep"),
        ("decide x --votes input", json.dumps(all_yes() * 1000), "32 seats"),
        ("health --report input", DEEP, "64 deep"),
        ("health --report /dev/zero", "", "1 MB"),
        ("import input", json.dumps({"cycle": 1, "rationale": "x" * MB}), "1 MB"),
        ("import input", '{"cycle": ' + DEEP, "64 deep"),
        ("thesis open input", "a = " + DEEP[:19_000], "nested"),
        ("thesis open input", "a." * 400_000 + "a = 1", "too long"),
        ("thesis open input", THESIS.format('{name = "a", all = ["x > 1"]},' * 33), "32"),
        ("apply", external_seats(map(str, range(33))), "limit of 32"),
        ("apply", "#" * (MB + 1), "1 MB"),
        ("directive add x --match (((a{999}){999}){999})", "", "repeats too much"),
    ],
    ids=lambda value: value[:24],
)
def test_input_past_a_limit_is_refused_quickly(bare, command, content, told):
    kg = bare.init(external_seats())
    (kg.home / "killgate.toml" if command == "apply" else Path("input")).write_text(content)
    assert told in kg(*command.split(), operator=True, preexec_fn=capped, code=2).stderr


@pytest.mark.parametrize("piece", ["x", "sk-", "://a:", "eyJaaaaaaaa.", "Bearer ", "\\", "é\x1b"])
def test_an_action_just_under_the_limit_is_judged(bare, piece):
    kg = bare.init(external_seats())
    kg("directive", "add", "No refunds", "--match", r"refund\s+all", code=0)
    Path("payload").write_text(piece * ((MB - 10) // len(piece.encode())))
    votes = saved(Path("votes.json"), all_yes())
    kg("decide", "x", "--payload", "payload", "--votes", votes, preexec_fn=capped, code=0)
    kg("replay", "1", preexec_fn=capped, code=0)
