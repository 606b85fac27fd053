import json
import os
import plistlib
import shutil
import subprocess
from pathlib import Path

import pytest

from support.schedules import (
    filled,
    findings,
    run_job,
    script,
    stand_in_crontab,
    statuses,
    table,
    write,
)


def adopt(kg, *words, **options):
    return kg("adopt", "--write", *words, operator=True, code=0, **options)


AWKWARD = [
    r"echo $(date +\%Y | wc -c) '100\%' > out",
    "cat > out%first line%second 'line' \\% more",
    """echo "it's" 'a "b"' $HOME ~ \\$x | tr a-z A-Z >> out 2>&1""",
    "cd sub && pwd > ../out; exit 7 # done",
    "A='x y' sh -c 'echo $A $0' > out",
    "<here>/no-shebang a b",
    "/usr/bin/touch out",
    "echo a#b '# c' $# > out # it's a note",
    "<kg> run x -- echo a > out && echo b >> out",
    r"<kg> run x -- echo 'a\nb' > out",
]


@pytest.mark.parametrize("line", AWKWARD)
def test_an_adopted_line_does_exactly_what_it_did_and_nothing_while_paused(kg, line):
    user = Path.home()
    (user / "sub").mkdir()
    script("no-shebang", 'echo "$@" > out\n')
    lines = table(kg, line)

    def effects():
        [done] = run_job(findings(kg, "crontab", lines)[0].job)
        made = (user / "out").read_text() if (user / "out").exists() else None
        (user / "out").unlink(missing_ok=True)
        return done.returncode, done.stdout, made

    before = effects()
    assert before[2] is not None
    adopt(kg, "--crontab", lines)
    assert effects() == before
    adopted = lines.read_text()
    assert adopted.count(" run ") == 1
    adopt(kg, "--crontab", lines)
    assert lines.read_text() == adopted
    kg("audit", "--crontab", lines, code=0)
    kg("pause", code=0)
    assert effects() == (0, "[paused]\n", None)


def test_a_guard_that_is_widened_takes_the_options_asked_for(kg):
    lines = table(kg, "<kg> run x -- a; b", "<kg> run y --scope other -- a; b")
    adopt(kg, "--crontab", lines, "--scope", "fleet", "--quiet")
    kg("pause", "--scope", "fleet", code=0)
    for finding in findings(kg, "crontab", lines):
        [done] = run_job(finding.job)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_trailing_comment_stays_outside_the_quotes(kg):
    lines = write("table", "@daily a | b  # weekly?\n")
    adopt(kg, "--crontab", lines)
    assert lines.read_text().endswith(" -c 'a | b'  # weekly?\n")


def test_undo_restores_every_byte_and_the_mode(kg):
    original = b"\xef\xbb\xbf# caf\xe9\r\n\r\n 0  1 * * *\ta 'b' \r\n@daily c%d\n\n@hourly e"
    lines = write("real", "", 0o640)
    lines.write_bytes(original)
    Path("link").symlink_to(lines)
    assert "+@hourly " in kg("adopt", "--crontab", "link", code=0).stdout
    assert lines.read_bytes() == original
    done = kg.json("adopt", "--write", "--crontab", "link", operator=True)
    assert {routine["status"] for routine in done["routines"]} == {"guarded"}
    assert Path(done["edits"][0]["backup"]).read_bytes() == original
    kg("adopt", "--undo", operator=True, code=0)
    assert (lines.read_bytes(), lines.stat().st_mode & 0o777) == (original, 0o640)
    assert Path("link").is_symlink()
    assert "no adoption" in kg("adopt", "--undo", operator=True, code=2).stderr


def test_undo_says_that_an_earlier_adoption_is_left(kg):
    lines = write("table", "@daily a\n")
    adopt(kg, "--crontab", lines)
    lines.write_text("@daily b\n" + lines.read_text())
    adopt(kg, "--crontab", lines)
    assert "1 earlier adoption" in kg("adopt", "--undo", operator=True, code=0).stdout
    assert "earlier adoption" not in kg("adopt", "--undo", operator=True, code=0).stdout


def test_undo_keeps_what_was_edited_since(kg):
    lines = write("table", "@daily a\n")
    adopt(kg, "--crontab", lines)
    lines.write_text("@daily new\n" + lines.read_text())
    kg("adopt", "--undo", operator=True, code=0)
    assert lines.read_text() == "@daily new\n@daily a\n"


