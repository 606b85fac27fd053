"""See that notices leave even when no watch runs."""

import fcntl
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from killgate.engine.notify import outbox
from killgate.engine.site import Site

if TYPE_CHECKING:
    from killgate.engine.notify.targets import Sent

_LOCK = "courier.lock"


def hurry(site: Site) -> None:
    """Called after work that may have posted a notice. Never raises, and never holds work up."""
    with suppress(Exception):  # the notice stays in the outbox, where `status` shows it
        reader = site.read()
        waiting = reader.members(outbox.WAITING)
        if not waiting or not site.policy(reader).notify.is_set:
            return
        from killgate.engine.sre import pulse

        now, beat = site.clock(), pulse.read(site.home)
        if beat and beat.is_alive() and not beat.is_late(now):
            return  # the commit has woken it
        failed = outbox.failures(reader, waiting[-1])
        latest = reader.find(outbox.Delivery.kind, limit=1, newest_first=True)
        if not failed or latest[0].read(outbox.Delivery).is_due(now):
            _dispatch(site)


def run(site: Site) -> None:
    """The errand of the process that `hurry` starts."""
    from killgate.engine.notify import delivery

    delivery.deliver_due(site)
    # Its stdin is the lock. What was posted while that turned others away needs a second look.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    delivery.deliver_due(site)


def send_test(site: Site) -> list["Sent"]:
    """One message to each target, now and off the ledger. Empty if there is no target."""
    from killgate.engine.notify import delivery

    reader = site.read()
    text = "This is a test. Notifications reach you."
    return delivery.send_unrecorded(site, site.applied(reader), "test", text, str(reader.head))


def _dispatch(site: Site) -> None:
    """The lock goes along with the courier, so that a busy loop starts one and not hundreds."""
    lock = os.open(site.home.path / _LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        from killgate.engine import detached

        detached.start(site.home, "--deliver", stdin=lock)
    finally:
        os.close(lock)
