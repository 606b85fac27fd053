"""Whole processes, beside an interpreter that does nothing."""

import json
import os
import statistics
import subprocess
import sys
import time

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
    cases = {
        "hook": process(PROGRAM, "hook", "claude", env=env, stdin=call),
        "peer": process(*peer, env={"PATH": env["PATH"], "HOME": str(folder)}, stdin=call),
        _NOTHING: process(sys.executable, "-c", "pass"),
    }
    took = interleaved(cases, rounds=40)
    row("`hook`", took["hook"], _NOTHING, took[_NOTHING], at_most=2.3)
    row("`hook`", took["hook"], _HOOK_PEER.partition("@")[0], took["peer"], faster=2.5)


def starts(stage):
    env = scratch.new_home(stage.folder / "commands")
    votes = stage.folder / "votes.json"
    votes.write_text(json.dumps(scratch.votes()))
    goals = {
        "check": (2.5, process(PROGRAM, "check", env=env)),
        "decide --votes": (6, process(PROGRAM, "decide", "post", "--votes", votes, env=env)),
        "status": (6, process(PROGRAM, "status", env=env)),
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
    start = [PROGRAM, "run", "job", "--", "sh", "-c", "echo $$; exec sleep 600"]
    wrappers = [subprocess.Popen(start, env=env, stdout=subprocess.PIPE) for _ in range(20)]
    try:
        jobs = [psutil.Process(int(wrapper.stdout.readline())) for wrapper in wrappers]
        samples = [_until_frozen(env, jobs) for _ in range(15)]
    finally:
        process(PROGRAM, "pause", "--end", env=env)()
        for wrapper in wrappers:
            wrapper.wait()
    limit = interleaved({_NOTHING: process(sys.executable, "-c", "pass")}, rounds=30)[_NOTHING]
    row("`pause`, until 20 jobs are frozen", statistics.median(samples), _NOTHING, limit, at_most=7)


def audit(stage):
    env, cases = scratch.new_home(stage.folder / "auditing"), {}
    for jobs in (1000, 10_000):
        crontab = stage.folder / f"{jobs}.crontab"
        crontab.write_text("".join(f"0 * * * * cd /srv && ./job{n} | cat\n" for n in range(jobs)))
        cases[jobs] = process(PROGRAM, "audit", "--crontab", crontab, env=env, codes=(1,))
    took = interleaved(cases, rounds=3)
    row("`audit` of 10,000 jobs", took[10_000], "1,000 jobs", took[1000], at_most=10)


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
