"""Compare an old ledger with the records that a recovery keeps, and say what is lost."""

from collections.abc import Iterator
from typing import NamedTuple

from killgate.engine.records.recoveries import Recovery
from killgate.store.chain import Head
from killgate.store.ledger import Ledger
from killgate.store.reader import Reader

_MOST_LISTED = 10


class Salvaged(NamedTuple):
    """All that could be read of the home's old ledger, copied into a scratch one."""

    ledger: Ledger
    unproven: set[int]  # the records that fail their hash
    noted: Head | None  # what the head file names as the newest record
    problem: str  # what is wrong with it, if anything


def last_in_common(kept: Reader, later: Reader) -> int:
    """The last `seq` at which two ledgers have the same hash, and so the same history."""
    before = min(kept.head.seq, later.head.seq) + 1
    while page := later.find(before=before, limit=500, newest_first=True):
        hashes = {record.hash for record in kept.find(after=page[-1].seq - 1, before=before)}
        for record in page:
            if record.hash in hashes:
                return record.seq
        before = page[-1].seq
    return 0


def began_afresh(old: Salvaged, kept: Reader) -> bool:
    """Whether the home's ledger, which shares no record with the backup, was made by `init`."""
    if first := old.ledger.read().at(1):
        return first.kind != Recovery.kind
    noted = kept.at(old.noted.seq) if old.noted else None
    return noted is not None and noted.head != str(old.noted)


def describe_losses(old: Salvaged, kept: Reader, fork: int, *, is_new_home: bool) -> Iterator[str]:
    """Name the records that are neither kept nor readable. `fork` is `last_in_common`."""
    later = old.ledger.read()
    start = kept.head.seq if fork == min(kept.head.seq, later.head.seq) else fork
    gaps, last = [], start
    for record in later.scan(after=start):
        if record.seq not in old.unproven:
            if record.seq > last + 1:
                gaps.append(_range_in_words(last + 1, record.seq - 1))
            last = record.seq
    if old.noted and old.noted.seq > last:
        gaps.append(_range_in_words(last + 1, old.noted.seq))
    yield from gaps[:_MOST_LISTED]
    if len(gaps) > _MOST_LISTED:
        yield f"{len(gaps) - _MOST_LISTED} more stretches of records"
    newest = kept.at(kept.head.seq)
    if is_new_home and newest:
        yield f"whatever was recorded after the backup's last record, of {newest.time}"
    elif old.problem and not _ends_as_noted(old, kept, last):
        yield f"whatever was recorded after record {max(last, old.noted.seq if old.noted else 0)}"
    elif "newer format" in old.problem:
        yield "whatever only the newer killgate understands"


def _ends_as_noted(old: Salvaged, kept: Reader, last: int) -> bool:
    """Whether the head file tells where the old ledger ended. It may be missing, or lag."""
    later = old.ledger.read()
    if old.noted is None or later.head.seq > max(last, old.noted.seq):
        return False
    if old.noted.seq > last:
        return True
    records = (reader.at(old.noted.seq) for reader in (kept, later))
    return any(record and record.head == str(old.noted) for record in records)


def _range_in_words(first: int, last: int) -> str:
    return f"record {first}" if first == last else f"records {first} to {last}"
