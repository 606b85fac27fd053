"""A home that a release left with unfinished work opens whole, and the work can be finished."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from formats.make_home import APPROVED, DENIED, FILLED_AT, PLAIN, WITH_COMMAND, Operator

ARCHIVES = sorted(Path(__file__).parent.glob("home-*.tar.gz"))


def unpacked(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="tar")
    return Operator(folder, now=FILLED_AT + 3600)


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.split(".")[0])
def old(request, tmp_path):
    return unpacked(request.param, tmp_path)


def query(ledger, sql):
    with closing(sqlite3.connect(f"file:{ledger}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def test_it_opens_whole_and_takes_in_its_spool(old):
    head = old.json("verify")["head"]
    assert {e["id"] for e in old.json("inbox")["escalations"]} == {"e1", "e2", "e5"}
    assert [d["text"] for d in old.json("directive", "list")["directives"]] == ["No refunds"]
    assert old.json("decide", "a refund", code=77)["reasons"][0]["kind"] == "directive"
    runs = [json.loads(line)["data"] for line in old("export", "--kind", "routine").splitlines()]
    assert [(r["name"], r["result"]) for r in runs] == [("nightly", "ran"), ("restock", "skipped")]
    old("verify", "--head", head)


def test_each_approval_releases_its_action_once(old):
    old("approve", "e1")
    old("approve", "e2")
    for action, printed in ((PLAIN, ""), (WITH_COMMAND, "paid\n"), (APPROVED, "shipped\n")):
        assert old(*action).endswith(printed)
        old(*action, code=75)


def test_applying_the_same_policy_voids_no_approval(old):
    assert "with no change" in old("apply")
    assert old(*APPROVED).endswith("shipped\n")


def test_the_denial_still_holds(old):
    assert "dropped" not in old(*DENIED, code=77)


def test_the_pause_holds_until_it_is_lifted(old):
    [pause] = old.json("status")["paused"]
    assert (pause["scope"], pause["reason"]) == ("shop", "stocktaking")
    old("check", "--scope", "shop", code=1)
    old("resume", "--scope", "shop")
    old("check", "--scope", "shop")
    assert old.json("status")["paused"] == []


def test_the_thesis_is_judged_on_its_earlier_metrics(old):
    old.advance(days=1)
    judged = old.json("thesis", "evaluate", "--scope", "blog")
    assert (judged["status"], judged["passed"]) == ("continue", 1)


def test_the_hook_still_asks_and_its_question_can_be_answered(old):
    old.hook("git status", code=0)
    old.hook("git push origin main", code=2)
    old("approve", "e5")
    old.hook("git push origin main", code=0)
    old.hook("git push origin other", code=2)
    waiting = [e["text"] for e in old.json("inbox")["escalations"]]
    assert sum("git push origin other" in text for text in waiting) == 1


def test_format_1_is_migrated_by_a_write_alone_and_keeps_every_record(tmp_path):
    old = unpacked(ARCHIVES[0], tmp_path)
    ledger, backup = old.home / "ledger.db", tmp_path / "backup.db"
    before = query(ledger, "SELECT * FROM records")
    for reading in (["verify"], ["log"], ["backup", backup]):
        old(*reading)
    assert query(ledger, "PRAGMA user_version") == [(1,)]
    old("approve", "e1")
    assert query(ledger, "PRAGMA user_version") == [(2,)]
    assert query(ledger, "SELECT * FROM records")[: len(before)] == before
    old("recover", backup)
    old("verify")
    assert query(backup, "PRAGMA user_version") == [(1,)]
