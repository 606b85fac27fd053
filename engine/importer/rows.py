"""A file that is read on from where its last whole row ended."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from killgate.engine.parsing import strict_json
from killgate.engine.parsing.limits import MAX_BYTES

CHUNK = 1 << 18
LONGEST_LINE = MAX_BYTES + len("\r\n")
TOO_LONG = "it is over the limit of 1 MB"
NOT_UTF8 = "it is not UTF-8 text. Save the file as UTF-8"


class Row(Struct, gc=False):
    line: int
    fields: dict[str, Any]
    problem: str = ""  # why it cannot be read


class RowSource:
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


_STUCK = ". What follows cannot be read either"
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACE = re.compile(rb'(?:[^{}"]++|' + _STRING + rb")*+[{}]", re.DOTALL)
_BETWEEN = re.compile(rb"[\s,\[\]]*+")


class JsonLines:
    def __init__(self, source: RowSource) -> None:
        self._source = source
        self._in_long_line = False  # which has been named already

    def rows(self, final: bool) -> Iterator[Row]:
        source = self._source
        for line, ended in source.lines():
            row = None if self._in_long_line or line.isspace() else _parsed(source.line, line)
            too_long = self._in_long_line or len(line) > LONGEST_LINE
            if row and row.problem and not (ended or final or too_long):
                return
            self._in_long_line = too_long and not ended
            source.offset += len(line)
            source.line += ended
            if row:
                yield row


class JsonObjects:
    def __init__(self, source: RowSource) -> None:
        self._source = source
        self._open_arrays = 0

    def rows(self, final: bool) -> Iterator[Row]:
        source, began = self._source, -1
        while source.offset > began:
            began = source.offset
            window = source.read(MAX_BYTES + CHUNK, began)
            yield from self._whole_objects(window)
        if len(window) > MAX_BYTES and window.startswith(b"{"):
            yield Row(source.line, {}, f"the object is never closed, or {TOO_LONG}{_STUCK}")
        elif window and (final or not window.startswith(b"{")):
            broken = _parsed(source.line, window if window.startswith(b"{") else window[:1])
            yield Row(broken.line, {}, broken.problem + _STUCK)
        elif self._open_arrays and final:
            yield Row(source.line, {}, "the array's brackets do not match. Was the file cut?")

    def _whole_objects(self, window: bytes) -> Iterator[Row]:
        end = 0
        while gap := _BETWEEN.match(window, end):
            self._open_arrays += gap[0].count(b"[") - gap[0].count(b"]")
            self._pass(gap[0])
            if not window.startswith(b"{", gap.end()) or not (end := _end_of(window, gap.end())):
                return
            content = window[gap.end() : end]
            row = _parsed(self._source.line, content)
            self._pass(content)
            yield row

    def _pass(self, content: bytes) -> None:
        self._source.offset += len(content)
        self._source.line += content.count(b"\n")


def _parsed(line: int, content: bytes) -> Row:
    if len(content) > LONGEST_LINE:
        return Row(line, {}, TOO_LONG)
    try:
        found = strict_json.loads(content.removeprefix(BOM_UTF8).decode())
    except UnicodeDecodeError:
        return Row(line, {}, NOT_UTF8)
    except ValueError as error:
        within = min(getattr(error, "lineno", 1), len(content.splitlines())) - 1
        return Row(line + within, {}, f"it is not JSON: {getattr(error, 'msg', error)}")
    return Row(line, found) if isinstance(found, dict) else Row(line, {}, "it is not an object")


def _end_of(window: bytes, place: int) -> int:
    """Just past the brace that closes the object at `place`, or 0 if the window lacks it."""
    depth = 0
    while found := _TO_BRACE.match(window, place):
        place = found.end()
        depth += 1 if window[place - 1] == ord("{") else -1
        if depth == 0:
            return place
    return 0
