"""`demo`: scripted seats and a small loop, as real processes on the real engine."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from killgate.cli import output
from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import Home


def demo(args: Namespace) -> int:
    """Open the console on a scratch home in which a scripted agent is at work."""
    if not (os.isatty(0) and os.isatty(1)):
        raise KillgateError("The demo needs a terminal. Over SSH, use `ssh -t`.")
    if governed_env.is_governed():
        raise KillgateError("The demo needs an operator, and this process is governed.")
    home = Home(Path(tempfile.mkdtemp(prefix="killgate-demo-")))
    os.environ["KILLGATE_HOME"] = str(home.path)
    # The stage clears everything away when its stdin closes, so however this process ends.
    with subprocess.Popen(
        [sys.executable, "-m", "killgate.cli.demo.stage", home.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    ) as stage:
        from killgate.cli.demo import scenery
        from killgate.console import launch

        assert stage.stdin
        scenery.build(home)
        stage.stdin.write(b"begin\n")
        stage.stdin.flush()
        launch.run(home, read_only=False, demo=True)
    output.say("The demo has left nothing behind. Make your own home with `killgate init`.")
    return output.YES
