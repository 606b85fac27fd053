"""Check the whole chain, in flat memory, and name the first bad record."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import astuple

from killgate.store import redaction
from killgate.store.backend import Backend, Progress, ignore_progress
from killgate.store.chain import GENESIS, Head
from killgate.store.errors import LedgerError
from killgate.store.read_ahead import read_ahead

_PAGE = 2000
# A NULL is hashed as "". A real "" is never written, so it is read as "?" and fails to match.
_OPTIONAL = "CASE CAST({0} AS text) WHEN '' THEN '?' ELSE coalesce(CAST({0} AS text), '') END"
_COLUMNS = (
    *("CAST(seq AS text)", "time", "kind", "scope"),
    *map(_OPTIONAL.format, ("cycle", "key")),
    *("actor", "host", "data", "hash"),
)


class ChainCheck(NamedTuple):
    """What `verify` found: how far the chain is sound, and the first bad record, if any."""

    sound: Head  # the chain holds up to here
    bad: int | None = None
    problem: str = ""


def verify(
    backend: Backend,
    anchors: Iterable[Head] = (),
    progress: Progress = ignore_progress,
) -> ChainCheck:
    """Check every record against its hash, and the chain against `anchors`.

    Anchors are heads that were noted elsewhere. Only they can show a cut tail or a rewritten chain.
    """
    anchors, redacted = sorted(anchors), _redacted(backend)
    while True:
        result = _verify(backend, anchors, redacted, progress)
        if result.bad is None:
            return result
        known, redacted = redacted, _redacted(backend)
        if redacted == known:  # otherwise rows were redacted as we read them, so try again
            return result


def _redacted(backend: Backend) -> dict[int, str]:
    try:
        return redaction.listed(backend)
    except LedgerError as error:
        if error.temporary:
            raise
        return {}  # the walk along the chain finds the damage


def _verify(
    backend: Backend, anchors: list[Head], redacted: Mapping[int, str], progress: Progress
) -> ChainCheck:
    ends = "SELECT (SELECT min(seq) FROM records), (SELECT max(seq) FROM records)"
    [(first, last)] = backend.query(ends)
    if last is None:
        return ChainCheck(GENESIS, 1, "is missing: the ledger is empty")
    if first < 1:
        return ChainCheck(GENESIS, first, "stands before the start of the chain")
    sound = GENESIS
    pages = (_fetch(backend, after, min(after + _PAGE, last)) for after in range(0, last, _PAGE))
    for page in read_ahead(pages):
        reached = _check_page(sound, page, redacted)
        if isinstance(reached, str):  # the fault is in this page: find which record has it
            for seq in range(page.after, page.upto):
                reached = _check_page(sound, _fetch(backend, seq, seq + 1), redacted)
                if isinstance(reached, str):
                    return ChainCheck(sound, seq + 1, reached)
                sound = reached
        else:
            sound = reached
        progress(sound.seq, last)
    for seq, digest in map(astuple, anchors):
        if seq > sound.seq:
            return ChainCheck(sound, sound.seq + 1, f"is missing: the ledger once reached {seq}")
        if backend.query("SELECT hash FROM records WHERE seq = ?", [seq]) != [(digest,)]:
            return ChainCheck(GENESIS, seq, "lacks the noted hash: the chain was rewritten")
    return ChainCheck(sound)


class _Page(NamedTuple):
    """The records after `after`, up to `upto`. Each column is their values, one to a line."""

    after: int
    upto: int
    columns: list[bytes]
    problem: str = ""


def _fetch(backend: Backend, after: int, upto: int) -> _Page:
    """Read one page. The database joins each column, which is three times as quick as rows."""
    columns = ", ".join(map(backend.lines_of, _COLUMNS))
    sql = f"SELECT count(*), {columns} FROM records WHERE seq > ? AND seq <= ?"
    try:
        [(count, *texts)] = backend.query(sql, [after, upto])
    except LedgerError as error:
        if error.temporary:
            raise
        return _Page(after, upto, [], f"cannot be read: {error}")
    missing = "is missing" if count != upto - after else ""
    return _Page(after, upto, [text or b"" for text in texts], missing)


def _check_page(start: Head, page: _Page, redacted: Mapping[int, str]) -> Head | str:
    """Return the head at the page's end, or a phrase that says what is wrong with the page."""
    if page.problem:
        return page.problem
    *fields, hashes = columns = [column.split(b"\n") for column in page.columns]
    if all(len(column) == page.upto - page.after for column in columns):
        texts = map(b"\n".join, zip([start.hash.encode(), *hashes[:-1]], *fields, strict=True))
        computed = b"".join([sha256(text).digest() for text in texts]).hex("\n", 32)
        expected = _expected(page, columns, redacted) if redacted else page.columns[-1]
        if computed.encode() == expected:
            return Head(page.upto, hashes[-1].decode())
    return "does not match its hash: it was altered"


def _expected(page: _Page, columns: list[list[bytes]], redacted: Mapping[int, str]) -> bytes:
    """The page's hashes, with the listed one in place of each redacted row's own."""
    _, _, kinds, *_, data, hashes = columns
    expected = hashes.copy()
    for seq in redacted.keys() & range(page.after + 1, page.upto + 1):
        row = seq - page.after - 1
        kind, text = (column[row].decode(errors="replace") for column in (kinds, data))
        expected[row] = redacted[seq].encode() if redaction.could_be_redacted(kind, text) else b""
    return b"\n".join(expected)
