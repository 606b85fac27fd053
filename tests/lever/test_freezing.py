import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from killgate.core.locks import Lock
from killgate.engine.workspace import pausing
from killgate.lever import control, job, processes, registry, signals, switch, trees
from killgate.lever.flags import Hold

from support.jobs import is_frozen, is_gone, names
from support.shell import PROGRAM
from support.waiting import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")


def test_pause_returns_with_the_job_frozen_and_resume_thaws_it(kg, jobs):
    wrapper, process = jobs.start("poster")
    assert names(kg.json("pause")["frozen"]) == ["poster"]
    assert is_frozen(process) and not is_frozen(psutil.Process(wrapper.pid))
    assert names(kg.json("resume", operator=True)["thawed"]) == ["poster"]
    assert not is_frozen(process)


def test_a_flag_made_by_hand_freezes_and_thaws(kg, jobs):
    _, process = jobs.start("x", "--scope", "fleet")
    (kg.home / "PAUSED.fleet").touch()
    wait_until(lambda: is_frozen(process))
    (kg.home / "PAUSED.fleet").unlink()
    wait_until(lambda: not is_frozen(process))


def test_a_home_that_goes_missing_freezes(kg, jobs):
    _, process = jobs.start()
    (kg.home / "home-id").unlink()
    wait_until(lambda: is_frozen(process))


def test_a_job_that_is_continued_from_outside_is_frozen_again(kg, jobs):
    _, process = jobs.start()
    kg("pause")
    process.resume()
    wait_until(lambda: is_frozen(process))


@linux_only
@pytest.mark.parametrize("rest", ["sleep 600", "exit"])
def test_an_orphan_in_its_own_session_is_frozen_even_after_the_job_exits(kg, jobs, rest):
    wrapper, orphan = jobs.start(
        script="(setsid sh -c 'echo $$ > {pid}; exec sleep 600' &); " + rest
    )
    if rest == "exit":
        assert wrapper.wait() == 0
    kg("pause")
    assert is_frozen(orphan)
    kg("resume", operator=True)
    assert not is_frozen(orphan)


def test_a_job_that_keeps_forking_is_frozen_whole(kg, jobs, home):
    wrapper, _ = jobs.start(script="echo $$ > {pid}; while :; do (sleep .02 &); /bin/echo; done")
    assert names(kg.json("pause")["frozen"]) == ["job"]
    helpers = {process.pid for process in registry.running(home)[0].earlier_children}
    tree = psutil.Process(wrapper.pid).children(recursive=True)
    assert all(is_gone(one) or is_frozen(one) for one in tree if one.pid not in helpers)


def test_a_job_outlives_its_killed_wrapper_within_reach(kg, jobs):
    wrapper, process = jobs.start()
    wrapper.kill()
    wrapper.wait()
    kg("pause")
    assert is_frozen(process)
    kg("pause", "--end")
    assert is_gone(process)


def test_a_stranger_with_a_recorded_pid_is_never_signalled(kg, home):
    with subprocess.Popen(["sleep", "600"]) as stranger:
        try:
            real = processes.identify(stranger.pid)
            earlier = real._replace(born=real.born - 1)
            stale = registry.RunningJob(
                earlier, (earlier,), "x", None, ("global",), "freeze", None, 0
            )
            registry.enter(home, stale)
            assert kg.json("pause", "--end")["ended"] == []
            assert stranger.poll() is None and not is_frozen(psutil.Process(stranger.pid))
            assert not list(home.jobs.iterdir())
        finally:
            stranger.kill()


def test_a_pause_between_the_check_and_the_start_keeps_it_unstarted(home, monkeypatch):
    enter = registry.enter
    monkeypatch.setattr(registry, "enter", lambda *a: (home.flag("global").touch(), enter(*a)))
    assert job.supervise(home, ["touch", "wrote"], name="x", scope=None) is None
    assert not Path("wrote").exists() and registry.running(home) == []


def test_a_busy_writer_is_never_frozen_with_the_lock(kg, home, jobs):
    Path("writer.py").write_text(
        "import os\n"
        "from killgate.engine.workspace.workspace import Workspace\n"
        "from killgate.core.home import Home\n"
        "site = Workspace(Home.find())\n"
        "print(os.getpid(), file=open('writer.pid', 'w'), flush=True)\n"
        "while True:\n"
        "    with site.write(): sum(range(50_000))\n"
    )
    _, writer = jobs.start("writer", script=f"exec {sys.executable} writer.py")
    for _ in range(4):
        kg("pause")
        assert is_frozen(writer)
        with Lock(home.ledger_lock, 20) as held:
            assert held
        kg("resume", operator=True, code=0)


