"""A real watch, as its own process."""

import plistlib
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from killgate.core.home import Home
from killgate.engine.service import watch_process
from killgate.engine.views.health import watch_view
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import processes

from support.council import command_seat, table
from support.waiting import wait_until
from support.watching import NO_DISCOVERY, fix, lines, willing_seats

QUICK = table("sre", local_every="200ms", repair_gap="1ms") + NO_DISCOVERY
CHROME = table("sre.chrome", pid_file="pid")


def start(kg, **options):
    watch = kg.start("watch", **options)
    wait_until(lambda: (found := watch_process.running(Home(kg.home))) and found.pid == watch.pid)
    return watch


def stop(watch):
    watch.terminate()
    log = watch.communicate()[1]
    assert watch.returncode == 0 and "Traceback" not in log, log
    return log


def how_the_watch_stands(kg):
    with Workspace(Home(kg.home), read_only=True) as workspace:
        return watch_view(workspace.snapshot())


def test_a_killed_process_comes_back_in_order_and_outlives_the_watch(bare):
    daemon = "while echo tick; do echo >> ticks; sleep 0.05; done & echo $! > pid"
    kg = bare.init(willing_seats() + QUICK + CHROME + fix("up", "chrome_pid", daemon, settle="9s"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as first:
        (kg.home / "pid").write_text(str(first.pid))
        watch = start(kg)
        wait_until(lambda: kg.records("health"))
        first.kill()
    wait_until(lambda: kg.records("repair"))
    second = processes.identify(int((kg.home / "pid").read_text()))
    try:
        story = kg.records("health", "fix", "vote", "ruling", "outcome")
        kinds = [record["kind"] for record in story[:10]]
        assert kinds == ["health", "health", "fix", *["vote"] * 5, "ruling", "outcome"]
        pids = [r["data"]["signals"]["chrome_pid"].get("value") for r in (*story[:2], story[-1])]
        assert pids == [first.pid, None, second.pid]
        stop(watch)
        ticks = len(lines(kg.home / "ticks"))
        wait_until(lambda: len(lines(kg.home / "ticks")) > ticks + 2)
    finally:
        second.send(signal.SIGKILL)


def test_an_escalation_arrives_through_apprise_after_an_outage_and_a_restart(bare, receiver):
    kg = bare.init(table("notify", urls_env="URLS") + NO_DISCOVERY)
    (kg.home / "secrets.env").write_text(f"URLS=json://{receiver.address}/hook\n")
    receiver.status = 503
    watch = start(kg)
    kg("escalate", "buy credits?")
    wait_until(lambda: kg.records("delivery"))
    watch.kill()
    watch.wait()
    assert how_the_watch_stands(kg).text(0).startswith("no watch runs; it last ran")
    receiver.status = 200
    start(kg)
    wait_until(lambda: kg.records("shown"))
    [body] = receiver.accepted
    assert "buy credits?" in body["message"] and "killgate approve e1" in body["message"]


def test_slow_work_does_not_keep_it_from_the_flags_and_a_stop_leaves_nothing_behind(bare):
    hang = "echo $$ >> hung; exec sleep 600"
    kg = bare.init(
        table("council", timeout="10m")
        + command_seat("a", hang)
        + QUICK
        + CHROME
        + fix("up", "chrome_pid")
        + table("metrics.m", command=["sh", "-c", hang], timeout="10m")
        + table("notify", command=["sh", "-c", hang], timeout="10m")
    )
    watch = start(kg)
    kg("escalate", "anyone there?")
    wait_until(lambda: len(lines(kg.home / "hung")) == 3)
    (kg.home / "PAUSED").touch()
    wait_until(lambda: kg.records("pause"))
    (kg.home / "PAUSED").unlink()
    wait_until((kg.home / "PAUSED").exists)
    stop(watch)
    wait_until(lambda: not any(processes.identify(int(pid)) for pid in lines(kg.home / "hung")))
    assert not kg.records("vote", "delivery")
    assert [record["data"]["event"] for record in kg.records("watch")] == ["started", "stopped"]


def test_it_outlasts_a_locked_ledger(bare):
    kg = bare.init(QUICK)
    watch, home = start(kg), Home(kg.home)
    with closing(sqlite3.connect(kg.home / "ledger.db", timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        wait_until(lambda: "locked" in status_file.read(home).problem)
    wait_until(lambda: not status_file.read(home).problem)
    assert "working again" in stop(watch)


def test_it_outlasts_a_corrupt_ledger_until_that_is_recovered(bare):
    kg = bare.init(QUICK)
    (kg.home / "ledger.db").write_bytes(b"junk" * 2000)
    watch, home = start(kg), Home(kg.home)
    assert "corrupt" in status_file.read(home).problem
    kg("recover", operator=True, code=0)
    wait_until(lambda: kg.records("health"))
    stop(watch)


def test_one_watch_runs_per_home_and_only_the_operator_stops_it(bare):
    kg = bare.init(NO_DISCOVERY)
    try:
        assert "Watching" in kg("watch", "--detach", code=0).stdout
        assert how_the_watch_stands(kg).state == "running"
        assert "already runs" in kg("watch", code=2).stderr
        assert "already runs" in kg("watch", "--detach", code=0).stdout
        kg("watch", "--stop", code=2)
    finally:
        kg("watch", "--stop", operator=True, code=0)
    assert how_the_watch_stands(kg).state == "stopped"


def test_the_unit_is_installed_under_the_users_home(kg):
    kg("watch", "--install", "--manager", "systemd", code=0)
    [unit] = (Path.home() / ".config/systemd/user").iterdir()
    assert unit.read_text() == kg("watch", "--print", "--manager", "systemd").stdout
    assert f"watch --home {kg.home}\n" in unit.read_text()
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    (unit.parent / "sysinit.target").write_text("[Unit]\nDefaultDependencies=no\n")
    only_scratch = kg.environment(SYSTEMD_UNIT_PATH=str(unit.parent))
    verify = ["systemd-analyze", "verify", unit]
    checked = subprocess.run(verify, env=only_scratch, capture_output=True, text=True)
    assert unit.name not in checked.stderr


def test_the_launchd_agent_names_this_home(kg):
    agent = plistlib.loads(kg("watch", "--print", "--manager", "launchd").stdout.encode())
    assert agent["ProgramArguments"][-3:] == ["watch", "--home", str(kg.home)]
