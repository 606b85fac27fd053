"""The corners of each scheduler's files."""

import json
import os
import plistlib
import shutil
import subprocess
from pathlib import Path

import pytest

from killgate.audit import survey
from killgate.audit.model import USER, JobSource
from killgate.core.errors import KillgateError
from killgate.core.home import Home

from support.schedules import filled, findings, script, statuses, write
from support.shell import Shell


@pytest.fixture(scope="module")
def kg(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("sources") / "home").init()


CRONTAB = """\
  # a comment
SHELL = "/bin/bash"
*/35 0-5,7 * JAN,feb Mon-Fri\tone --out=x
@midnight two 'a%b' \\%c%d
-1~9 * * * 7 -n three \\% \\x
@300 four
"""


@pytest.mark.parametrize(
    "saved",
    [CRONTAB, CRONTAB.replace("\n", "\r\n"), "\ufeff" + CRONTAB, CRONTAB.rstrip()],
    ids=["clean", "crlf", "bom", "no last newline"],
)
def test_a_crontab_is_read_as_cron_reads_it(kg, saved):
    jobs = [finding.job for finding in findings(kg, "crontab", write("table", saved))]
    assert [job.command for job in jobs] == ["one --out=x", "two 'a", "three % \\x", "four"]
    assert [job.place.line for job in jobs] == [3, 4, 5, 6]
    assert jobs[1].stdin == "b' %c\nd"
    assert jobs[0].steps[0].argv[0] == "/bin/bash"


def test_lines_that_end_in_cr_alone_are_refused_and_not_taken_for_one_comment(kg):
    with pytest.raises(KillgateError, match="CR alone"):
        findings(kg, "crontab", write("table", CRONTAB.replace("\n", "\r")))


def test_a_variable_holds_only_for_later_lines(kg):
    lines = "KILLGATE_HOME=/x\n@daily killgate run a\nKILLGATE_HOME=<home>\n@daily killgate run b\n"
    found = statuses(kg, "crontab", write("table", filled(kg, lines)))
    assert found == {"a": "wrong_flag", "b": "guarded"}


def test_a_torn_line_is_a_gap_and_hides_no_other_job(kg):
    found = statuses(kg, "crontab", write("table", "* * * * post now\n@daily sync\n"))
    assert found == {"line-1": "unknown", "sync": "unguarded"}


def test_a_system_folder_has_a_user_column_and_files_that_cron_skips(kg):
    for name in ("job", ".job", "job~", "job.rpmsave", "#job"):
        write(f"cron.d/{name}", "0 0 * * * www-data post it\n@daily root -n sync\n")
    jobs = [finding.job for finding in findings(kg, "cron-d", "cron.d")]
    assert [(job.user, job.command) for job in jobs] == [("www-data", "post it"), ("root", "sync")]


CHECK = "<kg> check --home <home>"
RUN = "<kg> run x --home <home> --"
FLAG = "[Unit]\nConditionPathExists="
SERVICES = [
    ("guarded", f"ExecCondition={CHECK}\nExecStart=/a"),
    ("guarded", f"ExecStartPre={CHECK}\nExecStart=/a"),
    ("guarded", f"ExecStart=/a\nExecStart=\nExecStart=-{RUN} \\\n# note\n  /a | /b"),
    ("guarded", 'Environment=A=1 "KILLGATE_HOME=<home>"\nExecStart=<kg> run x -- /a'),
    ("guarded", f"ExecStart=/a\n{FLAG}!<home>/PAUSED"),
    ("guarded", f"Restart=always\nExecStart={RUN} /a\nExecStop=/stop"),
    ("unguarded", f"ExecStartPre=-{CHECK}\nExecStart=/a"),
    ("unguarded", f"ExecCondition={CHECK}\nSuccessExitStatus=75 1\nExecStart=/a"),
    ("unguarded", f"ExecStart=/a\n{FLAG}|!<home>/PAUSED"),
    ("unguarded", f"ExecStart=/a\n{FLAG}!~/.killgate/PAUSED"),
    ("unguarded", f"ExecStart=/a\n{FLAG}<home>/PAUSED"),
    ("unguarded", f"ExecStart=/a\n{FLAG}!<home>/PAUSED\nConditionHost="),
    ("unguarded", f"; ExecCondition={CHECK}\nExecStart=/a"),
    ("partial", f"ExecCondition={CHECK}\nExecStart=/a\nExecStopPost=/b"),
    ("partial", f"Type=oneshot\nExecStart={RUN} /a ; /b"),
    ("partial", f"Type=oneshot\nExecStart={RUN} /a\nExecStart=/b"),
    ("partial", f"ExecStartPre=/b\nExecStart={RUN} /a"),
    ("partial", f"ExecCondition={RUN} /bin/true\nExecStart=/a"),
    ("partial", f"Restart=always\nExecCondition={CHECK}\nExecStart=/a"),
    ("partial", f"Restart=on-failure\nExecCondition={CHECK}\nExecStart=/a"),
    ("wrong_flag", f"ExecStart=/a\n{FLAG}!<home>/PAUSED.fleet"),
    ("partial", f"ExecCondition={CHECK}\nExecStart=/a\n[Install]\nWantedBy=default.target"),
    ("partial", f"Type=notify\nExecCondition={CHECK}\nExecStart=/a"),
    ("wrong_flag", f"ExecStart=/a\n{FLAG}!%h/PAUSED"),
    ("unknown", "ExecStart=/a 'open"),
    ("unknown", "Type=oneshot"),
    ("exempt", "Restart=always\nExecStart=<kg> watch --home <home>"),
]


