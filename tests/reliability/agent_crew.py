"""A crew that meets rules, rate limits, grants, a phone, saves, undo and `redact`: SECONDS."""

import fcntl
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from reliability.crashes import Crew, killgate, load_every_command, note, noted

from killgate.cli import output
from killgate.core.home import Home
from killgate.engine.notify import delivery, phones
from killgate.engine.service.phone_answers import PhoneAnswers
from killgate.engine.workspace.workspace import Workspace

KINDS = (
    *("denied", "mail", "held back", "grant", "used and revoked"),
    *("phone", "save", "undo", "redacted"),
)
MAILS, WINDOW = 2, 3  # the rate limit: so many calls in so many seconds
FILES = ("a.txt", "b.txt", "c.txt")
NEWER = b"written after the accident"


def new_name():
    return os.urandom(6).hex()


def call(tool, name, *options, agent, **args):
    """Ask through `decide` to run ./act, and return the exit code."""
    asking = ("--agent", agent, "--tool", tool, "--args", json.dumps({"name": name, **args}))
    return killgate("decide", tool, *asking, *options, "--", "./act", name)[0]


def hook_allows(slot, tool, **args):
    event = {"session_id": f"{slot:02x}" * 16, "tool_name": tool, "tool_input": args}
    return killgate("hook", "claude", stdin=json.dumps(event | {"cwd": project()}))[0] == 0


def project():
    return os.path.abspath("user/project")


def breaking_a_rule(slot):
    name = f"wipe-{new_name()}"
    if call("wipe", name, "--votes", "yes.json", agent=f"wiper{slot}") == output.HALTED:
        note("denied", name)
    time.sleep(0.1)


def mailing(slot):
    """One limit, reached through the hook, through an `allow` rule, and through a vote."""
    name, door = f"mail-{new_name()}-{time.time()}", random.choice(("hook", "rule", "vote"))
    if door == "hook":
        is_allowed = hook_allows(slot, "mail", name=name)
        code = subprocess.run(["./act", name]).returncode if is_allowed else output.HALTED
    else:
        tool = "mail" if door == "rule" else "mail_everyone"
        code = call(tool, name, "--votes", "yes.json", agent=f"mailer{slot}")
    if code in (0, output.HALTED):
        note("held back" if code else "mail", name)


def paying(slot):
    """It repeats a payment until that is made, whether by an approval or under a grant."""
    name = f"pay-{slot}-{len(noted(f'paid{slot}'))}"
    if call("pay", name, agent=f"payer{slot}") == 0:
        note(f"paid{slot}", name)
    time.sleep(0.05)


def was_used(grant):
    with Workspace(Home.find(None)) as workspace:
        rulings = workspace.read().find("ruling", scope="main", newest_first=True, limit=200)
    return any(f'grant from {grant}"' in ruling.data for ruling in rulings)


def granting(_):
    """Give each payer a grant, and revoke it once it has been used."""
    for asked in killgate("inbox", "--json")[1].get("escalations", ()):
        if asked["scope"] != "main":  # the phone's
            continue
        if asked["topic"] == "outcome":
            killgate("approve", asked["id"])
        elif killgate("approve", asked["id"], "--for", "1h")[0] == 0:
            note("grant", asked["id"])
    for grant in killgate("grants", "--json")[1].get("grants", ()):
        if was_used(grant["id"]) and killgate("revoke", grant["id"])[0] == 0:
            note("used and revoked", grant["id"])
    time.sleep(0.1)


def shipping(slot):
    """Each question has a scope of its own, since a flood gets no Approve button."""
    name = f"ship-{new_name()}"
    if call("ship", name, "--scope", name, "--wait", agent=f"shipper{slot}") == 0:
        note("phone", name)


def answering_the_phone(_):
    """What a watch does for a phone. Two of these are given the same presses."""
    with Workspace(Home.find(None)) as workspace:
        [config] = workspace.policy(workspace.read()).notify.phones.values()
        desk = PhoneAnswers(workspace, phones.connect(workspace.secrets, config))
        while True:
            delivery.deliver_due(workspace)
            desk.collect(1)


def content_of(name, file):
    return f"{name}/{file}\n".encode() * 2000


def destroying(slot):
    """An agent deletes unsaved work as soon as its hook lets it, and writes one file anew."""
    name = f"work-{new_name()}"
    folder = Path(project(), name)
    folder.mkdir()
    for file in FILES:
        (folder / file).write_bytes(content_of(name, file))
    if hook_allows(slot, "Bash", command=f"rm -r {name}"):
        note("destroying", name)
        shutil.rmtree(folder)
        folder.mkdir()
        (folder / FILES[0]).write_bytes(NEWER)
        note("save", name)
    time.sleep(0.5)


def undoing(_):
    """It takes the oldest accident that is not known to be undone, so it repeats a killed undo."""
    undone = set(noted("undo"))
    waiting = [name for name in noted("save") if name not in undone]
    saves = {save["command"]: save["id"] for save in killgate("undo", "--json")[1]["saves"]}
    for name in waiting:
        if killgate("undo", saves[f"rm -r {name}"])[0] != 0:
            break
        note("undo", name)
    time.sleep(0.1)


def secret_of(name):
    return f"private words of {name}"


def redacting(slot):
    """Leak a text into several records, by the journal and by a vote, and take it out again."""
    name = f"leak-{new_name()}"
    for tool in ("read", "post"):
        words = f"before {secret_of(name)} after"
        call(tool, name, "--votes", "yes.json", agent=f"leaker{slot}", words=words)
    if killgate("redact", "--matching", secret_of(name))[0] == 0:
        note("redacted", name)


ROLES = [mailing] * 3 + [paying, shipping, answering_the_phone, destroying, redacting] * 2
ROLES += [breaking_a_rule, granting, undoing]

if __name__ == "__main__":
    seconds = float(sys.argv[1])
    load_every_command()
    # With this held no sender starts in the background, where the kills would not reach it.
    courier = os.open(Home.find(None).path / "courier.lock", os.O_RDONLY | os.O_CREAT)
    fcntl.flock(courier, fcntl.LOCK_EX)
    for slot, role in enumerate(ROLES):  # once calmly, which also loads what is imported late
        if role not in (shipping, answering_the_phone) and slot == ROLES.index(role):
            role(slot)
    Crew(ROLES, KINDS).run(seconds)
