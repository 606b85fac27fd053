"""A million records beside a thousand, and an import ten times the usual size."""

import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

import psutil
import scratch
from measuring import interleaved, process, row
from scratch import PROGRAM

from killgate.core.home import Home
from killgate.engine.escalations import asking
from killgate.engine.records import escalations
from killgate.engine.views import cycle, filters, health, overview, paging, report, timeline
from killgate.engine.workspace.workspace import Workspace
from killgate.store.export import json_lines
from killgate.widgets.pages import PAGES

SIZES = (1000, 1_000_000)
_THOUSAND = "a thousand records"
_FLAT = (
    *("status", "check", "inbox", "log", "replay 100", "spec", "health", "thesis show"),
    *("directive list", "observe views=1", "cycle start", "decide x --votes {folder}/votes.json"),
    *("escalate why", "approve {id}", "deny {id}", "extend {id} 1h", "alive", "apply", "init"),
    *("run job -- true", "pause --scope fleet", "resume --scope fleet", "hosts", "reader sh"),
    *(f"{name} --crontab {{folder}}/empty.crontab" for name in ("audit", "adopt")),
)
_LIKE_VERIFY = ("stats", "whatif --min-confidence 0.8")
_WHOLE = ("export", "inbox --all", "backup {new}", "doctor")


def verify(stage):
    large = stage.filled(1_000_000)
    with Workspace(Home(Path(large["KILLGATE_HOME"])), read_only=True) as workspace:
        texts = b"".join(json_lines(workspace.read().find(limit=1000))).splitlines()
        # As long as what a hash covers: the line without its field names and its own hash.
        texts = [text[: -(64 + 90)] for text in texts]

    def bare():
        digest = b"0" * 64
        for _ in range(1000):
            for text in texts:
                digest = hashlib.sha256(digest + text).hexdigest().encode()

    took = interleaved({"ours": process(PROGRAM, "verify", env=large), "bare": bare}, rounds=5)
    row("`verify`, a million records", took["ours"], "a bare SHA-256 loop", took["bare"], at_most=2)
    peaks = [_peak_memory([PROGRAM, "verify"], env) for env in (large, stage.filled(100_000))]
    row("`verify`, its memory", peaks[0], "a tenth as many", peaks[1], show="{:.0f} MiB".format)


