import hashlib
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.council import all_yes, external_seats, saved


@pytest.fixture
def used(bare):
    kg = bare.init(external_seats())
    saved(Path("votes.json"), all_yes())
    decide(kg, 0)
    return kg


def decide(kg, code=None):
    return kg("decide", "naïve \u2028 text", "--votes", "votes.json", code=code)


def tamper(kg, sql):
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        db.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {sql}")


def test_anyone_can_check_an_export_by_the_recipe(used):
    previous = "0" * 64
    for line in used("export").stdout.split("\n")[:-1]:
        record = json.loads(line)
        names = ("seq", "time", "kind", "scope", "cycle", "key", "actor", "host")
        fields = ["" if record[name] is None else str(record[name]) for name in names]
        text = "\n".join([previous, *fields, line.split(',"data":', 1)[1][:-1]])
        previous = hashlib.sha256(text.encode()).hexdigest()
        assert previous == record["hash"]
    assert used.json("verify", code=0)["head"] == f"8:{previous}"


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE records SET kind = 'x'",
        "DELETE FROM records",
        "REPLACE INTO records SELECT * FROM records",
    ],
)
def test_the_table_refuses_a_rewrite(used, sql):
    db = sqlite3.connect(used.home / "ledger.db")
    with closing(db), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute(sql)


@pytest.mark.parametrize(
    ("sql", "first_bad"),
    [
        ("UPDATE records SET data = replace(data, '0.9', '0.8') WHERE seq = 4", 4),
        ("UPDATE records SET data = CAST(x'ff' AS TEXT) WHERE seq = 4", 4),
        ("UPDATE records SET data = data || char(0) || 'x' WHERE seq = 4", 4),
        ("UPDATE records SET actor = 'someone' WHERE seq = 3", 3),
        ("UPDATE records SET key = '' WHERE seq = 3", 3),
        ("UPDATE records SET key = NULL WHERE seq = 8", 8),
        ("DELETE FROM records WHERE seq = 1", 1),
        ("DELETE FROM records WHERE seq = 5", 5),
        ("DELETE FROM records WHERE seq = 8", 8),
        ("DELETE FROM records", 1),
    ],
)
def test_verify_names_the_first_bad_record_also_after_later_writes(used, sql, first_bad):
    tamper(used, sql)
    assert used.json("verify", code=1)["first_bad"] == first_bad
    decide(used)
    used("pause", code=0)
    assert used.json("verify", code=1)["first_bad"] == first_bad


def test_a_head_noted_elsewhere_shows_a_tail_cut_along_with_its_file(used):
    head = used.json("verify")["head"]
    tamper(used, "DELETE FROM records WHERE seq = 8")
    assert "removed" in decide(used, 2).stderr
    (used.home / "ledger.head").unlink()
    decide(used, 0)
    used("verify", "--head", head, code=1)


def test_thirty_writers_start_together_on_a_new_home(bare):
    inits = [bare.start("init") for _ in range(8)]
    assert sum("kgt_" in process.communicate()[0] for process in inits) == 1
    writers = [bare.start("escalate", f"question {number}") for number in range(30)]
    assert [(writer.wait(), writer.stderr.read()) for writer in writers] == [(0, "")] * 30
    assert len({record["key"] for record in bare.records("escalation")}) == 30
    bare("verify", code=0)


def damage(kg, how):
    ledger = kg.home / "ledger.db"
    if how == "newer format":
        return tamper(kg, "PRAGMA user_version = 99")
    content = ledger.read_bytes()
    ledger.unlink()
    if how != "missing":
        ledger.write_bytes(
            {"corrupt": b"junk" * 2000, "empty": b"", "is corrupt": content[:6000]}[how]
        )
    return None


@pytest.mark.parametrize("how", ["missing", "corrupt", "is corrupt", "empty", "newer format"])
def test_a_damaged_ledger_refuses_decisions_but_not_the_lever_and_can_be_recovered(used, how):
    damage(used, how)
    assert how in decide(used, 2).stderr
    used("pause", "just in case", code=0)
    decide(used, 75)
    used("resume", operator=True, code=0)
    used("recover", code=2)
    used("recover", operator=True, code=0)
    decide(used, 75)
    used("resume", operator=True, code=0)
    assert decide(used, 0).stderr == ""
    assert len(used.records("recovery", "pause", "resume")) == 5
    used("verify", code=0)