def test_a_ledger_that_stays_locked_does_not_stop_a_freeze(kg, home, jobs):
    _, process = jobs.start()
    with Lock(home.ledger_lock, 1):
        assert kg.json("pause")["recorded"] is False
        assert is_frozen(process)


def test_a_job_that_pauses_gets_its_report_and_goes_on_after_resume(kg, jobs):
    script = f"echo $$ > {{pid}}; {PROGRAM} pause --json > report; echo after"
    wrapper, _ = jobs.start(script=script)
    report = wait_until(lambda: Path("report").exists() and Path("report").read_text())
    assert names(json.loads(report)["frozen"]) == ["job"]
    kg("resume", operator=True, code=0)
    assert wrapper.communicate()[0] == "after\n"


def test_the_watch_and_its_children_are_spared(kg, jobs):
    Path("killgate").write_text("import os; os.system('echo $$ > child.pid; exec sleep 600')")
    _, shell = jobs.start(script=f"echo $$ > {{pid}}; {sys.executable} killgate --home x watch; :")
    child = jobs.named_in("child.pid")
    kg("pause")
    assert is_frozen(shell) and not is_frozen(child) and not is_frozen(child.parent())


def test_a_child_that_the_wrapper_had_before_is_no_part_of_the_job(kg, jobs):
    run = f"{PROGRAM} run x -- sh -c 'echo $$ > job.pid; exec sleep 600'"
    jobs.in_terminal("sh", "-c", f"sleep 600 & echo $! > earlier.pid; exec {run}")
    earlier, process = jobs.named_in("earlier.pid"), jobs.named_in("job.pid")
    kg("pause")
    assert is_frozen(process) and not is_frozen(earlier)


def test_each_routine_meets_a_pause_as_its_policy_says(kg, jobs):
    kg.apply(
        '[routines.slow]\non_pause = "finish"\n[routines.brief]\non_pause = "end"\n'
        '[routines.backup]\nexempt = "needed"\n'
        'command = ["sh", "-c", "echo $$ > backup.pid; exec sleep 600"]'
    )
    (_, slow), (brief, _) = jobs.start("slow"), jobs.start("brief")
    kg.start("run", "backup")
    backup = jobs.named_in("backup.pid")
    report = kg.json("pause")
    assert (report["frozen"], names(report["still_running"])) == ([], ["slow"])
    assert report["exempt"] == [{"name": "backup", "reason": "needed"}]
    assert brief.wait() == -signal.SIGTERM and not is_frozen(slow)
    assert kg.json("pause", "--end")["ended"] == ["slow"]
    assert not is_gone(backup) and not is_frozen(backup)


def test_ending_kills_a_child_that_ignores_the_request(kg, jobs):
    script = "sh -c 'trap \"\" TERM; echo $$ > {pid}; exec sleep 600'; :"
    wrapper, stubborn = jobs.start(script=script)
    kg("pause", "--end", code=0)
    assert is_gone(stubborn) and wrapper.wait() == -signal.SIGTERM


def test_a_kill_ends_the_jobs_of_its_scope_alone(home, jobs):
    (wrapper, _), (_, other) = jobs.start("a", "--scope", "main"), jobs.start("b")
    switch.pause(home, Hold.new("main", "the thesis failed", "kill"))
    assert wrapper.wait() == -signal.SIGTERM
    assert not is_gone(other) and not is_frozen(other)


def test_a_job_stays_frozen_while_any_flag_holds_it(kg, jobs):
    inner = f"{PROGRAM} run inner --scope a -- sh -c 'echo $$ > {{pid}}; exec sleep 600'; :"
    wrapper, process = jobs.start("outer", script=inner)
    kg("pause")
    kg("pause", "--scope", "a")
    assert names(kg.json("resume", operator=True)["thawed"]) == ["outer"]
    assert is_frozen(process) and not is_frozen(psutil.Process(wrapper.pid).children()[0])


@pytest.mark.parametrize("choice", ["--thaw", "--end"])
def test_after_an_hour_resume_must_be_told_what_to_do(kg, home, jobs, choice):
    _, process = jobs.start("poster")
    kg("pause")
    assert not pausing.preview(home, "global").needs_choice
    for mark in home.jobs.glob("*.frozen"):
        os.utime(mark, (time.time() - 3700,) * 2)
    assert pausing.preview(home, "global").needs_choice
    refusal = kg("resume", operator=True, code=2).stderr
    assert "poster" in refusal and "--thaw" in refusal and is_frozen(process)
    kg("resume", choice, operator=True, code=0)
    assert is_gone(process) if choice == "--end" else not is_frozen(process)


