import gc
import os
import subprocess
import sys
import tracemalloc

import pytest

from killgate.engine.escalations import asking
from killgate.engine.records import theses
from killgate.engine.thesis import lifecycle, observing
from killgate.engine.views.health import watch_view
from killgate.lever import flags, processes

from support.council import all_yes, command_seat, external_seats, table
from support.strategies import THESIS, choosing
from support.watching import INBOX, NO_DISCOVERY, SLOW
from support.world import read_thesis


def test_a_flag_that_vanishes_is_put_back_with_an_alarm(watched):
    w = watched()
    w.world.pause("fleet")
    w.tick()
    (w.home / "PAUSED.fleet").unlink()
    w.watch.tick()
    assert flags.is_set(w.world.home, "fleet")
    assert "killgate resume --scope fleet" in w.sent()[0]["text"]
    w.world.resume("fleet")
    w.tick()
    assert not flags.is_set(w.world.home, "fleet") and not w.alarms()


def test_the_dead_man_switch_warns_a_day_ahead_and_no_pause_disarms_it(watched):
    w = watched(SLOW)
    w.operator_is_here()
    w.world.pause("fleet")
    w.world.clock.advance(days=6, hours=-1)
    w.run(1800, step=1800)
    assert not w.sent()
    w.run(days=1, step=3600)
    assert ["killgate alive" in message["text"] for message in w.sent()] == [True]
    w.run(hours=3, step=1800)
    assert [hold.kind for hold in flags.holds_on(w.world.home, "fleet")] == ["operator", "dead-man"]
    assert len(w.sent()) == 2
    w.operator_is_here()
    w.run(hours=1, step=1800)
    assert len(flags.holds_on(w.world.home, "fleet")) == 2


def test_a_sign_of_life_ends_the_dead_mans_warning(watched):
    w = watched(SLOW)
    w.world.clock.advance(days=6)
    w.run(hours=2, step=1800)
    assert w.alarms()
    w.operator_is_here()
    w.run(days=1, step=3600)
    assert not w.alarms() and not flags.all_holds(w.world.home)


def test_a_dead_man_switch_that_pauses_a_second_scope_says_so(watched):
    w = watched(SLOW + table("sre.dead_man", after="1h"))
    w.run(hours=2, step=1800)
    w.world.apply(SLOW + INBOX + NO_DISCOVERY + table("sre.dead_man", after="1h", scope="global"))
    w.run(hours=2, step=1800)
    assert "Everything is paused" in w.sent()[-1]["text"]
    w.world.resume("fleet")
    w.operator_is_here()
    w.restart()
    w.tick()
    assert ["Everything is paused" in alarm for alarm in w.alarms()] == [True]


def test_a_sign_of_life_from_a_clock_that_ran_ahead_raises_an_alarm(watched):
    w = watched(SLOW + table("sre.dead_man", after="2h"))
    w.world.clock.advance(days=400)
    w.operator_is_here()
    w.world.clock.advance(days=-400)
    w.run(hours=1, step=1800)
    assert ["disarms the dead-man switch" in message["text"] for message in w.sent()] == [True]
    w.operator_is_here()
    w.run(1800, step=1800)
    assert not w.alarms()


def test_an_escalation_is_reminded_of_once_and_then_expires(watched):
    w = watched(SLOW)
    asking.escalate(w.world.workspace, "buy credits?", "main", allowed=86400)
    w.run(hours=25, step=1800)
    assert [message["topic"] for message in w.sent()] == ["escalation", "reminder"]
    assert [record.actor for record in w.world.records("answer")] == ["killgate"]


def test_an_action_whose_process_died_goes_to_a_person_who_is_reminded(watched):
    w = watched(SLOW + table("sre.dead_man", enabled=False) + external_seats())
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as runner:
        w.world.decide(votes=all_yes(), runner=processes.identify(runner.pid))
    w.run(hours=13, step=1800)
    topics = [message["topic"] for message in w.sent() if message["escalation"] == "e1"]
    assert topics == ["escalation", "reminder", "reminder"]


def test_metrics_are_collected_and_the_gate_is_judged(watched, bare, tmp_path):
    w = watched(table("metrics.site", command=["echo", "views=700"], every="10m"))
    (tmp_path / "t.toml").write_text(THESIS.format("v1").replace("7d", "1h"))
    bare.token = w.world.token
    bare("thesis", "open", tmp_path / "t.toml", operator=True, code=0)
    w.run(3900)
    assert len(w.world.records("observation")) == 7
    assert theses.current(w.world.workspace.read(), "main").window.number == 2


