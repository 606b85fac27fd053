"""What forbade something before the damage still does after `recover`."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.council import all_but, all_yes, ballots, external_seats, no, saved, table, yes
from support.shell import Shell
from support.strategies import THESIS

PAGE = 2048
WIRE = ("decide", "wire the money", "--votes", "yes.json", "--", "sh", "-c", "echo ran >> wired")
DIES = "echo ran >> paid; test -e survive || kill -9 $(cat pid)"
PAY = ("decide", "pay", "--votes", "yes.json", "--", "sh", "-c", f"read _ < go; {DIES}")


def save_votes():
    saved(Path("yes.json"), all_yes())
    saved(Path("no.json"), all_but(no("opus", kill_gate_result="TRIGGERED")))


def deny_the_wire(kg):
    name = kg.json(*(word.replace("yes.json", "no.json") for word in WIRE))["escalation"]
    kg("deny", name, operator=True, code=0)


def die_while_paying(kg):

    os.mkfifo("go")
    caller = kg.start(*PAY)
    Path("pid").write_text(str(caller.pid))
    Path("go").write_text("\n")
    caller.wait()
    Path("go").unlink()


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A home with one of everything that forbids, and a backup from before any of it."""
    folder = tmp_path_factory.mktemp("history")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HOME", str(folder))
        kg = Shell(folder / "home").init(external_seats() + table("audit", discover=False))
        save_votes()
        kg("decide", "early work", "--votes", "yes.json", code=0)
        kg("backup", "old.db", code=0)
        saved(Path("costly.json"), all_but(yes("opus", cost_usd=1.25)))
        kg("decide", "costly " + "x" * 9000, "--votes", "costly.json", code=0)
        kg("directive", "add", "No refunds", "--match", "refund", code=0)
        deny_the_wire(kg)
        for scope, choices in (("growth", "ABC--"), ("ads", "CCCCC")):
            Path("t.toml").write_text(THESIS.format(scope))
            kg("thesis", "open", "t.toml", "--scope", scope, operator=True, code=0)
            kg("observe", "views=1", "--scope", scope, code=0)
            votes = saved(Path("ballots.json"), ballots(choices))
            kg("thesis", "evaluate", "--early", "enough", "--scope", scope, "--votes", votes)
        kg("pause", "--scope", "ops", "migration", code=0)
        kg("escalate", "answered already", code=0)
        kg("approve", "e3", operator=True, code=0)
        die_while_paying(kg)
        kg.end_processes()
    return kg


@pytest.fixture
def kg(history, bare):
    shutil.copytree(history.home, bare.home, ignore=shutil.ignore_patterns("*-shm"))
    shutil.copy(history.home.parent / "old.db", "old.db")
    bare.token = history.token
    save_votes()
    Path("survive").touch()
    Path("go").write_text("\n")
    return bare


def checkpoint(kg):
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def rot(kg, find):
    """Change one byte of the ledger's file, at the place that `find` picks in its content."""
    checkpoint(kg)
    content = bytearray((kg.home / "ledger.db").read_bytes())
    content[find(content)] ^= 0x41
    (kg.home / "ledger.db").write_bytes(content)


def rot_text(kg, text, skip=0):
    """Change one byte of the first record that holds `text`."""
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        db.execute("PRAGMA secure_delete = ON")  # or a stale copy may be found in free space
        db.execute("VACUUM")
    rot(kg, lambda content: content.index(text) + skip)


def root_page(kg, name):
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name])
    return (page - 1) * PAGE


def assert_all_still_forbids(kg):
    kg("verify", code=0)
    assert "denied it in e1" in kg(*WIRE, code=77).stderr
    assert "outcome of its last run is unknown" in kg(*PAY, code=75).stderr
    assert not Path("wired").exists() and not Path("paid").exists()
    assert "No refunds" in kg("decide", "refund it", "--votes", "yes.json", code=77).stdout
    held = {
        scope: kg.json("decide", "post", "--scope", scope, "--votes", "yes.json")
        for scope in ("growth", "ads", "ops")
    }
    assert (held["growth"]["status"], held["growth"]["escalation"]) == ("waiting", "e2")
    assert "killed" in held["ads"]["note"] and "migration" in held["ops"]["note"]
    totals = [r["data"]["tally"] for r in kg.records("ruling") if r["scope"] == "main"][-1]
    assert (totals["spent"], totals["cycles"]) == (1.25, 7)
    assert [r["key"] for r in kg.records("escalation")][-1] == "escalation:e4"


@pytest.mark.parametrize(
    "text",
    [b'"min_confidence"', b"early work", b"x" * 1500, b"answered already"],
    ids=["first record", "early record", "overflow page", "late record"],
)
def test_what_forbids_survives_a_rotten_record_and_everything_is_left_paused(kg, text):
    rot_text(kg, text, skip=3)
    assert "recover" in kg("doctor", code=1).stdout
    assert "may be lost" in kg("recover", operator=True, code=0).stdout
    kg("check", code=1)
    assert "may be lost" in kg("doctor", code=1).stdout
    kg("resume", operator=True, code=0)
    assert "may be lost" in kg("doctor", code=0).stdout
    assert_all_still_forbids(kg)