@pytest.mark.parametrize("ruin", ["junk", "emptied", "junk at its head", "cut short"])
def test_a_ruined_file_is_noticed_though_the_wal_still_holds_what_is_needed(used, ruin):
    for _ in range(8):
        used("escalate", "x" * 50_000, code=0)
    ledger = used.home / "ledger.db"
    with closing(sqlite3.connect(f"file:{ledger}?mode=ro", uri=True)) as console:
        console.execute("SELECT 1 FROM records").fetchall()  # a reader keeps the WAL from going
        for _ in range(3):
            decide(used, 0)
        scripts = {
            "junk": "echo junkjunk > $0",
            "emptied": ": > $0",
            "junk at its head": "echo junkjunk 1<> $0",
            "cut short": "truncate -s 8192 $0",
        }
        subprocess.run(["sh", "-c", scripts[ruin], ledger], check=True)
        assert "recover" in decide(used, 2).stderr
        assert "recover" in used.json("status")["ledger_fault"]


def test_recovery_keeps_what_still_verifies_and_sets_the_rest_aside(used):
    tamper(used, "UPDATE records SET actor = 'x' WHERE seq = 6")
    mended = used.json("recover", operator=True)
    assert mended["kept"] == 5
    assert (used.home / mended["set_aside"]).exists()


def test_recovery_keeps_the_directives_on_both_sides_of_the_break(used):
    used("directive", "add", "No refunds", code=0)
    broken = used.json("verify")["head"].partition(":")[0]
    used("directive", "add", "No posts", "--match", "post", code=0)
    tamper(used, f"UPDATE records SET actor = 'x' WHERE seq = {broken} + 1")
    used("recover", operator=True, code=0)
    standing = used.json("directive", "list")["directives"]
    assert [(one["text"], one["match"]) for one in standing] == [
        ("No refunds", None),
        ("No posts", "post"),
    ]


def test_a_damaged_index_is_recovered_with_no_record_lost(used):
    with closing(sqlite3.connect(used.home / "ledger.db")) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'by_key'")
        [(size,)] = db.execute("PRAGMA page_size")
    with open(used.home / "ledger.db", "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"junk" * 100)
    assert "corrupt" in decide(used, 2).stderr
    assert used.json("recover", operator=True)["kept"] == 8
    decide(used, 0)


def test_recovery_applies_no_waiting_edit(used):
    (used.home / "killgate.toml").write_text(external_seats(["opus"]))
    damage(used, "missing")
    used("recover", operator=True, code=0)
    assert len(used.records("policy")[-1]["data"]["policy"]["council"]["seats"]) == 5


def test_a_sound_ledger_is_not_set_aside(used):
    assert "nothing to recover" in used("recover", operator=True, code=2).stderr


def test_restoring_a_backup_revives_no_approval(kg):
    pay = ("decide", "pay", "--", "true")
    kg(*pay, code=75)
    kg("approve", "e1", operator=True, code=0)
    kg("backup", "copy.db", code=0)
    assert "exists" in kg("backup", "copy.db", code=2).stderr
    assert "names a folder" in kg("backup", "copies/", code=2).stderr
    kg(*pay, code=0)
    damage(kg, "corrupt")
    kg("recover", "copy.db", operator=True, code=0)
    kg("resume", operator=True, code=0)
    assert kg.json(*pay, code=75)["status"] == "waiting"
    assert [path.name for path in Path().glob("*copy.db*")] == ["copy.db"]


def test_an_old_copy_put_in_the_ledgers_place_is_refused(used):
    used("backup", "copy.db", code=0)
    decide(used, 0)
    shutil.copy("copy.db", used.home / "ledger.db")
    assert "removed or replaced" in decide(used, 2).stderr


def test_a_locked_ledger_is_named_as_such(used):
    with closing(sqlite3.connect(used.home / "ledger.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        assert "locked" in decide(used, 2).stderr
    decide(used, 0)


def test_reading_writes_nothing(used):
    used("escalate", "quick", "--deadline", "1ms", code=0)
    before = used.records()
    for command in ("status", "inbox", "log", "export", "verify"):
        used(command, code=0)
    assert used.records() == before


def test_a_closed_pipe_ends_quietly(used):
    export = used.start("export")
    export.stdout.close()
    assert export.stderr.read() == ""


def test_a_ledger_with_its_tail_cut_is_not_backed_up(kg):
    kg("escalate", "x")
    tamper(kg, "DELETE FROM records WHERE seq > 1")
    assert "removed or replaced" in kg("backup", "copy.db", code=2).stderr


def test_a_time_that_was_ruined_is_named(kg):
    kg("escalate", "x")
    tamper(kg, "UPDATE records SET time = 'x'")
    assert "no valid time" in kg("inbox", code=2).stderr
