"""Join a shared ledger, bring a SQLite one along, or drop a host that is gone for good."""

import os
from contextlib import closing, nullcontext, suppress
from typing import TYPE_CHECKING

from killgate.core import identity
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine import alarms, storage
from killgate.engine.hosts import roles, roll
from killgate.engine.policy import editing
from killgate.engine.policy.model import Store
from killgate.engine.site import Site
from killgate.engine.storage import Membership
from killgate.lever import authority
from killgate.store import head_file, verify
from killgate.store.chain import Head
from killgate.store.copying import copy_records
from killgate.store.errors import LedgerError
from killgate.store.progress import Progress
from killgate.store.writer import Author, Writer

if TYPE_CHECKING:
    from killgate.store.postgres import Postgres


def prepare(site: Site, store: Store) -> None:
    """Create the shared ledger if need be, and make this home use it."""
    with closing(_connect(site, store)) as backend:
        backend.create()
        if not backend.may_govern:
            raise KillgateError("Joining records a policy, so it needs the operator's role.")
    if storage.membership(site.home) is None:
        storage.save_membership(site.home, _membership(store, os.urandom(4).hex()))


def enrol(site: Site, tx: Writer, joined: Membership) -> None:
    """Two homes on one machine, or two machines of one name, are still told apart."""
    taken = {host.name for host in roll.hosts(tx) if host.node != joined.node}
    if joined.host in taken:
        joined = Membership(joined.url_env, joined.node, f"{joined.host}-{joined.node[:4]}")
        storage.save_membership(site.home, joined)
        tx.author = Author(tx.author.actor, joined.host)
    roll.enrol(tx, roll.Host(joined.node, joined.host))


def upgrade(site: Site) -> bool:
    """Bring an older shared ledger and its roles up to date, if this role owns it."""
    backend = site.ledger.backend
    if not backend.shared or not roles.is_owner(backend) or not roles.outdated(backend):
        return False
    joined = storage.membership(site.home)
    assert joined
    with closing(_connect(site, Store(joined.url_env))) as owner:
        owner.run_script(roles.upgrade_script(owner))
    return True


def grants(site: Site, *, apply: bool) -> str:
    """The SQL that sets up the roles of agents and operators. With `apply` it is also run."""
    joined = storage.membership(site.home)
    if joined is None:
        raise KillgateError("Grants are for a shared ledger, and this home's is SQLite.")
    with closing(_connect(site, Store(joined.url_env))) as backend:
        script = roles.script(backend)
        if apply:
            backend.run_script(script)
    return script


def move(home: Home, progress: Progress) -> Head:
    """Copy this home's ledger, hashes and all, to the empty one that killgate.toml names."""
    authority.require_operator(home, "hosts move")
    if storage.membership(home):
        raise KillgateError("This home is on a shared ledger already.")
    with Site(home, read_only=True) as old, Lock(home.ledger_lock, 10) as held:
        edited = editing.read_file(old)
        if not held:
            raise LedgerError("The ledger is locked by another killgate process. Try again.")
        with closing(_connect(old, edited.policy.store)) as target:
            head = _copy(old, target, progress)
        # The node keeps its name, so that all it has recorded is still its own.
        joined = _membership(edited.policy.store, storage.LOCAL)
        storage.save_membership(home, joined)
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.rename(f"{home.ledger}{suffix}", home.path / f"ledger.moved.db{suffix}")
    with Site(home) as site:
        with site.write() as tx:
            enrol(site, tx, joined)
        editing.apply(site)
    return head


def forget(site: Site, name: str) -> None:
    authority.require_operator(site.home, "hosts forget")
    with site.write() as tx:
        known = {host.name: host for host in roll.hosts(tx)}
        if name not in known:
            raise KillgateError(f"There is no host {name[:80]}. See `killgate hosts`.")
        if known[name].node == site.node:
            raise KillgateError(f"{name} is this host. Forget it from another.")
        roll.enrol(tx, roll.Host(known[name].node, name, forgotten=True))
        for alarm in alarms.sounding(tx):  # only that host could have ended its own
            if alarm.name.split(":")[1:2] == [known[name].node]:
                alarms.clear(tx, alarm.name)


def _copy(old: Site, target: "Postgres", progress: Progress) -> Head:
    noted = head_file.read(old.home.head)
    head, bad, problem = verify.verify(old.ledger.backend, filter(None, [noted]), progress)
    if bad is not None:
        raise LedgerError(f"Nothing was moved: record {bad} {problem}. Run `killgate recover`.")
    target.create()
    there = target.query("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1")
    if not there:
        copy_records(old.ledger.backend, target, head.seq, progress)
    elif there != [(head.seq, head.hash)]:  # the same head is an earlier move that was cut short
        raise KillgateError("That database holds another ledger, and two chains cannot be merged.")
    if verify.verify(target, [head], progress).bad is not None:
        raise LedgerError("The copy does not verify, so this home stays on SQLite.")
    return head


def _connect(site: Site, store: Store) -> "Postgres":
    if store.url_env is None:
        raise KillgateError('Add [store] with url_env = "NAME" to killgate.toml first.')
    return storage.open_postgres(store.url_env, site.secrets, lambda: nullcontext(True))


def _membership(store: Store, node: str) -> Membership:
    return Membership(str(store.url_env), node, store.host or identity.host())
