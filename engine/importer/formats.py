"""Work out whether a file is JSON Lines, other JSON or CSV, and read its rows as that."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from killgate.engine.importer.csv_rows import CsvRows
from killgate.engine.importer.json_rows import JsonLines, JsonObjects
from killgate.engine.importer.rows import Row, RowSource
from killgate.engine.parsing.limits import MAX_BYTES

_Format = JsonLines | JsonObjects | CsvRows


class RowReader:
    """Reads a file's rows. It remembers where it stopped, so it can follow a file that grows."""

    def __init__(self, descriptor: int) -> None:
        self.source = RowSource(descriptor)
        self._format: _Format | None = None

    def rows(self, *, final: bool) -> Iterator[Row]:
        """The rows not yet read. Unless `final`, an unfinished last one is left for later."""
        self._format = self._format or _detect_format(self.source, final)
        return self._format.rows(final=final) if self._format else iter(())


def _detect_format(source: RowSource, final: bool) -> _Format | None:
    """The format that the file's first line shows, or None while too little is written."""
    start = source.read(MAX_BYTES, 0)
    source.offset = len(BOM_UTF8) if start.startswith(BOM_UTF8) else 0
    first_line, *rest = re.split(rb"[\r\n]", start[source.offset :].lstrip(), maxsplit=1)
    if first_line.startswith(b"["):
        return JsonObjects(source)
    if first_line.startswith(b"{") and first_line.rstrip().endswith(b"}"):
        return JsonLines(source)
    if not (first_line and (rest or final or len(start) == MAX_BYTES)):
        return None
    if not first_line.startswith(b"{"):
        return CsvRows(source)
    indented = not rest or first_line.rstrip().endswith((b"{", b",", b"["))
    return JsonObjects(source) if indented else JsonLines(source)
