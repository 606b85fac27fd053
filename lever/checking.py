"""Let a Python program ask whether it is paused.

If the home cannot be read, these functions raise: that never counts as "not paused".
"""

import os
import sys

from killgate.core.fastpath import PAUSED
from killgate.core.home import Home
from killgate.lever import flags, runs, unwrapped


def is_paused(scope: str | None = None, home: str | os.PathLike[str] | None = None) -> bool:
    """Whether the global flag is set, or that of `scope`."""
    return flags.is_paused(Home.find(home), scope)


def exit_if_paused(
    name: str, scope: str | None = None, home: str | os.PathLike[str] | None = None
) -> None:
    """Print [paused] and exit 0 if paused. Either way it goes into the history of `name`."""
    its_home = Home.find(home)
    paused = flags.is_paused(its_home, scope)
    runs.note(its_home, runs.checked_name(name), scope, "skipped" if paused else "checked")
    if paused:
        print(PAUSED, flush=True)
        sys.exit(0)
    unwrapped.enter(its_home, name, scope)
