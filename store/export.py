"""Records as JSON Lines, with `data` last and exactly as stored, so that hashes can be checked."""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec import Raw

from killgate.store.record import Record

_PAGE = 200
_ENCODER = msgspec.json.Encoder()


class _Line(msgspec.Struct, gc=False):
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
    """Many whole lines at a time."""
    lines = (
        _Line(r.seq, r.time, r.kind, r.scope, r.cycle, r.key, r.actor, r.host, r.hash, Raw(r.data))
        for r in records
    )
    while page := _ENCODER.encode_lines(islice(lines, _PAGE)):
        yield page
