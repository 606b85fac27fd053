"""Cut a file into rows: JSON Lines, JSON objects in an array or one after another, or CSV."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from killgate.engine.reading import strict_json
from killgate.engine.reading.limits import MAX_BYTES

_CHUNK = 1 << 18
_BOM = b"\xef\xbb\xbf"
_TOO_LONG = "it is over the limit of 1 MB"
_NOT_UTF8 = "it is not UTF-8 text. Save the file as UTF-8"
_STUCK = ". What follows cannot be read either"
_TITLE_ROWS = 50
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACE = re.compile(rb'(?:[^{}"]++|' + _STRING + rb")*+[{}]", re.DOTALL)
_BETWEEN = re.compile(rb"[\s,\[\]]*+")


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    problem: str = ""  # why it cannot be read


@lru_cache(maxsize=256)
def column_name(written: str) -> str:
    """`Model ID`, `model-id` and `modelId` are all `model_id`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", written.strip()).lower()


class Cutter:
    """It remembers where it stopped, so a file that grows is read on from there."""

    def __init__(self, descriptor: int, is_column: Callable[[str], bool]) -> None:
        self._descriptor, self._is_column = descriptor, is_column
        self.offset = self._line = 0  # just past the last whole row
        self._format: Callable[[bool], Iterator[Row]] | None = None
        self._header: list[str] = []
        self._delimiter = ","
        self._open_arrays = 0
        self._overlong = False

    def rows(self, *, final: bool) -> Iterator[Row]:
        """Unless the file is `final`, an unfinished last row is left for the next call."""
        self._format = self._format or self._recognised(final)
        return self._format(final) if self._format else iter(())

    def _recognised(self, final: bool) -> Callable[[bool], Iterator[Row]] | None:
        start = os.pread(self._descriptor, MAX_BYTES, 0)
        self.offset = len(_BOM) * start.startswith(_BOM)
        first, *rest = re.split(rb"[\r\n]", start[self.offset :].lstrip(), maxsplit=1)
        if first.startswith(b"["):
            return self._objects
        if first.startswith(b"{") and first.rstrip().endswith(b"}"):
            return self._json_lines
        if not (first and (rest or final or len(start) == MAX_BYTES)):
            return None
        pretty = not rest or first.rstrip().endswith((b"{", b",", b"["))
        return self._csv if first[:1] != b"{" else self._objects if pretty else self._json_lines

    def _lines(self) -> Iterator[tuple[bytes, bool]]:
        """Each with whether it has its end. One that is too long comes in pieces."""
        offset, rest = self.offset, b""
        while chunk := os.pread(self._descriptor, _CHUNK, offset):
            offset += len(chunk)
            *whole, rest = (rest + chunk).splitlines(keepends=True)
            yield from ((line, True) for line in whole)
            if len(rest) > MAX_BYTES + 2:
                yield rest, rest.endswith(b"\n")
                rest = b""
        if rest:
            yield rest, rest.endswith(b"\n")

    def _json_lines(self, final: bool) -> Iterator[Row]:
        for line, ended in self._lines():
            skipped, self._overlong = self._overlong, self._overlong and not ended
            row = None if skipped or line.isspace() else _parsed(self._line + 1, line)
            if row and row.problem == _TOO_LONG:
                self._overlong = not ended
            elif row and row.problem and not (ended or final):
                return
            self.offset += len(line)
            self._line += ended
            if row:
                yield row

    def _objects(self, final: bool) -> Iterator[Row]:
        while True:
            window = os.pread(self._descriptor, MAX_BYTES + _CHUNK, self.offset)
            place = 0
            while True:
                gap = _BETWEEN.match(window, place)
                start = gap.end() if gap else place
                self._open_arrays += window.count(b"[", place, start)
                self._open_arrays -= window.count(b"]", place, start)
                self._pass(window, place, start)
                if not window.startswith(b"{", start) or not (place := _end_of(window, start)):
                    break
                row = _parsed(self._line + 1, window[start:place])
                self._pass(window, start, place)
                yield row
            if start == 0:
                break
        if len(window) > MAX_BYTES and window.startswith(b"{"):
            yield Row(self._line + 1, {}, f"the object is never closed, or {_TOO_LONG}{_STUCK}")
        elif window and (final or not window.startswith(b"{")):
            broken = _parsed(self._line + 1, window if window.startswith(b"{") else window[:1])
            yield broken._replace(problem=broken.problem + _STUCK)
        elif self._open_arrays and final:
            yield Row(self._line + 1, {}, "the array's brackets do not match. Was the file cut?")

    def _pass(self, window: bytes, start: int, end: int) -> None:
        self.offset += end - start
        self._line += window.count(b"\n", start, end)

    def _csv(self, final: bool) -> Iterator[Row]:
        taken: list[bytes] = []
        exhausted = False

        def feed() -> Iterator[str]:
            nonlocal exhausted
            for line, ended in self._lines():
                if ended or final or len(line) > MAX_BYTES:
                    taken.append(line)
                    yield line.decode(errors="surrogateescape")
            exhausted = True

        def passed() -> tuple[int, bytes]:
            first, raw = self._line + 1, b"".join(taken)
            self.offset += len(raw)
            self._line += len(taken)
            taken.clear()
            return first, raw

        lines = feed()
        while not self._header:
            text = next(lines, None)
            if text is None and not final:
                return
            if text is None or self._line >= _TITLE_ROWS:
                yield Row(1, {}, _no_header(os.pread(self._descriptor, 4096, 0)))
                return
            self._find_header(text)
            passed()
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        while True:
            try:
                cells = next(reader, None)
            except csv.Error as error:
                if exhausted and not final:
                    return
                problem = _TOO_LONG if "limit" in str(error) else f"its quotes are broken: {error}"
                yield Row(passed()[0], {}, problem)
                continue
            if cells is None:
                return
            if row := self._under_header(cells, *passed()):
                yield row

    def _find_header(self, text: str) -> None:
        for delimiter in ",;\t|":
            cells = next(csv.reader([text[:65536]], delimiter=delimiter, skipinitialspace=True))
            names = list(map(column_name, cells))
            if sum(map(self._is_column, names)) >= 2:
                self._header, self._delimiter = names, delimiter
                return

    def _under_header(self, cells: list[str], line: int, raw: bytes) -> Row | None:
        header, cells = self._header, [cell.strip() for cell in cells]
        if not any(cells) or all(map(str.__eq__, map(column_name, cells), header)):
            return None
        if len(raw) > MAX_BYTES or not _is_utf8(raw):
            return Row(line, {}, _TOO_LONG if len(raw) > MAX_BYTES else _NOT_UTF8)
        if any(cells[len(header) :]):
            many = f"it has {len(cells)} cells, and the header has {len(header)}"
            return Row(line, {}, f"{many}. Put quotes round a cell that holds {self._delimiter!r}")
        fields = dict(zip(header, cells, strict=False))
        if len(fields) < min(len(header), len(cells)):
            for name in filter(self._is_column, header):
                if header.count(name) > 1:
                    return Row(line, {}, f"the header has {name} twice")
        return Row(line, fields)


def _parsed(line: int, content: bytes) -> Row:
    if len(content) > MAX_BYTES + 2:
        return Row(line, {}, _TOO_LONG)
    try:
        found = strict_json.loads(content.removeprefix(_BOM).decode())
    except UnicodeDecodeError:
        return Row(line, {}, _NOT_UTF8)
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


def _is_utf8(content: bytes) -> bool:
    return content.isascii() or content.decode(errors="ignore").encode() == content


def _no_header(start: bytes) -> str:
    if b"\0" in start:
        return _NOT_UTF8
    return (
        "this is not JSON, and has no CSV header with columns such as "
        "cycle, model_id, verdict and confidence_score"
    )
