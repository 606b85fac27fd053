"""One home with its ledger, policy, secrets and clock: what every rule is handed."""

import time
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from killgate.core import identity
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import Masker
from killgate.engine import intake, storage
from killgate.engine.hosts import roll
from killgate.engine.moment import Moment
from killgate.engine.notify import outbox
from killgate.engine.policy import model
from killgate.engine.secrets import Secrets, json_scrubber
from killgate.lever import spool
from killgate.store.errors import LedgerError
from killgate.store.ledger import Ledger
from killgate.store.reader import Reader
from killgate.store.writer import Author, Writer

if TYPE_CHECKING:
    from killgate.engine.council.chamber import Chamber

# What can go wrong without there being a bug.
FAULTS = (KillgateError, LedgerError, OSError)


class Site:
    """Opens nothing until it is used. Threads may share one."""

    def __init__(
        self,
        home: Home,
        *,
        clock: Callable[[], float] = time.time,
        read_only: bool = False,
        patience: float = 5.0,
    ) -> None:
        self.home = home
        self.clock = clock
        joined = storage.membership(home)
        self.node = joined.node if joined else storage.LOCAL
        self.secrets = Secrets(home.secrets)
        backend = storage.open_backend(home, self.secrets, read_only=read_only, patience=patience)
        self.ledger = Ledger(backend, home.head, home.bells)
        self.author = Author(identity.user(), joined.host if joined else identity.host())
        self.has_posted = False  # a notice, since whoever sends them on last cleared this
        self._chamber: Chamber | None = None
        self._opening = allocate_lock()

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        chamber, self._chamber = self._chamber, None
        if chamber:
            chamber.close()
        self.ledger.close()

    def chamber(self) -> "Chamber":
        from killgate.engine.council.chamber import Chamber

        with self._opening:
            self._chamber = self._chamber or Chamber(self.home, self.secrets)
            return self._chamber

    def read(self, upto: int | None = None) -> Reader:
        return self.ledger.read(upto)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """One durable commit, with secrets masked and the lever's spool taken in first."""
        with self.ledger.write(self.author, self.clock) as tx:
            tx.scrub = json_scrubber(self.masker(tx))
            taken = intake.take_in(tx, self.home, self.node, self.ledger.backend)
            yield tx
        if tx.changed(outbox.WAITING):
            self.has_posted = True
        for name in taken:
            spool.discard(self.home, name)

    def moment(self, reader: Reader | None = None) -> Moment:
        """The present, as a transaction sees it or else as a fresh reader does."""
        now = reader.now if isinstance(reader, Writer) else self.clock()
        return Moment(reader or self.read(), now, self.node, self.home, self._contact_ages)

    def past(self, seq: int) -> Moment:
        reader = self.read(seq)
        record = reader.at(reader.head.seq)
        return Moment(reader, record.at if record else 0.0, self.node, None)

    def applied(self, reader: Reader) -> model.Applied:
        return model.in_force(reader, self.node)

    def policy(self, reader: Reader) -> model.Policy:
        return self.applied(reader).policy

    def masker(self, reader: Reader) -> Masker:
        has_policy = reader.last(model.key(self.node))
        return self.secrets.masker(self.applied(reader).secret_names if has_policy else ())

    def _contact_ages(self) -> dict[str, float]:
        return roll.contact_ages(self.ledger.backend)
