"""Whole processes, beside an interpreter that does nothing."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import scratch
from measuring import interleaved, process, row
from scratch import PROGRAM

from support.waiting import wait_until

_NOTHING = "python -c pass"
_PEERS = ("dbos", "langgraph.graph")
_HOOK_PEER = "cc-safety-net@2.4.5"
_CALL = {
    "session_id": "3f9a1c22-0b7e-4d55-9a10-5b8f1e0c7d21",
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "git status && ls -la src"},
}
# The same call is timed over and over, which must be counted and yet not pause its agent.
_RULES = """
[agents]
max_repeats = 1000

[[rules]]
name = "reads"
tool = ["Read", "Grep", "mcp__*__get_*"]
then = "allow"

[[rules]]
name = "pushes"
command = "git push"
then = "ask"
"""


def hook(stage):
    """With rules, a secret to mask and the call's record."""
    folder = stage.folder / "hooking"
    env = scratch.new_home(folder / "home", _RULES, secrets=f"SEAT_KEY={os.urandom(20).hex()}\n")
    npm = ("npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, _HOOK_PEER)
    subprocess.run(npm, check=True)
    call = json.dumps({**_CALL, "cwd": str(folder)}).encode()
    peer = (folder / "node_modules/.bin/cc-safety-net", "hook", "--claude-code")
    project = _unsaved_project(folder / "project")
    reset = {**_CALL, "cwd": str(project), "tool_input": {"command": "git reset --hard"}}
    cases = {
        "hook": process(PROGRAM, "hook", "claude", env=env, stdin=call),
        "save": process(PROGRAM, "hook", "claude", env=env, stdin=json.dumps(reset).encode()),
        "peer": process(*peer, env={"PATH": env["PATH"], "HOME": str(folder)}, stdin=call),
        _NOTHING: process(sys.executable, "-c", "pass"),
    }
    took = interleaved(cases, rounds=40)
    row("`hook`", took["hook"], _NOTHING, took[_NOTHING], at_most=2.3)
    name = _HOOK_PEER.partition("@")[0]
    row("`hook`", took["hook"], name, took["peer"], faster=2.5)
    assert any((folder / "home/saves").iterdir())
    row("`hook`, saving three files", took["save"], name, took["peer"], at_most=1)


def _unsaved_project(folder):
    """A repository in which three files have changed since the last commit."""
    folder.mkdir()
    git = ("git", "-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@example.com")
    files = [folder / name for name in ("a.py", "b.py", "c.py")]
    for file in files:
        file.write_text(scratch.prose(500))
    for words in (("init",), ("add", "."), ("commit", "-m", "first")):
        subprocess.run([*git, *words], check=True, capture_output=True)
    for file in files:
        file.write_text(scratch.prose(500))
    return folder


def starts(stage):
    env = scratch.new_home(stage.folder / "commands")
    votes = stage.folder / "votes.json"
    votes.write_text(json.dumps(scratch.votes()))
    goals = {
        "check": (2.5, process(PROGRAM, "check", env=env)),
        "decide --votes": (7, process(PROGRAM, "decide", "post", "--votes", votes, env=env)),
        "status": (7, process(PROGRAM, "status", env=env)),
        "run -- true": (6, process(PROGRAM, "run", "job", "--", "true", env=env)),
    }
    cases = {name: case for name, (_, case) in goals.items()}
    took = interleaved({**cases, _NOTHING: process(sys.executable, "-c", "pass")}, rounds=40)
    for name, (goal, _) in goals.items():
        row(f"`{name}`", took[name], _NOTHING, took[_NOTHING], at_most=goal)
    peers = {name: process(sys.executable, "-c", f"import {name}") for name in _PEERS}
    lightest, importing = min(interleaved(peers, rounds=3).items(), key=lambda pair: pair[1])
    row("`decide --votes`", took["decide --votes"], f"importing {lightest}", importing, faster=2)


def pause(stage):
    env = scratch.new_home(stage.folder / "pausing")
    with _running_jobs(env, 20) as jobs:
        samples = [_until_frozen(env, jobs) for _ in range(15)]
    limit = interleaved({_NOTHING: process(sys.executable, "-c", "pass")}, rounds=30)[_NOTHING]
    row("`pause`, until 20 jobs are frozen", statistics.median(samples), _NOTHING, limit, at_most=7)


def many_jobs(stage):
    took = {}
    for count in (20, 200):
        env = scratch.new_home(stage.folder / f"pausing-{count}")
        with _running_jobs(env, count):
            samples = []
            for _ in range(5):
                began = time.perf_counter()
                process(PROGRAM, "pause", "--now", env=env)()
                samples.append(time.perf_counter() - began)
                process(PROGRAM, "resume", env=env)()
        took[count] = statistics.median(samples)
    row("`pause --now`, 200 jobs", took[200], "20 jobs", took[20], at_most=6)


def output(stage):
    env = scratch.new_home(stage.folder / "printing")
    job = "head -c 1073741824 /dev/zero"
    for place, redirection in {"pipe": "| cat > /dev/null", "file": "> out"}.items():
        # Both cases start killgate once, so that only the cost of keeping output differs.
        lines = {
            "kept": f"{PROGRAM} run job -- {job} {redirection}",
            "bare": f"{PROGRAM} run job -- true; {job} {redirection}",
        }
        cases = {
            name: process("sh", "-c", f"cd {stage.folder}; {line}; rm -f out", env=env)
            for name, line in lines.items()
        }
        took = interleaved(cases, rounds=5)
        work = f"A routine that prints 1 GB to a {place}"
        row(work, took["kept"], "with no wrapper", took["bare"], at_most=1.1)


def audit(stage):
    env, cases = scratch.new_home(stage.folder / "auditing"), {}
    for jobs in (1000, 10_000):
        crontab = stage.folder / f"{jobs}.crontab"
        crontab.write_text("".join(f"0 * * * * cd /srv && ./job{n} | cat\n" for n in range(jobs)))
        cases[jobs] = process(PROGRAM, "audit", "--crontab", crontab, env=env, codes=(1,))
    took = interleaved(cases, rounds=3)
    row("`audit` of 10,000 jobs", took[10_000], "1,000 jobs", took[1000], at_most=10)


@contextmanager
def _running_jobs(env, count):
    start = [PROGRAM, "run", "job", "--", "sh", "-c", "echo $$; exec sleep 600"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    wrappers = [subprocess.Popen(start, env=env, **streams) for _ in range(count)]
    try:
        yield [psutil.Process(int(wrapper.stdout.readline())) for wrapper in wrappers]
    finally:
        process(PROGRAM, "pause", "--end", env=env)()
        for wrapper in wrappers:
            wrapper.wait()


def _until_frozen(env, jobs):
    def stopped(job):
        return job.status() == psutil.STATUS_STOPPED

    began = time.perf_counter()
    with subprocess.Popen([PROGRAM, "pause"], env=env, stdout=subprocess.DEVNULL):
        for job in jobs:
            while not stopped(job):
                time.sleep(0.001)
        took = time.perf_counter() - began
    process(PROGRAM, "resume", env=env)()
    wait_until(lambda: not any(map(stopped, jobs)))
    return took
