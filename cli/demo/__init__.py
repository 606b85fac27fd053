"""`demo`: a short story, played by scripted agents and seats on the real engine and console.

`story` narrates and presses the keys, `agents` and `seat` are the cast, `scenery` makes the
scratch files, and `stage` starts the processes and clears everything away.
"""

import os
import socket
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from killgate.cli import output
from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import Home


def demo_arguments(parser: ArgumentParser) -> None:
    """Add the options of `demo`."""
    parser.add_argument(
        "--speed", type=float, default=1, metavar="N", help="tell the story N times as fast"
    )


def demo(args: Namespace) -> int:
    """Tell the story in the console, on a scratch home. Any key hands the console to the user."""
    if not 0.1 <= args.speed <= 100:
        raise KillgateError("--speed must be from 0.1 to 100.")
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise KillgateError("The demo needs a terminal. Over SSH, use `ssh -t`.")
    if governed_env.is_governed():
        raise KillgateError("The demo needs an operator, and this process is governed.")
    home = Home(Path(tempfile.mkdtemp(prefix="killgate-demo-")).resolve() / "home")
    os.environ["KILLGATE_HOME"] = str(home.path)
    cues, agents_cues = socket.socketpair()
    # The stage clears everything away when its stdin closes, so however this process ends.
    with subprocess.Popen(
        [sys.executable, "-m", "killgate.cli.demo.stage", home.path, str(agents_cues.fileno())],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[agents_cues.fileno()],
        cwd="/",
        start_new_session=True,
    ) as stage:
        from killgate.cli.demo import scenery
        from killgate.cli.demo.story import DemoApp
        from killgate.console import launch

        assert stage.stdin
        agents_cues.close()
        scenery.build(home)
        stage.stdin.write(b"begin\n")
        stage.stdin.flush()
        with cues:
            launch.show(DemoApp(home, cues, speed=args.speed))
    output.say("The demo has left nothing behind. To protect your own agents: `killgate init`.")
    return output.YES
