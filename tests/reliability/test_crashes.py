import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil
from reliability.crashes import KINDS, noted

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
from support.rules import rule
from support.waiting import wait_until
from support.watching import NO_DISCOVERY

ROUNDS, KILLS = (40, 50) if os.environ.get("FULL") else (2, 50)
ROWS = 1500  # more than one commit takes
LIVE = ("proposal", "ruling", "outcome", "answer", "fix", "unlogged", "gate", "ballot", "verdict")
IMPORTED = (
    "SELECT scope, count(*) FROM records WHERE kind = 'vote' AND scope LIKE 'old%' GROUP BY 1"
)


def set_up(bare):
    here = Path.cwd()
    slow = 'test "$1" != repair || sleep 0.2'  # so that some kills land while a repair runs
    Path("act").write_text(f'#!/bin/sh\necho "$1" >> {here}/acted\n{slow}\n')
    Path("act").chmod(0o755)
    sre = table("sre", repairs_within="1s")
    fix = {"when": "chrome_pid", "command": [f"{here}/act", "repair"], "settle": "1ms"}
    saved(Path("yes.json"), all_yes())
    saved(Path("no.json"), all_but(no("advocate")))
    saved(Path("b.json"), ballots("BBBBB"))
    Path("down.json").write_text('{"chrome_pid": null}')
    shutil.copy(CASES / "thesis-v23.toml", "thesis.toml")
    history = (CASES / "history-838.jsonl").read_text().splitlines(keepends=True)
    Path("history.jsonl").write_text("".join(history[:ROWS]))
    sre += rule("reads", "allow", tool="read")
    return bare.init(external_seats() + sre + table("sre.fixes.restart", **fix) + NO_DISCOVERY)


def test_kill_9_loses_nothing_acknowledged_and_runs_nothing_twice(bare):
    kg = set_up(bare)
    campaign = [sys.executable, Path(__file__).with_name("crashes.py"), str(ROUNDS), str(KILLS)]
    subprocess.run(
        campaign, env=kg.environment(operator=True), stdin=subprocess.DEVNULL, check=True
    )
    wait_until(lambda: not still_acting())
    assert noted("error") == []
    notes = {kind: noted(kind) for kind in KINDS}

    for scope in {record["scope"] for record in records(kg, "thesis")}:
        kg("thesis", "evaluate", "--scope", scope, "--votes", "b.json", code=0)
    kinds = {kind: records(kg, kind) for kind in LIVE}
    proposals = {r["seq"]: r["data"] for r in kinds["proposal"]}

    def name_of(record):
        return proposals[record["data"]["proposal"]]["action"]["command"][-1]

    rulings = [r for r in kinds["ruling"] if r["data"]["status"] == "authorized"]
    acted = Counter(Path("acted").read_text().splitlines())
    kg("log", code=0)  # which takes in what is left of the journal
    allowed = [r["data"] for r in records(kg, "call") if r["data"]["result"] == "allowed"]
    on_record = Counter(map(name_of, rulings)) + Counter(call["args"]["what"] for call in allowed)
    assert acted <= on_record, "an action ran with no record, or twice"
    assert set(notes["call"]) <= set(acted)
    assert len({call["id"] for call in allowed}) == len(allowed), "a call was recorded twice"
    assert acted["repair"] <= len(kinds["fix"])
    assert not kinds["unlogged"], "a repair was taken for one with no fix record"
    used = Counter(r["data"]["escalation"] for r in rulings if "escalation" in r["data"])
    assert set(used.values()) <= {1}, "an approval was used twice"
    assert max(Counter(r["key"] for r in kinds["answer"]).values()) == 1
    assert max(Counter(r["data"]["proposal"] for r in kinds["outcome"]).values()) == 1

    done = Counter(name_of(r) for r in kinds["outcome"] if r["data"]["result"] == "done")
    assert Counter(notes["decision"] + notes["approval"] + notes["repair"]) <= done <= acted
    assert set(notes["answer"]) <= {r["data"]["id"] for r in kinds["answer"]}
    files = {str(kg.home / "verdicts" / r["data"]["file"]) for r in kinds["verdict"]}
    assert set(notes["verdict"]) <= files == {str(p) for p in (kg.home / "verdicts").glob("*.md")}
    final = [r for r in kinds["verdict"] if r["data"]["status"] == "pivot"]
    assert len(kinds["gate"]) == len(final) == len(kinds["ballot"]) / len(NAMES)
    imported = dict(query(kg, IMPORTED))
    assert all(imported[scope] == ROWS for scope in notes["import"])
    assert max(imported.values()) == ROWS
    kg("verify", code=0)

    unknown = sum(r["data"]["result"] == "unknown" for r in kinds["outcome"])
    print(
        f"{ROUNDS * KILLS} kills among 19 processes, and every kind of work went on after each "
        f"{KILLS}. {query(kg, 'SELECT count(*) FROM records')[0][0]} records verify. "
        f"{acted.total()} actions ran, {acted['repair']} of them repairs; "
        f"{len(allowed)} calls were allowed by a rule; "
        f"{len(used)} approvals were used; "
        f"{len(files)} verdicts; {len(set(notes['import']))} imports; {unknown} outcomes unknown. "
        "0 acknowledged records lost, 0 actions unrecorded, 0 run twice."
    )


def query(kg, sql):
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        return db.execute(sql).fetchall()


def records(kg, kind):
    """A kind at a time, as the imports make the whole ledger too large to hold."""
    rows = query(kg, f"SELECT seq, key, scope, data FROM records WHERE kind = '{kind}'")
    return [
        {"seq": seq, "key": key, "scope": scope, "data": json.loads(data)}
        for seq, key, scope, data in rows
    ]


def still_acting():
    """A killed wrapper's command lives on for a moment."""
    here = str(Path.cwd())
    commands = psutil.process_iter(["cwd", "cmdline"])
    return [p for p in commands if str(p.info["cwd"]).startswith(here) and p.pid != os.getpid()]
