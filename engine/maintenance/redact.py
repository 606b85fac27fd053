"""`killgate redact`: edit the records, void what they asked, and clean up the copies."""

import os
import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.engine.maintenance import redact_copies, redact_fields, redact_limits
from killgate.engine.maintenance.redact_pattern import pattern_for, replaced
from killgate.engine.records import escalations
from killgate.engine.workspace.workspace import Workspace
from killgate.store import redaction
from killgate.store.errors import LedgerError
from killgate.store.ledger import Ledger
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.redaction import MARK, PROTECTED
from killgate.store.sqlite import Sqlite, no_lock
from killgate.store.writer import Writer

SHORTEST, LONGEST = 4, 20_000  # characters in a text to redact
_SHORTEST_DISTINCTIVE = 12  # a record's shorter texts may be in other files by chance
_MOST_TEXTS = 50  # of one record's texts, how many are looked for elsewhere
_MOST_LISTED = 10
_UNTIL_RESUMED = "which cannot be changed while it stands: run this again after `resume`"
_FORMER_LEDGERS = ("ledger.damaged-*.db", "ledger.moved.db")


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
    report = Redacted()
    workspace.record_calls()  # the ledger knows better than a file which parts are free text
    before = workspace.read()
    seqs = _search(before, pattern)  # this is slow, so it is done outside the transaction
    # The files come first, since the next commit copies the spool into the ledger.
    cleaned = redact_copies.clean(workspace.home, pattern)
    with workspace.write() as tx:
        seqs += _search(tx, pattern, after=before.head.seq)
        _rewrite(workspace, tx, _redacted_data(tx, seqs, pattern), reason=reason, report=report)
        report.remaining += _describe_unchanged(tx, _still_containing(tx, seqs, pattern))
    for path in _former_ledgers(workspace):
        if _redact_former_ledger(workspace, path, pattern, reason=reason, report=report):
            cleaned.add(path)
    return _finish(workspace, pattern, cleaned, report)


def redact_record(workspace: Workspace, seq: int, reason: str = "") -> Redacted:
    """Remove all the free text of one record."""
    removed: set[str] = set()

    def remove(text: str) -> str:
        removed.add(text.strip())
        return MARK if text else text

    report = Redacted()
    with workspace.write() as tx:
        record = tx.at(seq) if 0 < seq <= tx.head.seq else None
        if record is None:
            raise KillgateError("There is no such record. See `killgate log`.")
        if record.kind in PROTECTED:
            raise KillgateError(f"Record {seq} is a {record.kind} record, which cannot be changed.")
        if redact_limits.is_standing_hold(tx, record):
            raise KillgateError(f"Record {seq} is a pause, {_UNTIL_RESUMED}.")
        data = redact_fields.edited(record, remove)
        longest = sorted(removed - {MARK}, key=len, reverse=True)[:_MOST_TEXTS]
        texts = [text[:LONGEST] for text in longest if len(text) >= SHORTEST]
        if texts:
            reason = replaced(pattern_for(*texts), reason, MARK)
        if data != record.data:
            _rewrite(workspace, tx, {seq: data}, reason=reason, report=report)
    # The working folder is in every proposal and many files, and is no copy of this record.
    texts = [text for text in texts if len(text) >= _SHORTEST_DISTINCTIVE and not _is_folder(text)]
    pattern = pattern_for(*texts) if texts else None
    if pattern and (others := _search(workspace.read(), pattern)):
        report.remaining.append(f"{_list_of_records(others)}, with the same words: use --matching")
    report.remaining += [
        f"{path.name}: delete it, or use --matching" for path in _former_ledgers(workspace)
    ]
    return _finish(workspace, pattern, set(), report)


def _is_folder(text: str) -> bool:
    return text.startswith("/") and "\n" not in text and os.path.isdir(text)


def _search(reader: Reader, pattern: re.Pattern[bytes], after: int = 0) -> list[int]:
    return [record.seq for record in reader.scan(after=after) if _contains(record, pattern)]


def _contains(record: Record, pattern: re.Pattern[bytes]) -> bool:
    columns = f"{record.scope}\0{record.key or ''}\0{record.actor}\0{record.host}\0{record.data}"
    return bool(pattern.search(columns.encode()))


def _records(reader: Reader, seqs: Iterable[int]) -> Iterable[Record]:
    return filter(None, map(reader.at, seqs))


def _still_containing(reader: Reader, seqs: list[int], pattern: re.Pattern[bytes]) -> list[Record]:
    return [record for record in _records(reader, seqs) if _contains(record, pattern)]


