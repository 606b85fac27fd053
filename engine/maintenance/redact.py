"""`killgate redact`: edit the records, void what they asked, and clean up the copies."""

import os
import re
from collections.abc import Iterable
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.engine.maintenance import redact_copies, redact_fields
from killgate.engine.maintenance.redact_fields import pattern_for, replaced
from killgate.engine.records import escalations
from killgate.engine.workspace.workspace import Workspace
from killgate.store import redaction
from killgate.store.errors import LedgerError
from killgate.store.ledger import Ledger
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.redaction import MARK, PROTECTED
from killgate.store.sqlite import Sqlite
from killgate.store.writer import Writer

SHORTEST, LONGEST = 4, 20_000
_DISTINCTIVE = 12  # a record's shorter texts may be in other files by chance
_MOST_TEXTS = 50  # of one record's, that are looked for elsewhere
_SET_ASIDE = ("ledger.damaged-*.db", "ledger.moved.db")


class Redacted(Struct, kw_only=True):
    """What a redaction did, and where the text is still to be found. It never holds the text."""

    records: list[int] = []
    listed_in: int | None = None  # the `redaction` record
    voided: list[str] = []  # escalations
    cleaned: list[str] = []  # files of the home
    remaining: list[str] = []  # in words, each place that could not be cleaned


def redact_matching(workspace: Workspace, text: str, reason: str = "") -> Redacted:
    """Remove a text from every record and file that may be changed."""
    text = text.strip()
    if not SHORTEST <= len(text) <= LONGEST:
        raise KillgateError(f"The text to redact must have {SHORTEST} to {LONGEST} characters.")
    if text != text.encode(errors="replace").decode():
        raise KillgateError("The text to redact is not valid UTF-8.")
    pattern = pattern_for(text)
    reason = replaced(pattern, reason, MARK)
    done = Redacted()
    before = workspace.read()
    found = _holding(before, pattern)  # the long search, which must not keep writers waiting
    cleaned = redact_copies.clean(
        workspace.home, pattern
    )  # first, as the next commit takes in the spool
    with workspace.write() as tx:
        found += _holding(tx, pattern, after=before.head.seq)
        _rewrite(workspace, tx, _without(tx, found, pattern), reason, done)
        done.remaining += _describe(_holding_still(tx, found, pattern))
    for path in _set_aside(workspace):
        if _redact_set_aside(workspace, path, pattern, reason, done):
            cleaned.add(path)
    return _finish(workspace, pattern, cleaned, done)


def redact_record(workspace: Workspace, seq: int, reason: str = "") -> Redacted:
    """Remove all the free text of one record."""
    removed: set[str] = set()

    def remove(text: str) -> str:
        removed.add(text.strip())
        return MARK if text else text

    done = Redacted()
    with workspace.write() as tx:
        record = tx.at(seq) if 0 < seq <= tx.head.seq else None
        if record is None:
            raise KillgateError("There is no such record. See `killgate log`.")
        if record.kind in PROTECTED:
            raise KillgateError(f"Record {seq} is a {record.kind} record, which cannot be changed.")
        data = redact_fields.edited(record, remove)
        longest = sorted(removed - {MARK}, key=len, reverse=True)[:_MOST_TEXTS]
        texts = [text[:LONGEST] for text in longest if len(text) >= SHORTEST]
        if texts:
            reason = replaced(pattern_for(*texts), reason, MARK)
        _rewrite(workspace, tx, {seq: data} if data != record.data else {}, reason, done)
    # The working folder is in every proposal and many files, and is no copy of this record.
    texts = [text for text in texts if len(text) >= _DISTINCTIVE and not _is_folder(text)]
    pattern = pattern_for(*texts) if texts else None
    if pattern and (others := _holding(workspace.read(), pattern)):
        done.remaining.append(f"{_numbers(others)}, with the same words: use --matching")
    done.remaining += [
        f"{path.name}: delete it, or use --matching" for path in _set_aside(workspace)
    ]
    return _finish(workspace, pattern, set(), done)


def _is_folder(text: str) -> bool:
    return text.startswith("/") and "\n" not in text and os.path.isdir(text)


def _holding(reader: Reader, pattern: re.Pattern[bytes], after: int = 0) -> list[int]:
    return [record.seq for record in reader.scan(after=after) if _holds(record, pattern)]


def _holds(record: Record, pattern: re.Pattern[bytes]) -> bool:
    columns = f"{record.scope}\0{record.key or ''}\0{record.actor}\0{record.host}\0{record.data}"
    return bool(pattern.search(columns.encode()))


