"""Tell a file's format from how it begins, and cut it into rows."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from killgate.engine.importing.csv_rows import Csv
from killgate.engine.importing.json_rows import JsonLines, JsonObjects
from killgate.engine.importing.source import Row, Source
from killgate.engine.reading.limits import MAX_BYTES

_Format = JsonLines | JsonObjects | Csv


class Cutter:
    """It remembers where it stopped, so a file that grows is read on from there."""

    def __init__(self, descriptor: int) -> None:
        self.source = Source(descriptor)
        self._format: _Format | None = None

    def rows(self, *, final: bool) -> Iterator[Row]:
        """Unless the file is `final`, an unfinished last row is left for the next call."""
        self._format = self._format or _recognised(self.source, final)
        return self._format.rows(final) if self._format else iter(())


def _recognised(source: Source, final: bool) -> _Format | None:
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