def _redacted_data(reader: Reader, seqs: list[int], pattern: re.Pattern[bytes]) -> dict[int, str]:
    """The new `data` of each record that changes."""
    changes = {}
    for record in _records(reader, seqs):
        data = redact_fields.edited(record, lambda text: replaced(pattern, text, MARK))
        if data != record.data and not redact_limits.is_standing_hold(reader, record):
            changes[record.seq] = data
    return changes


def _rewrite(
    workspace: Workspace, tx: Writer, changes: dict[int, str], *, reason: str, report: Redacted
) -> None:
    """Put the new `data` of each changed record in place, and void the escalations among them."""
    if not changes:
        return
    report.records = sorted(changes)
    report.listed_in = redaction.rewrite(tx, changes, reason).seq
    keys = dict.fromkeys(record.key or "" for record in _records(tx, report.records))
    prefix = escalations.key("")
    for name in (key.removeprefix(prefix) for key in keys if key.startswith(prefix)):
        escalation = escalations.load(workspace.snapshot(tx), name)
        if escalation and _void(tx, escalation):
            report.voided.append(name)


def _void(tx: Writer, escalation: escalations.Escalation) -> bool:
    """Void a redacted request, so that nobody approves or acts on it. True if it was voided.

    A question whose silence waits or kills stays open. Voiding it would kill a scope, or let an
    action run again while its last outcome is unknown.
    """
    if escalation.status == "pending" and escalation.asked.silence == "deny":
        escalations.withdraw(tx, escalation, "it was redacted; ask again")
        return True
    if escalation.is_unspent and escalation.asked.grants:
        escalations.void_approval(tx, escalation)
        return True
    return False


def _former_ledgers(workspace: Workspace) -> list[Path]:
    return sorted(path for glob in _FORMER_LEDGERS for path in workspace.home.path.glob(glob))


def _redact_former_ledger(
    workspace: Workspace, path: Path, pattern: re.Pattern[bytes], *, reason: str, report: Redacted
) -> bool:
    """Redact a former ledger as the live one is, so that it still verifies. True if it changed."""
    backend = Sqlite(path, no_lock)
    with TemporaryDirectory() as scratch, closing(backend):
        ledger = Ledger(backend, Path(scratch, "head"), Path(scratch, "bells"))
        try:
            with ledger.write(workspace.author, workspace.clock) as tx:
                changes = _redacted_data(tx, _search(tx, pattern), pattern)
                if changes:
                    redaction.rewrite(tx, changes, reason)
            backend.close()
            if changes or redact_copies.contains(path, pattern):
                redaction.purge(backend)
        except LedgerError:
            report.remaining.append(f"{path.name} is too damaged to search: delete it when you can")
            return False
    return bool(changes)


def _finish(
    workspace: Workspace, pattern: re.Pattern[bytes] | None, cleaned: set[Path], report: Redacted
) -> Redacted:
    """Purge the ledger's unused space, clean the files, and list those that still have the text.

    This runs even if no record changed, so that a second run completes one that was cut short.
    """
    try:
        redaction.purge(workspace.ledger.backend)
    except LedgerError as error:
        report.remaining.append(f"the ledger's unused space: run this again. {error}")
    if pattern is None:
        return report

    def shown(path: Path) -> str:
        return replaced(pattern, str(path.relative_to(workspace.home.path)), MARK)

    report.cleaned = sorted(map(shown, cleaned | redact_copies.clean(workspace.home, pattern)))
    for name in map(shown, redact_copies.files_containing(workspace.home, pattern)):
        folder = os.path.dirname(name)
        if folder.startswith("saves/"):  # editing it would spoil what `undo` puts back
            save_id = folder.rpartition("-")[2]
            report.remaining.append(f"save {save_id}: delete {folder} if you will not undo it")
        else:
            report.remaining.append(f"the file {name}")
    return report


def _describe_unchanged(reader: Reader, records: list[Record]) -> Iterable[str]:
    for kind in dict.fromkeys(record.kind for record in records):
        seqs = [record.seq for record in records if record.kind == kind]
        if kind in PROTECTED:
            why = "which cannot be changed"
        elif any(
            redact_limits.is_standing_hold(reader, one) for one in records if one.kind == kind
        ):
            why = _UNTIL_RESUMED
        else:
            why = "as a name or value that rules use"
        yield f"{_list_of_records(seqs)} ({kind}), {why}"


def _list_of_records(seqs: list[int]) -> str:
    noun = "record" if len(seqs) == 1 else "records"
    listed = ", ".join(map(str, seqs[:_MOST_LISTED]))
    more = f" and {len(seqs) - _MOST_LISTED} more" if len(seqs) > _MOST_LISTED else ""
    return f"{noun} {listed}{more}"
