"""Start the demo's processes when told to, and clear everything away when stdin closes."""

import os
import shutil
import subprocess
import sys

from killgate.lever import trees

KILLGATE = (sys.executable, "-m", "killgate")
TICKING = ("sh", "-c", "while sleep 1; do :; done")


def begin(home: str) -> None:
    """Start the demo's agent, its watch, three routines and a stand-in for a browser."""

    def start(*command: str) -> int:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, cwd=home).pid

    with open(f"{home}/browser.pid", "w") as file:
        file.write(str(start("sleep", "86400")))
    start(sys.executable, "-m", "killgate.cli.demo.loop")
    start(*KILLGATE, "watch")
    for routine in ("crawler", "mailer", "backup"):
        start(*KILLGATE, "run", routine, "--", *TICKING)


def clear(home: str, audience: int) -> None:
    """End every process that has the scratch home in its environment, and delete that home."""
    trees.kill_marked("KILLGATE_HOME", home, sparing=(os.getpid(), audience))
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    scratch, console = sys.argv[1], os.getppid()
    try:
        if sys.stdin.readline():
            begin(scratch)
            sys.stdin.read()
    finally:
        clear(scratch, console)