def test_only_the_operator_writes_or_undoes(kg):
    lines = write("table", "@daily a\n")
    for command in ("--write", "--undo"):
        assert "refused" in kg("adopt", command, "--crontab", lines, code=2).stderr
    assert lines.read_text() == "@daily a\n"


def test_the_installed_crontab_is_found_and_changed_through_the_crontab_program(kg):
    kept, env = stand_in_crontab("@daily post\n")
    adopt(kg, "post", env=env)
    assert f"run post --home {kg.home} --" in kept.read_text()
    kg("adopt", "--undo", operator=True, env=env, code=0)
    assert kept.read_text() == "@daily post\n"


SPARED = {
    "restic": "@daily root restic -r /srv/repo snapshots",
    "certbot": "@daily root certbot renew",
    "post": "@daily somebody-else post",
}


@pytest.mark.parametrize("name", SPARED)
def test_backups_renewals_and_others_jobs_are_left_alone_unless_named(kg, name):
    lines = write("table", SPARED[name] + "\n")
    [left] = kg.json("adopt", "--write", "--cron-d", lines, operator=True)["left"]
    assert left["name"] == name
    assert lines.read_text() == SPARED[name] + "\n"
    kg.apply(left["exemption"])
    assert statuses(kg, "cron-d", lines) == {name: "exempt"}
    kg.apply("")
    adopt(kg, name, "--cron-d", lines)
    assert statuses(kg, "cron-d", lines) == {name: "guarded"}


def test_an_audit_ends_with_what_adopt_would_really_do(kg):
    def closing(*commands):
        return kg("audit", "--crontab", table(kg, *commands)).stdout.splitlines()[-1]

    assert closing("post") == "`killgate adopt` shows the edits that would guard 1 job."
    assert closing("restic backup") == "`killgate adopt` leaves 1 job alone, and says why."
    assert closing("post", "restic backup", "<kg> watch | mail me") == (
        "`killgate adopt` shows edits for 1 job, and why it leaves 2 alone."
    )
    assert "adopt" not in closing("<kg> run x -- post")


@pytest.mark.parametrize(("start_up", "status"), [("A=1", "guarded"), ("post", "unguarded")])
def test_a_job_is_adopted_only_if_its_bash_env_does_not_act(kg, start_up, status):
    before = f"SHELL=/bin/bash\nBASH_ENV={write('start-up', start_up)}\n* * * * * post\n"
    lines = write("table", before)
    adopt(kg, "--crontab", lines)
    assert list(statuses(kg, "crontab", lines).values()) == [status]
    assert (lines.read_text() == before) == (status == "unguarded")


def test_what_a_wrapper_would_break_is_never_adopted(kg):
    kg.apply('[routines.keep]\ncommand = ["k"]\nexempt = "needed"')
    lines = table(
        kg,
        "<kg> watch",
        "<kg> watch | mail me",
        "<kg> run keep && post",
        "<kg> run x --home /srv/other -- a",
        "long " + "x" * 950,
    )
    before = lines.read_text()
    assert len(kg.json("adopt", "--write", "--crontab", lines, operator=True)["left"]) == 4
    assert lines.read_text() == before


def test_a_job_never_takes_the_name_of_a_configured_routine(kg):
    kg.apply('[routines.post]\non_pause = "finish"')
    assert list(statuses(kg, "crontab", table(kg, "post", "post"))) == ["post-2", "post-3"]


def test_a_read_only_file_gets_a_patch_that_applies(kg):
    lines = write("table", "@daily a\n# note\n@daily b | c\n", 0o444)
    [edit] = kg.json("adopt", "--write", "--crontab", lines, operator=True)["edits"]
    assert (edit["by_hand"], edit["written"]) == (True, False)
    subprocess.run(["patch", "-f", lines], input=edit["diff"], text=True, check=True)
    kg("audit", "--crontab", lines, code=0)


UNIT = """\
[Service]
Type=oneshot
Environment=WORD=b
ExecStartPre=-/bin/false
ExecStart=/bin/echo "a  %n" ${WORD} 5%% ; /bin/sh -c 'echo $$0'
ExecStopPost=/bin/echo end
"""


