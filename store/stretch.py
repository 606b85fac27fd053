"""The records of many cycles, read much more quickly than as whole `Record`s."""

from collections.abc import Collection, Sequence
from typing import TypeVar

import msgspec

from killgate.store.backend import Backend
from killgate.store.record import COLUMNS, Body, Record

B = TypeVar("B", bound=Body)
Excerpt = tuple[int, int, str, Body]  # a record's cycle, `seq`, time and body
_PLACE = """'[' || cycle || ',' || seq || ',"' || time || '"]'"""  # as JSON
_PLACES = msgspec.json.Decoder(tuple[int, int, str])


class Stretch:
    """The records that match `where`, which the database hands over as a few long texts.

    Making one runs the query, and its methods do the decoding, so two threads can share the work.
    `placed` are the kinds that `excerpts` will give, and `bare` those that `bodies` will.
    """

    def __init__(
        self,
        backend: Backend,
        where: str,
        values: Sequence[object],
        *,
        placed: Collection[type[Body]],
        bare: Collection[type[Body]],
    ) -> None:
        self._backend, self._where, self._values = backend, where, values
        self._placed = placed
        wanted = [(shape, "data") for shape in (*placed, *bare)]
        wanted += [(shape, _PLACE) for shape in placed]
        columns = ", ".join(
            backend.lines_of(f"CASE kind WHEN '{shape.kind}' THEN {column} END")
            for shape, column in wanted
        )
        [texts] = backend.query(f"SELECT {columns} {where}", values)
        self._lines = {key: text or b"" for key, text in zip(wanted, texts, strict=True)}

    def bodies(self, shape: type[B]) -> list[B]:
        """Return just the bodies of one kind. Those of a cycle are in order of `seq`."""
        try:
            return msgspec.json.Decoder(shape).decode_lines(self._lines[shape, "data"])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return [record.read(shape) for record in self._records(shape)]

    def excerpts(self) -> list[Excerpt]:
        """Return excerpts of the placed kinds, in order of cycle and `seq`."""
        return sorted(excerpt for shape in self._placed for excerpt in self._excerpts(shape))

    def _excerpts(self, shape: type[Body]) -> list[Excerpt]:
        try:
            places = _PLACES.decode_lines(self._lines[shape, _PLACE])
            return [(*place, body) for place, body in zip(places, self.bodies(shape), strict=True)]
        except (msgspec.DecodeError, ValueError):
            records = self._records(shape)
            return [(one.cycle or 0, one.seq, one.time, one.read(shape)) for one in records]

    def _records(self, shape: type[Body]) -> list[Record]:
        """Read one kind the slow way, by which an error can name the damaged record."""
        sql = f"SELECT {COLUMNS} {self._where} AND kind || '' = ? ORDER BY cycle, seq"
        return [Record(*row) for row in self._backend.query(sql, [*self._values, shape.kind])]
