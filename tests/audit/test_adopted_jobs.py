"""Life with adopted cron jobs: their failures, a trial during a pause, a drill and an undo."""

import json
from pathlib import Path

import pytest

from support.schedules import findings, run_job, script, statuses, table, write
from support.watching import NO_DISCOVERY

FAILING = "#!/bin/sh\necho disk full >&2\nexit 3\n"


@pytest.fixture(autouse=True)
def no_discovery(kg):
    kg.apply(NO_DISCOVERY)


def adopt(kg, lines, *names):
    return kg.json("adopt", "--write", *names, "--crontab", lines, operator=True)


def run_all(kg, lines):
    return [run_job(finding.job)[0] for finding in findings(kg, "crontab", lines)]


@pytest.mark.parametrize(
    "line",
    ["<here>/backup.sh", "<here>/backup.sh >> backup.log 2>&1", "cd <here> && ./backup.sh >&2"],
)
def test_an_adopted_exempt_job_runs_during_a_pause_and_its_failure_is_heard(kg, line):
    script("backup.sh", FAILING)
    lines = table(kg, line)
    [left] = adopt(kg, lines)["left"]
    kg.apply(NO_DISCOVERY + left["exemption"])
    assert "killgate adopt backup" in kg("audit", "--crontab", lines, code=0).stdout
    assert "No audited job starts backup" in kg("routines").stdout
    assert [job["status"] for job in adopt(kg, lines, "backup")["routines"]] == ["exempt"]
    assert not adopt(kg, lines, "backup")["edits"]
    kg("pause", code=0)
    assert run_all(kg, lines)[0].returncode == 3
    shown = kg("routines", "backup").stdout
    assert "FAILED" in shown and "disk full" in shown


def test_an_exempt_job_is_not_wrapped_at_the_cost_of_its_exemption(kg):
    command = json.dumps([str(script("backup.sh", FAILING))])
    kg.apply(f'{NO_DISCOVERY}[routines.backup]\ncommand = {command}\nexempt = "needed"')
    lines = table(kg, "cd / && <here>/backup.sh")
    assert "lose its exemption" in adopt(kg, lines, "backup")["left"][0]["reason"]
    assert statuses(kg, "crontab", lines) == {"backup": "exempt"}


def test_an_exempt_service_is_wrapped_under_the_name_of_its_routine(kg):
    program = script("backup.sh", FAILING)
    kg.apply(f'{NO_DISCOVERY}[routines.keep]\ncommand = ["{program}"]\nexempt = "needed"')
    units = write("units/nightly.service", f"[Service]\nType=oneshot\nExecStart={program}\n").parent
    write("units/nightly.timer", "[Timer]\nOnCalendar=daily\n")
    kg("adopt", "nightly", "--write", "--systemd", units, operator=True, code=0)
    [finding] = findings(kg, "systemd", units)
    assert (finding.assessment.status, finding.assessment.recorded_as) == ("exempt", ("keep",))


@pytest.mark.parametrize("logging", [">/dev/null 2>&1", ">> post.log 2>&1", "2>>~/post.log"])
def test_the_output_of_a_failure_is_kept_though_the_line_redirects_it(kg, logging):
    script("post", FAILING)
    lines = table(kg, f"A=1 <here>/post 'a b' {logging}")
    assert adopt(kg, lines)["routines"][0]["status"] == "guarded"
    assert run_all(kg, lines)[0].stderr == ""
    assert "disk full" in kg("routines", "post").stdout


def test_a_skipped_run_leaves_files_of_data_and_overwritten_logs_alone(kg):
    lines = table(kg, "date >> data.csv", "date > last.log")
    adopt(kg, lines)
    kg("pause", code=0)
    assert [done.stdout for done in run_all(kg, lines)] == ["[paused]\n"] * 2
    assert not (Path.home() / "data.csv").exists() and not (Path.home() / "last.log").exists()


def test_undo_unwraps_a_rescheduled_job_names_a_rewritten_one_and_expects_neither_again(kg):
    lines = table(kg, "moved", "rewritten")
    adopt(kg, lines)
    kg("run", "moved", "--", "false")
    edited = lines.read_text().replace("* * * * *", "45 1 * * *")
    lines.write_text(edited.replace("'rewritten'", "'rewritten -v'"))
    said = kg("adopt", "--undo", operator=True, code=1).stdout
    assert "rewritten is STILL WRAPPED" in said and "moved is" not in said
    assert "\n45 1 * * * moved\n" in lines.read_text()
    schedules = {one["name"]: one["schedule"] for one in kg.json("routines")["routines"]}
    assert schedules == {"moved": "", "rewritten": "45 1 * * *"}


def test_a_drill_is_no_skipped_run(kg):
    reader = script("paused.sh", kg("reader", "sh").stdout)
    script("asks", f"#!/bin/sh\n. {reader}\nexit_if_paused asks\ntouch ran\n")
    lines = table(kg, "<kg> run post -- true >/dev/null", "<here>/asks")
    kg("pause", code=0)
    kg("drill", "--crontab", lines, code=0)
    assert kg.json("resume", operator=True)["skipped"] == {}


def test_an_adopted_job_is_forced_as_its_scheduler_would_start_it(kg):
    lines = table(kg, "echo $TARGET > ran; exit 4")
    lines.write_text("TARGET=cron\n" + lines.read_text())
    [name] = adopt(kg, lines)["edits"][0]["routines"]
    kg("pause", code=0)
    kg("run", name, "--force", code=2)
    assert not (Path.home() / "ran").exists()
    kg("run", name, "--force", operator=True, code=4)
    assert (Path.home() / "ran").read_text() == "cron\n"
    assert "--force -- COMMAND" in kg("run", "other", "--force", operator=True, code=2).stderr


def test_a_mistyped_routine_is_pointed_out(kg):
    kg("audit", "--crontab", table(kg, "<kg> run ddns -- true"), code=0)
    (kg.home / "killgate.toml").write_text(NO_DISCOVERY + '[routines.dnds]\ntimeout = "1m"\n')
    assert "Did you mean ddns?" in kg("apply", operator=True, code=0).stderr
    assert "killgate.toml" in kg("job", "forget", "dnds", operator=True, code=2).stderr