def test_a_service_is_guarded_by_a_drop_in_that_systemd_accepts(bare, tmp_path):
    bare.home = tmp_path / "a 100% $home"
    kg = bare.init()
    unit = write("units/x.service", UNIT)
    write("units/x.service.d/zzz.conf", "[Service]\nExecStartPost=/bin/echo post\n")

    def effects():
        done = run_job(findings(kg, "systemd", "units")[0].job)
        return [(step.returncode, step.stdout) for step in done]

    before = effects()
    assert "daemon-reload" in adopt(kg, "--systemd", "units").stdout
    assert statuses(kg, "systemd", "units") == {"x": "guarded"}
    assert (effects(), unit.read_text()) == (before, UNIT)
    if shutil.which("systemd-analyze"):
        for target in ("sysinit", "basic", "shutdown"):  # the machine's units are out of its sight
            write(f"units/{target}.target", "[Unit]\nDefaultDependencies=no\n")
        said = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert (said.returncode, "x.service" in said.stderr) == (0, False), said.stderr
    kg("pause", code=0)
    assert set(effects()) == {(0, "[paused]\n")}
    kg("adopt", "--undo", operator=True, code=0)
    assert os.listdir("units/x.service.d") == ["zzz.conf"]


def test_a_service_that_restarts_does_not_give_up_during_a_pause(kg):
    write("units/x.service", "[Service]\nRestart=always\nExecStart=/a\n")
    write("units/forks.service", "[Service]\nType=forking\nExecStart=/a\n")
    write("units/boxed.service", "[Service]\nProtectHome=yes\nExecStart=/a\n")
    write("units/watched.service", "[Service]\nWatchdogSec=30\nExecStart=/a\n")
    write("units/y.service", "[Service]\nType=notify\nRestart=on-failure\nExecStart=/a\n")
    done = kg.json("adopt", "--write", "--systemd", "units", operator=True)
    assert [left["name"] for left in done["left"]] == ["boxed", "forks", "watched"]
    assert "StartLimitIntervalSec=0" in done["edits"][1]["diff"]
    drop_in = Path(done["edits"][0]["file"])
    assert "RestartSec=10\n[Unit]\nStartLimitIntervalSec=0" in drop_in.read_text()
    drop_in.write_text(drop_in.read_text() + "# mine\n")
    assert "was edited" in kg("adopt", "--undo", operator=True, code=2).stderr


@pytest.mark.parametrize(
    "service",
    [
        "ExecStart=<kg> check --home <home>\nExecStartPost=/a",
        "ExecStart=<kg> run x --home <home> -- /a\nStandardOutput=truncate:/srv/report",
        "Environment=H=<home>\nUnsetEnvironment=H\nExecStart=/bin/sh -c '[ -e $H/PAUSED ] || a'",
    ],
)
def test_what_systemd_does_in_spite_of_a_guard_is_a_gap_that_adopt_closes(kg, service):
    write("units/x.service", filled(kg, f"[Service]\n{service}\n"))
    assert statuses(kg, "systemd", "units") != {"x": "guarded"}
    adopt(kg, "--systemd", "units")
    assert statuses(kg, "systemd", "units") == {"x": "guarded"}


def test_launchd_gets_a_patch_that_applies(kg):
    plist = write("agents/a.plist", plistlib.dumps({"ProgramArguments": ["/a", "b"]}).decode())
    [edit] = kg.json("adopt", "--write", "--launchd", "agents", operator=True)["edits"]
    assert statuses(kg, "launchd", "agents") == {"a": "unguarded"}
    subprocess.run(["patch", "-f", plist], input=edit["diff"], text=True, check=True)
    assert statuses(kg, "launchd", "agents") == {"a": "guarded"}


def test_pm2_gets_settings_that_guard_it_and_outlast_a_pause(kg):
    app = {"name": "a", "script": "a.js", "args": "-v"}
    apps = write("e.json", json.dumps({"apps": [app]}))
    [edit] = kg.json("adopt", "--pm2", apps)["edits"]
    fields = json.loads("{" + edit["diff"].partition("\n")[2].rstrip(",\n") + "}")
    assert fields["restart_delay"] > 1000
    assert fields["args"][-3:] == ["node", filled(kg, "<here>/a.js"), "-v"]
    write(apps, json.dumps({"apps": [app | fields]}))
    assert statuses(kg, "pm2", apps) == {"a": "guarded"}


