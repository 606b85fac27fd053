"""The watch's link to the other hosts: it applies their pauses here, and acknowledges them."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from killgate.core.home import GLOBAL, Home
from killgate.engine.records import holds, hosts
from killgate.engine.watch import flag_repair
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import control, flags, job_status, registry, switch, unwrapped
from killgate.store import commit_signal
from killgate.store.postgres import Postgres
from killgate.store.postgres_listener import PostgresListener
from killgate.store.postgres_schema import HOLDS_CHANNEL, RECORDS_CHANNEL
from killgate.store.writer import Writer

_RETRY_SECONDS = 1.0
_POLL_SECONDS = 0.5


class Relay:
    """Keeps this host's flags in step with the shared ledger, while it is entered.

    It runs on a thread of its own, so that nothing else the watch does can delay a pause.
    """

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self._workspace = Workspace(home, clock=clock)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Relay":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(2 * _POLL_SECONDS)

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
            channels, next_contact, notify_at = {HOLDS_CHANNEL}, 0.0, None
            applied, finishing = self._flagged(), 0
            while not self._stopping.is_set():
                now = time.monotonic()
                has_changed = HOLDS_CHANNEL in channels or self._flagged() != applied
                if has_changed or finishing or now >= next_contact:
                    finishing = sync(workspace).finishing
                    applied = self._flagged()
                if now >= next_contact:
                    hosts.note_contact(backend, workspace.node)
                    next_contact = now + hosts.CONTACT_SECONDS
                # Local listeners are woken once for a burst of other hosts' commits.
                if channels and notify_at is None:
                    notify_at = now + _POLL_SECONDS
                if notify_at is not None and now >= notify_at:
                    commit_signal.notify_commit(workspace.home.bells)
                    notify_at = None
                channels = listener.wait(_POLL_SECONDS)

    def _flagged(self) -> set[str]:
        return {hold.id for hold in flags.all_holds(self._workspace.home)}


def sync(workspace: Workspace) -> hosts.Ack:
    """Send what waited here, follow the shared holds, stop the jobs under them, acknowledge."""
    home = workspace.home
    with workspace.write() as tx:
        flag_repair.restore_flags(tx, workspace)
        standing, known = holds.recorded(tx), hosts.acknowledged(tx, workspace.node)
        applied = tuple(sorted(hosts.enforced_holds(home, standing)))
        # Listed once the flags are set, so that no job can start unseen.
        jobs = registry.running(home)
        if not (jobs or unwrapped.running(home)):
            _acknowledge(workspace, tx, hosts.Ack(applied))
            return hosts.Ack(applied)
        new = set(applied).difference(known.holds)
        pauses = {hold: holds.standing_pause(tx, hold) for hold in standing if hold.id in new}
    ending = [hold for hold, pause in pauses.items() if pause and pause.end]
    ended = {job for hold in ending for job in switch.pause(home, hold, end=True).ended}
    hurried = {hold.scope for hold, pause in pauses.items() if pause and pause.at_once}
    jobs = [job for job in jobs if job not in ended]
    with registry.handling(home):
        control.enforce(home, [job for job in jobs if hurried & set(job.flags)], at_once=True)
        ended.update(control.enforce(home, jobs))
    seen = job_status.all_statuses(home)
    states = [job.state for job in seen]
    left = [job.seconds_left for job in seen if job.seconds_left is not None]
    ack = hosts.Ack(
        holds=applied,
        frozen=states.count("frozen"),
        still_running=states.count("still_running"),
        ended=len(ended) + (0 if new else known.ended),
        finishing=len(left),
        finishing_until=workspace.clock() + max(left) if left else None,
    )
    with workspace.write() as tx:
        _acknowledge(workspace, tx, ack)
    return ack


def _acknowledge(workspace: Workspace, tx: Writer, ack: hosts.Ack) -> None:
    known = hosts.acknowledged(tx, workspace.node)
    has_changed = (ack.holds, ack.finishing) != (known.holds, known.finishing)
    if has_changed or hosts.is_forgotten(tx, workspace.node):
        tx.append(ack, GLOBAL, key=hosts.ack_key(workspace.node), actor="killgate")
