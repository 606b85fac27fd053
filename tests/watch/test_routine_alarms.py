"""One message for a routine's fault, one for its recovery, and none for what is no fault."""

import json
import time
from datetime import datetime
from pathlib import Path

import pytest

from killgate.cli import parsing
from killgate.lever import coverage, runs, switch
from killgate.lever.coverage import AuditedSource, Schedule, ScheduledRoutine
from killgate.lever.flags import Hold

from support.waiting import wait_until
from support.watching import INBOX, NO_DISCOVERY, SLOW, Watched, sent
from support.world import Clock

HOURLY = '[routines.job]\nevery = "1h"\n'
HALF_HOUR = 1800
QUIET = NO_DISCOVERY + INBOX + "[sre.dead_man]\nenabled = false\n"


@pytest.fixture
def watch(make_world):
    def watch(config="", start=None):
        clock = Clock(datetime.fromisoformat(start).timestamp()) if start else None
        return Watched(make_world(SLOW.replace('"1d"', '"300d"') + QUIET + config, clock=clock))

    return watch


def note(watched, result="ran", **more):
    runs.note(watched.world.home, "job", None, result, at=watched.world.clock(), **more)


def schedule(watched, *schedules):
    routines = (ScheduledRoutine("job", "crontab:1", schedules),) if schedules else ()
    source = AuditedSource(watched.world.clock(), named=False, rows=[], routines=routines)
    coverage.note_audit(watched.world.home, {"crontab:/scratch": source})


def messages(watched):
    return [message["text"].partition(":")[0] for message in watched.sent()]


def test_five_failures_send_one_message_with_no_watch_and_a_recovery_another(kg):
    kg.apply(QUIET)
    for _ in range(5):
        kg("run", "job", "--", "false", code=1)
    assert "Routine job failed: exit 1" in kg("health", code=1).stdout
    for _ in range(2):
        kg("run", "job", "--", "true")
    kg("health", code=0)
    wait_until(lambda: len(sent(kg.home)) > 1)
    assert [message["topic"] for message in sent(kg.home)] == ["alarm", "recovered"]


def test_a_run_past_its_timeout_sends_one_message_and_is_left_running(kg):
    kg.apply(QUIET + '[routines.job]\ntimeout = "100ms"\n')
    wrapper = kg.start("run", "job", "--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done")
    assert "past its timeout" in wait_until(lambda: sent(kg.home))[0]["text"]
    kg("health", code=1)
    Path("go").touch()
    assert wrapper.wait() == 0
    wait_until(lambda: len(sent(kg.home)) > 1)
    assert [message["topic"] for message in sent(kg.home)] == ["alarm", "recovered"]


@pytest.mark.parametrize(
    ("line", "is_missed"),
    [
        ("JOB", True),
        ("cd /srv && sleep 5 && JOB", True),
        ("test -e /a && true; JOB", True),
        ("test -e /a || exit 1; JOB", True),
        ("killgate check && JOB", True),
        ("test -e /a && JOB", False),
        (r"[ $(date +\%d) -le 7 ] && cd /srv && JOB", False),
        ("date | grep -q Mon || JOB", False),
        ("[ -e /a ] || exit 0; JOB", False),
        ("if /srv/is-workday; then JOB; fi", False),
        ("case $(date) in Mon*) JOB;; esac", False),
    ],
)
def test_a_job_behind_a_test_is_not_missed_when_the_test_says_no(watch, line, is_missed):
    watched = watch()
    home = watched.world.home
    job = f"killgate --home {home.path} run job -- true"
    Path("crontab").write_text(f"0 * * * * {line.replace('JOB', job)}\n")
    parsing.dispatch(["audit", "--home", str(home.path), "--crontab", "crontab"])
    [routine] = coverage.scheduled(home)
    schedule(watched, *routine.schedules)
    watched.run(hours=2, step=HALF_HOUR)
    assert messages(watched) == (["Routine job missed its schedule"] if is_missed else [])


def test_a_routine_that_stops_being_started_sends_one_message_and_one_on_its_return(watch):
    watched = watch(HOURLY)
    for _ in range(3):
        note(watched)
        watched.run(hours=1, step=HALF_HOUR)
    assert messages(watched) == []
    watched.run(hours=5, step=HALF_HOUR)
    note(watched)
    watched.run(HALF_HOUR, step=HALF_HOUR)
    assert messages(watched) == ["Routine job missed its schedule", "Routine job has recovered"]
    assert watched.alarms() == []


@pytest.mark.parametrize("kind", ["every", "cron"])
@pytest.mark.parametrize("why", ["sleep", "no watch", "pause"])
def test_downtime_is_no_fault_but_a_miss_after_it_is(watch, why, kind):
    watched = watch(HOURLY if kind == "every" else "")
    watched.tick()
    if kind == "cron":
        schedule(watched, Schedule("cron", "0 * * * *"))
    note(watched)
    watched.tick()
    if why == "pause":
        hold = Hold.new("global", "", when=watched.world.clock())
        switch.pause(watched.world.home, hold)
        watched.run(hours=5, step=HALF_HOUR)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "time", watched.world.clock)
            watched.world.operator.resume("global", choice="thaw")
    elif why == "no watch":
        watched.watch.stop(0)
        watched.world.clock.advance(hours=5)
        watched.restart()
    else:
        watched.world.clock.advance(hours=5)
    watched.tick()
    watched.world.service.check_health()
    assert messages(watched) == []
    watched.run(hours=2, step=HALF_HOUR)
    assert messages(watched) == ["Routine job missed its schedule"]


