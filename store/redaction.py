"""The one way in which a stored record may change, and how the chain accounts for it.

A redacted row keeps its `hash`, so the rows after it still link to it. A later `redaction` record
gives the hash of the row's new content, worked out in the usual way. The newest listing counts.
"""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import astuple, replace

from killgate.store.backend import Backend
from killgate.store.chain import GENESIS, link
from killgate.store.errors import LedgerError
from killgate.store.record import COLUMNS, SET_KINDS, Record, Redaction
from killgate.store.sqlite import NO_UPDATE, Sqlite
from killgate.store.writer import Writer

MARK = "[redacted]"
# These kinds are never redacted. A changed one fails to verify, even if a redaction lists it.
PROTECTED = SET_KINDS | {"policy", "directive", Redaction.kind}
_GLOBAL = "global"


def listed(backend: Backend) -> dict[int, str]:
    """Return, by `seq`, the hash that the content of each redacted row must have."""
    sql = f"SELECT {COLUMNS} FROM records WHERE kind = ? ORDER BY seq"
    hashes: dict[int, str] = {}
    for record in (Record(*row) for row in backend.query(sql, [Redaction.kind])):
        with suppress(LedgerError):  # then the rows that it listed do not verify
            rows = record.read(Redaction).rows
            hashes.update((seq, digest) for seq, digest in rows.items() if seq < record.seq)
    return hashes


def could_be_redacted(kind: str, data: str) -> bool:
    """Whether a listed row is one that a redaction can have left."""
    return kind not in PROTECTED and MARK in data


def is_intact(record: Record, previous: str, hashes: Mapping[int, str]) -> bool:
    """Whether a record is as it was written, or as `hashes` (from `listed`) says it was left."""
    if record.seq in hashes and not could_be_redacted(record.kind, record.data):
        return False
    return _content_hash(record, previous) == hashes.get(record.seq, record.hash)


def rewrite(tx: Writer, changes: Mapping[int, str], reason: str) -> Record:
    """Give records new `data`, by `seq`, and append the listing, all in the one transaction."""
    tx.flush()
    backend = tx.backend
    earlier, hashes = listed(backend), {}
    lift_guard, restore_guard = _guard_statements(backend)
    backend.query(lift_guard)
    for seq in sorted(changes):
        data = backend.storable(changes[seq])
        *before, record = tx.find(after=seq - 2, before=seq + 1)
        previous = before[0].hash if before else GENESIS.hash
        if not is_intact(record, previous, earlier):  # listing it would hide the damage
            raise LedgerError(
                f"Nothing was redacted: record {seq} is damaged. Run `killgate verify`."
            )
        if not could_be_redacted(record.kind, data):
            raise LedgerError(f"Record {seq} ({record.kind}) cannot be redacted.")
        backend.query("UPDATE records SET data = ? WHERE seq = ?", [data, seq])
        hashes[seq] = _content_hash(replace(record, data=data), previous)
    backend.query(restore_guard)
    tx.forget()
    return tx.append(Redaction(rows=hashes, reason=reason), _GLOBAL)


def list_again(origin: Backend, tx: Writer, kept: int) -> None:
    """After a recovery, restore the listings that the first `kept` records of `origin` need.

    The `redaction` record that listed one of them may have been among the records that were lost.
    """
    try:
        needed = {seq: digest for seq, digest in listed(origin).items() if seq <= kept}
    except LedgerError:
        return  # `verify` could not read them either, and so kept no redacted row
    copied: dict[int, str] = {}
    for record in tx.scan(Redaction.kind):
        copied.update(record.read(Redaction).rows)
    if lost := dict(needed.items() - copied.items()):
        tx.append(Redaction(rows=lost, reason="listed again after a recovery"), _GLOBAL)


def purge(backend: Backend) -> None:
    """Rebuild the table, since a database keeps the old content of rows in its unused space."""
    if isinstance(backend, Sqlite):
        backend.rebuild()
    else:
        backend.query("VACUUM (FULL, ANALYZE) records")  # the statistics hold sample values


def _content_hash(record: Record, previous: str) -> str:
    return link(previous, *astuple(record)[:-1])


def _guard_statements(backend: Backend) -> tuple[str, str]:
    """SQL that allows updates, and SQL that forbids them again. Both take part in a transaction."""
    if isinstance(backend, Sqlite):
        return "DROP TRIGGER IF EXISTS no_update", NO_UPDATE
    switch = "ALTER TABLE records {} TRIGGER append_only"
    return switch.format("DISABLE"), switch.format("ENABLE")
