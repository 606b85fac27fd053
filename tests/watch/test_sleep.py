"""The machine sleeps, or the process is stopped, in the middle of something."""

import time

import pytest

from killgate.engine import programs
from killgate.engine.records import theses
from killgate.engine.thesis import observing

from support.council import command_seat, table
from support.strategies import THESIS, choosing
from support.watching import INBOX, NO_DISCOVERY, fix, willing_seats
from support.world import read_thesis

LOOP = willing_seats(["a"]) + fix("loop", "loop_lag")


@pytest.mark.parametrize("then", ["an apply", "a short sleep"])
def test_the_loops_time_to_come_back_after_a_sleep_outlasts(watched, then):
    w = watched(LOOP)
    w.world.decide()
    w.tick()
    w.world.clock.advance(hours=9)
    w.run(120)
    if then == "an apply":
        w.world.apply(LOOP + INBOX + NO_DISCOVERY + table("budget", usd_per_day=5))
    else:
        w.world.clock.advance(100)
    w.run(1500)
    assert w.runs() == 0
    w.run(600)
    assert w.runs() == 1


def test_what_needs_the_network_waits_for_it_after_a_sleep(watched, receiver, monkeypatch):
    monkeypatch.setenv("BEAT", receiver.url)
    online = "test ! -e offline || exit 1; "
    w = watched(
        command_seat("a", online + choosing("B"))
        + table("sre", heartbeat_url_env="BEAT")
        + table("metrics.site", command=["sh", "-c", online + "echo clicks=1"])
        + table("publish", command=["sh", "-c", online + "cat > published"])
    )
    (w.home / "t.toml").write_text(THESIS.format("v1").replace("7d", "2m"))
    w.world.open_thesis(read_thesis(w.home / "t.toml"))
    w.run(100, step=50)
    observing.observe(w.world.workspace, "main", [("views", 1)])
    (w.home / "offline").touch()
    receiver.status = 503
    w.world.clock.advance(hours=9)
    w.run(30, step=15)
    (w.home / "offline").unlink()
    receiver.status = 200
    w.run(60, step=15)
    assert theses.current(w.world.workspace.read(), "main").stage == "pivoted"
    assert [message["topic"] for message in w.sent()] == ["verdict"]
    assert (w.home / "published").exists() and len(receiver.accepted) == 2


def test_a_program_is_not_blamed_for_the_time_that_killgate_stood_still(make_world, monkeypatch):
    home, real = make_world().home, time.monotonic
    stood_still = (home.path / "begun").exists
    monkeypatch.setattr(time, "monotonic", lambda: real() + 3600 * stood_still())
    ran = programs.run(home, ["sh", "-c", "touch begun; sleep 0.3; echo taken"], timeout=60)
    assert (ran.stdout, ran.problem) == ("taken\n", "")
