"""Kill programs that were written for killgate, and check the ledger against what they did."""

import os
import shutil
from collections import Counter
from pathlib import Path

from reliability import loop_crew
from reliability.crashes import noted
from reliability.trial import query, records, run_crew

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
from support.watching import NO_DISCOVERY

SECONDS = 180 if os.environ.get("FULL") else 0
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
    kills = run_crew(kg, loop_crew, SECONDS)
    notes = {kind: noted(kind) for kind in loop_crew.KINDS}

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
        f"{kills} kills among {len(loop_crew.ROLES)} processes, and every kind of work went on. "
        f"{query(kg, 'SELECT count(*) FROM records')[0][0]} records verify. "
        f"{acted.total()} actions ran, {acted['repair']} of them repairs; "
        f"{len(allowed)} calls were allowed by a rule; "
        f"{len(used)} approvals were used; "
        f"{len(files)} verdicts; {len(set(notes['import']))} imports; {unknown} outcomes unknown. "
        "0 acknowledged records lost, 0 actions unrecorded, 0 run twice."
    )
