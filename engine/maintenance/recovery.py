"""Verify, back up and recover the ledger."""

import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.locks import Lock
from killgate.engine.maintenance import redact_limits
from killgate.engine.maintenance.carry_over import CarryOver
from killgate.engine.maintenance.losses import (
    Salvaged,
    began_afresh,
    describe_losses,
    last_in_common,
)
from killgate.engine.maintenance.restrictions import Restrictions
from killgate.engine.policy import applied_policy, settings
from killgate.engine.records import holds, hosts
from killgate.engine.records.recoveries import AT_RISK, Recovery
from killgate.engine.workspace import config_file
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import flag_writer, switch
from killgate.lever.flags import Hold
from killgate.store import chain, redaction, salvage, sqlite, verify
from killgate.store.backend import Backend, Progress, copy_records
from killgate.store.chain import Head
from killgate.store.errors import LedgerError
from killgate.store.ledger import Ledger
from killgate.store.reader import Reader
from killgate.store.writer import Writer


def verify_ledger(
    workspace: Workspace, anchors: Iterable[Head], progress: Progress
) -> verify.ChainCheck:
    """Verify the chain, and that it includes the head file's record and each of `anchors`."""
    # Read the head file first, since it is written after the commit that it names.
    noted = chain.read_head_file(workspace.home.head)
    heads = [*anchors, noted] if noted else list(anchors)
    return redact_limits.verified(workspace.ledger.backend, heads, progress)


def backup(workspace: Workspace, target: Path, progress: Progress) -> Head:
    """Copy the ledger to a new SQLite file and verify the copy. Returns the copy's head."""
    if os.path.lexists(target):
        raise KillgateError(f"{target} exists, and a backup overwrites nothing.")
    if not target.absolute().parent.is_dir():
        raise KillgateError(f"There is no folder {target.parent}.")
    # The copy has no head file, so it would verify even if its newest records were missing.
    workspace.ledger.require_whole()
    head = workspace.read().head
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        origin = workspace.ledger.backend
        if isinstance(origin, sqlite.Sqlite):
            origin.copy_into(draft)
        else:
            _copy(origin, draft, head.seq, progress)
            _note_origin(draft, workspace.node)
        with closing(sqlite.Sqlite(draft, sqlite.no_lock)) as copy:
            chain_check = redact_limits.verified(copy, [head], progress)
        if chain_check.bad is not None:
            raise LedgerError(
                f"No backup was made: record {chain_check.bad} {chain_check.problem}."
            )
        sqlite.make_portable(draft)
        files.sync(draft)
        os.replace(draft, target)
        files.sync(target.absolute().parent)
    finally:
        _delete(draft)
    return chain_check.sound


def diagnose(workspace: Workspace, progress: Progress) -> str:
    """What is wrong with the chain or with the file that holds it. Empty if nothing is."""
    try:
        chain_check = verify_ledger(workspace, [], progress)
        if chain_check.problem:
            return f"record {chain_check.bad} {chain_check.problem}"
        if workspace.ledger.backend.shared:
            return ""
        with closing(sqlite.Sqlite(workspace.home.ledger)) as backend:
            return backend.structural_fault()
    except LedgerError as error:
        if error.temporary:
            raise
        return str(error)


def recover(workspace: Workspace, source: Path | None, progress: Progress) -> Recovery:
    """Go on from a backup, or else from as much of the damaged chain as still verifies.

    Whatever forbids something in the rest of the old ledger is carried over. If part of that
    cannot be read, everything is left paused.
    """
    home = workspace.home
    if workspace.ledger.backend.shared:
        raise KillgateError("This ledger is on PostgreSQL. Restore it with the server's own tools.")
    with Lock(home.ledger_lock, 10) as held, ExitStack() as cleanup:
        if not held:
            raise LedgerError("The ledger is locked by another killgate process. Try again.")
        problem = diagnose(workspace, progress)
        if not problem and source is None:
            raise KillgateError("The ledger verifies, so there is nothing to recover from.")
        workspace.ledger.close()
        draft, scratch = home.path / ".ledger.recovered", home.path / ".ledger.salvaged"
        for path in (draft, scratch):
            cleanup.callback(_delete, path)
        old = _salvage(home, scratch, problem)
        cleanup.callback(old.ledger.close)
        if source is None:
            sound = redact_limits.verified(old.ledger.backend, (), progress).sound
            _copy(old.ledger.backend, draft, sound.seq, progress)
        else:
            _copy_backup(source, draft, progress)
        recovery, head = _complete_draft(workspace, draft, old, source)
        aside = recovery.set_aside or _name_for_damaged()
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.rename(f"{home.ledger}{suffix}", home.path / f"{aside}{suffix}")
        chain.write_head_file(home.head, head)
        os.replace(draft, home.ledger)
        files.sync(home.path)
    return recovery


def _salvage(home: Home, scratch: Path, problem: str) -> Salvaged:
    _create(scratch)
    ledger = _scratch_ledger(scratch)
    unproven = salvage.copy_readable(home.ledger, ledger.backend)
    unproven |= {seq for seq, _ in redact_limits.breaches(ledger.read())}
    return Salvaged(
        ledger=ledger, unproven=unproven, noted=chain.read_head_file(home.head), problem=problem
    )


