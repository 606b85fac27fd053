"""Nineteen processes work through the command line, and are killed at random: ROUNDS KILLS.

Workers are forked with killgate already imported, so the kills land in its work and not in
Python's start-up. Each notes what killgate has acknowledged, in a file named for that kind of
work. After each round of kills, every kind must be acknowledged again before the next begins.
"""

import io
import json
import os
import random
import signal
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from killgate.cli import main, parsing
from killgate.cli.commands import COMMANDS

KINDS = ("decision", "approval", "answer", "repair", "verdict", "import", "call")
PATIENCE = 120  # with no kills, for work that takes a second


def killgate(*words):
    sys.argv, said = ["killgate", *map(str, words)], io.StringIO()
    with redirect_stdout(said), redirect_stderr(io.StringIO()) as errors:
        code = main.main()
    if code == 2:
        note("error", f"{words}: {errors.getvalue()}")
    return code, json.loads(said.getvalue() or "{}") if "--json" in words else None


def note(kind, detail):
    with open(f"{kind}.notes", "ab", buffering=0) as file:
        file.write(json.dumps(detail).encode() + b"\n")


def noted(kind):
    path = Path(f"{kind}.notes")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def decision(_):
    text = f"post {os.urandom(8).hex()}"
    if killgate("decide", text, "--votes", "yes.json", "--", "./act", text)[0] == 0:
        note("decision", text)


def approval(_):
    """Several workers want the same few actions, which only an approval can release."""
    text = f"pay {random.randrange(3)}"
    if killgate("decide", text, "--votes", "no.json", "--", "./act", text)[0] == 0:
        note("approval", text)


def allowed_call(slot):
    """A rule lets it run on a line in the journal alone, which the other workers take in."""
    text = f"read {os.urandom(8).hex()}"
    asking = ("--agent", f"reader{slot}", "--tool", "read", "--args", json.dumps({"what": text}))
    if killgate("decide", text, *asking, "--", "./act", text)[0] == 0:
        note("call", text)


def answer(_):
    """Whatever a person says of an unknown outcome, the work must go on."""
    for asked in killgate("inbox", "--json")[1].get("escalations", ()):
        word = random.choice(("approve", "deny")) if asked["topic"] == "outcome" else "approve"
        if asked["topic"] != "thesis" and killgate(word, asked["id"])[0] == 0:
            note("answer", asked["id"])


def repair(_):
    _, report = killgate("health", "--json", "--report", "down.json", "--votes", "yes.json")
    if any(one["result"] == "done" for one in report.get("repairs", ())):
        note("repair", "repair")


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
    """Both workers take up the first scope that is not known to be whole."""
    scope = f"old{len(set(noted('import')))}"
    if killgate("import", "history.jsonl", "--scope", scope)[0] == 0:
        note("import", scope)


ROLES = [decision] * 5 + [approval] * 3 + [answer, repair, verdict, importing] * 2
ROLES += [allowed_call] * 3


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


def end(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def await_every_kind():
    before = {kind: len(noted(kind)) for kind in KINDS}
    deadline = time.monotonic() + PATIENCE
    while dry := [kind for kind in KINDS if len(noted(kind)) == before[kind]]:
        if errors := noted("error"):
            sys.exit(errors[0])
        if time.monotonic() > deadline:
            sys.exit(f"These kinds of work dried up: {', '.join(dry)}")
        time.sleep(0.1)


def campaign(rounds, kills):
    for name in COMMANDS:
        parsing.parser_for(name)
    for slot, role in enumerate(ROLES):  # once calmly, which also loads what is imported late
        if role not in (decision, approval, allowed_call):
            role(slot)
    chance, workers = random.Random(1), [start(slot) for slot in range(len(ROLES))]
    try:
        for _ in range(rounds):
            for _ in range(kills):
                time.sleep(chance.uniform(0, 0.2))
                slot = chance.randrange(len(workers))
                end(workers[slot])
                workers[slot] = start(slot)
            await_every_kind()
    finally:
        for pid in workers:
            end(pid)


if __name__ == "__main__":
    campaign(*map(int, sys.argv[1:]))
