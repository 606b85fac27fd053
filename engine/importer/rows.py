"""A row of a log, and the place in the file up to which rows have been read."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from killgate.engine.parsing.limits import MAX_BYTES

CHUNK = 1 << 18
LONGEST_LINE = MAX_BYTES + len("\r\n")
TOO_LONG = "it is over the limit of 1 MB"
NOT_UTF8 = "it is not UTF-8 text. Save the file as UTF-8"


class Row(Struct, gc=False):
    """One row as it is written, with the number of the line on which it begins."""

    line: int
    fields: dict[str, Any]
    problem: str = ""  # why it cannot be read


class RowSource:
    """A file that is read on from where its last whole row ended. The formats move `offset`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.offset = 0  # just past the last whole row
        self.line = 1  # the number of the line there

    def read(self, length: int, offset: int) -> bytes:
        """Bytes from anywhere in the file. It does not move `offset`."""
        return os.pread(self._descriptor, length, offset)

    def lines(self) -> Iterator[tuple[bytes, bool]]:
        """Each line from `offset` on, with whether it is ended. A very long one comes in pieces."""
        offset, rest = self.offset, b""
        while chunk := self.read(CHUNK, offset):
            offset += len(chunk)
            *whole, rest = (rest + chunk).splitlines(keepends=True)
            for line in whole:
                yield line, True
            if len(rest) > LONGEST_LINE:
                yield rest, rest.endswith(b"\n")
                rest = b""
        if rest:
            yield rest, rest.endswith(b"\n")
