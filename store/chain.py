"""The hash chain, in which each record's hash covers the record and the hash before it.

A chain cannot show that its own end was cut off, so the newest `seq:hash` is also kept outside the
database, in the head file.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

_HEAD_FILE_WIDTH = 84  # always the same, so that the file can be overwritten in place


class Head(Struct, frozen=True, order=True):
    """A place in the chain: a record's `seq` and its hash, written as `seq:hash`."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> "Head | None":
        """Read `seq:hash`, or return None if the text is not of that form."""
        seq, _, digest = text.strip().lower().partition(":")
        is_valid = seq.isdecimal() and len(seq) < 19 and len(digest) == len(GENESIS.hash)
        return cls(int(seq), digest) if is_valid else None


GENESIS = Head(0, "0" * 64)  # the head of an empty ledger


def link(
    previous: str,
    seq: int,
    time: str,
    kind: str,
    scope: str,
    cycle: int | None,
    key: str | None,
    actor: str,
    host: str,
    data: str,
) -> str:
    """Return a record's hash, from the `previous` hash and the record's columns in order."""
    number = "" if cycle is None else cycle
    text = f"{previous}\n{seq}\n{time}\n{kind}\n{scope}\n{number}\n{key or ''}\n{actor}\n{host}\n"
    return sha256((text + data).encode()).hexdigest()


def read_head_file(path: Path | str) -> Head | None:
    """Return the head that the file notes, or None if it notes none.

    The file is never synced, so it may lag behind the ledger, and a loss of power may empty it.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        return Head.parse(os.read(descriptor, 2 * _HEAD_FILE_WIDTH).decode(errors="replace"))
    finally:
        os.close(descriptor)


def write_head_file(path: Path | str, head: Head) -> None:
    """Note the newest head, after a commit."""
    with suppress(OSError):  # the commit still counts, and the file is allowed to lag
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, f"{head!s:<{_HEAD_FILE_WIDTH}}\n".encode())
        finally:
            os.close(descriptor)
