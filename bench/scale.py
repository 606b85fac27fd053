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

from killgate.console.desk import PAGES
from killgate.core.home import Home
from killgate.engine.escalations import asking, model
from killgate.engine.site import Site
from killgate.engine.views import cycle, health, overview, paging, report, sieve, timeline
from killgate.store.export import json_lines

SIZES = (1000, 1_000_000)
_THOUSAND = "a thousand records"
_FLAT = (
    *("status", "check", "inbox", "log", "replay 100", "spec", "health", "thesis show", "doctor"),
    *("directive list", "observe views=1", "cycle start", "decide x --votes {folder}/votes.json"),
    *("escalate why", "approve {id}", "deny {id}", "extend {id} 1h", "alive", "apply", "init"),
    *("run job -- true", "pause --scope fleet", "resume --scope fleet", "hosts", "reader sh"),
    *(f"{name} --crontab {{folder}}/empty.crontab" for name in ("audit", "adopt")),
)
_WHOLE = ("stats", "whatif --min-confidence 0.8", "export", "inbox --all", "backup {new}")


def verify(stage):
    large = stage.filled(1_000_000)
    with Site(Home(Path(large["KILLGATE_HOME"])), read_only=True) as site:
        texts = b"".join(json_lines(site.read().find(limit=1000))).splitlines()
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

    def screen(site, moment, page="overview"):
        focus = overview.Focus(page, queues=page == "council")
        view = overview.with_news(overview.Overview(), moment, focus)
        overview.with_rest(view, moment, site.home, focus)

    def every_page(site):
        for page in PAGES:
            screen(site, site.moment(), page)

    def search(site):
        moment = site.moment()
        wanted = sieve.parse("kind:ruling", moment.now)
        paging.lines(site.ledger.backend, moment, wanted, None, moment.reader.head.seq, False)

    def jump(site):
        seq = timeline.locate(site.moment(), str(site.read().head.seq // 9))
        screen(site, site.past(seq))

    def halt(site):
        timeline.halt_beside(site.moment(), site.read().head.seq // 2, later=True)

    asked = {
        "Overview": lambda site: screen(site, site.moment()),
        "The nine pages in turn": every_page,
        "Search by kind": search,
        "Replay jump": jump,
        "Next halt": halt,
        "Timeline": lambda site: timeline.timeline(site.moment(), 120),
        "Page of records": lambda site: site.read().find(after=site.read().head.seq // 2, limit=60),
        "Page of cycles": lambda site: cycle.page(site.moment(), 50),
        "Inbox": lambda site: model.pending(site.moment()),
        "Health": lambda site: health.health_view(site.moment()),
        "A cycle's report": lambda site: report.report(site.moment(), "main", 100),
    }
    sites = [Site(Home(Path(stage.filled(n)["KILLGATE_HOME"])), read_only=True) for n in SIZES]
    for name, ask in asked.items():
        cases = {n: lambda s=site, ask=ask: ask(s) for n, site in zip(SIZES, sites, strict=True)}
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
    for line in _WHOLE:
        cases = {n: _command(stage, line, env) for n, env in zip(SIZES, homes, strict=True)}
        small, large = interleaved(cases, rounds=1).values()
        row(f"`{line.split(' {')[0]}`, a million records", large, _THOUSAND, small)


def _command(stage, line, env):
    """Each call gets its own open question and unused path, where the line asks for them."""
    asked = []
    if "{id}" in line:
        with Site(Home(Path(env["KILLGATE_HOME"]))) as site:
            asked = [asking.escalate(site, "go on?", "main", allowed=3600).id for _ in range(8)]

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
    row("`import` of a million votes", took[200_000], "41,900", took[8380])


def _peak_memory(command, env):
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as running:
        watched, peak = psutil.Process(running.pid), 0
        while running.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
    return peak / 2**20
