"""What a pause says of the work that it cannot freeze, and how a job hears of a stop."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.jobs import is_frozen, names
from support.shell import PROGRAM
from support.terminal import Terminal
from support.waiting import wait_until

WAITS = "print('up', flush=True); input()"
CHECKS_ONCE = {
    "package": [sys.executable, "-c", f"import killgate; killgate.exit_if_paused('job'); {WAITS}"],
    "python": [sys.executable, "-c", f"import paused; paused.exit_if_paused('job'); {WAITS}"],
    "sh": ["sh", "-euc", ". ./paused.sh; exit_if_paused job; echo up; read line"],
    "js": [
        "node",
        "-e",
        "require('./paused.cjs').exitIfPaused('job'); console.log('up'); process.stdin.resume()",
    ],
    "check": ["sh", "job"],
}


@pytest.mark.parametrize("reader", CHECKS_ONCE)
def test_a_job_that_only_checked_is_listed_for_as_long_as_it_runs(kg, reader):
    if not shutil.which(CHECKS_ONCE[reader][0]):
        pytest.skip("it is not installed")
    if file := {"python": "paused.py", "sh": "paused.sh", "js": "paused.cjs"}.get(reader):
        Path(file).write_text(kg("reader", reader).stdout)
    Path("job").write_text(f"{PROGRAM} check || exit 0\necho up; read line\n")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(CHECKS_ONCE[reader], env=kg.environment(), **pipes) as job:
        job.stdout.readline()
        assert kg.json("pause", "--scope", "other")["still_running"] == []
        [listed] = kg.json("pause")["still_running"]
        assert (listed["name"], listed["pid"]) == ("job", job.pid)
        job.communicate(b"\n")
    assert kg.json("pause")["still_running"] == [] and not list(kg.home.glob("checked/*"))


def test_a_check_inside_a_wrapped_job_is_not_listed_twice(kg, jobs):
    Path("paused.sh").write_text(kg("reader", "sh").stdout)
    jobs.start(script=". ./paused.sh; exit_if_paused inner; echo $$ > {pid}; exec sleep 600")
    report = kg.json("pause")
    assert names(report["frozen"]) == ["job"] and report["still_running"] == []


@pytest.mark.parametrize("program", ["docker", "ssh", "kubectl"])
def test_work_that_was_handed_off_is_listed_as_not_reached(kg, jobs, program):
    Path(program).write_text(
        "#!/bin/sh\necho $$ > job.pid\nsleep 600 &\necho $! > last.pid\nwait\n"
    )
    Path(program).chmod(0o755)
    jobs.start(script=f"./{program} exec thing; true")
    jobs.named_in("last.pid")
    assert [job["not_reached"] for job in kg.json("pause")["not_reached"]] == [[program]]
    assert "NOT REACHED" in kg("status").stdout


SERVICE = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGWINCH])
print(flush=True)
while signal.sigwait([signal.SIGINT, signal.SIGTERM, signal.SIGWINCH]) != signal.SIGWINCH:
    print('stop', flush=True)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("how", ["wrapper", "group", "wrapper first", "wrapper last"])
def test_a_stop_signal_arrives_once_however_it_is_sent(kg, how, number):
    wrapper = kg.start("run", "x", "--", sys.executable, "-c", SERVICE, start_new_session=True)
    wrapper.stdout.readline()
    rest = [child.pid for child in psutil.Process(wrapper.pid).children(recursive=True)]
    targets = {
        "wrapper": [wrapper.pid],
        "group": [-wrapper.pid],
        "wrapper first": [wrapper.pid, *rest],  # as systemd does
        "wrapper last": [*rest, wrapper.pid],  # as pm2 does
    }
    for pid in targets[how]:
        os.kill(pid, number)
    assert wrapper.stdout.readline() == "stop\n"
    wrapper.send_signal(signal.SIGWINCH)  # it is passed on after anything that came before it
    assert wrapper.stdout.read() == ""


AGENT = """
import os, sys, tty
if sys.argv[1] == 'own group':
    import signal
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.setpgid(0, 0)
    os.tcsetpgrp(0, os.getpid())
if sys.argv[1] != 'lines':
    tty.setraw(0)
print(os.getpid(), file=open('agent.pid', 'w'), flush=True)
while True:
    print('got', os.read(0, 9), flush=True)
"""


@pytest.mark.parametrize("mode", ["lines", "raw", "own group"])
def test_a_frozen_agent_shows_a_notice_and_ctrl_c_ends_it(kg, jobs, mode):
    command = [PROGRAM, "run", "agent", "--", sys.executable, "-c", AGENT, mode]
    with Terminal(command, kg.environment(), columns=200) as terminal:
        jobs.named_in("agent.pid")
        kg("pause", "bad posts")
        terminal.seen("bad posts). Ctrl-C ends it.")
        terminal.type("\x03")
        terminal.exit_code()
    assert kg.json("routines")["routines"][0]["recent"][-1]["result"] == "ended"


def test_a_thawed_agent_has_its_terminal_back_and_an_ended_one_has_not_failed(kg, jobs):
    command = [PROGRAM, "run", "agent", "--", sys.executable, "-c", AGENT, "raw"]
    with Terminal(command, kg.environment(), columns=200) as terminal:
        agent = jobs.named_in("agent.pid")
        kg("pause")
        terminal.seen("Ctrl-C ends it.")
        kg("resume", operator=True)
        terminal.seen("resumed.")
        wait_until(lambda: not is_frozen(agent))
        terminal.type("\x03")
        terminal.seen("got b'\\x03'")
        assert kg.json("pause", "--end")["ended"] == ["agent"]
        terminal.exit_code()
    assert "Failed" not in kg("status").stdout
