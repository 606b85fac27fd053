"""The console beside two log viewers, each in a real 120x40 terminal."""

import json
import os
import random
import shutil
import statistics
import string
import subprocess
import sys
import time
from pathlib import Path

import psutil
import scratch
from measuring import IDLE_SHARE, cpu_shares, percent, process, row
from scratch import NEWEST, PROGRAM

from killgate.core.home import Home
from killgate.engine.escalations import asking
from killgate.engine.records import calls
from killgate.engine.records.calls import Call
from killgate.engine.workspace.workspace import Workspace

from support.terminal import Terminal

TOOLONG = Path(__file__).parent.parent / ".venv-toolong/bin/tl"
_LNAV_FORMAT = {
    "$schema": "https://lnav.org/schemas/format-v1.schema.json",
    "ledger": {
        "json": True,
        "timestamp-field": "time",
        "body-field": "text",
        "hide-extra": True,
        "line-format": [{"field": "time"}, " ", {"field": "text"}],
    },
}
_BLANK = """
from textual.app import App
from textual.widgets import Label
class Blank(App):
    def compose(self): yield Label({!r})
Blank().run()
"""
_FLAT_OUT = """
import contextlib, killgate
with killgate.Governor() as gov:
    while True:
        with contextlib.suppress(killgate.Refused), gov.guard("post", votes={votes!r}): pass
"""


def console(stage):
    env, log = stage.filled(1_000_000), stage.folder / "million.jsonl"
    _write_log(log)
    workspace = Workspace(Home(Path(env["KILLGATE_HOME"])))

    def commit(text):
        asking.escalate(workspace, text, "main", allowed=60)

    def append(text):
        with log.open("a") as file:
            file.write(_line(text))

    viewers = {
        "killgate": ([PROGRAM], env, commit),
        "toolong": ([TOOLONG, log], _plain_home(stage, "toolong"), append),
        "a blank Textual app": ([sys.executable, "-c", _BLANK.format(NEWEST)], env, None),
    }
    if lnav := shutil.which("lnav"):
        viewers["lnav"] = ([lnav, log], _plain_home(stage, "lnav", _LNAV_FORMAT), append)
        viewers["lnav, not parsing"] = ([lnav, log], _plain_home(stage, "lnav-plain"), None)
    commit(NEWEST)
    opened = {name: [] for name in viewers}
    for _ in range(5):
        for name, (command, environment, _) in viewers.items():
            with Terminal(command, environment, 120, 40) as terminal:
                opened[name].append(terminal.seen(NEWEST) - terminal.began)
    ours, *_ = (took := {name: statistics.median(times) for name, times in opened.items()}).values()
    for name in list(took)[1:]:
        goal = 2.5 if name in ("toolong", "lnav") else None
        row("Open a million records", ours, name, took[name], faster=goal)
    live = {name: _live(*viewer) for name, viewer in viewers.items() if viewer[2]}
    (lag, cpu, memory), peer = live["killgate"], live["toolong"]
    for name in list(live)[1:]:
        row("Commit to screen", lag, name, live[name][0], faster=3)
    row("Idle console, CPU", cpu, "its allowance", IDLE_SHARE, at_most=1, show=percent)
    row("Idle console, CPU", cpu, "toolong", peer[1], show=percent)
    row("Idle console, memory", memory, "toolong", peer[2], at_most=0.75, show="{:.0f} MiB".format)
    watch, beside = _idle_watch(env)
    work = "Idle console beside a watch, CPU"
    row(work, beside, "its allowance", IDLE_SHARE, at_most=1, show=percent)
    row("Idle watch, CPU", watch, "the console", beside, at_most=0.5, show=percent)
    workspace.close()
    _with_many_agents(stage, took["toolong"], peer[0])


