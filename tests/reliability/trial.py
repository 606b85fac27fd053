"""Run a crew of `crashes.py` in a home, and read the ledger that it leaves."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
from reliability.crashes import noted

from support.waiting import wait_until


def run_crew(kg, crew, seconds):
    """Returns how many kills there were."""
    environment = kg.environment(operator=True, PYTHONPATH=str(Path(__file__).parent.parent))
    words = [sys.executable, crew.__file__, str(seconds)]
    subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, check=True)
    wait_until(lambda: not still_acting())
    assert noted("error") == []
    return sum(noted("round"))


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