def _records(reader: Reader, seqs: Iterable[int]) -> Iterable[Record]:
    return filter(None, map(reader.at, seqs))


def _holding_still(reader: Reader, seqs: list[int], pattern: re.Pattern[bytes]) -> list[Record]:
    return [record for record in _records(reader, seqs) if _holds(record, pattern)]


def _without(reader: Reader, seqs: list[int], pattern: re.Pattern[bytes]) -> dict[int, str]:
    """The new `data` of each record that changes."""
    changes = {}
    for record in _records(reader, seqs):
        data = redact_fields.edited(record, lambda text: replaced(pattern, text, MARK))
        if data != record.data:
            changes[record.seq] = data
    return changes


def _rewrite(
    workspace: Workspace, tx: Writer, changes: dict[int, str], reason: str, done: Redacted
) -> None:
    if not changes:
        return
    done.records = sorted(changes)
    done.listed_in = redaction.rewrite(tx, changes, reason).seq
    keys = dict.fromkeys(record.key or "" for record in _records(tx, done.records))
    prefix = escalations.key("")
    for name in (key.removeprefix(prefix) for key in keys if key.startswith(prefix)):
        escalation = escalations.load(workspace.snapshot(tx), name)
        if escalation and _void(tx, escalation):
            done.voided.append(name)


def _void(tx: Writer, escalation: escalations.Escalation) -> bool:
    """Nobody may approve, or act on, a request that can no longer be read in full.

    A question whose silence waits or kills stays open. Voiding it would kill a scope, or let an
    action run again while its last outcome is unknown.
    """
    if escalation.status == "pending" and escalation.asked.silence == "deny":
        escalations.withdraw(tx, escalation, "it was redacted; ask again")
        return True
    if escalation.is_unspent and escalation.asked.grants:
        release = escalations.Release(escalation.id)
        tx.append(release, escalation.scope, key=escalations.key(escalation.id), actor="killgate")
        return True
    return False


def _set_aside(workspace: Workspace) -> list[Path]:
    return sorted(path for glob in _SET_ASIDE for path in workspace.home.path.glob(glob))


def _redact_set_aside(
    workspace: Workspace, path: Path, pattern: re.Pattern[bytes], reason: str, done: Redacted
) -> bool:
    """Treat a former ledger as the live one, so that it verifies as far as it did before."""
    backend = Sqlite(path, lambda: nullcontext(True))
    with TemporaryDirectory() as scratch, closing(backend):
        ledger = Ledger(backend, Path(scratch, "head"), Path(scratch, "bells"))
        try:
            with ledger.write(workspace.author, workspace.clock) as tx:
                changes = _without(tx, _holding(tx, pattern), pattern)
                if changes:
                    redaction.rewrite(tx, changes, reason)
            backend.close()
            if changes or redact_copies.holds(path, pattern):
                redaction.purge(backend)
        except LedgerError:
            done.remaining.append(f"{path.name} is too damaged to search: delete it when you can")
            return False
    return bool(changes)


def _finish(
    workspace: Workspace, pattern: re.Pattern[bytes] | None, cleaned: set[Path], done: Redacted
) -> Redacted:
    """Runs even if no record changed, so that a second run completes one that was cut short."""
    try:
        redaction.purge(workspace.ledger.backend)
    except LedgerError as error:
        done.remaining.append(f"the ledger's unused space: run this again. {error}")
    if pattern is None:
        return done

    def shown(path: Path) -> str:
        return replaced(pattern, str(path.relative_to(workspace.home.path)), MARK)

    done.cleaned = sorted(map(shown, cleaned | redact_copies.clean(workspace.home, pattern)))
    done.remaining += [
        f"the file {shown(path)}" for path in redact_copies.holding(workspace.home, pattern)
    ]
    return done


def _describe(records: list[Record]) -> Iterable[str]:
    for kind in dict.fromkeys(record.kind for record in records):
        seqs = [record.seq for record in records if record.kind == kind]
        why = (
            "which cannot be changed" if kind in PROTECTED else "as a name or value that rules use"
        )
        yield f"{_numbers(seqs)} ({kind}), {why}"


def _numbers(seqs: list[int]) -> str:
    more = f" and {len(seqs) - 10} more" if len(seqs) > 10 else ""
    return f"{'record' if len(seqs) == 1 else 'records'} {', '.join(map(str, seqs[:10]))}{more}"
