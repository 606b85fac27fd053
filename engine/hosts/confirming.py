"""After a pause: wait for the other hosts to say that they have applied it."""

import time
from contextlib import closing

from killgate.core.home import Home
from killgate.engine.hosts import roll
from killgate.engine.site import Site
from killgate.engine.views.hosts import HostView, host_views
from killgate.store.listening import Listener
from killgate.store.postgres import Postgres
from killgate.store.postgres_schema import RECORDS_CHANNEL

_PATIENCE = 5.0


def share(home: Home) -> tuple[HostView, ...]:
    """Record the pauses that wait in the spool, and return how each host then stands."""
    deadline = time.monotonic() + _PATIENCE
    with Site(home, patience=1.0) as site:
        backend = site.ledger.backend
        assert isinstance(backend, Postgres)
        with site.write() as tx:
            held = {hold.id for hold in site.moment(tx).holds()}
            awaited = {host.node for host in roll.hosts(tx)} - {site.node}
        if awaited:
            with closing(Listener(backend.url(), [RECORDS_CHANNEL], 1.0)) as listener:
                reader = site.read()
                awaited = {
                    n for n in awaited if not held <= set(roll.acknowledged(reader, n).holds)
                }
                while awaited and (left := deadline - time.monotonic()) > 0:
                    listener.wait(left)
                    seen, reader = reader.head.seq, site.read()
                    for record in reader.find(roll.Ack.kind, after=seen):
                        if held <= set(record.read(roll.Ack).holds):
                            awaited.discard(str(record.key).removeprefix(roll.ack_key("")))
        return host_views(site.moment())
