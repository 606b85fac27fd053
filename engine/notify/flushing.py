"""See that notices leave even when no watch runs."""

import fcntl
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from killgate.engine.records import notices
from killgate.engine.workspace.workspace import Workspace

if TYPE_CHECKING:
    from killgate.engine.notify.targets import Sent

_LOCK = "courier.lock"


def flush_outbox(workspace: Workspace) -> None:
    """Called after work that may have posted a notice. Never raises, and never holds work up."""
    with suppress(Exception):  # the notice stays in the outbox, where `status` shows it
        reader = workspace.read()
        waiting = reader.members(notices.WAITING)
        if not waiting or not workspace.policy(reader).notify.is_set:
            return
        from killgate.engine.workspace import status_file

        now, beat = workspace.clock(), status_file.read(workspace.home)
        if beat and beat.is_alive() and not beat.is_late(now):
            return  # the commit has woken it
        failed = notices.failures(reader, waiting[-1])
        latest = reader.find(notices.Delivery.kind, limit=1, newest_first=True)
        if not failed or latest[0].read(notices.Delivery).is_due(now):
            _dispatch(workspace)


def run(workspace: Workspace) -> None:
    """The errand of the process that `hurry` starts."""
    from killgate.engine.notify import delivery

    delivery.deliver_due(workspace)
    # Its stdin is the lock. What was posted while that turned others away needs a second look.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    delivery.deliver_due(workspace)


def send_test(workspace: Workspace) -> list["Sent"]:
    """One message to each target, now and off the ledger. Empty if there is no target."""
    from killgate.engine.notify import delivery

    reader = workspace.read()
    text = "This is a test. Notifications reach you."
    return delivery.send_unrecorded(
        workspace, workspace.applied(reader), "test", text, str(reader.head)
    )


def _dispatch(workspace: Workspace) -> None:
    """The lock goes along with the courier, so that a busy loop starts one and not hundreds."""
    lock = os.open(workspace.home.path / _LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        from killgate.engine import programs

        programs.start_detached_watch(workspace.home, "--deliver", stdin=lock)
    finally:
        os.close(lock)
