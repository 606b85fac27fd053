"""The watch's link to the other hosts: it carries their pauses here, and says so."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from killgate.core.home import GLOBAL, Home
from killgate.engine.records import holds, hosts
from killgate.engine.watch import flag_repair
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import control, flags, registry, switch
from killgate.store import commit_signal
from killgate.store.postgres import Postgres
from killgate.store.postgres_listener import PostgresListener
from killgate.store.postgres_schema import HOLDS_CHANNEL, RECORDS_CHANNEL
from killgate.store.writer import Writer

_RETRY_SECONDS = 1.0
_GLANCE_SECONDS = 0.5


def sync(workspace: Workspace) -> None:
    """Send what waited here, follow the shared holds, stop the jobs under them, acknowledge."""
    home = workspace.home
    with workspace.write() as tx:
        flag_repair.restore_flags(tx, workspace)
        standing, known = holds.recorded(tx), hosts.acknowledged(tx, workspace.node).holds
        applied = tuple(sorted(hosts.carried(home, standing)))
        # Listed once the flags are set, so that no job can start unseen.
        if not (jobs := registry.running(home)):
            _acknowledge(workspace, tx, hosts.Ack(applied))
            return
        new = set(applied).difference(known)
        ending = [hold for hold in standing if hold.id in new and holds.ends_jobs(tx, hold)]
    ended = {job for hold in ending for job in switch.pause(home, hold, end=True).ended}
    ended.update(control.enforce(home, [job for job in jobs if job not in ended]))
    states = [sighting.state for sighting in control.survey(home)]
    ack = hosts.Ack(applied, states.count("frozen"), states.count("still_running"), len(ended))
    with workspace.write() as tx:
        _acknowledge(workspace, tx, ack)


def _acknowledge(workspace: Workspace, tx: Writer, ack: hosts.Ack) -> None:
    if ack.holds != hosts.acknowledged(tx, workspace.node).holds or hosts.is_forgotten(
        tx, workspace.node
    ):
        tx.append(ack, GLOBAL, key=hosts.ack_key(workspace.node), actor="killgate")


class Relay:
    """Runs on a thread of its own, so that nothing else the watch does can delay a pause."""

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self._workspace = Workspace(home, clock=clock)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Relay":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(2 * _GLANCE_SECONDS)

    def _run(self) -> None:
        with self._workspace:
            while not self._stopping.is_set():
                with suppress(*FAULTS):  # the watch meets the same fault, and reports it
                    self._listen()
                self._stopping.wait(_RETRY_SECONDS)

    def _listen(self) -> None:
        workspace, backend = self._workspace, self._workspace.ledger.backend
        assert isinstance(backend, Postgres)
        with closing(PostgresListener(backend.url(), (RECORDS_CHANNEL, HOLDS_CHANNEL))) as listener:
            heard, next_contact, ring_at = {HOLDS_CHANNEL}, 0.0, None
            applied = self._flagged()
            while not self._stopping.is_set():
                now = time.monotonic()
                if HOLDS_CHANNEL in heard or now >= next_contact or self._flagged() != applied:
                    sync(workspace)
                    applied = self._flagged()
                if now >= next_contact:
                    hosts.note_contact(backend, workspace.node)
                    next_contact = now + hosts.CONTACT_SECONDS
                # Everything else on this host is woken in one go, however busy the others are.
                if heard and ring_at is None:
                    ring_at = now + _GLANCE_SECONDS
                if ring_at is not None and now >= ring_at:
                    commit_signal.notify_commit(workspace.home.bells)
                    ring_at = None
                heard = listener.wait(_GLANCE_SECONDS)

    def _flagged(self) -> set[str]:
        return {hold.id for hold in flags.all_holds(self._workspace.home)}