@pytest.mark.parametrize(("expected", "service"), SERVICES)
def test_a_service(kg, expected, service):
    write("units/x.service", filled(kg, f"[Service]\n{service}\n"))
    assert statuses(kg, "systemd", "units") == {"x": expected}


def test_timers_templates_masks_and_drop_ins(kg):
    write("units/a-b@.service", "[Service]\nEnvironment='V=1 2'\nExecStart=@/a zero %i $V ${V} 5%%")
    write("units/a-b@.timer", filled(kg, f"{FLAG}!<home>/PAUSED\n[Timer]\nOnCalendar=daily"))
    write("units/other.timer", "[Timer]\nUnit=missing.service\nOnBootSec=1")
    write("units/empty.service", "")
    Path("units/masked.service").symlink_to(os.devnull)
    Path("units/timers.target.wants").mkdir()
    Path("units/timers.target.wants/a-b@one.timer").symlink_to("../a-b@.timer")
    assert statuses(kg, "systemd", "units") == {"a-b@one": "unguarded", "other.timer": "unknown"}
    job = findings(kg, "systemd", "units")[-1].job
    assert job.steps[0].argv == ("/a", "one", "1", "2", "1 2", "5%")
    assert job.schedule == "OnCalendar=daily"

    write("units/service.d/10.conf", filled(kg, f"[Service]\nExecCondition={CHECK}"))
    assert statuses(kg, "systemd", "units")["a-b@one"] == "guarded"
    write("units/a-.service.d/20.conf", "[Service]\nExecCondition=")
    assert statuses(kg, "systemd", "units")["a-b@one"] == "unguarded"
    write("units/a-b@.service.d/20.conf", "")  # the same name, and closer to the unit
    assert statuses(kg, "systemd", "units")["a-b@one"] == "guarded"


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_launchd(kg, form):
    guard = filled(kg, f"{RUN} /a").split()
    checks = script("checks", filled(kg, f"#!/bin/sh\n{CHECK} || exit 0\npost\n"))
    plists = {
        "wrapped": {"ProgramArguments": guard, "StartCalendarInterval": [{"Hour": 1}]},
        "program": {"Program": "/a", "ProgramArguments": guard, "Disabled": True},
        "state": {"Program": "/a", "KeepAlive": {"PathState": {f"{kg.home}/PAUSED": False}}},
        "resident": {"Program": str(checks), "KeepAlive": True},
        "odd": {"ProgramArguments": [1]},
    }
    write("agents/torn.plist", "<?xml version='1.0'?><plist><dict>")
    for name, plist in plists.items():
        Path(f"agents/{name}.plist").write_bytes(plistlib.dumps(plist, fmt=form))
    assert statuses(kg, "launchd", "agents") == {
        "wrapped": "guarded",
        "program": "unguarded",
        "state": "unguarded",
        "resident": "partial",
        "odd": "unknown",
        "torn": "unknown",
    }


def test_a_pm2_dump_lists_each_app_once_even_if_stopped(kg):
    app = {"name": "a", "pm_exec_path": "/srv/a.js", "exec_interpreter": "node", "args": ["x"]}
    stopped = app | {"status": "stopped", "cron_restart": "0 * * * *", "stop_exit_codes": ["0"]}
    [finding] = findings(kg, "pm2", write("dump.pm2", json.dumps([stopped, stopped], indent=1)))
    job = finding.job
    assert (job.command, job.schedule, job.restarts) == ("node /srv/a.js x", "0 * * * *", False)


ECOSYSTEMS = {
    "e.json": "// note\n{apps: [{name: 'a', script: 'a.py', cwd: '/srv', args: '-v \"b c\"',},]}",
    "e.config.js": "module.exports = {apps: [{script: `/srv/a.py`, args: ['-v', 'b c']}]};",
    "E.YAML": "- {script: /srv/a.py, args: [-v, b c]}\n",
    "e.yml": "apps:\n- script: /srv/a.py\n  args: [-v, b c]\n",
}


