"""The schedules that an audit saves, and the times at which they are due."""

import json
import plistlib
from datetime import datetime
from itertools import pairwise

import pytest

from killgate.audit import survey
from killgate.audit.schedules import next_due
from killgate.core.home import Home
from killgate.lever import coverage
from killgate.lever.coverage import Schedule

from support.schedules import filled, write

RUN = "<kg> run x --home <home> -- /a"


def saved(kg, kind, path):
    home = Home(kg.home)
    survey.audit(home, [survey.source_at(kind, str(path))])
    return {routine.name: routine.schedules for routine in coverage.scheduled(home)}


def at(text):
    return datetime.fromisoformat(text).timestamp()


def test_each_named_routine_of_a_crontab_keeps_its_schedule(kg):
    write("job.py", "import killgate\nkillgate.exit_if_paused('reads')\npost()\n")
    lines = """
        KILLGATE_HOME=<home>
        @weekly <kg> run first -- a; <kg> run second -- b
        @reboot <kg> run boot -- a
        @daily not-guarded
        @daily <kg> run foreign --home /srv/other -- a
        CRON_TZ=Asia/Tokyo
        10~20 7 * * mon-fri python3 <here>/job.py
    """
    assert saved(kg, "crontab", write("table", filled(kg, lines))) == {
        "first": (Schedule("cron", "0 0 * * 0"),),
        "second": (Schedule("cron", "0 0 * * 0"),),
        "boot": (),
        "reads": (Schedule("cron", "10 7 * * mon-fri", zone="Asia/Tokyo", slack=600),),
    }


def test_a_timer_keeps_its_calendars_and_intervals(kg):
    write("units/x.service", filled(kg, f"[Service]\nExecStart={RUN}\n"))
    timer = """[Timer]
        OnUnitActiveSec=1s
        OnCalendar=
        OnCalendar=Mon 07:00 Europe/Oslo
        OnCalendar=*-*-01 12:00
        OnUnitInactiveSec=1h 30min
        RandomizedDelaySec=5m
    """
    write("units/x.timer", timer)
    assert saved(kg, "systemd", "units")["x"] == (
        Schedule("calendar", "Mon 07:00", zone="Europe/Oslo", slack=360),
        Schedule("calendar", "*-*-01 12:00", slack=360),
        Schedule("interval", "5400", slack=360, from_end=True),
    )


def test_launchd_keeps_its_calendars_and_interval(kg):
    plist = {
        "ProgramArguments": filled(kg, RUN).split(),
        "StartInterval": 300,
        "StartCalendarInterval": [{"Hour": 7, "Minute": 0, "Weekday": 1}, {"Day": 1}],
    }
    assert saved(kg, "launchd", write("a.plist", plistlib.dumps(plist).decode()))["x"] == (
        Schedule("interval", "300"),
        Schedule("cron", "0 7 * * 1"),
        Schedule("cron", "* * 1 * *"),
    )


def test_pm2_keeps_its_cron_restart(kg):
    program, *words = filled(kg, RUN).split()
    app = {"script": program, "args": words, "cron_restart": "30 0 7 * * *"}
    schedules = saved(kg, "pm2", write("e.json", json.dumps(app)))["x"]
    assert schedules == (Schedule("cron", "30 0 7 * * *"),)


def test_coverage_that_was_saved_without_schedules_still_loads(kg):
    old = {"sources": {"crontab:/t": [1.0, True, [["a", "guarded", "/t:1"]]]}, "drill": None}
    write(kg.home / "coverage.json", json.dumps(old))
    assert coverage.read(Home(kg.home)).guarded == 1
    assert coverage.scheduled(Home(kg.home)) == []


# Oslo's clocks skip from 02:00 to 03:00 on 29 March 2026, and repeat 02:00 on 25 October.
@pytest.mark.parametrize(
    ("kind", "expression", "times"),
    [
        ("cron", "0 7 * * *", "2026-03-28T07:00+01 2026-03-29T07:00+02"),
        ("cron", "30 2 * * *", "2026-03-28T02:30+01 2026-03-29T03:00+02 2026-03-30T02:30+02"),
        ("cron", "30 2 * * *", "2026-10-25T02:30+02 2026-10-26T02:30+01"),
        ("cron", "30 * * * *", "2026-10-25T02:30+02 2026-10-25T02:30+01 2026-10-25T03:30+01"),
        ("cron", "*/30 * * * * *", "2026-01-01T00:00:00+01 2026-01-01T00:00:30+01"),
        ("cron", "0 0 29 2 *", "2024-02-29T00:00+01 2028-02-29T00:00+01"),
        ("calendar", "02:30", "2026-03-28T02:30+01 2026-03-30T02:30+02"),
        ("calendar", "02:30", "2026-10-25T02:30+02 2026-10-26T02:30+01"),
        ("calendar", "weekly", "2026-10-19T00:00+02 2026-10-26T00:00+01"),
    ],
)
def test_due_times_follow_the_wall_clock(kind, expression, times):
    schedules = [Schedule(kind, expression, zone="Europe/Oslo")]
    due = [at(time) for time in times.split()]
    for earlier, later in pairwise(due):
        for now in (earlier, earlier + min(2400, (later - earlier) / 2), later - 1):
            assert next_due(schedules, now) == later


def test_a_schedule_with_no_zone_follows_the_machines(monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    assert next_due([Schedule("cron", "0 7 * * *")], at("2026-07-01T00:00Z")) == at(
        "2026-07-01T07:00-04"
    )


def test_an_interval_counts_from_the_last_run():
    schedules = [Schedule("interval", "600")]
    assert next_due(schedules, 5000) is None
    assert next_due(schedules, 5000, last_run=4000) == 5200


@pytest.mark.parametrize(
    "schedule",
    [
        Schedule("cron", "61 * * * *"),
        Schedule("cron", "0 7 * * *", zone="Nowhere/Land"),
        Schedule("calendar", "sometimes"),
    ],
)
def test_a_schedule_that_cannot_be_read_is_never_due(schedule):
    assert next_due([schedule], 1e9) is None
