"""Create a home. Safe to repeat, and never a fresh start over a lost ledger."""

import os
from typing import NamedTuple

from killgate.core import files
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine.policy import applied_policy, starter
from killgate.engine.records import holds, hosts
from killgate.engine.workspace import config_file
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority, flag_writer
from killgate.store import sqlite
from killgate.store.errors import LedgerError


class Initialised(NamedTuple):
    token: str | None  # only the first time
    wrote_config: bool
    applied: applied_policy.Applied


def initialise(home: Home) -> Initialised:
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Lock(home.path / "init.lock", 60) as held:
        if not held:
            raise LedgerError(f"Another `killgate init` is still at work in {home.path}.")
        first = not (home.marker.exists() or home.token.exists())
        wrote_config = first and not home.config.exists()
        if wrote_config:
            files.replace(home.config, starter.text(os.environ).encode())
        edited = _make_ledger(home) if first else None
        _furnish(home, first)
        with Workspace(home) as workspace, workspace.write() as tx:
            if edited and tx.last(applied_policy.key(workspace.node)) is None:
                if joined := hosts.membership(home):
                    from killgate.engine.hosts import joining

                    joining.enrol(workspace, tx, joined)
                applied_policy.record(tx, workspace.node, edited)
            applied = workspace.applied(tx)
        applied_policy.copy_for_lever(home, applied.policy)
        token = authority.issue_token(home) if first else None
        if not home.marker.exists():
            files.replace(home.marker, os.urandom(8).hex().encode())
        if first and hosts.membership(home):  # a pause that stands holds here from the start
            with Workspace(home) as workspace, workspace.write() as tx:
                holds.reconcile(tx, home)
    return Initialised(token, wrote_config, applied)


def _make_ledger(home: Home) -> applied_policy.Applied:
    """Returns the first policy, which says where the ledger is to be."""
    with Workspace(home) as workspace:
        edited = config_file.read_file(workspace)
        if edited.policy.store.url_env:
            from killgate.engine.hosts import joining

            joining.prepare(workspace, edited.policy.store)
        elif not (home.ledger.exists() or home.head.exists()):
            sqlite.create(home.ledger)
    return edited


def _furnish(home: Home, first: bool) -> None:
    if first:
        home.path.chmod(0o700)
    for folder in (home.spool, home.jobs, home.bells, home.verdicts):
        folder.mkdir(mode=0o700, exist_ok=True)
    if not home.secrets.exists():
        home.secrets.touch(0o600)
    home.secrets.chmod(0o600)
    flag_writer.keep_spare(home)