@pytest.mark.parametrize("name", ECOSYSTEMS)
def test_an_ecosystem_file_is_read_and_never_run(kg, name):
    [finding] = findings(kg, "pm2", write(name, ECOSYSTEMS[name]))
    assert (finding.name, finding.job.command) == ("a", "python3 /srv/a.py -v 'b c'")


def test_a_computed_app_is_unknown(kg):
    apps = "module.exports = {apps: [{name: 'a', script: pick()}, ...more, {script: 'x && y'}]}"
    found = [
        finding.assessment.status for finding in findings(kg, "pm2", write("e.config.js", apps))
    ]
    assert found == ["unknown", "unknown", "unguarded"]


@pytest.mark.parametrize("kind", ["crontab", "cron-d", "systemd", "launchd", "pm2"])
def test_a_named_source_that_is_missing_or_not_text_is_refused(kg, kind):
    Path("wide").write_text("@daily a\n", encoding="utf-16")
    os.mkfifo("pipe")
    for name in ("missing", "wide", "pipe"):
        with pytest.raises(KillgateError, match=name):
            findings(kg, kind, name)


@pytest.mark.parametrize(
    ("kind", "started", "expected"),
    [
        ("crontab", "@reboot", "partial"),
        ("crontab", "@daily", "guarded"),
        ("launchd", {"KeepAlive": {"SuccessfulExit": False}}, "partial"),
        ("launchd", {"KeepAlive": {"Crashed": True}}, "partial"),
        ("launchd", {"KeepAlive": {"PathState": {"/x": True}}}, "partial"),
        ("launchd", {"RunAtLoad": True}, "partial"),
        ("launchd", {"RunAtLoad": True, "StartInterval": 60, "KeepAlive": False}, "guarded"),
        ("pm2", {"autorestart": False}, "partial"),
        ("pm2", {"stop_exit_codes": [0]}, "partial"),
        ("pm2", {"autorestart": False, "cron_restart": "0 * * * *"}, "guarded"),
    ],
)
def test_a_daemon_that_checks_once_is_partial(kg, kind, started, expected):
    job = str(script("checks", filled(kg, f"#!/bin/sh\n{CHECK} || exit 0\npost\n")))
    if kind == "crontab":
        text = f"{started} {job}\n"
    elif kind == "launchd":
        text = plistlib.dumps({"Program": job, **started}).decode()
    else:
        text = json.dumps({"script": job, **started})
    assert list(statuses(kg, kind, write("jobs", text)).values()) == [expected]


@pytest.mark.parametrize(
    ("before", "cwd"),
    [
        ("", "__dirname + '/app'"),
        ("", "`${__dirname}/app`"),
        ("", "require('path').resolve(__dirname, 'app')"),
        ("const path = require('node:path')\nconst cwd = path.join(__dirname, 'app')", "cwd"),
        ("import { join } from 'path';", "join(import.meta.dirname, 'app')"),
    ],
)
def test_an_ecosystem_file_may_work_out_its_own_folder(kg, before, cwd):
    apps = f"[{{script: 'a.js', cwd: {cwd}}}, {{script: 'b.js', cwd: __dirname}}]"
    found = findings(
        kg, "pm2", write("e.config.js", f"{before}\nmodule.exports = {{apps: {apps}}}")
    )
    assert [finding.job.steps[0].argv[1] for finding in found] == [
        filled(kg, "<here>/app/a.js"),
        filled(kg, "<here>/b.js"),
    ]


@pytest.mark.parametrize(
    "text", ['{"script": "a" "args": "b"}', '{"script": "a}', '[{"script": 1]']
)
def test_broken_json_is_refused_with_its_line(kg, text):
    with pytest.raises(KillgateError, match=r"e\.json:2: this is neither"):
        findings(kg, "pm2", write("e.json", f"\n{text}"))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="there is no systemd-analyze")
def test_user_units_are_found_in_each_folder_that_systemd_searches(kg, tmp_path, monkeypatch):
    monkeypatch.delenv("SYSTEMD_UNIT_PATH", raising=False)
    for name in ("CONFIG_HOME", "CONFIG_DIRS", "DATA_HOME", "DATA_DIRS", "RUNTIME_DIR"):
        monkeypatch.setenv(f"XDG_{name}", str(tmp_path / name))
    listed = subprocess.check_output(["systemd-analyze", "--user", "unit-paths"], text=True)
    folders = [folder for folder in listed.splitlines() if folder.startswith(str(tmp_path))]
    assert len(folders) > 8
    for number, folder in enumerate(folders):
        write(f"{folder}/job{number}.service", "[Service]\nExecStart=/a\n")
    found = survey.examine(Home(kg.home), [JobSource("systemd", USER)])
    assert set(folders) <= {os.path.dirname(finding.job.place.file) for finding in found}
