"""The hosts on a shared ledger."""

from msgspec import Struct

from killgate.core.text import one_line, span
from killgate.engine.records import hosts as records_hosts
from killgate.engine.records.hosts import OUT_OF_CONTACT
from killgate.engine.records.snapshot import Snapshot
from killgate.lever import flags


class HostView(Struct, frozen=True):
    name: str
    is_here: bool
    last_contact: float | None  # of its watch; None if never, and in replay
    in_contact: bool
    confirmed_pause: bool | None  # None while nothing is paused
    frozen: int = 0
    still_running: int = 0
    ended: int = 0

    def contact(self, now: float) -> str:
        if self.last_contact is None:
            return "no watch heard from"
        ago = f"{span(now - self.last_contact)} ago"
        return f"heard {ago}" if self.in_contact else f"OUT OF CONTACT, heard {ago}"


def host_views(snapshot: Snapshot) -> tuple[HostView, ...]:
    """Empty for a single machine."""
    if not (hosts := records_hosts.enrolled(snapshot.reader)):
        return ()
    ages, held = snapshot.contact_ages(), {hold.id for hold in snapshot.holds()}
    flagged = {hold.id for hold in flags.all_holds(snapshot.home)} if snapshot.home else set()
    views = []
    for host in hosts:
        age, ack = ages.get(host.node), records_hosts.acknowledged(snapshot.reader, host.node)
        is_here = host.node == snapshot.node
        applied = flagged if is_here and snapshot.home else set(ack.holds)
        views.append(
            HostView(
                one_line(host.name),
                is_here,
                None if age is None else snapshot.now - age,
                age is not None and age < OUT_OF_CONTACT,
                held <= applied if held else None,
                ack.frozen,
                ack.still_running,
                ack.ended,
            )
        )
    return tuple(views)
