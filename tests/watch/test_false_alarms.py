"""Alarms that must not sound, and comfort that a wrong clock must not give."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from killgate.engine.records import cycles
from killgate.engine.views.health import watch_view
from killgate.engine.watch import reports, single_pass
from killgate.engine.watch.reports import Thresholds

from support.council import all_yes, external_seats, table

MONTH = 30 * 86400
SERVICE = table("sre.probes.db", command=["test", "-e", "up"])


def complete_a_cycle(w, scope="main"):
    with w.world.workspace.write() as tx:
        cycles.end(tx, scope, cycles.start(tx, scope))


@pytest.mark.parametrize("comes_up", [True, False])
@pytest.mark.parametrize("clean_stop", [True, False])
def test_a_watch_that_was_off_gives_services_time_to_start(watched, comes_up, clean_stop):
    w = watched(SERVICE)
    (w.home / "up").touch()
    complete_a_cycle(w)
    w.tick()
    if clean_stop:
        w.watch.stop(0)
    (w.home / "up").unlink()
    w.world.clock.advance(hours=9)
    w.restart()
    w.run(4)
    assert w.sent() == []
    if comes_up:
        (w.home / "up").touch()
        complete_a_cycle(w)
    w.run(180, step=15)
    assert ["db is in breach" in one["text"] for one in w.sent()] == ([] if comes_up else [True])


@pytest.mark.parametrize(
    ("settings", "marks_cycles", "state"),
    [
        ({}, False, "unset"),
        ({}, True, "breach"),
        ({"loop_lag": "30m"}, False, "breach"),
        ({"loop_lag": "40m"}, False, "breach"),
        ({"loops": ["main"]}, False, "breach"),
        ({"has_loop": False}, True, "unset"),
    ],
)
def test_only_a_loop_is_expected_to_keep_going(watched, settings, marks_cycles, state):
    w = watched(external_seats() + table("sre", **settings))
    if marks_cycles:
        complete_a_cycle(w)
    w.world.decide(votes=all_yes())
    w.run(hours=1)
    assert w.signal("loop_lag").state == state
    assert len(w.sent()) == (1 if state == "breach" else 0)


def test_an_occasional_action_does_not_stand_in_for_a_dead_loop(watched):
    w = watched(external_seats())
    complete_a_cycle(w, "trader")
    w.world.clock.advance(hours=1)
    w.world.decide(votes=all_yes())
    assert w.signal("loop_lag").state == "breach"


def test_a_cycle_that_is_dated_ahead_is_no_sign_of_life(watched):
    w = watched()
    w.world.clock.advance(MONTH)
    complete_a_cycle(w)
    w.world.clock.advance(5 * 86400 - MONTH)
    assert w.signal("loop_lag").state == "breach" and "clock" in w.signal("loop_lag").detail
    complete_a_cycle(w)
    assert w.signal("loop_lag").state == "ok"


def test_an_open_cycle_that_is_dated_ahead_goes_stale(watched):
    w = watched()
    w.world.clock.advance(MONTH)
    with w.world.workspace.write() as tx:
        cycles.start(tx, "main")
    w.world.clock.advance(-MONTH)
    assert w.signal("council_session").value == "STALE"


def test_a_report_that_is_dated_ahead_does_not_outrank_the_probe(watched):
    w = watched(SERVICE)
    w.world.clock.advance(MONTH)
    single_pass.run(
        w.world.workspace, reports.from_report({"db": True}, Thresholds(probes=("db",)))
    )
    w.world.clock.advance(-MONTH)
    assert single_pass.run(w.world.workspace).readings["db"].state == "breach"


def test_a_last_pass_that_is_dated_ahead_is_not_taken_for_a_fresh_one(watched):
    w = watched(SERVICE)
    (w.home / "up").touch()
    w.world.clock.advance(MONTH)
    w.tick()
    w.world.clock.advance(-MONTH)
    assert watch_view(w.world.workspace.snapshot()).state == "stalled"
    assert w.signal("db").old


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("python -W ignore NAME", "ok"),
        ("python3.14 -uX dev -Wignore /srv/NAME --fast", "ok"),
        ("python -u -m pkg.MODULE", "ok"),
        ("node --require ./setup.js --import tsx NAME", "ok"),
        ("node --max-old-space-size=512 NAME", "ok"),
        ("deno run --allow-net NAME", "ok"),
        ("bash -euo pipefail NAME", "ok"),
        ("perl -I lib -Mstrict NAME", "ok"),
        ("uv run --with httpx python -W ignore NAME", "ok"),
        ("ssh far python NAME", "breach"),
        ("ruby -r bundler/setup NAME", "ok"),
        ("python lint.py NAME", "breach"),
        ("python -uc pass NAME", "breach"),
        ("python -m pylint NAME", "breach"),
        ("node -r NAME other.js", "breach"),
        ("bash -lc NAME", "breach"),
        ("vim NAME", "breach"),
    ],
)
def test_a_script_is_found_behind_its_interpreters_options(watched, monkeypatch, line, state):
    module, me = "bot", os.getpid()
    w = watched(table("sre.probes.bot", process=f"{module}.py"))
    title = line.replace("NAME", f"{module}.py").replace("MODULE", module).split()
    # The interpreters need not be installed: this process is shown with their command line.
    monkeypatch.setattr(psutil.Process, "cmdline", lambda one: title if one.pid == me else [])
    assert single_pass.run(w.world.workspace).readings["bot"].state == state


def test_a_real_interpreter_with_options_is_found(watched):
    script = f"bot_{os.getpid()}.py"
    w = watched(table("sre.probes.bot", process=script))
    Path(script).write_text("input()")
    with subprocess.Popen([sys.executable, "-W", "ignore", script], stdin=subprocess.PIPE) as bot:
        found = single_pass.run(w.world.workspace).readings["bot"]
        bot.communicate(b"\n")
    assert found.value == bot.pid


def test_a_pid_file_still_names_its_process_after_the_clock_is_set(watched, monkeypatch):
    w = watched(table("sre.probes.bot", pid_file="bot.pid"))
    (w.home / "bot.pid").write_text(str(os.getpid()))
    w.tick()
    before = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: before(self) + MONTH)
    w.world.clock.advance(hours=1)
    w.tick()
    assert w.signal("bot").state == "ok"