def test_an_interactive_job_keeps_the_terminal_and_ctrl_c_ends_it_frozen(kg, jobs):
    shell = jobs.in_terminal("bash", "--norc", "-i")
    shell.type(f"{PROGRAM} run x -- sh -c 'echo $$ > x.pid; exec sed s/ping/pong/'\n")
    process = jobs.named_in("x.pid")
    kg("pause")
    kg("resume", operator=True)
    shell.type("ping\n")
    shell.expect("pong")
    kg("pause")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("fg\n")
    wait_until(lambda: not is_frozen(process.parent()) and is_frozen(process))
    shell.type("\x03")
    wait_until(lambda: is_gone(process))


def test_resume_leaves_a_suspended_job_suspended(kg, jobs):
    wrapper, process = jobs.start(process_group=0)
    kg("pause")
    wrapper.send_signal(signal.SIGTSTP)
    wait_until(lambda: is_frozen(psutil.Process(wrapper.pid)))
    kg("resume", operator=True, code=0)
    assert is_frozen(process)


def test_the_way_that_macos_is_read_finds_the_same_tree(jobs, home, monkeypatch):
    wrapper, process = jobs.start()
    helpers = [helper.pid for helper in registry.running(home)[0].earlier_children]
    monkeypatch.setattr(processes, "HAS_PROC", False)
    found = registry.RunningJob(
        processes.identify(wrapper.pid), (), "x", None, (), "freeze", None, 0
    )
    members = trees.ProcessTable().members([found])
    assert {member.process.pid for member in members} == {process.pid, *helpers}


def test_on_macos_a_job_is_still_frozen_after_the_clock_steps(kg, jobs, home, monkeypatch):
    wrapper, process = jobs.start()
    monkeypatch.setattr(processes, "HAS_PROC", False)
    itself = processes.identify(wrapper.pid)
    registry.enter(
        home, registry.RunningJob(itself, (), "mac", None, ("global",), "freeze", None, 0)
    )
    before = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: before(self) + 2)
    [found] = [one for one in registry.running(home) if one.name == "mac"]
    trees.stop([found], unlocking=str(home.ledger))
    assert is_frozen(process)


def test_a_freeze_that_is_dated_ahead_is_not_taken_for_a_short_one(kg, home, jobs):
    jobs.start()
    kg("pause")
    for mark in home.jobs.glob("*.frozen"):
        os.utime(mark, (time.time() + 30 * 86400,) * 2)
    [frozen] = registry.running(home)
    assert not control.thaws_unasked(home, frozen)


def test_the_way_that_macos_waits_gives_ticks_and_signals():
    with signals.SignalQueue():
        assert signals.wait_with_timer(0.01) is None
        signal.raise_signal(signal.SIGUSR1)
        assert signals.wait_with_timer(30).number == signal.SIGUSR1


def test_a_home_that_was_moved_away_can_be_put_back(kg, jobs):
    _, process = jobs.start()
    away = kg.home.rename(kg.home.with_name("away"))
    wait_until(lambda: is_frozen(process))
    away.rename(kg.home)
    wait_until(lambda: not is_frozen(process))


def test_a_wrapped_watch_can_be_ended_during_a_pause(kg, jobs):
    Path("killgate").write_text(
        "import os, time; os.system('echo $PPID > watch.pid'); time.sleep(600)"
    )
    wrapper = kg.start("run", "watch", "--", sys.executable, "killgate", "watch")
    jobs.named_in("watch.pid")
    kg("pause")
    wrapper.terminate()
    assert wrapper.wait(30) == -signal.SIGTERM


LOCKS_LIKE_SQLITE = """
import fcntl, os, signal, sys, time
with open(sys.argv[1], "a") as file:
    signal.signal(signal.SIGCONT, lambda *_: fcntl.lockf(file, fcntl.LOCK_UN))
    fcntl.lockf(file, fcntl.LOCK_EX)
    os.system("echo $PPID > reader.pid")
    time.sleep(600)
"""


@linux_only
def test_a_job_that_is_caught_with_one_of_sqlites_locks_is_frozen_without_it(kg, jobs, home):
    index = f"{home.ledger}-shm"
    kg.start("run", "reader", "--", sys.executable, "-c", LOCKS_LIKE_SQLITE, index)
    reader = jobs.named_in("reader.pid")
    assert kg.json("pause")["recorded"]
    assert is_frozen(reader)
    kg("escalate", "the ledger takes writes", code=0)
