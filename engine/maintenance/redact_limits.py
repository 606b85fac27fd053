"""What a redaction may not do, as far as the rest of the ledger can show that one has.

The old content of a redacted record is gone, so a listing alone cannot prove that only free text
changed. But other records vouch for the parts that matter, and `verify` holds a listing to them.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from killgate.engine.records import escalations
from killgate.engine.records.decisions import Halt, Ruling
from killgate.engine.records.escalations import Answer, Asked, Release
from killgate.engine.records.holds import Pause, Resume
from killgate.engine.records.recoveries import Recovery
from killgate.store import verify
from killgate.store.backend import Backend, Progress
from killgate.store.chain import Head
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader
from killgate.store.record import Record, Redaction


def is_standing_hold(reader: Reader, record: Record) -> bool:
    """Whether it is a pause that has not been lifted. Nothing of one may change, until it is."""
    return record.kind == Pause.kind and not reader.find_last(Resume.kind, key=record.key or "")


def verified(backend: Backend, anchors: Iterable[Head], progress: Progress) -> verify.ChainCheck:
    """Check the chain, and then that each redaction kept within its limits."""
    chain_check = verify.verify(backend, anchors, progress)
    if chain_check.bad is not None:
        return chain_check
    reader = Reader(backend, chain_check.sound)
    for seq, breach in breaches(reader):
        problem = f"was changed as no redaction may: {breach}"
        return verify.ChainCheck(reader.as_of(seq - 1).head, seq, problem)
    return chain_check


def breaches(reader: Reader) -> Iterator[tuple[int, str]]:
    """Yield each listed record that `redact` cannot have left so: its `seq`, and what is wrong."""
    for seq, listing in sorted(_newest_listings(reader).items()):
        record = reader.at(seq)
        if record and (breach := _breach(reader, record, listing)):
            yield seq, breach


def _newest_listings(reader: Reader) -> dict[int, Record]:
    listings: dict[int, Record] = {}
    for listing in reader.scan(Redaction.kind):
        with suppress(LedgerError):  # then it has excused no change
            rows = listing.read(Redaction).rows
            listings.update((seq, listing) for seq in rows if seq < listing.seq)
    return listings


def _breach(reader: Reader, record: Record, listing: Record) -> str:
    try:
        if record.kind == Ruling.kind and not _agrees_with_halts(reader, record):
            return "its result is not the one that the records beside it show"
        is_hold = record.kind == Pause.kind and is_standing_hold(reader.as_of(listing.seq), record)
        if not (is_hold or _leaves_approval(reader, record, listing)):
            return ""
    except LedgerError as error:
        if error.temporary:
            raise
        return "it can no longer be read"
    # A recovery lists rows again, and may have lost the resume or the release that followed them.
    if any(recovery.time == listing.time for recovery in reader.find(Recovery.kind)):
        return ""
    return "it is a hold that stood" if is_hold else "it leaves an approval that can be used"


def _agrees_with_halts(reader: Reader, record: Record) -> bool:
    """A halted ruling, and no other, has a `halt` record just before it."""
    ruling = record.read(Ruling)
    cycle = {"scope": record.scope, "cycle": record.cycle, "before": record.seq}
    earlier = reader.find_last(Ruling.kind, **cycle)
    after = max(ruling.proposal, earlier.seq if earlier else 0)
    has_halt = reader.find_last(Halt.kind, after=after, **cycle) is not None
    return has_halt == (ruling.status == "halted")


def _leaves_approval(reader: Reader, record: Record, listing: Record) -> bool:
    """`redact` voids, in the same commit, an unused approval whose question or answer it edits."""
    if not (record.key or "").startswith(escalations.key("")):
        return False
    first = {one.kind: one for one in reader.find(key=record.key, newest_first=True)}
    asked, answer, release = (first.get(body.kind) for body in (Asked, Answer, Release))
    if not (asked and answer and answer.seq < listing.seq and asked.read(Asked).grants):
        return False
    is_used = release is not None and (release.seq < listing.seq or release.time == listing.time)
    return answer.read(Answer).status == "approved" and not is_used
