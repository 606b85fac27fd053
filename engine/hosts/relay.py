"""The watch's link to the other hosts: it carries their pauses here, and says so."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from killgate.core.home import GLOBAL, Home
from killgate.engine import holds
from killgate.engine.hosts import roll
from killgate.engine.site import FAULTS, Site
from killgate.engine.sre import lever_duties
from killgate.lever import control, flags, registry, switch
from killgate.store import bells
from killgate.store.listening import Listener
from killgate.store.postgres import Postgres
from killgate.store.postgres_schema import HOLDS_CHANNEL, RECORDS_CHANNEL
from killgate.store.writer import Writer

_RETRY_SECONDS = 1.0
_GLANCE_SECONDS = 0.5


def sync(site: Site) -> None:
    """Send what waited here, follow the shared holds, stop the jobs under them, acknowledge."""
    home = site.home
    with site.write() as tx:
        lever_duties.mind_flags(tx, site)
        standing, known = holds.recorded(tx), roll.acknowledged(tx, site.node).holds
        applied = tuple(sorted(roll.carried(home, standing)))
        # Listed once the flags are set, so that no job can start unseen.
        if not (jobs := registry.running(home)):
            _acknowledge(site, tx, roll.Ack(applied))
            return
        new = set(applied).difference(known)
        ending = [hold for hold in standing if hold.id in new and holds.ends_jobs(tx, hold)]
    ended = {job for hold in ending for job in switch.pause(home, hold, end=True).ended}
    ended.update(control.enforce(home, [job for job in jobs if job not in ended]))
    states = [sighting.state for sighting in control.survey(home)]
    ack = roll.Ack(applied, states.count("frozen"), states.count("still_running"), len(ended))
    with site.write() as tx:
        _acknowledge(site, tx, ack)


def _acknowledge(site: Site, tx: Writer, ack: roll.Ack) -> None:
    if ack.holds != roll.acknowledged(tx, site.node).holds or roll.is_forgotten(tx, site.node):
        tx.append(ack, GLOBAL, key=roll.ack_key(site.node), actor="killgate")


class Relay:
    """Runs on a thread of its own, so that nothing else the watch does can delay a pause."""

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self._site = Site(home, clock=clock)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Relay":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(2 * _GLANCE_SECONDS)

    def _run(self) -> None:
        with self._site:
            while not self._stopping.is_set():
                with suppress(*FAULTS):  # the watch meets the same fault, and reports it
                    self._listen()
                self._stopping.wait(_RETRY_SECONDS)

    def _listen(self) -> None:
        site, backend = self._site, self._site.ledger.backend
        assert isinstance(backend, Postgres)
        with closing(Listener(backend.url(), (RECORDS_CHANNEL, HOLDS_CHANNEL))) as listener:
            heard, next_contact, ring_at = {HOLDS_CHANNEL}, 0.0, None
            applied = self._flagged()
            while not self._stopping.is_set():
                now = time.monotonic()
                if HOLDS_CHANNEL in heard or now >= next_contact or self._flagged() != applied:
                    sync(site)
                    applied = self._flagged()
                if now >= next_contact:
                    roll.note_contact(backend, site.node)
                    next_contact = now + roll.CONTACT_SECONDS
                # Everything else on this host is woken in one go, however busy the others are.
                if heard and ring_at is None:
                    ring_at = now + _GLANCE_SECONDS
                if ring_at is not None and now >= ring_at:
                    bells.ring(site.home.bells)
                    ring_at = None
                heard = listener.wait(_GLANCE_SECONDS)

    def _flagged(self) -> set[str]:
        return {hold.id for hold in flags.all_holds(self._site.home)}
