from pathlib import Path

from killgate.core.home import Home
from killgate.lever import coverage

from support.schedules import table


def results(kg, *words, code):
    return {r["name"]: r["result"] for r in kg.json("drill", *words, code=code)["routines"]}


def test_a_drill_needs_a_pause_and_sets_none(kg):
    lines = table(kg, "<kg> run a -- touch <here>/ran")
    assert "killgate pause" in kg("drill", "--crontab", lines, code=2).stderr
    kg("check", code=0)
    assert not Path("ran").exists()


def test_a_drill_starts_only_what_is_guarded(kg):
    kg.apply(f'[routines.keep]\ncommand = ["touch", "-m", "{Path.cwd()}/ran"]\nexempt = "needed"')
    lines = table(
        kg,
        "<kg> run a -- touch <here>/ran",
        "<kg> run quiet --quiet -- touch <here>/ran",
        "<kg> run keep",
        "touch <here>/ran",
        "<kg> run half -- true; touch <here>/ran",
        "/moved/killgate run lost -- touch <here>/ran",
    )
    kg("pause", code=0)
    assert results(kg, "--crontab", lines, code=1) == {
        "a": "stopped",
        "quiet": "stopped",
        "keep": "exempt",
        "touch": "untested",
        "half": "untested",
        "lost": "failed",
    }
    assert not Path("ran").exists()
    kg("check", code=1)
    assert coverage.read(Home(kg.home)).drill[1:] == (2, 1, 1, 2)


def test_a_job_that_this_pause_does_not_reach_is_not_started(kg):
    kg.apply(f'[mirrors]\nfleet = ["{Path.cwd()}/stop"]')
    lines = table(
        kg,
        "<kg> run in --scope fleet -- touch <here>/ran",
        "<kg> run out -- touch <here>/ran",
        "<kg> run half --scope fleet -- true; <kg> run rest -- touch <here>/ran",
        "[ -e <here>/stop ] || touch <here>/ran",
    )
    (kg.home / "PAUSED.fleet").touch()  # by hand, so the mirror is not there
    found = results(kg, "--crontab", lines, code=1)
    assert found == {"in": "stopped", "out": "untested", "half": "untested", "touch": "untested"}
    assert not Path("ran").exists()


def test_nothing_is_started_under_a_flag_that_a_plain_test_would_miss(kg):
    lines = table(kg, "[ -f <home>/PAUSED ] || touch <here>/ran")
    (kg.home / "PAUSED").mkdir()
    assert results(kg, "--crontab", lines, code=1) == {"touch": "untested"}
    assert not Path("ran").exists()


def test_a_job_that_hangs_is_ended_and_fails(kg):
    lines = table(kg, "sleep 600; <kg> run slow -- true")
    kg("pause", code=0)
    assert results(kg, "--crontab", lines, "--timeout", "0.2", code=1) == {"slow": "failed"}


def test_the_policys_own_routines_are_drilled_too(kg):
    kg.apply('[audit]\ndiscover = false\n[routines.post]\ncommand = ["false"]')
    kg("pause", code=0)
    assert results(kg, code=0) == {"post": "stopped"}
