"""Join a shared ledger, bring a SQLite one along, or drop a host that is gone for good."""

import os
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from killgate.core import identity
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine.hosts import roles
from killgate.engine.notify import alarms
from killgate.engine.policy.settings import Store
from killgate.engine.records import hosts
from killgate.engine.records.hosts import Membership
from killgate.engine.workspace import backends, config_file
from killgate.engine.workspace.workspace import Workspace
from killgate.store import chain, verify
from killgate.store.backend import Progress, copy_records
from killgate.store.chain import Head
from killgate.store.errors import LedgerError
from killgate.store.sqlite import no_lock
from killgate.store.writer import Author, Writer

if TYPE_CHECKING:
    from killgate.store.postgres import Postgres


def prepare(workspace: Workspace, store: Store) -> None:
    """Create the shared ledger if need be, and make this home use it."""
    with closing(_connect(workspace, store)) as backend:
        backend.create()
        if not backend.may_govern:
            raise KillgateError("Joining records a policy, so it needs the operator's role.")
    if hosts.membership(workspace.home) is None:
        hosts.save_membership(workspace.home, _membership(store, os.urandom(4).hex()))


def enrol(workspace: Workspace, tx: Writer, joined: Membership) -> None:
    """Record this home as a host. If another has its name, it takes a longer one."""
    taken = {host.name for host in hosts.enrolled(tx) if host.node != joined.node}
    if joined.host in taken:
        joined = Membership(joined.url_env, joined.node, f"{joined.host}-{joined.node[:4]}")
        hosts.save_membership(workspace.home, joined)
        tx.author = Author(tx.author.actor, joined.host)
    hosts.enrol(tx, hosts.Host(joined.node, joined.host))


def upgrade(workspace: Workspace) -> bool:
    """Bring an older shared ledger and its roles up to date, if this role owns it."""
    backend = workspace.ledger.backend
    if not backend.shared or not roles.is_owner(backend) or not roles.outdated(backend):
        return False
    joined = hosts.membership(workspace.home)
    assert joined
    with closing(_connect(workspace, Store(joined.url_env))) as owner:
        owner.run_script(roles.upgrade_script(owner))
    return True


def grants(workspace: Workspace, *, apply: bool) -> str:
    """Return the SQL that sets up the roles of agents and operators. With `apply`, also run it."""
    joined = hosts.membership(workspace.home)
    if joined is None:
        raise KillgateError("Grants are for a shared ledger, and this home's is SQLite.")
    with closing(_connect(workspace, Store(joined.url_env))) as backend:
        script = roles.script(backend)
        if apply:
            backend.run_script(script)
    return script


def move(home: Home, progress: Progress) -> Head:
    """Copy this home's ledger, hashes and all, to the empty one that killgate.toml names."""
    if hosts.membership(home):
        raise KillgateError("This home is on a shared ledger already.")
    with Workspace(home, read_only=True) as old, Lock(home.ledger_lock, 10) as held:
        edited = config_file.read_file(old)
        if not held:
            raise LedgerError("The ledger is locked by another killgate process. Try again.")
        with closing(_connect(old, edited.policy.store)) as target:
            head = _copy(old, target, progress)
        # The node keeps its name, so that all it has recorded is still its own.
        joined = _membership(edited.policy.store, hosts.LOCAL)
        hosts.save_membership(home, joined)
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.rename(f"{home.ledger}{suffix}", home.path / f"ledger.moved.db{suffix}")
    with Workspace(home) as workspace:
        with workspace.write() as tx:
            enrol(workspace, tx, joined)
        config_file.apply(workspace)
    return head


def forget(workspace: Workspace, name: str) -> None:
    """Stop waiting for a host that is gone for good, and clear its alarms."""
    with workspace.write() as tx:
        known = {host.name: host for host in hosts.enrolled(tx)}
        if name not in known:
            raise KillgateError(f"There is no host {name[:80]}. See `killgate hosts`.")
        if known[name].node == workspace.node:
            raise KillgateError(f"{name} is this host. Forget it from another.")
        hosts.enrol(tx, hosts.Host(known[name].node, name, forgotten=True))
        for alarm in alarms.sounding(tx):  # only that host could have ended its own
            if alarm.name.split(":")[1:2] == [known[name].node]:
                alarms.clear(tx, alarm.name)


def _copy(old: Workspace, target: "Postgres", progress: Progress) -> Head:
    """Verify the old ledger, copy it, and verify the copy. Returns their common head."""
    noted = chain.read_head_file(old.home.head)
    head, bad, problem = verify.verify(old.ledger.backend, filter(None, [noted]), progress)
    if bad is not None:
        raise LedgerError(f"Nothing was moved: record {bad} {problem}. Run `killgate recover`.")
    target.create()
    target_head = target.query("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1")
    if not target_head:
        copy_records(old.ledger.backend, target, head.seq, progress)
    elif target_head != [(head.seq, head.hash)]:  # else an earlier move was cut short
        raise KillgateError("That database holds another ledger, and two chains cannot be merged.")
    if verify.verify(target, [head], progress).bad is not None:
        raise LedgerError("The copy does not verify, so this home stays on SQLite.")
    return head


def _connect(workspace: Workspace, store: Store) -> "Postgres":
    if store.url_env is None:
        raise KillgateError('Add [store] with url_env = "NAME" to killgate.toml first.')
    return backends.open_postgres(store.url_env, workspace.secrets, no_lock)


def _membership(store: Store, node: str) -> Membership:
    return Membership(str(store.url_env), node, store.host or identity.host())
