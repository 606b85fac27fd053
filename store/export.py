"""Write records as JSON Lines. `data` is exactly as stored, so that hashes can be checked."""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec import Raw

from killgate.store.record import Record

_PAGE = 200
_ENCODER = msgspec.json.Encoder()


class _Line(msgspec.Struct, gc=False):
    """A record as it is exported, with `data` last and not encoded again."""

    seq: int
    time: str
    kind: str
    scope: str
    cycle: int | None
    key: str | None
    actor: str
    host: str
    hash: str
    data: Raw


def json_lines(records: Iterable[Record]) -> Iterator[bytes]:
    """Yield the records as JSON Lines, in chunks of many whole lines."""
    lines = (
        _Line(
            seq=record.seq,
            time=record.time,
            kind=record.kind,
            scope=record.scope,
            cycle=record.cycle,
            key=record.key,
            actor=record.actor,
            host=record.host,
            hash=record.hash,
            data=Raw(record.data),
        )
        for record in records
    )
    while chunk := _ENCODER.encode_lines(islice(lines, _PAGE)):
        yield chunk
