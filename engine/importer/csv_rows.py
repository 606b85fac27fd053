"""Cut a CSV file into rows, under the first line that names known columns."""

import csv
from collections.abc import Iterator

from killgate.engine.council.vote_keys import name_of
from killgate.engine.importer.entries import COLUMNS
from killgate.engine.importer.fields import TIME_NAMES
from killgate.engine.importer.rows import NOT_UTF8, TOO_LONG, Row, RowSource
from killgate.engine.parsing.limits import MAX_BYTES

_MOST_TITLE_LINES = 50
_NO_HEADER = (
    "this is not JSON, and has no CSV header with columns such as "
    "cycle, model_id, verdict and confidence_score"
)


class CsvRows:
    """A CSV file, whose header also shows its delimiter. Title lines above it are skipped."""

    def __init__(self, source: RowSource) -> None:
        self._source = source
        self._header: list[str] = []
        self._delimiter = ","
        self._taken: list[bytes] = []  # the lines of the row that is being read
        self._exhausted = False  # the file has no more lines for now

    def rows(self, *, final: bool) -> Iterator[Row]:
        """The rows not yet read. Unless `final`, an unfinished last one is left for later."""
        lines = self._lines(final)
        while not self._header:
            text = next(lines, None)
            if text is None and not final:
                return
            if text is None or self._source.line > _MOST_TITLE_LINES:
                is_binary = b"\0" in self._source.read(4096, 0)
                yield Row(1, {}, NOT_UTF8 if is_binary else _NO_HEADER)
                return
            self._try_as_header(text)
            self._move_past_taken()
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        while True:
            line = self._source.line
            try:
                cells = next(reader, None)
            except csv.Error as error:
                if self._exhausted and not final:
                    return  # the closing quote may be yet to come
                self._move_past_taken()
                too_long = "limit" in str(error)
                yield Row(line, {}, TOO_LONG if too_long else f"its quotes are broken: {error}")
                continue
            if cells is None:
                return
            raw = self._move_past_taken()
            if row := self._row(line, list(map(str.strip, cells)), raw):
                yield row

    def _lines(self, final: bool) -> Iterator[str]:
        self._taken, self._exhausted = [], False
        for line, ended in self._source.lines():
            if ended or final or len(line) > MAX_BYTES:
                self._taken.append(line)
                yield line.decode(errors="surrogateescape")
        self._exhausted = True

    def _move_past_taken(self) -> bytes:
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
            if len(known) >= 2 and known.difference(TIME_NAMES):  # a title may hold a date
                self._header, self._delimiter = names, delimiter
                return

    def _row(self, line: int, cells: list[str], raw: bytes) -> Row | None:
        """The cells under their names, or None for an empty row or a repeated header."""
        header = self._header
        if not any(cells) or self._repeats_header(cells):
            return None
        if len(raw) > MAX_BYTES:
            return Row(line, {}, TOO_LONG)
        if not raw.isascii() and raw.decode(errors="ignore").encode() != raw:
            return Row(line, {}, NOT_UTF8)
        if any(cells[len(header) :]):
            mismatch = f"it has {len(cells)} cells, and the header has {len(header)}"
            return Row(
                line, {}, f"{mismatch}. Put quotes round a cell that holds {self._delimiter!r}"
            )
        fields = dict(zip(header, cells, strict=False))
        if len(fields) < min(len(header), len(cells)):
            for name in header:
                if name in COLUMNS and header.count(name) > 1:
                    return Row(line, {}, f"the header has {name} twice")
        return Row(line, fields)

    def _repeats_header(self, cells: list[str]) -> bool:
        """Whether a row is the header again, as where two files were joined."""
        # Each of the files that were joined may have begun with a byte order mark.
        first = cells[0].removeprefix("\ufeff").strip('"')
        if first[:1].lower() != self._header[0][:1]:  # as nearly always, and quick to see
            return False
        return all(map(str.__eq__, map(name_of, [first, *cells[1:]]), self._header))
