"""Hold a coding agent's call during a pause. The agent asks its model nothing meanwhile."""

import select
from pathlib import Path
from typing import TYPE_CHECKING

from killgate.core import agent_names
from killgate.core.home import FLEET, Home
from killgate.lever import flags

if TYPE_CHECKING:
    from killgate.agents.hook_run import HookRun

_LOOK_EVERY = 0.25  # seconds. Flags can be set and lifted with no ledger, so nothing announces it.


def until_resumed(run: "HookRun") -> bool:
    """Sleep until no flag stops the agent. False if it has left, or its scope was killed."""
    home = Home(Path(run.home))
    while run.is_paused():
        scopes = (FLEET, run.scope, agent_names.flag_scope(run.agent))
        is_killed = any(hold.kind == "kill" for s in scopes for hold in flags.holds_over(home, s))
        if is_killed or agent_has_left(within=_LOOK_EVERY):
            return False
    return True


def agent_has_left(within: float = 0) -> bool:
    """Whether nobody would read the hook's answer, or that comes about `within` some seconds."""
    poller = select.poll()
    poller.register(2, select.POLLHUP)  # errors, such as a pipe's lost reader, are always reported
    return any(
        events & (select.POLLHUP | select.POLLERR) for _, events in poller.poll(within * 1e3)
    )