def test_health_with_no_watch_knows_that_the_machine_slept(kg):
    kg.apply(QUIET + '[routines.job]\nevery = "200ms"\n')
    wait_until(lambda: kg("health").returncode == 1)
    kg.apply(QUIET + '[routines.job]\nevery = "1h"\n')
    kg("job", "forget", "job", operator=True, code=0)
    kg("health", code=0)
    file = kg.home / "watch.clocks.json"
    wall, *rest = json.loads(file.read_text())
    file.write_text(json.dumps([wall - 7200, *rest]))
    kg("health", code=0)
    start, end = json.loads(file.read_text())[-1][-1]
    assert end - start >= 7200


@pytest.mark.parametrize(
    "started",
    [
        ["2037-03-28T02:30+01:00", "2037-03-29T03:00+02:00", "2037-03-30T02:30+02:00"],
        ["2037-10-24T02:30+02:00", "2037-10-25T02:30+02:00", "2037-10-26T02:30+01:00"],
    ],
)
def test_a_change_of_the_clocks_is_no_miss(watch, started):
    watched = watch(start=started[0])
    watched.tick()
    schedule(watched, Schedule("cron", "30 2 * * *", zone="Europe/Oslo"))
    for at in started:
        watched.run(datetime.fromisoformat(at).timestamp() - watched.world.clock(), step=HALF_HOUR)
        note(watched)
    assert messages(watched) == []
    watched.run(hours=25, step=HALF_HOUR)
    assert messages(watched) == ["Routine job missed its schedule"]


def test_a_cron_that_ignores_the_lines_zone_is_no_miss(watch, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    watched = watch(start="2030-01-01T02:00+00:00")
    watched.tick()
    schedule(watched, Schedule("cron", "0 2 * * *", zone="Asia/Tokyo"))
    note(watched)
    watched.run(hours=24, step=HALF_HOUR)
    assert messages(watched) == []
    watched.run(hours=1, step=HALF_HOUR)
    assert messages(watched) == ["Routine job missed its schedule"]


@pytest.mark.parametrize(
    ("unit", "service", "is_conditional"),
    [("ConditionACPower=true", "", True), ("", "ExecCondition=/bin/ready", True), ("", "", False)],
)
def test_a_units_condition_makes_its_schedule_conditional(watch, unit, service, is_conditional):
    home = watch().world.home
    start = f"ExecStart=/usr/bin/killgate --home {home.path} run job -- true"
    Path("units").mkdir()
    Path("units/job.timer").write_text("[Timer]\nOnCalendar=hourly\n")
    Path("units/job.service").write_text(f"[Unit]\n{unit}\n[Service]\n{service}\n{start}\n")
    parsing.dispatch(["audit", "--home", str(home.path), "--systemd", "units"])
    [routine] = coverage.scheduled(home)
    assert [one.is_conditional for one in routine.schedules] == [is_conditional]


def test_a_pause_is_recorded_ahead_of_a_backlog_of_runs_and_no_run_is_lost(watch, monkeypatch):
    monkeypatch.setattr("killgate.engine.workspace.intake._MOST_AT_ONCE", 10)
    watched = watch()
    world = watched.world
    for _ in range(35):
        note(watched)
    switch.pause(world.home, Hold.new("global", "stop"))
    with world.workspace.write():
        pass
    assert (len(world.records("pause")), len(world.records("routine"))) == (1, 10)
    for _ in range(3):
        with world.workspace.write():
            pass
    assert (runs.waiting(world.home), len(world.records("routine"))) == ([], 35)


def test_a_line_that_left_the_crontab_is_missed_until_the_operator_forgets_it(watch):
    watched = watch()
    watched.tick()
    schedule(watched, Schedule("cron", "0 * * * *"))
    watched.run(HALF_HOUR, step=HALF_HOUR)
    schedule(watched)
    watched.run(hours=2, step=HALF_HOUR)
    watched.world.operator.forget_routine("job")
    watched.run(hours=3, step=HALF_HOUR)
    assert messages(watched) == ["Routine job missed its schedule"] and watched.alarms() == []


@pytest.mark.parametrize("cause", ["terminal", "signal"])
def test_a_failure_at_a_terminal_or_a_stopped_service_sends_nothing(watch, cause):
    watched = watch()
    note(watched, "failed", code=-15, cause=cause)
    watched.tick()
    assert messages(watched) == []


def test_a_pause_by_a_script_sends_one_message_and_reminders_while_it_lasts(watch):
    watched = watch()
    for _ in range(3):
        hold = Hold.new("global", "disk full", when=watched.world.clock())
        switch.pause(watched.world.home, hold, by_script=True)
        watched.run(HALF_HOUR, step=HALF_HOUR)
    assert messages(watched) == ["A script has set a pause"]
    watched.run(hours=24, step=HALF_HOUR)
    reminders = messages(watched)[1:]
    assert reminders and all("a pause still stands" in text for text in reminders)
    watched.world.operator.resume("global")
    watched.run(hours=24, step=HALF_HOUR)
    assert len(messages(watched)) == 1 + len(reminders)


def test_the_command_announces_a_scripts_pause_with_no_watch(kg):
    kg.apply(QUIET)
    kg("pause", "disk full")
    [message] = wait_until(lambda: sent(kg.home))
    assert "disk full" in message["text"] and "killgate resume" in message["text"]
