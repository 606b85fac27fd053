"""Keep a crew of processes at work through the command line, and kill them at random.

Workers are forked with killgate already imported, so the kills land in its work and not in
Python's start-up. Each notes what killgate has acknowledged, in a file named for that kind of
work. After each round of kills, every kind must be acknowledged again before the next begins.
The crews are `loop_crew` and `agent_crew`.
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

KILLS = 50  # in a round
PATIENCE = 120  # with no kills, for work that takes a second


def killgate(*words, stdin=None):
    """Run a command in this process. Returns its exit code, and its JSON if that was asked for."""
    sys.argv, said = ["killgate", *map(str, words)], io.StringIO()
    sys.stdin = sys.__stdin__ if stdin is None else io.TextIOWrapper(io.BytesIO(stdin.encode()))
    with redirect_stdout(said), redirect_stderr(io.StringIO()) as errors:
        code = main.main()
    is_a_block = words[0] == "hook" and errors.getvalue().startswith("Blocked by killgate")
    if code == 2 and not is_a_block:
        note_error(f"{words}: {errors.getvalue()}")
    return code, json.loads(said.getvalue() or "{}") if "--json" in words else None


def note_error(text):
    """A busy machine may make a wait for a lock run out. A lock that is stuck dries the work up."""
    if "locked" not in text and "taking too long" not in text:
        note("error", text)


def note(kind, detail):
    with open(f"{kind}.notes", "ab", buffering=0) as file:
        file.write(json.dumps(detail).encode() + b"\n")


def noted(kind):
    path = Path(f"{kind}.notes")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


class Crew:
    """One process for each role. A role is a function of its slot, called again and again."""

    def __init__(self, roles, kinds):
        self._roles, self._kinds = roles, kinds
        self._workers = []

    def run(self, seconds):
        """Rounds of kills until the time is up, and at least one."""
        deadline, chance = time.monotonic() + seconds, random.Random(1)
        self._workers = [self._start(slot) for slot in range(len(self._roles))]
        try:
            while not noted("round") or time.monotonic() < deadline:
                for _ in range(KILLS):
                    time.sleep(chance.uniform(0, 0.2))
                    slot = chance.randrange(len(self._workers))
                    end(self._workers[slot])
                    self._workers[slot] = self._start(slot)
                self._await_every_kind()
                note("round", KILLS)
        finally:
            for pid in self._workers:
                end(pid)

    def _start(self, slot):
        if pid := os.fork():
            return pid
        try:
            random.seed()
            while True:
                self._roles[slot](slot)
        except BaseException as error:
            note_error(repr(error))
        finally:
            os._exit(1)

    def _await_every_kind(self):
        before = {kind: len(noted(kind)) for kind in self._kinds}
        deadline = time.monotonic() + PATIENCE
        while dry := [kind for kind in self._kinds if len(noted(kind)) == before[kind]]:
            if errors := noted("error"):
                sys.exit(errors[0])
            if time.monotonic() > deadline:
                sys.exit(f"These kinds of work dried up: {', '.join(dry)}")
            for slot, pid in enumerate(self._workers):  # a hook that runs out of time exits
                if os.waitpid(pid, os.WNOHANG)[0]:
                    self._workers[slot] = self._start(slot)
            time.sleep(0.1)


def end(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def load_every_command():
    for name in COMMANDS:
        parsing.parser_for(name)
