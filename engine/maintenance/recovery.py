"""Verify, back up and recover the ledger."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.locks import Lock
from killgate.engine.maintenance.carry_over import CarryOver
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

_MOST_LISTED = 10


class _Salvaged(NamedTuple):
    """All that could be read of the home's old ledger."""

    ledger: Ledger
    unproven: set[int]
    noted: Head | None  # in the head file
    problem: str


def check(workspace: Workspace, anchors: Iterable[Head], progress: Progress) -> verify.ChainCheck:
    """Verify the chain, and hold it to the head file and to `anchors`."""
    noted = chain.read_head_file(
        workspace.home.head
    )  # first: it is written after the commit that it names
    return verify.verify(workspace.ledger.backend, [*anchors, *filter(None, [noted])], progress)


def backup(workspace: Workspace, target: Path, progress: Progress) -> Head:
    """Copy the ledger to a new SQLite file, and verify the copy."""
    if os.path.lexists(target):
        raise KillgateError(f"{target} exists, and a backup overwrites nothing.")
    if not target.absolute().parent.is_dir():
        raise KillgateError(f"There is no folder {target.parent}.")
    workspace.ledger.require_whole()  # the copy has no head file, and would verify with its tail cut
    head = workspace.read().head
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        if isinstance(origin := workspace.ledger.backend, sqlite.Sqlite):
            origin.copy_into(draft)
        else:
            _copy(origin, draft, head.seq, progress)
            _note_origin(draft, workspace.node)
        with closing(sqlite.Sqlite(draft, _alone)) as copy:
            finding = verify.verify(copy, [head], progress)
        if finding.bad is not None:
            raise LedgerError(f"No backup was made: record {finding.bad} {finding.problem}.")
        sqlite.make_portable(draft)
        files.sync(draft)
        os.replace(draft, target)
        files.sync(target.absolute().parent)
    finally:
        _delete(draft)
    return finding.sound


def diagnose(workspace: Workspace, progress: Progress) -> str:
    """What is wrong with the chain or with the file that holds it. Empty if nothing is."""
    try:
        finding = check(workspace, [], progress)
        if finding.problem:
            return f"record {finding.bad} {finding.problem}"
        if workspace.ledger.backend.shared:
            return ""
        with closing(sqlite.Sqlite(workspace.home.ledger)) as backend:
            return backend.structural_fault()
    except LedgerError as error:
        if error.passing:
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
            sound = verify.verify(old.ledger.backend, (), progress).sound
            _copy(old.ledger.backend, draft, sound.seq, progress)
        else:
            _copy_backup(source, draft, progress)
        mended, head = _mend(workspace, draft, old, source)
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                aside = mended.set_aside or _name_for_damaged()
                os.rename(f"{home.ledger}{suffix}", home.path / f"{aside}{suffix}")
        chain.write_head_file(home.head, head)
        os.replace(draft, home.ledger)
        files.sync(home.path)
    return mended


def _salvage(home: Home, scratch: Path, problem: str) -> _Salvaged:
    _create(scratch)
    ledger = _scratch_ledger(scratch)
    unproven = salvage.copy_readable(home.ledger, ledger.backend)
    return _Salvaged(ledger, unproven, chain.read_head_file(home.head), problem)


def _copy_backup(source: Path, draft: Path, progress: Progress) -> None:
    if not source.is_file():
        raise KillgateError(f"There is no backup at {source}.")
    with closing(sqlite.Sqlite(source.absolute())) as backend:
        finding = verify.verify(backend, (), progress)
        if finding.bad is not None:
            raise KillgateError(f"{source} is damaged too: record {finding.bad} {finding.problem}.")
        _copy(backend, draft, finding.sound.seq, progress)


def _mend(
    workspace: Workspace, draft: Path, old: _Salvaged, source: Path | None
) -> tuple[Recovery, Head]:
    """The draft is whole before it takes the ledger's place, so nobody sees it half mended."""
    home = workspace.home
    with Workspace(home, clock=workspace.clock) as staged:
        staged.ledger = _scratch_ledger(draft)
        kept, later = staged.read(), old.ledger.read()
        fork = _last_in_common(kept, later)
        is_new_home = source is not None and not fork and _began_afresh(old, kept)
        found = Restrictions(workspace.clock())
        found.read_kept(kept)
        found.read_later(later, fork, old.unproven)
        lost = tuple(_losses(old, kept, fork, is_new_home))
        policy = _policy(workspace, kept, later, source if is_new_home else None)
        hold = None
        if lost:
            hold = Hold.new(GLOBAL, f"the ledger was recovered, and may lack {AT_RISK}")
            found.holds[hold.id] = hold
        replaces_config = is_new_home or not home.config.exists()
        mended = Recovery(
            problem=old.problem or "the operator restored a backup",
            last_known_head=str(old.noted) if old.noted else None,
            kept=kept.head.seq,
            source=str(source.absolute()) if source else None,
            set_aside=_name_for_damaged() if home.ledger.exists() else None,
            lost=lost,
            hold=hold.id if hold else None,
            policy_restored=is_new_home,
            config_set_aside=(
                config_file.write_config(workspace, policy) if policy and replaces_config else None
            ),
        )
        with staged.ledger.write(staged.author, workspace.clock) as tx:
            tx.append(mended, GLOBAL)
            if source is None:
                redaction.list_again(old.ledger.backend, tx, kept.head.seq)
            if policy:
                _put_in_force(staged, tx, policy)
            for host in hosts.enrolled(tx):  # of the shared ledger that the backup was made from
                hosts.enrol(tx, msgspec.structs.replace(host, forgotten=True))
            CarryOver(tx, staged.snapshot(tx), found, kept.head.seq).write(home)
            with flag_writer.flags_lock(home):
                switch.follow(home, restore=holds.standing(tx, home))
    return mended, tx.head


