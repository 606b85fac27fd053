"""Scratch homes for the benchmarks, filled through the real engine."""

import os
import random
import string
import sys
import time
from pathlib import Path

from killgate.core.home import Home
from killgate.engine.escalations import asking
from killgate.engine.gate import outcomes
from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.gate.request import Request
from killgate.engine.maintenance import setup
from killgate.engine.records import actions, escalations
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import processes

PROGRAM = str(Path(sys.executable).with_name("killgate"))
SEATS = ("opus", "gpt", "gemini", "qwen", "advocate")
EXTERNAL = "".join(f'[[council.seats]]\nname = "{name}"\nprovider = "external"\n' for name in SEATS)
NEWEST = "newest-record"
_chance = random.Random(1)
_WORDS = [
    "".join(_chance.choices(string.ascii_lowercase, k=_chance.randint(3, 9))) for _ in range(3000)
]


def prose(words):
    return " ".join(_chance.choices(_WORDS, k=words))


def votes(dissent=False):
    """Five, each of which makes a record of about 300 bytes."""
    return [
        {
            "model_id": name,
            "verdict": "BLOCK" if dissent and name == "advocate" else "PASS",
            "confidence_score": _chance.randint(71, 98) / 100,
            "rationale": prose(28),
            "cost_usd": 0.0004,
        }
        for name in SEATS
    ]


def new_home(path, config=EXTERNAL, secrets=""):
    """Returns the environment in which the operator works on it."""
    path.mkdir(parents=True)
    (path / "killgate.toml").write_text(config + "[audit]\ndiscover = false\n")
    (path / "secrets.env").write_text(secrets)
    token = setup.initialise(Home(path)).token
    return {**os.environ, "KILLGATE_HOME": str(path), "KILLGATE_TOKEN": token}


def fill(path, records):
    """A decision a minute, one in 70 halted, with a question answered after every hundred."""
    runner, now = processes.identify(os.getpid()), [time.time() - records / 8 * 60]
    with Workspace(Home(path), clock=lambda: now[0]) as workspace:
        while workspace.read().head.seq < records:
            with workspace.write() as tx:
                for _ in range(min(100, 1 + (records - tx.head.seq) // 8)):
                    proposed = actions.propose("main", prose(6), payload=prose(10))
                    request = Request(proposed, votes(_chance.random() < 1 / 70), runner=runner)
                    decision = DecisionRun(workspace, tx, request).open(tx)
                    if decision.status == "authorized":
                        outcomes.record(tx, "main", decision.cycle, decision.proposal, "done")
                name = asking.ask(tx, escalations.Asked("question", prose(8)), "main")
                escalations.close(
                    tx,
                    escalations.require(workspace.snapshot(tx), name),
                    escalations.Answer(name, "approved"),
                )
            now[0] = min(time.time(), now[0] + 100 * 60)
        now[0] = time.time()
        asking.escalate(workspace, NEWEST, "main", allowed=30 * 86400)


class Stage:
    """One run's folder, and the large homes that its parts share."""

    def __init__(self, folder):
        self.folder, self._filled = Path(folder), {}

    def filled(self, records):
        if records not in self._filled:
            path = self.folder / f"filled-{records}"
            self._filled[records] = new_home(path)
            fill(path, records)
        return self._filled[records]