def _with_many_agents(stage, peer_opens, peer_lag):
    """The same goals, on a ledger whose one question lies under all its allowed calls."""
    env = scratch.new_home(stage.folder / "calling")
    with Workspace(Home(Path(env["KILLGATE_HOME"]))) as workspace:
        asking.escalate(workspace, NEWEST, "main", allowed=86400)
        _make_calls(workspace, calls_in_all=1_000_000, agents=1000)
        opened, listed = [], []
        for _ in range(5):
            with Terminal([PROGRAM], env, 120, 40) as terminal:
                opened.append(terminal.seen(NEWEST) - terminal.began)
                terminal.listen(1)
                began = time.monotonic()
                terminal.type("0")
                listed.append(terminal.seen("Calls · agent-") - began)
        lag, cpu, _ = _live(
            [PROGRAM], env, lambda text: asking.escalate(workspace, text, "main", allowed=60)
        )
    work = "A million calls by 1,000 agents"
    row(f"{work}: open", statistics.median(opened), "toolong", peer_opens, faster=2.5)
    row(f"{work}: list them", statistics.median(listed), "opening", statistics.median(opened))
    row(f"{work}: commit to screen", lag, "toolong", peer_lag, faster=3)
    row(f"{work}: idle CPU", cpu, "its allowance", IDLE_SHARE, at_most=1, show=percent)


def _make_calls(workspace, *, calls_in_all, agents):
    for turn in range(calls_in_all // agents):
        with workspace.write() as tx:
            for number in range(agents):
                call = Call(
                    id=f"{turn}-{number}",
                    at=tx.now,
                    result="allowed",
                    agent=f"agent-{number}",
                    folder=f"/srv/project-{number % 40}",
                    tool="Bash",
                    args={"command": f"grep -rn {scratch.prose(2)}"},
                    then="allow",
                    in_hook=True,
                )
                calls.record(tx, call, "fleet")


def pause_key(stage):
    env = scratch.new_home(stage.folder / "pressing")
    idle = _presses(env)
    # Refused decisions are committed too, so it writes as fast during a pause.
    program = _FLAT_OUT.format(votes=scratch.votes())
    with subprocess.Popen([sys.executable, "-c", program], env=env) as writer:
        busy = _presses(env)
        writer.kill()
    row("`p`, while another process commits flat out", busy, "idle", idle, at_most=2)


def _presses(env):
    flag, samples = Path(env["KILLGATE_HOME"]) / "PAUSED", []
    with Terminal([PROGRAM], env, 120, 40) as terminal:
        terminal.seen("killgate")
        for _ in range(21):
            terminal.listen(random.uniform(0.5, 0.8))
            began = time.monotonic()
            terminal.type("p")
            while not flag.exists():
                terminal.listen(0.0005)
            samples.append(time.monotonic() - began)
            terminal.listen(0.3)
            process(PROGRAM, "resume", env=env)()
    return statistics.median(samples)


def _live(command, env, write):
    with Terminal(command, env, 120, 40) as terminal:
        viewer = psutil.Process(terminal.process.pid)
        terminal.listen(8)
        [cpu] = cpu_shares([viewer.pid], terminal.listen)
        memory, lags = viewer.memory_info().rss / 2**20, []
        for _ in range(30):
            marker = "".join(random.choices(string.ascii_uppercase, k=10))
            write(marker)
            written = time.monotonic()
            terminal.listen(random.uniform(0.3, 0.6))
            lags.append(terminal.seen(marker) - written)
    return statistics.median(lags), cpu, memory


def _idle_watch(env):
    """Its share and the console's, which counts the seconds since the watch's last pass."""
    with (
        subprocess.Popen([PROGRAM, "watch"], env=env, stderr=subprocess.DEVNULL) as watch,
        Terminal([PROGRAM], env, 120, 40) as terminal,
    ):
        terminal.listen(8)
        shares = cpu_shares([watch.pid, terminal.process.pid], terminal.listen)
        watch.terminate()
    return shares


def _line(text):
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
    return json.dumps({"time": stamp, "text": text, "reasoning": scratch.prose(34)}) + "\n"


def _write_log(path):
    lines = "".join(_line(f"record-{number}") for number in range(10_000))
    with path.open("w") as file:
        file.writelines([lines] * 100)
        file.write(_line(NEWEST))


def _plain_home(stage, name, lnav_format=None):
    formats = stage.folder / name / ".lnav/formats/ledger"
    formats.mkdir(parents=True)
    if lnav_format:
        (formats / "format.json").write_text(json.dumps(lnav_format))
    return {**os.environ, "HOME": str(stage.folder / name)}
