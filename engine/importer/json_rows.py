"""Cut JSON into rows: one object on each line, or objects laid out in any way."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from killgate.engine.importer.rows import CHUNK, LONGEST_LINE, NOT_UTF8, TOO_LONG, Row, RowSource
from killgate.engine.parsing import strict_json
from killgate.engine.parsing.limits import MAX_BYTES

_REST_UNREADABLE = ". What follows cannot be read either"
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_UP_TO_BRACE = re.compile(rb'(?:[^{}"]++|' + _STRING + rb")*+[{}]", re.DOTALL)
_BETWEEN_OBJECTS = re.compile(rb"[\s,\[\]]*+")


class JsonLines:
    """A file with one object on each line."""

    def __init__(self, source: RowSource) -> None:
        self._source = source
        self._in_long_line = False  # one that is too long, and has been reported

    def rows(self, *, final: bool) -> Iterator[Row]:
        """The rows not yet read. Unless `final`, an unfinished last one is left for later."""
        source = self._source
        for line, ended in source.lines():
            row = None if self._in_long_line or line.isspace() else _parse_row(source.line, line)
            too_long = self._in_long_line or len(line) > LONGEST_LINE
            if row and row.problem and not (ended or final or too_long):
                return  # the rest of the line may be yet to come
            self._in_long_line = too_long and not ended
            source.offset += len(line)
            source.line += ended
            if row:
                yield row


class JsonObjects:
    """A file of objects that may span lines, in an array or just one after another."""

    def __init__(self, source: RowSource) -> None:
        self._source = source
        self._open_arrays = 0

    def rows(self, *, final: bool) -> Iterator[Row]:
        """The rows not yet read. Unless `final`, an unfinished last one is left for later."""
        source, began = self._source, -1
        while source.offset > began:
            began = source.offset
            window = source.read(MAX_BYTES + CHUNK, began)
            yield from self._whole_objects(window)
        if len(window) > MAX_BYTES and window.startswith(b"{"):
            yield Row(
                source.line, {}, f"the object is never closed, or {TOO_LONG}{_REST_UNREADABLE}"
            )
        elif window and (final or not window.startswith(b"{")):
            broken = _parse_row(source.line, window if window.startswith(b"{") else window[:1])
            yield Row(broken.line, {}, broken.problem + _REST_UNREADABLE)
        elif self._open_arrays and final:
            yield Row(source.line, {}, "the array's brackets do not match. Was the file cut?")

    def _whole_objects(self, window: bytes) -> Iterator[Row]:
        """The objects that begin and end within `window`, which starts at the source's offset."""
        end = 0
        while gap := _BETWEEN_OBJECTS.match(window, end):
            self._open_arrays += gap[0].count(b"[") - gap[0].count(b"]")
            self._move_past(gap[0])
            start = gap.end()
            end = _end_of_object(window, start) if window.startswith(b"{", start) else 0
            if not end:
                return
            content = window[start:end]
            row = _parse_row(self._source.line, content)
            self._move_past(content)
            yield row

    def _move_past(self, content: bytes) -> None:
        self._source.offset += len(content)
        self._source.line += content.count(b"\n")


def _parse_row(line: int, content: bytes) -> Row:
    if len(content) > LONGEST_LINE:
        return Row(line, {}, TOO_LONG)
    try:
        value = strict_json.loads(content.removeprefix(BOM_UTF8).decode())
    except UnicodeDecodeError:
        return Row(line, {}, NOT_UTF8)
    except ValueError as error:
        lines_in = min(getattr(error, "lineno", 1), len(content.splitlines())) - 1
        return Row(line + lines_in, {}, f"it is not JSON: {getattr(error, 'msg', error)}")
    return Row(line, value) if isinstance(value, dict) else Row(line, {}, "it is not an object")


def _end_of_object(window: bytes, place: int) -> int:
    """Just past the brace that closes the object at `place`, or 0 if the window lacks it."""
    depth = 0
    while brace := _UP_TO_BRACE.match(window, place):
        place = brace.end()
        depth += 1 if window[place - 1] == ord("{") else -1
        if depth == 0:
            return place
    return 0
