"""The rows of a CSV file, under the first line that names known columns."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from killgate.engine.council.vote_keys import name_of
from killgate.engine.importer.entries import COLUMNS
from killgate.engine.importer.fields import NAMES
from killgate.engine.importer.rows import NOT_UTF8, TOO_LONG, JsonLines, JsonObjects, Row, RowSource
from killgate.engine.parsing.limits import MAX_BYTES

_TITLE_ROWS = 50
_NO_HEADER = (
    "this is not JSON, and has no CSV header with columns such as "
    "cycle, model_id, verdict and confidence_score"
)


class Csv:
    def __init__(self, source: RowSource) -> None:
        self._source = source
        self._header: list[str] = []
        self._delimiter = ","
        self._taken: list[bytes] = []  # the lines of the row that is being read
        self._exhausted = False

    def rows(self, final: bool) -> Iterator[Row]:
        lines = self._lines(final)
        while not self._header:
            text = next(lines, None)
            if text is None and not final:
                return
            if text is None or self._source.line > _TITLE_ROWS:
                yield Row(1, {}, NOT_UTF8 if b"\0" in self._source.read(4096, 0) else _NO_HEADER)
                return
            self._try_as_header(text)
            self._pass()
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        while True:
            line = self._source.line
            try:
                cells = next(reader, None)
            except csv.Error as error:
                if self._exhausted and not final:
                    return
                self._pass()
                too_long = "limit" in str(error)
                yield Row(line, {}, TOO_LONG if too_long else f"its quotes are broken: {error}")
                continue
            if cells is None:
                return
            if row := self._row(line, list(map(str.strip, cells)), self._pass()):
                yield row

    def _lines(self, final: bool) -> Iterator[str]:
        self._taken, self._exhausted = [], False
        for line, ended in self._source.lines():
            if ended or final or len(line) > MAX_BYTES:
                self._taken.append(line)
                yield line.decode(errors="surrogateescape")
        self._exhausted = True

    def _pass(self) -> bytes:
        """Move past the lines that were taken, and return them."""
        raw = b"".join(self._taken)
        self._source.offset += len(raw)
        self._source.line += len(self._taken)
        self._taken.clear()
        return raw

    def _try_as_header(self, text: str) -> None:
        for delimiter in ",;\t|":
            cells = next(csv.reader([text[:65536]], delimiter=delimiter, skipinitialspace=True))
            names = list(map(name_of, cells))
            known = COLUMNS.intersection(names)
            if len(known) >= 2 and known.difference(NAMES):  # a title may hold a date
                self._header, self._delimiter = names, delimiter
                return

    def _row(self, line: int, cells: list[str], raw: bytes) -> Row | None:
        """None for an empty row, or the header over again."""
        header = self._header
        if not any(cells) or self._repeats_header(cells):
            return None
        if len(raw) > MAX_BYTES:
            return Row(line, {}, TOO_LONG)
        if not raw.isascii() and raw.decode(errors="ignore").encode() != raw:
            return Row(line, {}, NOT_UTF8)
        if any(cells[len(header) :]):
            many = f"it has {len(cells)} cells, and the header has {len(header)}"
            return Row(line, {}, f"{many}. Put quotes round a cell that holds {self._delimiter!r}")
        fields = dict(zip(header, cells, strict=False))
        if len(fields) < min(len(header), len(cells)):
            for name in header:
                if name in COLUMNS and header.count(name) > 1:
                    return Row(line, {}, f"the header has {name} twice")
        return Row(line, fields)

    def _repeats_header(self, cells: list[str]) -> bool:
        """Each of the files that were joined may have begun with a byte order mark."""
        first = cells[0].removeprefix("\ufeff").strip('"')
        if first[:1].lower() != self._header[0][:1]:  # as nearly always, and quick to see
            return False
        return all(map(str.__eq__, map(name_of, [first, *cells[1:]]), self._header))


_Format = JsonLines | JsonObjects | Csv


class Cutter:
    """It remembers where it stopped, so a file that grows is read on from there."""

    def __init__(self, descriptor: int) -> None:
        self.source = RowSource(descriptor)
        self._format: _Format | None = None

    def rows(self, *, final: bool) -> Iterator[Row]:
        """Unless the file is `final`, an unfinished last row is left for the next call."""
        self._format = self._format or _recognised(self.source, final)
        return self._format.rows(final) if self._format else iter(())


def _recognised(source: RowSource, final: bool) -> _Format | None:
    """None while too little has been written to tell."""
    start = source.read(MAX_BYTES, 0)
    source.offset = len(BOM_UTF8) if start.startswith(BOM_UTF8) else 0
    first, *rest = re.split(rb"[\r\n]", start[source.offset :].lstrip(), maxsplit=1)
    if first.startswith(b"["):
        return JsonObjects(source)
    if first.startswith(b"{") and first.rstrip().endswith(b"}"):
        return JsonLines(source)
    if not (first and (rest or final or len(start) == MAX_BYTES)):
        return None
    if not first.startswith(b"{"):
        return Csv(source)
    indented = not rest or first.rstrip().endswith((b"{", b",", b"["))
    return JsonObjects(source) if indented else JsonLines(source)