def test_metrics_that_cannot_be_collected_sound_one_alarm(watched):
    w = watched(table("metrics.site", command=["false"], every="1m"))
    w.run(300)
    assert ["metrics.site" in message["text"] for message in w.sent()] == [True]


def test_a_duty_that_fails_is_announced_and_takes_no_other_down(watched):
    w = watched(table("sre", audit_every="1m"))
    (w.home / "coverage.json").mkdir()
    w.run(300)
    assert ["failed at the audit" in message["text"] for message in w.sent()] == [True]
    (w.home / "coverage.json").rmdir()
    w.run(60)
    assert not w.alarms()


def test_a_newly_scheduled_job_with_no_guard_raises_one_alarm(watched, tmp_path):
    crontab, old = tmp_path / "crontab", "0 1 * * * /bin/touch /srv/old\n"
    crontab.write_text(old)
    w = watched(table("audit", discover=False, crontab=[str(crontab)]))
    w.run(1000)
    assert not w.alarms()
    crontab.write_text("0 2 * * * /bin/rm /srv/new\n" + old)
    w.run(2000)
    [message] = w.sent()
    assert "1 newly scheduled job: rm" in message["text"]
    crontab.write_text(old)
    w.run(1000)
    assert not w.alarms()


def test_the_heartbeat_is_sent_and_one_that_is_ignored_is_noticed(watched, receiver, monkeypatch):
    monkeypatch.setenv("BEAT", f"{receiver.url}/secret-uuid")
    w = watched(table("sre", heartbeat_url_env="BEAT"))
    w.run(600)
    assert len(receiver.requests) == 3 and not w.alarms()
    receiver.answer = "OK (not found)"
    w.run(300)
    assert "not found" in w.alarms()[0] and "secret-uuid" not in w.alarms()[0]


def test_without_its_ledger_the_watch_says_so_keeps_the_switch_and_recovers(
    watched, receiver, monkeypatch
):
    monkeypatch.setenv("BEAT", receiver.url)
    switch = table("sre.dead_man", after="10m") + table("mirrors", blog=["~/blog-paused"])
    w = watched(table("sre", heartbeat_url_env="BEAT") + switch)
    w.tick()
    w.world.workspace.close()
    os.rename(w.home / "ledger.db", w.home / "aside")
    w.restart()
    w.run(900)
    assert ["is missing" in message["text"] for message in w.sent()] == [True]
    assert len(receiver.requests) == 1 and flags.is_set(w.world.home, "fleet")
    (w.home / "PAUSED.blog").touch()
    w.watch.tick()
    assert os.path.exists(os.path.expanduser("~/blog-paused"))
    assert sum("cannot work" in line for line in w.log) == 1
    assert not (w.home / "ledger.db").exists()
    os.rename(w.home / "aside", w.home / "ledger.db")
    assert "is missing" in watch_view(w.world.workspace.snapshot()).problem
    w.run(60)
    assert watch_view(w.world.workspace.snapshot()).text(0) == "the watch runs"


def test_a_watch_that_has_stopped_passing_is_not_shown_as_running(watched):
    w = watched()
    w.tick()
    w.world.clock.advance(600)
    text = watch_view(w.world.workspace.snapshot()).text(w.world.clock())
    assert text == "the watch is stuck; it last ran 10m ago"


def test_memory_stays_flat(watched):
    w = watched(SLOW + table("sre.dead_man", enabled=False) + NO_DISCOVERY)
    w.run(days=2, step=1800)
    sizes = []
    tracemalloc.start()
    for _ in range(2):
        w.run(days=4, step=1800)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 50_000


def test_a_kill_whose_flag_is_yet_to_be_written_is_one_message(watched, monkeypatch):
    w = watched(command_seat("a", choosing("C")))
    (w.home / "t.toml").write_text(THESIS.format("v1"))
    w.world.open_thesis(read_thesis(w.home / "t.toml"))
    observing.observe(w.world.workspace, "main", [("views", 1)])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(lifecycle, "_file_verdicts", lambda *_: sys.exit("it dies after the commit"))
        lifecycle.advance(w.world.workspace, "main", asked_for=True, early="we know enough")
    w.tick()
    assert flags.is_set(w.world.home, "main")
    assert [message["topic"] for message in w.sent()] == ["kill"]
    (w.home / "PAUSED.main").unlink()
    w.tick()
    assert "killgate resume --scope main --revive" in w.sent()[-1]["text"]