def _copy_backup(source: Path, draft: Path, progress: Progress) -> None:
    if not source.is_file():
        raise KillgateError(f"There is no backup at {source}.")
    with closing(sqlite.Sqlite(source.absolute())) as backend:
        chain_check = redact_limits.verified(backend, (), progress)
        if chain_check.bad is not None:
            raise KillgateError(
                f"{source} is damaged too: record {chain_check.bad} {chain_check.problem}."
            )
        _copy(backend, draft, chain_check.sound.seq, progress)


def _complete_draft(
    workspace: Workspace, draft: Path, old: Salvaged, source: Path | None
) -> tuple[Recovery, Head]:
    """Add the recovery's own record, the policy and the restrictions to the draft ledger.

    It takes the ledger's place only afterwards, so nobody sees it half done.
    """
    home = workspace.home
    with Workspace(home, clock=workspace.clock) as staged:
        staged.ledger = _scratch_ledger(draft)
        kept, later = staged.read(), old.ledger.read()
        fork = last_in_common(kept, later)
        is_new_home = source is not None and not fork and began_afresh(old, kept)
        restrictions = Restrictions(workspace.clock())
        restrictions.read_kept(kept)
        restrictions.read_later(later, fork, old.unproven)
        lost = tuple(describe_losses(old, kept, fork, is_new_home=is_new_home))
        policy = _policy_to_restore(workspace, kept, later, source if is_new_home else None)
        hold = None
        if lost:
            hold = Hold.new(GLOBAL, f"the ledger was recovered, and may lack {AT_RISK}")
            restrictions.holds[hold.id] = hold
        config_set_aside = None
        if policy and (is_new_home or not home.config.exists()):
            config_set_aside = config_file.write_config(workspace, policy)
        recovery = Recovery(
            problem=old.problem or "the operator restored a backup",
            last_known_head=str(old.noted) if old.noted else None,
            kept=kept.head.seq,
            source=str(source.absolute()) if source else None,
            set_aside=_name_for_damaged() if home.ledger.exists() else None,
            lost=lost,
            hold=hold.id if hold else None,
            policy_restored=is_new_home,
            config_set_aside=config_set_aside,
        )
        with staged.ledger.write(staged.author, workspace.clock) as tx:
            tx.append(recovery, GLOBAL)
            if source is None:
                redaction.list_again(old.ledger.backend, tx, kept.head.seq)
            if policy:
                _put_in_force(staged, tx, policy)
            for host in hosts.enrolled(tx):  # of the shared ledger that the backup was made from
                hosts.enrol(tx, msgspec.structs.replace(host, forgotten=True))
            CarryOver(tx, staged.snapshot(tx), restrictions, kept=kept.head.seq).write(home)
            with flag_writer.flags_lock(home):
                switch.follow(home, restore=holds.standing(tx, home))
    return recovery, tx.head


def _policy_to_restore(
    workspace: Workspace, kept: Reader, later: Reader, backup_file: Path | None
) -> settings.Policy | None:
    """The policy that was in force. It is never killgate.toml, whose edits nobody has applied.

    In a new home it is that of the host that made the backup, or else the last to be applied.
    """
    if backup_file is None and (copy := applied_policy.read_copy(workspace.home)):
        return copy.policy
    node = _origin(backup_file) if backup_file else workspace.node
    for reader in (kept,) if backup_file else (later, kept):
        with suppress(*FAULTS):
            policy = applied_policy.in_force(reader, node).policy
            return msgspec.structs.replace(policy, store=settings.Store())
    return None


def _put_in_force(workspace: Workspace, tx: Writer, policy: settings.Policy) -> None:
    applied = config_file.as_in_force(workspace, policy)
    if tx.newest(applied_policy.key(workspace.node), applied_policy.Applied) != applied:
        applied_policy.record(tx, workspace.node, applied)
    applied_policy.copy_for_lever(workspace.home, policy)


def _note_origin(backup_file: Path, node: str) -> None:
    """Note which host made a backup, so that a restore can pick that host's policy."""
    with closing(sqlite3.connect(backup_file)) as connection, connection:
        connection.execute("CREATE TABLE origin (node TEXT NOT NULL)")
        connection.execute("INSERT INTO origin VALUES (?)", [node])


def _origin(backup_file: Path) -> str:
    with closing(sqlite.Sqlite(backup_file.absolute())) as backend, suppress(LedgerError):
        return str(backend.query("SELECT node FROM origin")[0][0])
    return ""


def _name_for_damaged() -> str:
    return f"ledger.damaged-{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.db"


def _scratch_ledger(path: Path) -> Ledger:
    return Ledger(sqlite.Sqlite(path, sqlite.no_lock), Path(f"{path}-head"), path.parent / "bells")


def _create(path: Path) -> None:
    _delete(path)
    sqlite.create(path)


def _delete(path: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm", "-head"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _copy(origin: Backend, target: Path, upto: int, progress: Progress) -> None:
    _create(target)
    if upto:
        with closing(sqlite.Sqlite(target, sqlite.no_lock)) as copy:
            copy_records(origin, copy, upto, progress)
