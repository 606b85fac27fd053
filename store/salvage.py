"""Read the records of a damaged SQLite ledger straight from its pages.

SQLite gives up at a bad header, schema or inner page, though the rows are all still there. They
are kept in the leaf pages of one table, and each leaf can be read by itself. The layout is in
SQLite's "Database File Format".
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from killgate.store import redaction
from killgate.store.backend import Backend, Row
from killgate.store.chain import GENESIS, Head, link
from killgate.store.reader import Reader
from killgate.store.record import COLUMNS

_PAGE_SIZE = 2048  # as every ledger is made
_OTHER_PAGES = (b"\x02", b"\x05", b"\x0a")  # the first byte of an index's page or an inner one
_SMALLEST_ROW = 90  # bytes: a hash and a time
_LARGEST_SEQ = 1 << 62
_TEXT, _NULL = (str,), (type(None),)
# The types that each column may hold. `seq` is stored beside the row, with a null in its place.
_TYPES = (_NULL, _TEXT, _TEXT, _TEXT, (int, *_NULL), (str, *_NULL), _TEXT, _TEXT, _TEXT, _TEXT)


def copy_readable(damaged: Path, target: Backend) -> set[int]:
    """Copy every row that can be found into an empty ledger, gaps and all.

    Returns the `seq` of each row that does not match its hash, or follows a gap and so cannot be
    checked. Close this process's connections to the file first: reading it drops their locks.
    """
    unproven = set()
    previous = [GENESIS.hash]
    with target.transaction():
        for seq, versions in groupby(_sorted_rows(damaged), key=lambda row: row[0]):
            candidates = list(versions)
            proven = [row for row in candidates if row[-1] in _hashes(previous, row)]
            row = (proven or candidates)[0]
            if not proven:
                unproven.add(seq)
            # If the stored hash is what was damaged, the next row follows from the computed one.
            previous = [row[-1], *_hashes(previous[:1], row)]
            target.insert([row])
        target.commit()
    return unproven - _redacted(target, unproven)


def _redacted(ledger: Backend, unproven: set[int]) -> set[int]:
    """Those rows that differ from their hash just as a redaction says they should."""
    hashes, reader = redaction.listed(ledger), Reader(ledger, Head(_LARGEST_SEQ, ""))
    intact = set()
    for seq in unproven.intersection(hashes):
        before, record = reader.at(seq - 1), reader.at(seq)
        if before and record and redaction.is_intact(record, before.hash, hashes):
            intact.add(seq)
    return intact


def _hashes(previous: list[str], row: Row) -> list[str]:
    return [link(digest, *row[:-1]) for digest in previous]


def _sorted_rows(damaged: Path) -> Iterator[Row]:
    """Yield every row found, sorted by `seq` in a temporary database to keep memory flat."""
    with closing(sqlite3.connect("")) as scratch, ExitStack() as opened:
        scratch.execute(f"CREATE TABLE found ({COLUMNS})")
        pages = _Pages(damaged, opened)
        for number in pages.numbers():
            scratch.executemany(
                "INSERT INTO found VALUES (?,?,?,?,?,?,?,?,?,?)", _rows(pages, number)
            )
        yield from scratch.execute("SELECT * FROM found ORDER BY seq")


class _Pages:
    """The newest committed version of each page, from the file or from its write-ahead log."""

    def __init__(self, path: Path, opened: ExitStack) -> None:
        self._places: dict[int, tuple[BinaryIO, int]] = {}
        self.size = _PAGE_SIZE
        with suppress(OSError):
            self._note_file(opened.enter_context(path.open("rb")), path.stat().st_size)
        with suppress(OSError):
            log = Path(f"{path}-wal")
            self._note_log(opened.enter_context(log.open("rb")))

    def numbers(self) -> list[int]:
        """Return the numbers of the pages that may hold records. The first holds the schema."""
        return sorted(self._places.keys() - {1})

    def read(self, number: int) -> bytes:
        """Return a page, or no bytes if it is gone or the disk cannot read it."""
        try:
            file, offset = self._places[number]
            file.seek(offset)
            return file.read(self.size)
        except (KeyError, OSError):
            return b""

    def _note_file(self, file: BinaryIO, length: int) -> None:
        for number, offset in enumerate(range(0, length, self.size), 1):
            self._places[number] = (file, offset)

    def _note_log(self, log: BinaryIO) -> None:
        salts = [log.read(32)[16:24]]
        uncommitted = {}
        while len(frame := log.read(24 + self.size)) == 24 + self.size:
            if len(salts) == 1:  # the first frame's, in case the log's header is damaged
                salts.append(frame[8:16])
            if frame[8:16] not in salts:  # left over from before the last checkpoint
                continue
            uncommitted[_integer(frame[:4])] = (log, log.tell() - self.size)
            if _integer(frame[4:8]):  # only the last frame of a commit gives the file's size
                self._places.update(uncommitted)
                uncommitted = {}


def _rows(pages: _Pages, number: int) -> Iterator[Row]:
    """Yield a page's rows. Its count of cells may be damaged, so every possible cell is tried."""
    page = pages.read(number)
    if page[:1] in _OTHER_PAGES:
        return
    for pointer in range(8, 8 + 2 * (pages.size // _SMALLEST_ROW), 2):
        start = _integer(page[pointer : pointer + 2])
        if pointer < start < len(page):
            with suppress(ValueError, IndexError):
                yield _cell(pages, page, start)


def _cell(pages: _Pages, page: bytes, start: int) -> Row:
    """Read the row at `start`. Raises ValueError or IndexError if no record is there."""
    length, start = _varint(page, start)
    seq, start = _varint(page, start)
    if not 0 < seq < _LARGEST_SEQ or page[start + 1] != 0:
        raise ValueError("not a record")
    _, *values = _values(_payload(pages, page, start, length))
    return (seq, *values)


def _payload(pages: _Pages, page: bytes, start: int, length: int) -> bytes:
    """A long row begins in its cell, and goes on in a chain of overflow pages."""
    most, least = pages.size - 35, (pages.size - 12) * 32 // 255 - 23
    if length <= most:
        return page[start : start + length]
    here = least + (length - least) % (pages.size - 4)
    end = start + (here if here <= most else least)
    payload, following = bytearray(page[start:end]), _integer(page[end : end + 4])
    seen = set()
    while len(payload) < length and following not in seen:
        seen.add(following)
        overflow = pages.read(following)
        payload += overflow[4:]
        following = _integer(overflow[:4])
    return bytes(payload[:length])


def _values(payload: bytes) -> list[object]:
    start, place = _varint(payload, 0)
    values: list[object] = []
    for allowed in _TYPES:
        code, place = _varint(payload, place)
        value, start = _value(payload, start, code)
        if not isinstance(value, allowed) or start > len(payload):
            raise ValueError("not a record")
        values.append(value)
    return values


def _value(payload: bytes, start: int, code: int) -> tuple[object, int]:
    """The value that has this type code, and where the next one starts."""
    if code == 0:
        return None, start
    if code in (8, 9):
        return code - 8, start
    if code <= 6:
        end = start + (1, 2, 3, 4, 6, 8)[code - 1]
        return int.from_bytes(payload[start:end], signed=True), end
    if code < 12:
        raise ValueError("a ledger holds no such value")
    end = start + (code - 12) // 2
    return payload[start:end].decode(errors="replace"), end


def _varint(content: bytes, start: int) -> tuple[int, int]:
    """Seven bits to a byte, until one has its top bit clear. Also returns where it ends."""
    number = 0
    for place in range(start, start + 8):
        number = number << 7 | content[place] & 0x7F
        if content[place] < 0x80:
            return number, place + 1
    raise ValueError("too large for a length or a seq")


def _integer(content: bytes) -> int:
    return int.from_bytes(content)
