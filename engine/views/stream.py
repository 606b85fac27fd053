"""Any record as one line."""

import time

from msgspec import Struct

from killgate.core.text import one_line
from killgate.engine.views.dating import happened_at
from killgate.engine.views.tellers import Tone, tell
from killgate.store.errors import LedgerError
from killgate.store.record import SET_KINDS, Record

__all__ = ["BOOKKEEPING", "Line", "Tone", "line_of"]
# Kinds that only carry a set or a total, or repeat what a record beside them says.
BOOKKEEPING = frozenset(
    SET_KINDS
    | {"intake", "tally", "retry", "halt", "release", "briefing"}
    | {"fingerprints", "attempts", "mended", "sending", "reminded", "flood"}
    | {"unlogged", "overspent", "operator_seen", "gaps", "collecting"}
)


class Line(Struct, frozen=True):
    seq: int
    at: float  # when it happened: for imported history, the source's own time
    kind: str
    scope: str
    cycle: int | None
    host: str
    tone: Tone
    text: str

    def as_text(self) -> str:
        when = time.strftime("%m-%d %H:%M:%S", time.localtime(self.at))
        place = self.scope if self.cycle is None else f"{self.scope}/{self.cycle}"
        return f"{self.seq:>6}  {when}  {place:<12} {self.kind:<11} {self.text}"


def line_of(record: Record) -> Line:
    try:
        tone, text = tell(record)
    except (LedgerError, LookupError):  # a damaged record is shown, not hidden
        tone, text = "bad", record.data
    kind, scope, host = map(one_line, (record.kind, record.scope, record.host))
    at = happened_at(record)
    return Line(record.seq, at, kind, scope, record.cycle, host, tone, one_line(text, 500))
