"""Get notices sent when no watch runs, by starting a background process that sends them.

Every decision passes through here, so the code that sends is imported only when it is needed.
"""

import fcntl
import os
from contextlib import suppress

from killgate.engine.records import notices
from killgate.engine.workspace import status_file
from killgate.engine.workspace.workspace import Workspace

_LOCK_FILE = "courier.lock"  # in the home; the background sender holds it


def flush_outbox(workspace: Workspace) -> None:
    """See that waiting notices are sent. Call it after any work that may have posted one.

    It never raises, and does not wait for the sending.
    """
    workspace.has_queued_notice = False
    with suppress(Exception):  # the notice stays in the outbox, where `status` shows it
        if _needs_sender(workspace):
            _start_sender(workspace)


def run_sender(workspace: Workspace) -> None:
    """Send what is due, as the background process that `flush_outbox` starts."""
    from killgate.engine.notify import delivery

    delivery.deliver_due(workspace)
    # Standard input holds the lock, so replacing it lets the lock go. A notice that was posted
    # while the lock was held started no sender of its own, so look once more.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    delivery.deliver_due(workspace)


def _needs_sender(workspace: Workspace) -> bool:
    if workspace.sends_notices_itself:
        return False
    reader = workspace.read()
    waiting = reader.members(notices.WAITING)
    if not waiting or not workspace.policy(reader).notify.is_set:
        return False
    now, watch = workspace.clock(), status_file.read(workspace.home)
    if watch and watch.is_alive() and not watch.is_late(now):
        return False  # the commit has woken the watch, which sends it
    if not notices.failures(reader, waiting[-1]):
        return True
    last_try = reader.find_last(notices.Delivery.kind)
    return last_try is None or last_try.read(notices.Delivery).is_due(now)


def _start_sender(workspace: Workspace) -> None:
    """Start the background sender. Raises BlockingIOError if one is running.

    The sender inherits the lock, so that a busy loop starts one of them and not hundreds.
    """
    from killgate.engine import programs

    lock = os.open(workspace.home.path / _LOCK_FILE, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        programs.start_detached_watch(workspace.home, "--deliver", stdin=lock)
    finally:
        os.close(lock)
