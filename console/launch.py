"""Open the console on this terminal."""

import gc
import os
import sys
from typing import TYPE_CHECKING

from killgate.core.errors import KillgateError
from killgate.core.home import Home

if TYPE_CHECKING:
    from killgate.console.app import ConsoleApp


def run(home: Home, read_only: bool = False) -> int:
    """Open the console on a home, and return its exit code."""
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise KillgateError(
            "The console needs a terminal (over SSH, `ssh -t`). "
            "`killgate status` tells the same without one."
        )
    home.require()
    gc.disable()  # while importing Textual, which makes many objects and no garbage
    from killgate.console.app import ConsoleApp

    return show(ConsoleApp(home, read_only=read_only))


def show(app: "ConsoleApp") -> int:
    """Run a console. It returns the exit code even after a signal, so the caller can tidy up."""
    from killgate.console import terminal

    terminal.tolerate_bad_bytes()
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(0.001)  # a key must not wait long for a thread that is counting
    with terminal.leaving_on_hangup(app.leave) as signals:
        app.run()
    if signals:
        return 128 + signals[0]
    return 2 if app.return_code else 0
