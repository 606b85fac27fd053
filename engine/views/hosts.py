"""Views of the hosts that share a ledger, and of whether a pause has reached each."""

import math

from msgspec import Struct

from killgate.core.text import ago, one_line, span
from killgate.engine.records import hosts
from killgate.engine.records.hosts import OUT_OF_CONTACT
from killgate.engine.records.snapshot import Snapshot
from killgate.lever import flags


class HostView(Struct, frozen=True):
    """One host, with what it last reported of its jobs."""

    name: str
    is_here: bool
    last_contact: float | None  # of its watch; None if never, and in replay
    in_contact: bool
    confirmed_pause: bool | None  # None while nothing is paused
    frozen: int = 0
    still_running: int = 0
    ended: int = 0
    finishing: int = 0
    finishing_until: float | None = None

    def finishing_text(self, now: float) -> str:
        """Count its jobs that are finishing what they have in flight, or return ""."""
        if not self.finishing:
            return ""
        left = (self.finishing_until or now) - now
        when = f"frozen within {span(math.ceil(left))}" if left > 0 else "not yet seen frozen"
        return f"{self.finishing} finishing ({when})"

    def contact(self, now: float) -> str:
        """Say when the host's watch was last heard from."""
        if self.last_contact is None:
            return "no watch heard from"
        when = ago(now - self.last_contact)
        return f"heard {when}" if self.in_contact else f"OUT OF CONTACT, heard {when}"


def host_views(snapshot: Snapshot) -> tuple[HostView, ...]:
    """List the hosts on the ledger. A single machine has none."""
    enrolled = hosts.enrolled(snapshot.reader)
    if not enrolled:
        return ()
    ages = snapshot.contact_ages()
    standing = {hold.id for hold in snapshot.holds()}
    views = []
    for host in enrolled:
        age = ages.get(host.node)
        acknowledged = hosts.acknowledged(snapshot.reader, host.node)
        is_here = host.node == snapshot.node
        if is_here and snapshot.home:
            obeyed = {hold.id for hold in flags.all_holds(snapshot.home)}
        else:
            obeyed = set(acknowledged.holds)
        views.append(
            HostView(
                name=one_line(host.name),
                is_here=is_here,
                last_contact=None if age is None else snapshot.now - age,
                in_contact=age is not None and age < OUT_OF_CONTACT,
                confirmed_pause=standing <= obeyed if standing else None,
                frozen=acknowledged.frozen,
                still_running=acknowledged.still_running,
                ended=acknowledged.ended,
                finishing=acknowledged.finishing,
                finishing_until=acknowledged.finishing_until,
            )
        )
    return tuple(views)
