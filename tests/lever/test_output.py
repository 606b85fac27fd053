"""The end of a failed run's output is kept, and the job's streams behave as they would anyway."""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from killgate.lever import failures

from support.shell import PROGRAM
from support.waiting import wait_until

FAILS = ["sh", "-c", "echo out; echo why >&2; exit 3"]


def test_both_streams_are_passed_on_apart_and_kept(kg):
    done = kg("run", "x", "--", *FAILS, code=3)
    assert (done.stdout, done.stderr) == ("out\n", "why\n")
    assert kg("routines", "x").stdout.endswith("out\nwhy\n")


def test_streams_that_were_joined_keep_their_order(kg, home):
    script = "for n in 1 2 3; do echo $n; echo e$n >&2; done; false"
    wrapper = kg.start("run", "x", "--", "sh", "-c", script, stderr=subprocess.STDOUT)
    assert wrapper.communicate()[0] == failures.output(home, "x") == "1\ne1\n2\ne2\n3\ne3\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads the file back through /proc")
def test_a_log_file_stays_the_jobs_own_and_only_this_run_is_kept(kg, home):
    Path("log").write_text("earlier\n")
    script = "test -f /dev/stdout && echo a file; false"
    with open("log", "a") as log:
        kg.start("run", "x", "--", "sh", "-c", script, stdout=log, stderr=log).wait()
    assert failures.output(home, "x") == "a file\n"


def test_errors_that_are_thrown_away_are_kept(kg, home):
    null = subprocess.DEVNULL
    kg.start("run", "x", "--", *FAILS, stdout=null, stderr=null).wait()
    assert failures.output(home, "x") == "why\n"


def test_a_terminal_stays_a_terminal(jobs):
    script = "test -t 0 && test -t 1 && test -t 2 && echo all $((1 + 2))"
    jobs.in_terminal(PROGRAM, "run", "x", "--", "sh", "-c", script).expect("all 3")


def test_bulk_output_arrives_whole_and_only_its_end_is_kept(kg, home):
    Path("data").write_bytes(data := os.urandom(20_000_000) + b"\nthe end\n")
    wrapper = kg.start("run", "x", "--", "sh", "-c", "cat data; false")
    assert hashlib.sha256(wrapper.stdout.buffer.read()).digest() == hashlib.sha256(data).digest()
    wrapper.wait()
    kept = failures.output(home, "x")
    assert kept.endswith("the end\n") and len(kept) <= 8000


def test_a_reader_that_leaves_gives_the_job_its_sigpipe(kg):
    wrapper = kg.start("run", "x", "--", "yes")
    wrapper.stdout.readline()
    wrapper.stdout.close()
    assert wrapper.wait() == -signal.SIGPIPE


@pytest.mark.parametrize("how", ["the job exits", "the wrapper is killed"])
def test_output_still_arrives_when_the_wrapper_has_gone(kg, how):
    late = "touch up; until [ -e go ]; do sleep 0.01; done; echo late"
    wrapper = kg.start("run", "x", "--", "sh", "-c", f"({late}) &" if "exits" in how else late)
    wait_until(Path("up").exists)
    if "killed" in how:
        wrapper.kill()
    wrapper.wait()
    Path("go").touch()
    assert wrapper.stdout.read() == "late\n"


def test_kept_output_is_masked_and_can_be_redacted(kg, home):
    (kg.home / "secrets.env").write_text("API_KEY=stored8secret4value\n")
    script = "printf 'stored8\\033[1msecret4value %s oddword\\n' $DB_PASSWORD; false"
    kg("run", "x", "--", "sh", "-c", script, env={"DB_PASSWORD": "given7secret2value"})
    assert failures.output(home, "x") == "[masked:API_KEY] [masked:DB_PASSWORD] oddword\n"
    kg("redact", "--matching", "-", input="oddword", operator=True)
    assert "oddword" not in failures.output(home, "x")
