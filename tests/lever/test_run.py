"""A wrapped job behaves as if it were not."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import killgate
from killgate.engine.records import routines
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import runs, spool

from support.jobs import is_gone
from support.shell import PROGRAM
from support.terminal import Terminal
from support.waiting import wait_until

BACKUP = """
[routines.backup]
command = ["sh", "backup.sh"]
exempt = "a recovery point"
[routines.digest]
command = ["echo", "posted"]
dry_run = ["echo", "would post"]
scope = "social"
"""


def test_streams_and_exit_code_pass_through(kg):
    done = kg("run", "x", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input="in\n", code=7)
    assert (done.stdout, done.stderr) == ("in\n", "oops\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_job_and_the_wrapper_dies_as_it_did(jobs, number):
    wrapper, _ = jobs.start()
    wrapper.send_signal(number)
    assert wrapper.wait() == -number


def test_a_job_may_handle_its_signal(jobs):
    wrapper, _ = jobs.start(
        script="trap 'exit 3' TERM; echo $$ > {pid}; while :; do sleep .05; done"
    )
    wrapper.terminate()
    assert wrapper.wait() == 3


def test_it_has_the_terminal_and_gets_ctrl_c_once(jobs):
    Path("job.py").write_text(
        "import signal\n"
        "got = []\n"
        "signal.signal(signal.SIGINT, lambda *_: (got.append(1), print('caught', flush=True)))\n"
        "input('ready')\n"
        "print('interrupts:', len(got))\n"
    )
    terminal = jobs.in_terminal(PROGRAM, "run", "x", "--", sys.executable, "job.py")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("caught")
    terminal.type("\n")
    terminal.expect("interrupts: 1")


@pytest.mark.parametrize("given", [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_its_environment_differs_only_by_the_marks(kg, given):
    environment = {"PATH": os.environ["PATH"], "KILLGATE_TOKEN": kg.token, "ODD": "a\nb", **given}
    argv = [PROGRAM, "run", "x", "--home", kg.home, "--", "env", "-0"]
    printed = subprocess.check_output(argv, env=environment, text=True)
    seen = dict(pair.split("=", 1) for pair in printed.split("\0") if pair)
    assert set(seen) ^ set(environment) == {"KILLGATE_TOKEN", "KILLGATE_HOME", "KILLGATE_GOVERNED"}
    assert seen.get("LC_CTYPE") == given.get("LC_CTYPE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("job", ["grep -E 'Sig(Ign|Blk)' /proc/self/status", "ls /proc/self/fd"])
def test_signals_and_descriptors_are_inherited_unchanged(kg, job):
    bare, wrapped = (
        subprocess.check_output(
            ["sh", "-c", f"trap '' HUP INT; exec 7</dev/null <&-; exec {prefix} {job}"],
            env=kg.environment(),
        )
        for prefix in ("", f"{PROGRAM} run x --")
    )
    assert wrapped == bare


def test_a_closed_stdout_is_no_fault(kg):
    assert subprocess.call(f"{PROGRAM} run x -- true >&-", shell=True, env=kg.environment()) == 0


def test_commands_are_found_and_refused_as_by_a_shell(kg):
    Path("plain").write_text("echo no first line: $1\n")
    assert "./plain" in kg("run", "x", "--", "./plain", code=126).stderr
    Path("plain").chmod(0o755)
    assert kg("run", "x", "--", "./plain", "a b", code=0).stdout == "no first line: a b\n"
    assert "no-such-program" in kg("run", "x", "--", "no-such-program", code=127).stderr


def test_a_paused_routine_does_not_start(kg):
    kg("pause", "why")
    assert kg("run", "x", "--", "touch", "wrote", code=0).stdout == "[paused]\n"
    assert kg("run", "x", "--quiet", "--", "touch", "wrote", code=0).stdout == ""
    assert kg.json("run", "x", "--", "touch", "wrote")["paused"][0]["reason"] == "why"
    assert not Path("wrote").exists()


def test_a_scope_on_the_command_line_adds_to_the_configured_one(kg):
    kg.apply(BACKUP)
    assert kg("run", "digest", "--scope", "other").stdout == "posted\n"
    for flag in ("PAUSED.social", "PAUSED.other"):
        (kg.home / flag).touch()
        assert kg("run", "digest", "--scope", "other").stdout == "[paused]\n"
        (kg.home / flag).unlink()


def test_an_exemption_is_for_its_own_command_and_is_not_inherited(kg):
    kg.apply(BACKUP)
    Path("backup.sh").write_text(f"echo saved; {PROGRAM} run deploy -- echo deployed")
    kg("pause")
    assert kg("run", "backup").stdout == "saved\n[paused]\n"
    assert kg("run", "backup", "--", "sh", "backup.sh").stdout == "saved\n[paused]\n"
    assert kg("run", "backup", "--", "./deploy.sh", code=0).stdout == "[paused]\n"


def test_an_exempt_backup_needs_neither_config_nor_ledger(kg):
    kg.apply(BACKUP)
    Path("backup.sh").write_text("echo saved")
    (kg.home / "killgate.toml").write_text("[[[")
    (kg.home / "ledger.db").unlink()
    kg("pause", code=0)
    assert kg("run", "backup", code=0).stdout == "saved\n"


def test_only_a_declared_dry_run_runs_under_a_pause(kg):
    kg.apply(BACKUP)
    kg("pause")
    assert kg("run", "digest", "--dry-run", "--", "echo", "real").stdout == "would post\n"
    assert "dry_run" in kg("run", "backup", "--dry-run", code=2).stderr


def test_nothing_runs_without_a_command_a_home_or_a_policy(kg):
    assert "no command" in kg("run", "x", code=2).stderr
    assert kg("run", "x", "--home", "nowhere", "--", "echo", "ran", code=2).stdout == ""
    (kg.home / "applied.json").write_text("{")
    assert kg("run", "x", "--", "echo", "ran", code=2).stdout == ""


def test_a_long_spool_is_taken_in_by_the_next_run(kg, home):
    for _ in range(200):
        runs.note(home, "x", None, "ran")
    kg("run", "x", "--", "false", code=1)
    assert runs.waiting(home) == []
    last = kg.records("routine")[-1]["data"]
    assert (last["runs"], last["failures"], last["code"]) == (201, 1, 1)


def test_no_run_is_lost_however_many_wait_for_the_ledger(kg, home):
    for _ in range(5200):
        killgate.exit_if_paused("poll", home=kg.home)
    while runs.waiting(home):
        assert pausing.record_spooled(home) is None
    with Workspace(home) as workspace:
        [history] = routines.histories(workspace.read(), workspace.node)
    assert history.runs == 5200


def test_a_run_whose_wrapper_was_killed_is_still_in_the_history(kg, jobs):
    wrapper, process = jobs.start("poster")
    wrapper.kill()
    wrapper.wait()
    process.kill()
    wait_until(lambda: is_gone(process))
    kg("run", "other", "--", "true", code=0)
    kg("pause")
    kg("pause")
    noted = [(one["data"]["name"], one["data"]["code"]) for one in kg.records("routine")]
    assert sorted(noted) == [("other", 0), ("poster", None)]


def test_a_job_cannot_govern_even_with_a_clean_environment_and_the_token(kg):
    kg("pause", "--scope", "other")
    clean = ["env", "-i", f"KILLGATE_TOKEN={kg.token}", PROGRAM, "resume", "--scope", "other"]
    assert "cannot govern" in kg("run", "x", "--", *clean, "--home", kg.home, code=2).stderr
    detached = " ".join([*clean, "--home", str(kg.home), "2>refusal; echo $? >code"])
    kg("run", "x", "--", "sh", "-c", f"(sleep .5; {detached}) >&- 2>&- &", code=0)
    if sys.platform == "linux":
        assert wait_until(lambda: Path("code").exists() and Path("code").read_text()) == "2\n"
        kg("check", "--scope", "other", code=1)


def test_an_error_is_folded_between_words_on_a_terminal(kg):
    with Terminal([PROGRAM, "run", "unheard-of"], kg.environment(), columns=40) as terminal:
        terminal.seen("apply")
        assert "[routines.unheard-of]" in terminal.text().split()
        assert "killgate.toml" in terminal.text().split()


@pytest.mark.parametrize("name", ["a\nb", "a\0b", ""])
def test_a_spooled_run_that_no_key_can_name_blocks_no_writer(kg, home, name):
    assert spool.put(home, "routine", "global", {"name": name, "result": "checked"})
    kg("escalate", "go on?", code=0)
    assert (kg.records("routine"), spool.names(home)) == ([], [])


def test_a_skipped_run_can_exit_with_a_code_that_makes_its_manager_try_again(kg):
    kg("run", "x", "--skip-code", "75", "--", "true", code=0)
    kg("pause")
    assert kg("run", "x", "--skip-code", "75", "--", "true", code=75).stdout == "[paused]\n"
