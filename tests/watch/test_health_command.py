"""`killgate health`, through the real program."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from support.council import (
    CASES,
    NAMES,
    all_yes,
    command_seat,
    external_seats,
    no,
    saved,
    says,
    table,
)
from support.watching import NO_DISCOVERY, fix, lines, willing_seats

REPORT = CASES / "health-612.json"
RESTART = fix("session_restart", "council_session") + fix("loop", "loop_lag") + NO_DISCOVERY


def test_a_stale_session_is_repaired_on_the_record_and_the_next_cycle_is_authorised(bare):
    kg = bare.init(willing_seats() + RESTART + "[budget]\nusd_per_day = 20\n")
    answer = kg.json("health", "--report", REPORT, code=1)
    assert {name: (s["state"], s["value"]) for name, s in answer["signals"].items()} == {
        "loop_lag": ("ok", 1342000),
        "council_session": ("breach", "STALE"),
        "hindsight_ping": ("ok", 847),
        "budget_burn": ("ok", 3.1),
        "chrome_pid": ("ok", 4411),
        "fix_logged": ("ok", True),
    }
    story = kg.records("health", "fix", "vote", "ruling", "outcome")
    kinds = [record["kind"] for record in story]
    assert kinds == ["health", "fix", *["vote"] * 5, "ruling", "outcome", "health"]
    fixed = story[1]["data"]
    assert (fixed["type"], fixed["trigger"]) == ("session_restart", "council_session_stale")
    assert fixed["cycle"] == 612 and fixed["timestamp"] == story[1]["time"]
    assert lines(kg.home / "ran") == ["ran"]
    assert kg.json("health", code=0)["signals"]["council_session"]["value"] == "UP"
    assert kg.json("decide", "post it", code=0)["status"] == "authorized"
    assert lines(kg.home / "ran") == ["ran"]


def test_the_command_sees_its_fix_record_and_ruling_already_committed(bare):
    script = f"'{sys.executable}' -m killgate export > seen"
    kg = bare.init(willing_seats(["a"]) + fix("restart", "council_session", script) + NO_DISCOVERY)
    kg("health", "--report", REPORT, code=1)
    kinds = [json.loads(line)["kind"] for line in lines(kg.home / "seen")]
    assert {"fix", "ruling"} <= set(kinds) and "outcome" not in kinds


def test_one_no_stops_the_repair_until_a_person_approves_it(bare):
    kg = bare.init(willing_seats(NAMES[:4]) + command_seat("advocate", says(no())) + RESTART)
    assert kg.json("health", "--report", REPORT)["repairs"][0]["result"] == "halted"
    assert "waits for a person" in kg("health", code=1).stdout
    assert not lines(kg.home / "ran")
    assert len(kg.records("proposal")) == len(kg.records("escalation")) == 1
    kg("approve", "e1", operator=True, code=0)
    assert kg.json("health")["repairs"][0]["result"] == "done"
    assert lines(kg.home / "ran") == ["ran"]


@pytest.mark.parametrize("scope", [(), ("--scope", "main")])
def test_nothing_is_repaired_during_a_pause(bare, scope):
    kg = bare.init(willing_seats() + RESTART)
    kg("pause", *scope, code=0)
    answer = kg.json("health", "--report", REPORT, code=1)
    assert "during a pause" in answer["alarms"][0]
    assert not lines(kg.home / "ran") and not kg.records("fix", "vote")


def test_nothing_is_repaired_when_the_ledger_cannot_be_written(bare):
    kg = bare.init(willing_seats() + RESTART)
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON records WHEN NEW.kind = 'fix' "
            "BEGIN SELECT RAISE(ABORT, 'no room'); END"
        )
    assert "no room" in kg("health", "--report", REPORT, code=2).stderr
    assert not lines(kg.home / "ran") and not kg.records("vote")


def test_external_seats_vote_on_a_repair_through_a_file(bare, tmp_path):
    kg = bare.init(external_seats() + RESTART)
    kg("health", "--report", REPORT, "--votes", saved(tmp_path / "votes", all_yes()), code=1)
    assert lines(kg.home / "ran") == ["ran"]


def test_a_report_that_keeps_coming_is_capped(bare):
    kg = bare.init(willing_seats(["a"]) + RESTART)
    for _ in range(5):
        kg("health", "--report", REPORT, code=1)
    assert len(lines(kg.home / "ran")) == 3 and len(kg.records("escalation")) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "expected one object"),
        ('{"cycle": 1}', "none of the signals"),
        ('{"council_sesion": "STALE"}', "Did you mean council_session?"),
        ('{"council_session": "SO-SO"}', "not UP, DOWN or STALE"),
        ('{"loop_lag": NaN}', "loop_lag: 'nan' is not a number"),
        ('{"loop_lag": -1}', "below zero"),
        ('{"loop_lag": 1, "loop_lag": 2}', "given twice"),
        ('{"chrome_pid": true}', "chrome_pid"),
        ('{"loop_lag": 1, "cycle": "soon"}', "not a whole number"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(bare, tmp_path, content, cause):
    kg = bare.init(NO_DISCOVERY)
    (tmp_path / "report").write_text(content)
    assert cause in kg("health", "--report", tmp_path / "report", code=2).stderr
    assert not kg.records("health")


def test_a_reports_other_keys_are_let_be(bare, tmp_path):
    (tmp_path / "report").write_text('{"loop_lag": 1, "loop_id": "x", "budget_cap": 20}')
    answer = bare.init(NO_DISCOVERY).json("health", "--report", tmp_path / "report", code=0)
    assert answer["signals"]["loop_lag"]["value"] == 1


def test_a_fix_for_a_signal_that_does_not_exist_is_refused(kg):
    (kg.home / "killgate.toml").write_text(fix("restart", "session"))
    assert "council_session" in kg("apply", operator=True, code=2).stderr


def test_what_health_prints_fits_80_columns_and_loses_no_word(bare):
    script = "echo " + "the disk is nearly full " * 6 + "END; exit 1"
    kg = bare.init(table("sre.probes.disk", command=["sh", "-c", script]) + NO_DISCOVERY)
    printed = kg("health", "--report", REPORT, code=1).stdout
    assert max(map(len, printed.splitlines())) <= 80 and printed.count("END") == 2


def test_only_the_operator_is_alive(kg):
    kg("alive", code=2)
    assert not (kg.home / "operator-seen").exists()
    assert kg("alive", operator=True, code=0).stdout == ""
    assert (kg.home / "operator-seen").exists()


def test_health_names_its_signals_in_plain_words(bare):
    printed = bare.init(NO_DISCOVERY)("health", code=0).stdout
    assert all(words in printed for words in ("last cycle", "memory service", "not set up"))
    assert not any(sign in printed for sign in ("_", "[sre", "unset"))