def _last_in_common(kept: Reader, later: Reader) -> int:
    """The last `seq` at which both have the same hash, and so the same history."""
    before = min(kept.head.seq, later.head.seq) + 1
    while page := later.find(before=before, limit=500, newest_first=True):
        hashes = {record.hash for record in kept.find(after=page[-1].seq - 1, before=before)}
        for record in page:
            if record.hash in hashes:
                return record.seq
        before = page[-1].seq
    return 0


def _began_afresh(old: _Salvaged, kept: Reader) -> bool:
    """Whether the home's ledger, which shares no record with the backup, was made by `init`."""
    if first := old.ledger.read().at(1):
        return first.kind != Recovery.kind
    noted = kept.at(old.noted.seq) if old.noted else None
    return noted is not None and noted.head != str(old.noted)


def _losses(old: _Salvaged, kept: Reader, fork: int, is_new_home: bool) -> Iterator[str]:
    """In words, the records that are neither kept nor readable."""
    later = old.ledger.read()
    start = kept.head.seq if fork == min(kept.head.seq, later.head.seq) else fork
    gaps, last = [], start
    for record in later.scan(after=start):
        if record.seq not in old.unproven:
            if record.seq > last + 1:
                gaps.append(_span(last + 1, record.seq - 1))
            last = record.seq
    if old.noted and old.noted.seq > last:
        gaps.append(_span(last + 1, old.noted.seq))
    yield from gaps[:_MOST_LISTED]
    if gaps[_MOST_LISTED:]:
        yield f"{len(gaps) - _MOST_LISTED} more stretches of records"
    newest = kept.at(kept.head.seq)
    if is_new_home and newest:
        yield f"whatever was recorded after the backup's last record, of {newest.time}"
    elif old.problem and not _ends_as_noted(old, kept, last):
        yield f"whatever was recorded after record {max(last, old.noted.seq if old.noted else 0)}"
    elif "newer format" in old.problem:
        yield "whatever only the newer killgate understands"


def _ends_as_noted(old: _Salvaged, kept: Reader, last: int) -> bool:
    """Whether the head file tells where the old ledger ended. It may be missing, or lag."""
    later = old.ledger.read()
    if old.noted is None or later.head.seq > max(last, old.noted.seq):
        return False
    noted = (reader.at(old.noted.seq) for reader in (kept, later))
    return old.noted.seq > last or any(r and r.head == str(old.noted) for r in noted)


def _span(first: int, last: int) -> str:
    return f"record {first}" if first == last else f"records {first} to {last}"


def _policy(
    workspace: Workspace, kept: Reader, later: Reader, backup_file: Path | None
) -> settings.Policy | None:
    """The one in force, never killgate.toml, whose edits nobody has applied.

    In a new home it is that of the host that made the backup, or else the last to be applied.
    """
    if backup_file is None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(workspace.home.applied.read_bytes(), type=settings.Policy)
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
    """Each host on a shared ledger has a policy of its own, and a restore must pick one."""
    with closing(sqlite3.connect(backup_file)) as connection, connection:
        connection.execute("CREATE TABLE origin (node TEXT NOT NULL)")
        connection.execute("INSERT INTO origin VALUES (?)", [node])


def _origin(backup_file: Path) -> str:
    with closing(sqlite.Sqlite(backup_file.absolute())) as backend, suppress(LedgerError):
        return str(backend.query("SELECT node FROM origin")[0][0])
    return ""


def _name_for_damaged() -> str:
    return f"ledger.damaged-{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.db"


def _alone() -> nullcontext[bool]:
    return nullcontext(True)


def _scratch_ledger(path: Path) -> Ledger:
    return Ledger(sqlite.Sqlite(path, _alone), Path(f"{path}-head"), path.parent / "bells")


def _create(path: Path) -> None:
    _delete(path)
    sqlite.create(path)


def _delete(path: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm", "-head"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _copy(origin: Backend, target: Path, upto: int, progress: Progress) -> None:
    _create(target)
    if upto:
        with closing(sqlite.Sqlite(target, _alone)) as copy:
            copy_records(origin, copy, upto, progress)
