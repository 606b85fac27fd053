"""The operator's say over one job."""

import subprocess
from pathlib import Path

import pytest

from killgate.engine.service.operator import Caller, Operator
from killgate.lever import switch
from killgate.lever.flags import Hold

from support.jobs import is_frozen, is_gone, names
from support.shell import PROGRAM
from support.waiting import wait_until


def steps(kg):
    return [(record["data"]["step"], record["data"]["name"]) for record in kg.records("job")]


def test_a_job_that_is_let_finish_runs_on_until_the_next_pause(kg, jobs):
    (_, chosen), (_, other) = jobs.start("chosen"), jobs.start("other")
    kg("pause")
    kg("job", "finish", "chosen", operator=True, code=0)
    assert "the operator lets it run" in " ".join(kg("status").stdout.split())
    assert not is_frozen(chosen) and is_frozen(other)
    assert names(kg.json("pause")["frozen"]) == ["chosen", "other"]
    assert steps(kg) == [("finish", "chosen")]


def test_a_job_is_ended_by_name_or_pid_and_listed_as_ended(kg, jobs):
    (wrapper, first), (_, second) = jobs.start("twin"), jobs.start("twin")
    assert str(first.pid) in kg("job", "end", "twin", operator=True, code=2).stderr
    kg("job", "end", first.pid, operator=True, code=0)
    wrapper.wait()
    assert is_gone(first) and not is_gone(second) and steps(kg) == [("end", "twin")]
    [routine] = kg.json("routines")["routines"]
    assert routine["recent"][-1]["result"] == "ended" and routine["failures"] == 0


def test_a_forced_run_goes_ahead_on_the_record_and_a_new_pause_freezes_it(kg, jobs):
    kg("pause")
    _, process = jobs.start("trial", "--force", operator=True)
    assert steps(kg) == [("force", "trial")]
    assert [job["state"] for job in kg.json("status")["lever"]["jobs"]] == ["still_running"]
    kg("pause")
    assert is_frozen(process)


@pytest.mark.parametrize(
    "words",
    [("run", "x", "--force", "--", "touch", "ran"), ("job", "catch-up"), ("job", "end", "x")],
)
def test_only_the_operator_may(kg, words):
    kg("pause")
    assert "refused" in kg(*words, code=2).stderr and not Path("ran").exists()


def test_a_kill_cannot_be_forced(kg, home):
    switch.pause(home, Hold.new("global", "failed", "kill"))
    assert "killed" in kg("run", "x", "--force", "--", "true", operator=True, code=2).stderr


def skip(kg, *argv, **variables):
    """Start a run as cron would, with next to nothing in its environment."""
    clean = ["env", "-i", "PATH=/usr/bin:/bin", f"KILLGATE_HOME={kg.home}"]
    clean += [f"{name}={value}" for name, value in variables.items()]
    Path("work").mkdir(exist_ok=True)
    done = subprocess.run(
        [*clean, PROGRAM, "run", "digest", "--", *argv],
        cwd="work",
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert done.stdout == b"[paused]\n"


def test_skipped_runs_are_caught_up_once_where_they_would_have_run(kg):
    kg("pause")
    for _ in range(2):
        skip(kg, "sh", "-c", "echo ran >> log")
    assert "still paused" in kg("job", "catch-up", operator=True, code=1).stderr
    assert "Catching up on digest" in kg("resume", "--catch-up", operator=True, code=0).stdout
    assert "No skipped run" in kg("job", "catch-up", operator=True, code=0).stdout
    assert Path("work/log").read_text() == "ran\n" and steps(kg) == [("catch_up", "digest")]


def test_no_secret_is_kept_for_a_catch_up_and_no_run_goes_without_its_variables(kg):
    kg("pause")
    skip(kg, "sh", "-c", "echo $TARGET > log", TARGET="unguessable")
    assert not any(b"unguessable" in p.read_bytes() for p in kg.home.rglob("*") if p.is_file())
    kg("resume", operator=True)
    assert "TARGET" in kg("job", "catch-up", operator=True, code=1).stderr
    kg("job", "catch-up", operator=True, env={"TARGET": "given"}, code=0)
    assert Path("work/log").read_text() == "given\n"


def test_a_resume_leaves_out_of_its_catch_up_what_has_run_since(kg):
    kg("pause")
    skip(kg, "sh", "-c", "echo ran >> log")
    kg("run", "digest", "--force", operator=True, code=0)
    said = kg("resume", "--catch-up", operator=True, code=0)
    assert ("digest is left out" in said.stdout, said.stderr) == (True, "")
    assert Path("work/log").read_text() == "ran\n"


def test_a_command_with_a_secret_is_not_kept(kg):
    kg("pause")
    skip(kg, "true", "--password=correct9horse7battery")
    kg("resume", operator=True)
    assert "held a secret" in kg("job", "catch-up", operator=True, code=1).stderr
    assert not any(b"correct9" in path.read_bytes() for path in kg.home.glob("routines/*"))


def test_the_console_can_start_a_skipped_routine_during_the_pause(kg, home):
    kg("pause")
    skip(kg, "touch", "ran")
    with Operator(home, Caller("key")) as operator:
        operator.start_run(operator.plan_run("digest"))
    wait_until(Path("work/ran").exists)
    assert steps(kg) == [("force", "digest")] and not list(kg.home.glob("routines/*.pass"))


def test_a_routine_in_its_first_run_is_listed_as_running_or_frozen(kg, jobs):
    jobs.start("first")
    assert "running" in kg("routines", "first", code=0).stdout
    kg("pause", "--now")
    assert "frozen" in kg("routines", "first", code=0).stdout


def test_the_log_can_show_only_what_failed(kg):
    kg("run", "sound", "--", "true")
    kg("run", "broken", "--", "false")
    shown = kg("log", "--result", "failed", code=0).stdout
    assert "broken" in shown and "sound" not in shown
