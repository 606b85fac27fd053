"""The hash chain: each hash covers a whole record and the hash before it."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct


class Head(Struct, frozen=True, order=True):
    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> "Head | None":
        seq, _, digest = text.strip().lower().partition(":")
        whole = seq.isdecimal() and len(seq) < 19 and len(digest) == len(GENESIS.hash)
        return cls(int(seq), digest) if whole else None


GENESIS = Head(0, "0" * 64)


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
    number = "" if cycle is None else cycle
    text = f"{previous}\n{seq}\n{time}\n{kind}\n{scope}\n{number}\n{key or ''}\n{actor}\n{host}\n"
    return sha256((text + data).encode()).hexdigest()


_WIDTH = 84  # always the same, so that it is overwritten in place


def read_head_file(path: Path | str) -> Head | None:
    """It is never synced, so it may lag, and a loss of power may leave it empty."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        return Head.parse(os.read(descriptor, 2 * _WIDTH).decode(errors="replace"))
    finally:
        os.close(descriptor)


def write_head_file(path: Path | str, head: Head) -> None:
    with suppress(OSError):  # the commit stands; the file merely lags
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, f"{head!s:<{_WIDTH}}\n".encode())
        finally:
            os.close(descriptor)