def test_a_job_that_checks_for_itself_is_wrapped_when_it_is_named(kg):
    script("job", filled(kg, "#!/bin/sh\n<kg> check || exit 0\npost\n"))
    lines = table(kg, "<here>/job")
    assert "killgate adopt NAME" in " ".join(kg("audit", "--crontab", lines, code=0).stdout.split())
    for names, wrappers in (([], 0), (["job"], 1), (["job"], 1)):
        adopt(kg, *names, "--crontab", lines)
        assert lines.read_text().count(" run job ") == wrappers


@pytest.mark.parametrize(
    ("line", "is_adopted"),
    [
        ("echo $(date +%Y) > out", False),
        ('echo "50% done" > out', False),
        ("date +%Y > out", False),
        ("f=out.x; echo a > ${f%.x}", False),
        ("cp <here>/a%b out", True),
        (r"echo $(date +\%Y) > out", True),
    ],
)
def test_a_line_with_a_percent_sign_does_the_same_under_busybox_or_is_left(kg, line, is_adopted):
    write("a%b", "copied")
    lines, out = table(kg, line), Path.home() / "out"

    def as_busybox_runs_it():
        whole_line = lines.read_text().splitlines()[-1].split(None, 5)[-1]
        subprocess.run(["sh", "-c", whole_line], cwd=Path.home(), check=True)
        made = out.read_text()
        out.unlink()
        return made

    before = as_busybox_runs_it()
    done = kg.json("adopt", "--write", "--crontab", lines, operator=True)
    assert as_busybox_runs_it() == before
    assert (done["routines"][0]["status"] == "guarded", not done["left"]) == (is_adopted,) * 2


def test_what_busybox_would_run_after_a_percent_sign_must_be_guarded_too(kg):
    assert statuses(kg, "crontab", table(kg, "<kg> run x -- date +%F; post")) == {"x": "partial"}


@pytest.mark.parametrize(
    ("file", "edited", "last_word"),
    [
        ("x.service", "ExecStartPre=/pre\nExecStart=/new", "/new"),
        ("x.service", "ExecStartPre=/pre\nExecStart=/old more", "more"),
        ("x.service", "ExecStart=/old", "/old"),
        ("x.service.d/override.conf", "ExecStart=\nExecStart=/new", "/new"),
    ],
)
def test_a_command_edited_after_adopt_is_a_gap_until_it_is_adopted_again(
    kg, file, edited, last_word
):
    write("units/x.service", "[Service]\nExecStartPre=/pre\nExecStart=/old\n")
    adopt(kg, "--systemd", "units", "--scope", "fleet")
    write(f"units/{file}", f"[Service]\n{edited}\n")
    [routine] = kg.json("audit", "--systemd", "units", code=1)["routines"]
    assert "still runs the old command" in routine["why"]
    adopt(kg, "--systemd", "units")
    [finding] = findings(kg, "systemd", "units")
    assert (finding.assessment.status, finding.assessment.scope) == ("guarded", "fleet")
    assert finding.job.steps[-1].argv[-1] == last_word


@pytest.mark.parametrize("limit", ["'200M'", "200 * 1024 * 1024"])
def test_a_pm2_app_with_a_memory_limit_is_left_alone(kg, limit):
    apps = write("e.config.js", f"module.exports = {{script: 'a.js', max_memory_restart: {limit}}}")
    done = kg.json("adopt", "a", "--pm2", apps)
    assert not done["edits"]
    assert "max_memory_restart" in done["left"][0]["reason"]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("Restart=on-failure", 75),
        ("Restart=on-abnormal", 75),
        ("Restart=on-failure\nSuccessExitStatus=TEMPFAIL", 76),
        ("Restart=always", 0),
        ("Restart=no", 0),
    ],
)
def test_a_service_skipped_by_a_pause_exits_so_that_it_is_restarted(kg, settings, code):
    write("units/x.service", f"[Service]\n{settings}\nExecStart=/a\n")
    adopt(kg, "--systemd", "units")
    kg("pause", code=0)
    job = findings(kg, "systemd", "units")[0].job
    assert run_job(job)[0].returncode == code
    assert job.settings.get("RestartForceExitStatus", "0") == str(code)
    kg("drill", "--systemd", "units", code=0)
