"""A ledger of each released format must open, whole, in every later release."""

import shutil
from pathlib import Path

import pytest
from formats.make_ledger import ASKED, BROKEN, REST

HEAD = "109:34e237883b28050b3c05a6359b350425ce09c69651db0ccfea6c8c8e5a66bcc4"


@pytest.fixture
def old(kg):
    shutil.copy(Path(__file__).with_name("format-1.db"), kg.home / "ledger.db")
    (kg.home / "ledger.head").write_text(HEAD)
    return kg


def test_format_1_reads_as_it_was_written(old):
    assert old.json("verify", code=0)["head"] == HEAD
    assert '{"' not in old("log", "-n", 999, code=0).stdout  # how a damaged record is shown
    assert [old.json("replay", f"main/{n}")["status"] for n in (1, 2, 3)] == [
        *("halted", "halted", "authorized")
    ]
    assert old.json("replay", "imported/790")["reasons"][0]["kind"] == "triggered"
    assert old.json("stats", "--scope", "main")["median_halt_cost_usd"] == 0.002
    asked = old.json("inbox", "--all")["escalations"]
    assert [e["text"] for e in asked] == ["buy credits?", "write a record"]
    assert asked[1]["status"] == "approved"
    assert [d["text"] for d in old.json("directive", "list")["directives"]] == [
        *("No refunds", "No dashboards")
    ]
    assert old.json("status", code=0)["theses"][0]["stage"] == "pivoted"
    [verdict] = old.json("thesis", "rebuild", "--scope", "blog")["verdict_files"]
    assert "ask first" in Path(verdict).read_text()


def test_format_1_goes_on_under_its_own_policy(old):
    assert old.json("decide", "a refund", code=77)["reasons"][0]["kind"] == "directive"
    assert len(old.json("decide", "post it", code=0)["votes"]) == 5
    old("verify", "--head", HEAD, code=0)


def test_applying_the_same_settings_keeps_the_policy_that_approvals_are_under(old):
    stored = old.records("policy")[-1]["data"]
    (old.home / "killgate.toml").write_text(ASKED + REST + BROKEN)
    assert old.json("apply", operator=True) == {"policy": stored["id"], "changes": [], "voided": []}