@pytest.mark.parametrize("place", ["header", "schema", "records", "by_key", "by_cycle"])
def test_damage_outside_the_records_loses_nothing_and_pauses_nothing(kg, place):
    before = kg.records()
    offset = {"header": 3, "schema": 100}.get(place) or root_page(kg, place)
    rot(kg, lambda content: offset)
    kg("doctor", code=1)
    mended = kg.json("recover", operator=True, code=0)
    assert (mended["kept"], mended["lost"]) == (len(before), [])
    assert_all_still_forbids(kg)


def test_records_that_are_only_in_the_write_ahead_log_are_read(kg):
    assert (kg.home / "ledger.db-wal").stat().st_size  # the last writer was killed
    with open(kg.home / "ledger.db", "r+b") as file:
        file.write(b"junk")
    assert kg.json("recover", operator=True, code=0)["lost"] == []
    assert_all_still_forbids(kg)


def test_a_cut_tail_is_named_and_what_came_before_it_survives(kg):
    checkpoint(kg)
    size = (kg.home / "ledger.db").stat().st_size
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        last = db.execute("SELECT max(seq) FROM records").fetchone()[0]
    kg("directive", "add", "y" * 1900, "--scope", "other", code=0)
    with open(kg.home / "ledger.db", "r+b") as file:
        file.truncate(size)
    mended = kg.json("recover", operator=True, code=0)
    assert mended["kept"] == last and str(last + 1) in mended["lost"][0]
    kg("resume", operator=True, code=0)
    assert_all_still_forbids(kg)


@pytest.mark.parametrize("damaged", [True, False])
def test_an_older_backup_does_not_undo_what_the_old_file_still_forbids(kg, damaged):
    if damaged:
        rot_text(kg, b"early work")
    assert kg.json("recover", "old.db", operator=True, code=0)["lost"] == []
    assert_all_still_forbids(kg)


def test_a_denial_survives_the_loss_of_its_question(kg):
    rot_text(kg, b'{"topic":"review"')
    kg("recover", operator=True, code=0)
    kg("resume", operator=True, code=0)
    assert_all_still_forbids(kg)


@pytest.mark.parametrize("caller", [(), ("--agent", "billing")], ids=["no name", "named agent"])
def test_an_action_that_was_vetoed_past_the_break_still_needs_a_person(kg, caller):
    kg("decide", "drop the table", *caller, "--votes", "no.json", code=77)
    kg("recover", "old.db", operator=True, code=0)
    kg("resume", operator=True)
    assert (
        kg.json("decide", "drop the table", *caller, "--votes", "yes.json")["status"] == "waiting"
    )


def test_a_flag_that_was_deleted_comes_back_and_a_resumed_one_does_not(kg):
    kg("resume", "--scope", "ops", operator=True, code=0)
    (kg.home / "PAUSED.ads").unlink()
    kg("recover", "old.db", operator=True, code=0)
    assert [path.name for path in kg.home.glob("PAUSED*")] == ["PAUSED.ads"]


def test_nothing_past_the_break_releases_what_stood_before_it(kg):
    kg("backup", "newer.db", code=0)
    kg("directive", "remove", "d1", operator=True, code=0)
    kg("approve", "e2", "--choice", "A", operator=True, code=0)
    kg("recover", "newer.db", operator=True, code=0)
    assert_all_still_forbids(kg)


def test_a_carried_thesis_can_still_be_settled(kg):
    kg("recover", "old.db", operator=True, code=0)
    kg("approve", "e2", "--choice", "A", operator=True, code=0)
    kg("decide", "post", "--scope", "growth", "--votes", "yes.json", code=0)


def test_a_backup_made_during_a_pause_brings_holds_and_policy_to_a_new_home(kg, tmp_path):
    odd = table("council", charter='Say "no" — often\n\x7f', min_confidence=0.85)
    odd += table('routines."nightly é"', command=["a b"], exempt="why") + table("hook", ask=["\\s"])
    kg.apply(odd + external_seats() + table("audit", discover=False))
    kg("pause", "bad posts", code=0)
    kg("backup", "copy.db", code=0)
    new = Shell(tmp_path / "new").init()
    new("escalate", "asked in the new home", code=0)
    assert "after the backup" in new("recover", "copy.db", operator=True, code=0).stdout
    assert "bad posts" in [hold["reason"] for hold in new.json("status")["paused"]]
    for name in ("PAUSED", "PAUSED.ops", "PAUSED.ads"):
        assert (new.home / name).exists()
    applied = [json.loads((one.home / "applied.json").read_text()) for one in (kg, new)]
    assert applied[0] == applied[1]
    assert new.json("apply", operator=True, code=0)["changes"] == []
    assert len(list(new.home.glob("killgate.replaced-*.toml"))) == 1
    assert "asked in the new home" in new("inbox").stdout
    new("resume", operator=True, code=0)
    assert "denied it in e1" in new(*WIRE, code=77).stderr
    new(*PAY, code=75)


def test_a_redacted_record_still_verifies_when_the_break_comes_before_its_listing(kg):
    kg("redact", "--matching", "early work", "--reason", "private", operator=True, code=0)
    rot_text(kg, b"answered already")
    assert len(kg.json("recover", operator=True, code=0)["lost"]) == 1
    assert kg.json("verify", code=0)["redactions"]
