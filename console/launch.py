"""Open the console on this terminal."""

import gc
import os
import sys

from killgate.core.errors import KillgateError
from killgate.core.home import Home


def run(home: Home, read_only: bool = False, demo: bool = False) -> int:
    """Returns the exit code, also after a hang-up or a signal, so that the caller can tidy up."""
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise KillgateError(
            "The console needs a terminal (over SSH, `ssh -t`). "
            "`killgate status` tells the same without one."
        )
    home.require()
    gc.disable()  # imports make many objects and no garbage
    from killgate.console.app import Console
    from killgate.console.driver import SteadyDriver
    from killgate.console.hangup import leaving_on_hangup

    app = Console(home, read_only=read_only, demo=demo)
    app.driver_class = SteadyDriver
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(0.001)  # a key must not wait long for a thread that is counting
    with leaving_on_hangup(app.leave) as signals:
        app.run()
    return 128 + signals[0] if signals else 2 if app.return_code else 0
