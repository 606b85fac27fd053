"""When what a record tells of happened."""

from datetime import datetime

from msgspec import Struct

from killgate.store.errors import LedgerError
from killgate.store.record import Record


class _Dated(Struct):
    at: float | None = None
    timestamp: str | None = None
    proposal: int | None = None


def happened_at(record: Record) -> float:
    """Spooled and imported records carry an earlier time than that of their commit."""
    try:
        dated = record.read(_Dated)
        if dated.timestamp and dated.proposal is None:
            return datetime.fromisoformat(dated.timestamp).timestamp()
        return dated.at or record.at
    except (LedgerError, ValueError):
        return record.at
