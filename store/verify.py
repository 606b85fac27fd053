"""Check the whole chain, in flat memory, and name the first bad record."""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple

from killgate.store.backend import Backend
from killgate.store.chain import GENESIS, Head
from killgate.store.errors import LedgerError

_PAGE = 500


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
    ends = "SELECT (SELECT min(seq) FROM records), (SELECT max(seq) FROM records)"
    [(first, last)] = backend.query(ends)
    if last is None:
        return Finding(GENESIS, 1, "is missing: the ledger is empty")
    if first < 1:
        return Finding(GENESIS, first, "stands before the start of the chain")
    sound, step = GENESIS, _PAGE
    while sound.seq < last:
        reached = _follow(backend, sound, min(step, last - sound.seq))
        if isinstance(reached, Head):
            sound = reached
            progress(sound.seq, last)
        elif step > 1:
            step = 1  # the fault is in this page: find which record has it
        else:
            return Finding(sound, sound.seq + 1, reached)
    for seq, digest in sorted(anchors):
        if seq > sound.seq:
            return Finding(sound, sound.seq + 1, f"is missing: the ledger once reached {seq}")
        if backend.query("SELECT hash FROM records WHERE seq = ?", [seq]) != [(digest,)]:
            return Finding(GENESIS, seq, "lacks the noted hash: the chain was rewritten")
    return Finding(sound)


def _follow(backend: Backend, start: Head, count: int) -> Head | str:
    """The head after `count` more records, or what is wrong with them."""
    try:
        found, links = backend.links(start.seq, start.seq + count)
    except LedgerError as error:
        if error.passing:
            raise
        return f"cannot be read: {error}"
    if found != count:
        return "is missing"
    # Cut before each stored hash, every piece is the very text whose hash opens the next piece.
    *pieces, last = (start.hash.encode() + links).split(b"\x01")
    stored = b"".join([piece[:64] for piece in pieces[1:]]) + last
    worked_out = b"".join([sha256(piece).digest() for piece in pieces]).hex().encode()
    if len(pieces) != count or worked_out != stored:
        return "does not match its hash: it was altered"
    return Head(start.seq + count, last.decode())
