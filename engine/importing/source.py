"""A file that is read on from where its last whole row ended."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from killgate.engine.reading.limits import MAX_BYTES

CHUNK = 1 << 18
LONGEST_LINE = MAX_BYTES + len("\r\n")
TOO_LONG = "it is over the limit of 1 MB"
NOT_UTF8 = "it is not UTF-8 text. Save the file as UTF-8"


class Row(Struct, gc=False):
    line: int
    fields: dict[str, Any]
    problem: str = ""  # why it cannot be read


class Source:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.offset = 0  # just past the last whole row
        self.line = 1  # the number of the line there

    def read(self, length: int, offset: int) -> bytes:
        return os.pread(self._descriptor, length, offset)

    def lines(self) -> Iterator[tuple[bytes, bool]]:
        """From `offset`, each with whether it has its end. One that is too long comes in pieces."""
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
