"""After a pause: wait for the other hosts to say that they have applied it."""

import time
from contextlib import closing

from killgate.core.home import Home
from killgate.engine.records import hosts
from killgate.engine.workspace.workspace import Workspace
from killgate.store.postgres import Postgres
from killgate.store.postgres_listener import PostgresListener
from killgate.store.postgres_schema import RECORDS_CHANNEL

_WAIT_SECONDS = 5.0


def share_pauses(home: Home) -> None:
    """Record the pauses that wait in the spool, and wait for the other hosts to apply them."""
    deadline = time.monotonic() + _WAIT_SECONDS
    with Workspace(home, timeout=1.0) as workspace:
        backend = workspace.ledger.backend
        assert isinstance(backend, Postgres)
        with workspace.write() as tx:
            held = {hold.id for hold in workspace.snapshot(tx).holds()}
            awaited = {host.node for host in hosts.enrolled(tx)} - {workspace.node}
        if awaited:
            with closing(PostgresListener(backend.url(), [RECORDS_CHANNEL], 1.0)) as listener:
                reader = workspace.read()
                awaited = {
                    n for n in awaited if not held <= set(hosts.acknowledged(reader, n).holds)
                }
                while awaited and (left := deadline - time.monotonic()) > 0:
                    listener.wait(left)
                    seen, reader = reader.head.seq, workspace.read()
                    for record in reader.find(hosts.Ack.kind, after=seen):
                        if held <= set(record.read(hosts.Ack).holds):
                            awaited.discard(str(record.key).removeprefix(hosts.ack_key("")))
