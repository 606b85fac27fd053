"""`killgate init`: create a home. It is safe to repeat, and never replaces a lost ledger."""

import os
from typing import NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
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
    """What `initialise` did, and the policy that is in force after it."""

    token: str | None  # the operator's, given only the first time
    offered: list[starter.Offer]  # the seats in the killgate.toml that it wrote
    applied: applied_policy.Applied


def initialise(home: Home, *, council: bool = False) -> Initialised:
    """Create a home with its policy, ledger and token, or add what an existing one lacks.

    With `council`, the seats that can be offered are put in force at once.
    """
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Lock(home.path / "init.lock", 60) as held:
        if not held:
            raise LedgerError(f"Another `killgate init` is still at work in {home.path}.")
        is_new = not (home.marker.exists() or home.token.exists())
        offered = _write_config(home, is_new=is_new, council=council)
        first_policy = _make_ledger(home) if is_new else None
        _make_folders_and_files(home, is_new=is_new)
        with Workspace(home) as workspace, workspace.write() as tx:
            if first_policy and tx.last(applied_policy.key(workspace.node)) is None:
                if joined := hosts.membership(home):
                    from killgate.engine.hosts import joining

                    joining.enrol(workspace, tx, joined)
                applied_policy.record(tx, workspace.node, first_policy)
            applied = workspace.applied(tx)
        applied_policy.copy_for_lever(home, applied.policy)
        token = authority.issue_token(home) if is_new else None
        if not home.marker.exists():
            files.replace(home.marker, os.urandom(8).hex().encode())
        if is_new and hosts.membership(home):  # take on the other hosts' pauses at once
            with Workspace(home) as workspace, workspace.write() as tx:
                holds.reconcile(tx, home)
    return Initialised(token, offered, applied)


def _write_config(home: Home, *, is_new: bool, council: bool) -> list[starter.Offer]:
    """Write killgate.toml if a new home has none, and return the seats that it offers."""
    if home.config.exists() or not is_new:
        if council:
            raise KillgateError(
                f"--council is for a new home. Add seats to {home.config}, or remove the # from "
                "those that it offers, and run `killgate apply`."
            )
        return []
    offered = starter.offers(os.environ)
    if council and not offered:
        raise KillgateError(
            "There is nothing to make a council of. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, "
            "GEMINI_API_KEY or OPENROUTER_API_KEY, or start Ollama."
        )
    files.replace(home.config, starter.text(offered, seated=council).encode())
    return offered


def _make_ledger(home: Home) -> applied_policy.Applied:
    """Create the ledger where killgate.toml says, and return that first policy."""
    with Workspace(home) as workspace:
        first_policy = config_file.read_file(workspace)
        if first_policy.policy.store.url_env:
            from killgate.engine.hosts import joining

            joining.prepare(workspace, first_policy.policy.store)
        elif not (home.ledger.exists() or home.head.exists()):
            sqlite.create(home.ledger)
    return first_policy


def _make_folders_and_files(home: Home, *, is_new: bool) -> None:
    if is_new:
        home.path.chmod(0o700)
    for folder in (home.spool, home.jobs, home.bells, home.verdicts):
        folder.mkdir(mode=0o700, exist_ok=True)
    if not home.secrets.exists():
        home.secrets.touch(0o600)
    home.secrets.chmod(0o600)
    flag_writer.keep_spare(home)
