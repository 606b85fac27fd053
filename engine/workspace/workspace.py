"""One home with its ledger, policy, secrets and clock: what every rule is handed."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar, cast

from killgate.core import identity
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import Masker
from killgate.engine.policy import applied_policy, settings
from killgate.engine.records import hosts, notices
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace import backends
from killgate.engine.workspace.scrubbing import json_scrubber
from killgate.lever import journal, spool
from killgate.lever.secrets import Secrets
from killgate.store.errors import LedgerError
from killgate.store.ledger import Ledger
from killgate.store.reader import Reader
from killgate.store.writer import Author, Writer

# What can go wrong without there being a bug.
FAULTS = (KillgateError, LedgerError, OSError)


class _Closeable(Protocol):
    def close(self) -> None: ...


R = TypeVar("R", bound=_Closeable)


class Workspace:
    """The way to one home's ledger. It opens nothing until it is used, and threads may share it.

    `timeout` is how many seconds to wait for a database that is locked or does not answer.
    """

    sends_notices_itself = False  # true for the watch, which needs no background sender

    def __init__(
        self,
        home: Home,
        *,
        clock: Callable[[], float] = time.time,
        read_only: bool = False,
        timeout: float = 5.0,
    ) -> None:
        self.home = home
        self.clock = clock
        joined = hosts.membership(home)
        self.node = joined.node if joined else hosts.LOCAL
        self.secrets = Secrets(home.secrets)
        backend = backends.open_backend(home, self.secrets, read_only=read_only, timeout=timeout)
        self.ledger = Ledger(backend, home.head, home.bells)
        self.author = Author(identity.user(), joined.host if joined else identity.host())
        self.has_queued_notice = False  # cleared by `flushing.flush_outbox`
        self._resources: dict[object, _Closeable] = {}
        self._opening = threading.Lock()

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the ledger, and all else that was opened through this workspace."""
        resources, self._resources = self._resources, {}
        for resource in resources.values():
            resource.close()
        self.ledger.close()

    def resource(self, kind: Callable[[Home, Secrets], R]) -> R:
        """Return this workspace's one instance of `kind`, such as the council's client.

        It is made on first use, and closed with the workspace.
        """
        with self._opening:
            if kind not in self._resources:
                self._resources[kind] = kind(self.home, self.secrets)
            return cast(R, self._resources[kind])

    def read(self, upto: int | None = None) -> Reader:
        """Return a reader of the ledger as it is now, or as it was at the `seq` `upto`."""
        return self.ledger.read(upto)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """Open a transaction that commits durably and masks secrets. What waits goes in first."""
        with self.ledger.write(self.author, self.clock) as tx:
            tx.scrub = json_scrubber(self.masker(tx))
            taken = self._take_in_spool(tx)
            folded = self._take_in_calls(tx)
            yield tx
        if tx.changed(notices.WAITING):
            self.has_queued_notice = True
        for name in taken:
            spool.discard(self.home, name)
        for name, offset in folded.items():
            journal.discard(str(self.home.path), name, offset)

    def record_calls(self) -> None:
        """Put on the ledger every call that waits in the journal, however many there are."""
        for name in journal.seal(str(self.home.path)):
            if (self.home.path / journal.FOLDER / name).exists():
                with self.write():
                    pass  # each transaction takes in at least one of its files

    def snapshot(self, reader: Reader | None = None) -> Snapshot:
        """Return the present, as the given transaction or reader sees it, or else afresh."""
        now = reader.now if isinstance(reader, Writer) else self.clock()
        return Snapshot(reader or self.read(), now, self.node, self.home, self._contact_ages)

    def past(self, seq: int) -> Snapshot:
        """Return the state of things at an earlier record, for replay."""
        reader = self.read(seq)
        record = reader.at(reader.head.seq)
        return Snapshot(reader, record.at if record else 0.0, self.node, None)

    def applied(self, reader: Reader) -> applied_policy.Applied:
        """Return the record of the policy that is in force on this host."""
        return applied_policy.in_force(reader, self.node)

    def policy(self, reader: Reader) -> settings.Policy:
        """Return the settings that are in force on this host."""
        return self.applied(reader).policy

    def masker(self, reader: Reader) -> Masker:
        """Return the masker of secrets, including those that the policy names."""
        has_policy = reader.last(applied_policy.key(self.node))
        return self.secrets.masker(self.applied(reader).secret_names if has_policy else ())

    def _take_in_spool(self, tx: Writer) -> list[str]:
        names = spool.names(self.home)
        if not names:
            return []
        from killgate.engine.workspace import intake

        return intake.take_in(tx, names, self.home, self.node)

    def _take_in_calls(self, tx: Writer) -> dict[str, int]:
        if not journal.is_waiting(str(self.home.path)):
            return {}
        from killgate.engine.workspace import call_intake

        return call_intake.take_in(tx, self.home, self.node)

    def _contact_ages(self) -> dict[str, float]:
        return hosts.contact_ages(self.ledger.backend)
