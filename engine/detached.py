"""Start `killgate watch` as a process of its own, which outlives its starter and its terminal."""

import os
import subprocess
import threading

from killgate.audit.quoting import own_command
from killgate.core import governed_env
from killgate.core.home import Home


def watch_command(home: Home, *options: str) -> list[str]:
    return [*own_command(), "watch", "--home", str(home.path), *options]


def start(
    home: Home, *options: str, stdin: int = subprocess.DEVNULL, output: int = subprocess.DEVNULL
) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        watch_command(home, *options),
        stdin=stdin,
        stdout=output,
        stderr=output,
        cwd=home.path,
        env={name: value for name, value in os.environ.items() if name != governed_env.TOKEN},
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would linger as a zombie
    return process
