"""Start the demo's processes when told to, and clear everything away when stdin closes."""

import os
import shutil
import subprocess
import sys

from killgate.lever import trees

KILLGATE = (sys.executable, "-m", "killgate")
TICKING = ("sh", "-c", "while sleep 1; do :; done")


def begin(home: str, cues: int) -> None:
    """Start the demo's agents, with the socket `cues` as their stdin, its watch and three jobs."""

    def start(*command: str, stdin: int = subprocess.DEVNULL) -> None:
        subprocess.Popen(command, stdin=stdin, cwd=home)

    start(sys.executable, "-m", "killgate.cli.demo.agents", stdin=cues)
    os.close(cues)
    start(*KILLGATE, "watch")
    for routine in ("crawler", "mailer", "backup"):
        start(*KILLGATE, "run", routine, "--", *TICKING)


def clear(home: str, console: int) -> None:
    """End every process that has the scratch home in its environment, and delete its folder."""
    trees.kill_marked("KILLGATE_HOME", home, sparing=(os.getpid(), console))
    shutil.rmtree(os.path.dirname(home), ignore_errors=True)


if __name__ == "__main__":
    scratch_home, parent = sys.argv[1], os.getppid()
    try:
        if sys.stdin.readline():
            begin(scratch_home, int(sys.argv[2]))
            sys.stdin.read()
    finally:
        clear(scratch_home, parent)
