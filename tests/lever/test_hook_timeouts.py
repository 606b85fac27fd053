"""Codex and Gemini CLI run the tool if the hook is late or missing, so it must be neither."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.council import command_seat
from support.hooks import event
from support.jobs import is_frozen, is_gone, names
from support.shell import PROGRAM
from support.waiting import wait_until

FILES = {"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
SLOW_VOTE = command_seat("slow", "echo $$ > voting; exec sleep 600") + '[hook]\nask = ["^deploy"]\n'
# Like the real ones, it runs the tool unless the hook blocks it in time.
AGENT = """
import pathlib, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
line, timeout, began = sys.argv[1], float(sys.argv[2]), time.monotonic()
done = subprocess.run(["sh", "-c", line], stdin=open("call.json"))
if done.returncode != 2 or time.monotonic() - began > timeout:
    pathlib.Path("ran").touch()
"""


def install(kg, agent, *, seconds=None, line=None):
    """Returns the hook's command, after any edit that its user might make."""
    kg("hook", agent, "--install", code=0)
    file = Path.home() / FILES[agent]
    settings = json.loads(file.read_text())
    [entry], *_ = settings["hooks"].values()
    [hook] = entry["hooks"]
    if seconds:
        hook["timeout"] = seconds * (1000 if agent == "gemini" else 1)
    hook["command"] = line or hook["command"]
    file.write_text(json.dumps(settings))
    return hook["command"]


def start_voting(kg, jobs, line, seconds):
    kg.apply(SLOW_VOTE)
    Path("agent.py").write_text(AGENT)
    Path("call.json").write_text(event(command="deploy"))
    Path("line").write_text(line)
    script = f'echo $$ > {{pid}}; exec {sys.executable} agent.py "$(cat line)" {seconds}'
    wrapper, agent = jobs.start("agent", script=script)
    jobs.named_in(kg.home / "voting")
    return wrapper, agent


@pytest.mark.parametrize(
    ("agent", "unguarded", "release"),
    [
        ("codex", False, "resume"),
        ("gemini", True, "resume"),
        ("gemini", False, "resume --end"),
        ("codex", True, "delete the flag"),
    ],
)
def test_an_agent_frozen_past_its_time_out_is_ended(kg, jobs, agent, unguarded, release):
    bare = f"{PROGRAM} hook {agent} --home {kg.home}" if unguarded else None
    wrapper, process = start_voting(kg, jobs, install(kg, agent, seconds=6, line=bare), 6)
    (kg.home / "PAUSED").touch()
    wait_until(lambda: is_frozen(process))
    wait_until(lambda: time.time() > process.create_time() + 7.5)
    if release == "delete the flag":
        (kg.home / "PAUSED").unlink()
    else:
        assert names(kg.json(*release.split(), operator=True)["ended"]) == ["agent"]
    wrapper.wait()
    assert is_gone(process) and not Path("ran").exists()


def test_an_agent_that_still_has_time_is_thawed(kg, jobs):
    _, process = start_voting(kg, jobs, install(kg, "codex"), 600)
    kg("pause")
    assert names(kg.json("resume", operator=True)["thawed"]) == ["agent"]
    assert not is_frozen(process)
    kg("pause", "--end")


@pytest.mark.parametrize("agent", FILES)
def test_the_hook_gives_up_before_a_short_time_out(kg, jobs, agent):
    wrapper, _ = start_voting(kg, jobs, install(kg, agent, seconds=6), 6)
    assert wrapper.wait() == 0 and not Path("ran").exists()


@pytest.mark.parametrize(
    ("agent", "shell"), [("gemini", "bash"), ("codex", "sh"), ("codex", "zsh"), ("codex", "fish")]
)
def test_a_program_that_has_moved_blocks_with_a_reason(kg, agent, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    line = install(kg, agent)

    def answer(line):
        given = event(command="ls")
        return subprocess.run([shell, "-c", line], input=given, capture_output=True, text=True)

    assert answer(line).returncode == 0
    moved = answer(line.replace(PROGRAM, f"/gone{PROGRAM}"))
    assert (moved.returncode, moved.stdout) == (2, "") and "did not allow" in moved.stderr


def test_doctor_reports_a_hook_that_could_fail_open(kg):
    def faults():
        found = kg.json("doctor")["findings"]
        return [one["text"] for one in found if one["text"].startswith("its hook")]

    install(kg, "codex", seconds=600, line=f"{PROGRAM} hook codex --home {kg.home}")
    assert "--install" in faults()[0]
    assert "NOT COVERED" in kg("hook", "codex", "--install", code=0).stdout
    assert faults() == []
    install(kg, "codex", line=install(kg, "codex").replace(PROGRAM, f"/gone{PROGRAM}"))
    assert "is gone" in faults()[0]
