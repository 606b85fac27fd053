"""A crew that calls tools, decides, approves, repairs, judges theses and imports: SECONDS."""

import json
import os
import random
import sys

from reliability.crashes import Crew, killgate, load_every_command, note, noted

KINDS = ("decision", "approval", "answer", "repair", "verdict", "import", "call")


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


if __name__ == "__main__":
    seconds = float(sys.argv[1])
    load_every_command()
    for slot, role in enumerate(ROLES):  # once calmly, which also loads what is imported late
        if role not in (decision, approval, allowed_call):
            role(slot)
    Crew(ROLES, KINDS).run(seconds)
