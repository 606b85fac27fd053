"""Run a job under the lever."""

import subprocess
from collections.abc import Sequence

from killgate.lever import flags, lineage
from killgate.lever.applied import OnPause
from killgate.lever.home import Home


def supervise(
    home: Home, argv: Sequence[str], *, name: str, scope: str | None, on_pause: OnPause = "freeze"
) -> int | None:
    """The job's exit code, or minus the signal that ended it. None if a pause kept it unstarted.

    Raises OSError if it cannot be started.
    """
    if flags.is_paused(home, scope):
        return None
    return subprocess.call(argv, env=lineage.child_environment(home.path, scope))


def exit_like(code: int) -> int:
    """End as the job ended: return its exit code, or die of its signal."""
    return code if code >= 0 else 128 - code
