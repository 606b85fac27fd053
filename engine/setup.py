"""Create a home. Safe to repeat, and never a fresh start over a lost ledger."""

import os
from typing import NamedTuple

from killgate.core import files
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.engine import holds, storage
from killgate.engine.policy import editing, model, starter
from killgate.engine.site import Site
from killgate.lever import authority, flag_writer
from killgate.store import sqlite
from killgate.store.errors import LedgerError


class Initialised(NamedTuple):
    token: str | None  # only the first time
    wrote_config: bool
    applied: model.Applied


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
        with Site(home) as site, site.write() as tx:
            if edited and tx.last(model.key(site.node)) is None:
                if joined := storage.membership(home):
                    from killgate.engine.hosts import joining

                    joining.enrol(site, tx, joined)
                editing.record(tx, site.node, edited)
            applied = site.applied(tx)
        editing.copy_for_lever(home, applied.policy)
        token = authority.issue_token(home) if first else None
        if not home.marker.exists():
            files.replace(home.marker, os.urandom(8).hex().encode())
        if first and storage.membership(home):  # a pause that stands holds here from the start
            with Site(home) as site, site.write() as tx:
                holds.reconcile(tx, home)
    return Initialised(token, wrote_config, applied)


def _make_ledger(home: Home) -> model.Applied:
    """Returns the first policy, which says where the ledger is to be."""
    with Site(home) as site:
        edited = editing.read_file(site)
        if edited.policy.store.url_env:
            from killgate.engine.hosts import joining

            joining.prepare(site, edited.policy.store)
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
