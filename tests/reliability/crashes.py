"""Sixteen processes work through the command line, and are killed at random: KILLS [SEED].

Workers are forked with killgate already imported, so the kills land in its work and not in
Python's start-up. Each notes what killgate has acknowledged in a file, for the test to check.
"""

import io
import json
import os
import random
import signal
import sys
import time
from contextlib import redirect_stderr, redirect_stdout

from killgate.cli import main, parsing
from killgate.cli.commands import COMMANDS

IMPORTS = 40


def killgate(*words):
    sys.argv, said = ["killgate", *map(str, words)], io.StringIO()
    with redirect_stdout(said), redirect_stderr(io.StringIO()) as errors:
        code = main.main()
    if code == 2:
        note("error", f"{words}: {errors.getvalue()}")
    return code, json.loads(said.getvalue() or "{}") if "--json" in words else None


def note(what, detail):
    descriptor = os.open("notes", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, (json.dumps([what, detail]) + "\n").encode())
    os.close(descriptor)


def decision(_):
    text = f"post {os.urandom(8).hex()}"
    if killgate("decide", text, "--votes", "yes.json", "--", "./act", text)[0] == 0:
        note("outcome", text)


def reviewed(_):
    """Several workers want the same few actions, which only an approval can release."""
    text = f"pay {random.randrange(3)}"
    killgate("decide", text, "--votes", "no.json", "--", "./act", text)


def approval(_):
    for escalation in killgate("inbox", "--json")[1].get("escalations", ()):
        if (
            escalation["topic"] in ("review", "outcome")
            and not killgate("approve", escalation["id"])[0]
        ):
            note("answer", escalation["id"])


def repair(_):
    killgate("health", "--report", "stale.json", "--votes", "yes.json")


def verdict(slot):
    scope = ("--scope", f"thesis{slot}")
    if killgate("thesis", "show", "--json", *scope)[1].get("stage") in (None, "pivoted"):
        killgate("thesis", "open", "thesis.toml", *scope)
    killgate("observe", "replies=0", "followers=77", *scope)
    _, result = killgate(
        "thesis", "evaluate", "--json", "--early", "no", "--votes", "b.json", *scope
    )
    if result.get("status") == "pivot":
        note("verdict", result["verdict_file"])


def importing(_):
    scope = f"old{random.randrange(IMPORTS)}"
    if killgate("import", "history.jsonl", "--scope", scope)[0] == 0:
        note("import", scope)


ROLES = [decision] * 5 + [reviewed] * 3 + [approval, repair, verdict, importing] * 2


def start(slot):
    if pid := os.fork():
        return pid
    try:
        random.seed()
        while True:
            ROLES[slot](slot)
    except BaseException as error:
        note("error", repr(error))
    finally:
        os._exit(1)


def campaign(kills, seed=1):
    for name in COMMANDS:
        parsing.parser_for(name)
    for slot in range(len(ROLES)):  # once calmly, which also loads what is imported late
        if ROLES[slot] not in (decision, reviewed):
            ROLES[slot](slot)
    chance, workers = random.Random(seed), [start(slot) for slot in range(len(ROLES))]
    try:
        for _ in range(kills):
            time.sleep(chance.uniform(0, 0.2))
            slot = chance.randrange(len(workers))
            os.kill(workers[slot], signal.SIGKILL)
            os.waitpid(workers[slot], 0)
            workers[slot] = start(slot)
    finally:
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


if __name__ == "__main__":
    campaign(*map(int, sys.argv[1:]))
