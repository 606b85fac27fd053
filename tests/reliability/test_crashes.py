import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil

from support.council import (
    CASES,
    NAMES,
    all_but,
    all_yes,
    ballots,
    external_seats,
    no,
    saved,
    table,
)
from support.waiting import wait_until

KILLS = 2000 if os.environ.get("FULL") else 100
ROWS = 1500


def set_up(bare):
    here = Path.cwd()
    Path("act").write_text(f'#!/bin/sh\necho "$1" >> {here}/acted\n')
    Path("act").chmod(0o755)
    sre = table("sre", max_repairs=100, repairs_within="1s", repair_gap="1ms")
    fix = {"when": "council_session", "command": [f"{here}/act", "repair"], "settle": "1ms"}
    saved(Path("yes.json"), all_yes())
    saved(Path("no.json"), all_but(no("advocate")))
    saved(Path("b.json"), ballots("BBBBB"))
    shutil.copy(CASES / "health-612.json", "stale.json")
    shutil.copy(CASES / "thesis-v23.toml", "thesis.toml")
    history = (CASES / "history-838.jsonl").read_text().splitlines(keepends=True)
    Path("history.jsonl").write_text("".join(history[:ROWS]))
    return bare.init(external_seats() + sre + table("sre.fixes.restart", **fix))


def test_kill_9_loses_nothing_acknowledged_and_runs_nothing_twice(bare):
    kg = set_up(bare)
    campaign = [sys.executable, Path(__file__).with_name("crashes.py"), str(KILLS)]
    subprocess.run(
        campaign, env=kg.environment(operator=True), stdin=subprocess.DEVNULL, check=True
    )
    wait_until(lambda: not still_acting())
    notes = {what: [] for what in ("error", "outcome", "answer", "verdict", "import")}
    for what, detail in map(json.loads, Path("notes").read_text().splitlines()):
        notes[what].append(detail)
    assert notes["error"] == []

    for scope in {record["scope"] for record in kg.records("thesis")}:
        kg("thesis", "evaluate", "--scope", scope, "--votes", "b.json", code=0)
    records = kg.records()
    kinds = {
        kind: [r for r in records if r["kind"] == kind] for kind in {r["kind"] for r in records}
    }
    proposals = {r["seq"]: r["data"] for r in kinds["proposal"]}

    def name_of(record):
        return proposals[record["data"]["proposal"]]["action"]["command"][-1]

    rulings = [r for r in kinds["ruling"] if r["data"]["status"] == "authorized"]
    acted = Counter(Path("acted").read_text().splitlines())
    assert acted <= Counter(map(name_of, rulings)), "an action ran with no record, or twice"
    assert acted["repair"] <= len(kinds["fix"])
    used = Counter(r["data"]["escalation"] for r in rulings if "escalation" in r["data"])
    assert set(used.values()) <= {1}, "an approval was used twice"
    assert max(Counter(r["key"] for r in kinds["answer"]).values()) == 1
    assert max(Counter(r["data"]["proposal"] for r in kinds["outcome"]).values()) == 1

    done = {name_of(r) for r in kinds["outcome"] if r["data"]["result"] == "done"}
    assert set(notes["outcome"]) <= done <= set(acted)
    assert set(notes["answer"]) <= {r["data"]["id"] for r in kinds["answer"]}
    files = {str(kg.home / "verdicts" / r["data"]["file"]) for r in kinds["verdict"]}
    assert set(notes["verdict"]) <= files == {str(p) for p in (kg.home / "verdicts").glob("*.md")}
    final = [r for r in kinds["verdict"] if r["data"]["status"] == "pivot"]
    assert len(kinds["gate"]) == len(final) == len(kinds["ballot"]) / len(NAMES)
    imported = Counter(r["scope"] for r in kinds["vote"] if r["scope"].startswith("old"))
    assert all(imported[scope] == ROWS for scope in notes["import"])
    assert max(imported.values()) == ROWS
    kg("verify", code=0)

    unknown = sum(r["data"]["result"] == "unknown" for r in kinds["outcome"])
    print(
        f"{KILLS} kills among 16 processes. {len(records)} records verify. {acted.total()} actions "
        f"ran, {acted['repair']} of them repairs; {len(used)} approvals were used; "
        f"{len(files)} verdicts; {len(set(notes['import']))} imports; {unknown} outcomes unknown. "
        "0 acknowledged records lost, 0 actions unrecorded, 0 run twice."
    )


def still_acting():
    """A killed wrapper's command lives on for a moment."""
    here = str(Path.cwd())
    commands = psutil.process_iter(["cwd", "cmdline"])
    return [p for p in commands if str(p.info["cwd"]).startswith(here) and p.pid != os.getpid()]
