"""Any record as one line that is safe to show, for the log and the console."""

import time
from datetime import datetime

from msgspec import Struct

from killgate.core.text import one_line
from killgate.engine.records.tone import Tone
from killgate.store.errors import LedgerError
from killgate.store.record import Record


class Line(Struct, frozen=True):
    """One record, summarised."""

    seq: int
    at: float  # when it happened: for imported history, the source's own time
    kind: str
    scope: str
    cycle: int | None
    host: str
    tone: Tone
    text: str

    def as_text(self) -> str:
        """Lay the line out in columns, as `killgate log` prints it."""
        when = time.strftime("%m-%d %H:%M:%S", time.localtime(self.at))
        place = self.scope if self.cycle is None else f"{self.scope}/{self.cycle}"
        return f"{self.seq:>6}  {when}  {place:<12} {self.kind:<11} {self.text}"


def happened_at(record: Record) -> float:
    """Return when the recorded thing happened: if spooled or imported, before its commit."""
    try:
        dated = record.read(_Dated)
        if dated.timestamp and dated.proposal is None:
            return datetime.fromisoformat(dated.timestamp).timestamp()
        return dated.at or record.at
    except (LedgerError, ValueError):
        return record.at


def line_of(record: Record) -> Line:
    """Summarise a record of any kind, even a damaged one."""
    # These load every record class, which `killgate status` would pay for and not use.
    from killgate.engine.records import kinds, summaries

    kind = kinds.BY_NAME.get(record.kind)  # a later release may have written one that is not here
    summary = kind.summary if kind else summaries.all_fields
    try:
        tone, text = summary(record)
    except (LedgerError, LookupError):  # a damaged record is shown, not hidden
        tone, text = "bad", record.data
    return Line(
        seq=record.seq,
        at=happened_at(record),
        kind=one_line(record.kind),
        scope=one_line(record.scope),
        cycle=record.cycle,
        host=one_line(record.host),
        tone=tone,
        text=one_line(text, 500),
    )


class _Dated(Struct):
    """The fields by which a record of any kind can give its own time."""

    at: float | None = None
    timestamp: str | None = None
    proposal: int | None = None
