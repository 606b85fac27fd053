"""Check the whole chain, in flat memory, and name the first bad record."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from killgate.store.backend import Backend
from killgate.store.chain import GENESIS, Head, link
from killgate.store.errors import LedgerError
from killgate.store.record import COLUMNS

_PAGE = 2000


class Finding(NamedTuple):
    sound: Head  # the chain holds up to here
    bad: int | None = None
    problem: str = ""


def verify(
    backend: Backend,
    anchors: Iterable[Head] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Finding:
    """`anchors` are heads noted elsewhere. Only they can show a cut tail or a rewritten chain."""
    sound = GENESIS
    try:
        [(first, last)] = backend.query(
            "SELECT (SELECT min(seq) FROM records), (SELECT max(seq) FROM records)"
        )
        if last is None:
            return Finding(sound, 1, "is missing: the ledger is empty")
        if first < 1:
            return Finding(sound, first, "stands before the start of the chain")
        while sound.seq < last:
            finding = _check_page(backend, sound)
            if finding.bad is not None:
                return finding
            sound = finding.sound
            progress(sound.seq, last)
    except LedgerError as error:
        if sound == GENESIS:
            raise
        return Finding(sound, sound.seq + 1, f"or one soon after it cannot be read: {error}")
    for anchor in sorted(anchors):
        if anchor.seq > sound.seq:
            return Finding(
                sound, sound.seq + 1, f"is missing: the ledger once reached {anchor.seq}"
            )
        if backend.query("SELECT hash FROM records WHERE seq = ?", [anchor.seq]) != [
            (anchor.hash,)
        ]:
            return Finding(GENESIS, anchor.seq, "lacks the noted hash: the chain was rewritten")
    return Finding(sound)


def _check_page(backend: Backend, after: Head) -> Finding:
    seq, previous = after
    sql = f"SELECT {COLUMNS} FROM records WHERE seq > ? ORDER BY seq LIMIT {_PAGE}"
    rows = backend.query(sql, [seq])
    if not rows:
        return Finding(after, seq + 1, "is missing")
    for row in rows:
        if row[0] != seq + 1:
            return Finding(Head(seq, previous), seq + 1, "is missing")
        if link(previous, *row[:9]) != row[9]:
            return Finding(Head(seq, previous), seq + 1, "does not match its hash: it was altered")
        seq, previous = row[0], row[9]
    return Finding(Head(seq, previous))
