"""Fill a home with unfinished work, to keep when a format is released: make_home.py FILE.tar.gz

Run it with the Python in which that release is installed. It only uses the `killgate` command.
"""

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

FILLED_AT = 1_780_000_000
POLICY = '[hook]\nask = ["^git push"]\n'
THESIS = """
name = "digest"
claim = "People reply to a weekly digest"
window = "7d"
need = 1

[[legs]]
name = "replies"
all = ["replies >= 1"]
"""
PLAIN = ("decide", "post the digest")
WITH_COMMAND = ("decide", "pay the invoice", "--", "echo", "paid")
APPROVED = ("decide", "ship the order", "--", "echo", "shipped")
DENIED = ("decide", "drop the table", "--", "echo", "dropped")

# The real program, on a moved clock, as a made-up user of a made-up machine.
_PROGRAM = """
import os, pwd, sys, time
shift, real = float(sys.argv.pop(1)), time.time
time.time = lambda: real() + shift
time.time_ns = lambda: int(time.time() * 1e9)
user, machine = pwd.getpwuid(os.getuid()), os.uname()
pwd.getpwuid = lambda uid: pwd.struct_passwd(("ops", *user[1:]))
os.uname = lambda: os.uname_result((machine[0], "srv", *machine[2:]))
from killgate.cli.main import program
sys.exit(program())
"""


class Operator:
    """Runs `killgate` in the folder `/`, which every machine has, with the clock set to `now`."""

    def __init__(self, folder, now):
        self.home = folder / "home"
        self.token_file = folder / "token"
        self._shift = now - time.time()

    def advance(self, *, days):
        self._shift += days * 86400

    def __call__(self, *words, code=0, stdin=None):
        environment = {"PATH": os.defpath, "HOME": "/srv"}  # nothing of this machine is kept
        environment["KILLGATE_HOME"] = str(self.home)
        if self.token_file.exists() and words[0] not in ("decide", "hook", "run"):
            environment["KILLGATE_TOKEN"] = self.token_file.read_text()
        done = subprocess.run(
            [sys.executable, "-c", _PROGRAM, str(self._shift), *map(str, words)],
            **({"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}),
            env=environment,
            cwd="/",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, (words, done.returncode, done.stdout, done.stderr)
        return done.stdout

    def json(self, command, *words, code=0):
        return json.loads(self(command, "--json", *words, code=code))

    def hook(self, command, code):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": "/"}
        self("hook", "claude", stdin=json.dumps(call), code=code)


def fill(folder):
    kg = Operator(folder, FILLED_AT - 6 * 86400)
    kg.home.mkdir(mode=0o700)
    (kg.home / "killgate.toml").write_text(POLICY)
    kg.token_file.write_text(re.search(r"kgt_\w+", kg("init", "--json"))[0])
    (folder / "thesis.toml").write_text(THESIS)
    kg("thesis", "open", folder / "thesis.toml", "--scope", "blog")
    kg.advance(days=6)
    for action in (PLAIN, WITH_COMMAND, APPROVED, DENIED):  # e1 to e4
        kg(*action, code=75)
    kg("approve", "e3")
    kg("deny", "e4", "--note", "not that one")
    kg.hook("git push origin main", code=2)  # e5
    kg("directive", "add", "No refunds", "--match", "refund")
    kg("directive", "add", "No surveys", "--match", "survey")
    kg("directive", "remove", "d2")
    kg("observe", "replies=3", "--scope", "blog")
    kg("pause", "stocktaking", "--scope", "shop")
    kg("run", "nightly", "--", "true")  # these two stay in the spool
    kg("run", "restock", "--scope", "shop", "--", "true")


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=FILLED_AT, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        with tarfile.open(sys.argv[1], "w:gz") as archive:
            for name in ("home", "token"):
                archive.add(Path(scratch, name), name, filter=_without_owner)
