"""Break a home one way, try every command and the console on it, and print what each did.

It mounts a small file system, so it is started in a mount namespace of its own.
"""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.council import CASES, all_yes, external_seats, saved, table
from support.shell import PROGRAM, Shell
from support.terminal import Terminal

BEFORE_THE_PAUSE = """\
init
status
check
agents
run job -- true
routines
job forget job
reader sh
hook claude
undo
mcp files -- true
audit --crontab crontab
adopt --crontab crontab
decide post --votes yes.json -- touch acted
cycle start
spend 1
exam --dry-run
explain --command ls
directive add careful
observe replies=1
thesis show
inbox
approve e1
deny e1
extend e1 1h
grants
revoke e1
escalate why
health
alive
log
replay 1
whatif --min-confidence 0.8
stats
spec
import history.jsonl
export
verify
backup copy.db
redact 3
apply
phone ntfy --server SILENT_SERVER --wait 1s
doctor
hosts
completion bash"""
SILENT = socket.socket()  # bound and not listening, so a connection to it is refused
SILENT.bind(("127.0.0.1", 0))
UNDER_THE_PAUSE = "drill --crontab crontab\nresume"
LAST = "recover\ntoken"
VIEWS = ("▸ Cycles", "▸ Theses", "▸ Signals", "▸ Inbox", "▸ Pauses", "▸ Ledger", "Totals")
IMPATIENT = """\
import sqlite3
connect = sqlite3.connect
sqlite3.connect = lambda *args, **options: connect(*args, **options | {"timeout": 0.05})
"""


def set_up():
    saved(Path("yes.json"), all_yes())
    shutil.copy(CASES / "incidents.jsonl", "history.jsonl")
    Path("crontab").write_text("0 * * * * true\n")
    kg = Shell(Path("disk/home").absolute()).init(external_seats() + table("audit", discover=False))
    kg("decide", "first", "--votes", "yes.json", code=0)
    kg("escalate", "may I?", code=0)
    return kg


def damage(kg, how):
    ledger = kg.home / "ledger.db"
    if how == "full":
        with suppress(OSError), open("disk/filler", "wb", buffering=0) as filler:
            while filler.write(b"x" * 4096):
                pass
    elif how == "read-only":
        subprocess.run(["mount", "-o", "remount,ro", "disk"], check=True)
    elif how == "truncated":
        os.truncate(ledger, ledger.stat().st_size // 2)
    elif how == "deleted":
        ledger.unlink()
    else:
        holder = sqlite3.connect(ledger)
        holder.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        return holder
    return None


def tried(kg, lines, together=False):
    """Under a lock each would wait its turn for seconds, so then they are started together."""
    call = '{"tool_name": "Bash", "tool_input": {"command": "ls"}}'
    started = {}
    lines = lines.replace("SILENT_SERVER", f"http://127.0.0.1:{SILENT.getsockname()[1]}")
    for words in map(str.split, lines.splitlines()):
        process = started[words[0]] = kg.start(*words, operator=True, stdin=subprocess.PIPE)
        with suppress(BrokenPipeError), process.stdin as stdin:
            stdin.write(call)
        if not together:
            process.wait()
    return {name: [p.stdout.read() + p.stderr.read(), p.wait()] for name, p in started.items()}


def watch(kg):
    process = kg.start("watch", stderr=subprocess.STDOUT)
    said = process.stdout.readline()
    if "cannot work" in said or "started" in said:  # otherwise it has refused, and is ending
        process.terminate()
    return [said + process.stdout.read(), process.wait()]


def console(kg, how):
    """The keys that replay and approve, every view, and then a pause and a resume."""
    flag, screens = kg.home / "PAUSED", {}
    with Terminal([PROGRAM], kg.environment()) as terminal:

        def press(keys, awaited):
            terminal.type(keys)
            terminal.seen(awaited)
            screens[keys] = terminal.text()

        terminal.seen("LEDGER UNREADABLE")
        terminal.type("ray")
        for key, pane in enumerate(VIEWS, start=2):
            press(str(key), pane)
        press("p", "NOT PAUSED" if how == "read-only" else "■ PAUSED")
        paused = flag.exists()
        if paused:
            press("u", "Resume everything?")
            press("y", "not paused")
        resumed = not flag.exists()
        terminal.type("q")
        code = terminal.exit_code()
    return {"screens": screens, "paused": paused, "resumed": resumed, "code": code}


def shorten_waits():
    """`import` alone would wait a minute for the lock. It still meets it, and gives up sooner."""
    Path("impatient").mkdir()
    Path("impatient/sitecustomize.py").write_text(IMPATIENT)
    os.environ["PYTHONPATH"] = str(Path("impatient").absolute())


def main(how):
    Path("disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "scratch", "disk"], check=True)
    kg = set_up()
    _held = damage(kg, how)
    if how == "locked" and not os.environ.get("FULL"):
        shorten_waits()
    results = tried(kg, BEFORE_THE_PAUSE, together=how == "locked") | tried(kg, "pause")
    flagged = (kg.home / "PAUSED").exists()
    results |= tried(kg, UNDER_THE_PAUSE) | {"watch": watch(kg)}
    seen = console(kg, how)
    results |= tried(kg, LAST)
    acted = Path("acted").exists()
    print(json.dumps({"results": results, "console": seen, "flagged": flagged, "acted": acted}))


if __name__ == "__main__":
    main(sys.argv[1])