def views(stage):
    """What the console asks the engine for."""

    def screen(workspace, snapshot, page="overview"):
        focus = overview.Focus(page, queues=page == "council")
        view = overview.with_urgent_parts(overview.Overview(), snapshot, focus)
        overview.with_slow_parts(view, snapshot, workspace.home, focus)

    def every_page(workspace):
        for page in PAGES:
            screen(workspace, workspace.snapshot(), page)

    def search(workspace):
        snapshot = workspace.snapshot()
        wanted = filters.parse("kind:ruling", snapshot.now)
        paging.lines(
            workspace.ledger.backend, snapshot, wanted, None, snapshot.reader.head.seq, False
        )

    def jump(workspace):
        seq = timeline.locate(workspace.snapshot(), str(workspace.read().head.seq // 9))
        screen(workspace, workspace.past(seq))

    def halt(workspace):
        timeline.halt_beside(workspace.snapshot(), workspace.read().head.seq // 2, later=True)

    asked = {
        "Overview": lambda workspace: screen(workspace, workspace.snapshot()),
        "The nine pages in turn": every_page,
        "Search by kind": search,
        "Replay jump": jump,
        "Next halt": halt,
        "Timeline": lambda workspace: timeline.timeline(workspace.snapshot(), 120),
        "Page of records": lambda workspace: workspace.read().find(
            after=workspace.read().head.seq // 2, limit=60
        ),
        "Page of cycles": lambda workspace: cycle.page(workspace.snapshot(), 50),
        "Inbox": lambda workspace: escalations.pending(workspace.snapshot()),
        "Health": lambda workspace: health.health_view(workspace.snapshot()),
        "A cycle's report": lambda workspace: report.report(workspace.snapshot(), "main", 100),
    }
    sites = [Workspace(Home(Path(stage.filled(n)["KILLGATE_HOME"])), read_only=True) for n in SIZES]
    for name, ask in asked.items():
        cases = {
            n: lambda s=workspace, ask=ask: ask(s)
            for n, workspace in zip(SIZES, sites, strict=True)
        }
        small, large = interleaved(cases, rounds=30).values()
        goal = None if name == "Timeline" else 2  # a query for each marked column, at any size
        row(f"{name}, a million records", large, _THOUSAND, small, at_most=goal)


def commands(stage):
    """Those that cost the same at any size share one row, which names the worst of them."""
    homes = [stage.filled(n) for n in SIZES]
    (stage.folder / "votes.json").write_text(json.dumps(scratch.votes()))
    (stage.folder / "empty.crontab").write_text("")
    flat = {}
    for line in _FLAT:
        cases = {n: _command(stage, line, env) for n, env in zip(SIZES, homes, strict=True)}
        flat[line] = interleaved(cases, rounds=7)
    worst = max(flat, key=lambda line: flat[line][SIZES[1]] / flat[line][SIZES[0]])
    slowest = max(flat, key=lambda line: flat[line][SIZES[1]])
    shown = {line: f"`{line}`, a million records" for line in ("status", "inbox", "replay 100")}
    for line, which in ((slowest, "is slowest"), (worst, "grows most")):
        shown[line] = f"Of {len(flat)} commands on a million records, `{line.split()[0]}` {which}"
    for line, work in shown.items():
        small, large = flat[line].values()
        row(work, large, _THOUSAND, small, at_most=2)
    cases = {line: _command(stage, line, homes[1]) for line in ("verify", *_LIKE_VERIFY)}
    took = interleaved(cases, rounds=3)
    for line in _LIKE_VERIFY:
        row(f"`{line}`, a million records", took[line], "`verify`", took["verify"], at_most=1)
    for line in _WHOLE:
        cases = {n: _command(stage, line, env) for n, env in zip(SIZES, homes, strict=True)}
        small, large = interleaved(cases, rounds=1).values()
        row(f"`{line.split(' {')[0]}`, a million records", large, _THOUSAND, small)


def _command(stage, line, env):
    """Each call gets its own open question and unused path, where the line asks for them."""
    asked = []
    if "{id}" in line:
        with Workspace(Home(Path(env["KILLGATE_HOME"]))) as workspace:
            asked = [
                asking.escalate(workspace, "go on?", "main", allowed=3600).id for _ in range(8)
            ]

    def run():
        blanks = {"id": asked and asked.pop(), "new": stage.folder / os.urandom(4).hex()}
        words = line.format(folder=stage.folder, **blanks).split()
        process(PROGRAM, *words, env=env, codes=(0, 1))()
        blanks["new"].unlink(missing_ok=True)

    return run


def imports(stage):
    env, took = scratch.new_home(stage.folder / "importing"), {}
    for cycles in (838, 8380, 200_000):
        log = stage.folder / f"{cycles}.jsonl"
        with log.open("w") as file:
            for number in range(1, cycles + 1):
                file.writelines(json.dumps({"cycle": number, **v}) + "\n" for v in scratch.votes())
        began = time.perf_counter()
        process(PROGRAM, "import", log, "--scope", f"of{cycles}", env=env)()
        took[cycles] = time.perf_counter() - began
    row("`import` of 41,900 votes", took[8380], "4,190", took[838], at_most=10)
    verified = interleaved({"verify": process(PROGRAM, "verify", env=env)}, rounds=3)["verify"]
    row("`import` of a million votes", took[200_000], "`verify` of them", verified, at_most=8)


def _peak_memory(command, env):
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as running:
        watched, peak = psutil.Process(running.pid), 0
        while running.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
    return peak / 2**20
