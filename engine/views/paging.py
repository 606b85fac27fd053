"""Records and cycles, a short stretch of the ledger at a time, so that a search can be given up."""

import json
from typing import Any, NamedTuple

from msgspec import Struct

from killgate.engine import tally
from killgate.engine.council.votes import Vote
from killgate.engine.history import cycles
from killgate.engine.moment import Moment
from killgate.engine.views import cycle, timeline
from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.sieve import EVERYTHING, Sieve
from killgate.engine.views.stream import BOOKKEEPING, Line, line_of
from killgate.lever.text import plain
from killgate.store.errors import LedgerError
from killgate.store.record import Members, Record

_STRETCH = 20_000  # records that the database looks through in one go
_RECORDS = 200
_CYCLES = 60
_SPOOLED = 6000  # one commit can take in so many records of earlier times
# What a record's line can say that its data does not, so that the database cannot look for it.
_WORDING = (
    "dissents says triggered is not confident enough unavailable gave no valid vote forbids it "
    "pass block self-halt invalid paused killed resumed by applied cycle started ended asks "
    "extended reached the operator found to send publishing ledger recovered over removed legs "
    "needs window attempt exit outcome unknown proposal ruling escalation answer health fix "
    "thesis gate ballot verdict alarm directive policy observation routine notice"
)


class Stretch(NamedTuple):
    found: list[tuple[int, Any]]  # each with its `seq`, the newest first
    edge: int  # the last `seq` that was looked at


class _Said(Struct):
    seat: str = ""
    status: str = ""
    result: str = ""
    choice: str | None = None
    reasons: tuple["_Said", ...] = ()


def lines(moment: Moment, sieve: Sieve, scope: str | None, edge: int, later: bool) -> Stretch:
    """The records on one side of `edge`."""
    reader, head = moment.reader, moment.reader.head.seq
    scopes = [name for name in cycles.scopes(reader, scope) if name.startswith(sieve.scope)]
    if sieve.cycle is not None:  # by index, wherever they are
        after, before = (edge, head + 1) if later else (0, edge)
        records = [
            record
            for name in scopes
            for record in reader.find(scope=name, cycle=sieve.cycle, after=after, before=before)
        ]
        reached = head if later else 1
    else:
        kinds = [sieve.kind] if sieve.kind and reader.find(sieve.kind, limit=1) else []
        edge = edge if later else min(edge, _end(moment, sieve))
        after, before = (edge, edge + _STRETCH) if later else (max(0, edge - _STRETCH), edge)
        records = reader.find(
            *kinds,  # a whole name is found by index
            after=after,
            before=before,
            containing=_pieces(sieve, scopes),
            limit=_RECORDS,
            newest_first=not later,
        )
        reached = min(head, before - 1) if later else after + 1
        reached = records[-1].seq if len(records) == _RECORDS else reached
        # Nothing happened later than it was recorded, so older records need no look.
        last = reader.at(reached) if sieve.since and not later else None
        reached = 1 if last and last.at < (sieve.since or 0) else reached
    records.sort(key=lambda record: -record.seq)
    admitted = (admit(record, sieve, scope) for record in records)
    return Stretch([(line.seq, line) for line in admitted if line], reached)


def admit(record: Record, sieve: Sieve = EVERYTHING, scope: str | None = None) -> Line | None:
    """Records that only keep the books show when their kind is asked for."""
    if record.kind in BOOKKEEPING and not sieve.kind:
        return None
    if scope and record.scope not in (scope, "global"):
        return None
    if not (record.kind.startswith(sieve.kind) and record.scope.startswith(sieve.scope)):
        return None
    line = line_of(record)
    seats, statuses = _facets(record) if sieve.seat or sieve.status else ([], [])
    admitted = sieve.admits(
        line.text,
        record.data,
        scope=record.scope,
        seats=seats,
        statuses=statuses,
        kind=record.kind,
        cycle=record.cycle,
        at=line.at,
    )
    return line if admitted else None


def cycle_rows(moment: Moment, sieve: Sieve, scope: str | None, edge: int, later: bool) -> Stretch:
    """The cycles that began on one side of `edge`. `seat:` finds those that a seat objected to."""
    reader, reached = moment.reader, moment.reader.head.seq if later else 1
    rows: list[CycleRow] = []
    if sieve.cycle is not None:
        for name in cycles.scopes(reader, scope):
            one = cycles.extent(reader, name, sieve.cycle)
            if one and (one.first > edge if later else one.first < edge):
                rows += cycle.page(moment, 1, before=one.first + 1, scope=name)
        rows.sort(key=lambda row: -row.first)
    elif not later:
        rows = cycle.page(moment, _CYCLES, before=min(edge, _end(moment, sieve)), scope=scope)
        reached = rows[-1].first if len(rows) == _CYCLES else reached
    elif begun := cycles.beside(reader, edge, _CYCLES, later=True, scope=scope):
        rows = cycle.page(moment, len(begun), before=begun[-1].first + 1, scope=scope)
        reached = begun[-1].first if len(begun) == _CYCLES else reached
    return Stretch([(row.first, row) for row in rows if _admits(sieve, row)], reached)


def settled(moment: Moment, seq: int) -> int:
    """With the sets that follow a record, without which a pause or an escalation would not show."""
    for record in moment.reader.find(after=seq, limit=8):
        if record.kind != Members.kind:
            break
        seq = record.seq
    return seq


def record_text(moment: Moment, seq: int) -> str:
    """Whole, as indented JSON."""
    record = moment.reader.at(seq)
    if record is None:
        raise LedgerError(f"The ledger has no record {seq}.")
    try:
        fields = json.loads(record.line(), parse_float=_exact)
    except (ValueError, RecursionError):
        return plain(record.line())
    return plain(json.dumps(fields, indent=2, ensure_ascii=False))


def _end(moment: Moment, sieve: Sieve) -> int:
    """No record from here on can have happened by `until`. An imported one always can."""
    if sieve.until is None or tally.imported_scopes(moment.reader):
        return moment.reader.head.seq + 1
    return timeline.seq_at(moment, sieve.until) + _SPOOLED


def _exact(digits: str) -> float | str:
    """A number that would lose digits as a float is shown as text."""
    return float(digits) if repr(float(digits)) == digits or len(digits) < 16 else digits


def _admits(sieve: Sieve, row: CycleRow) -> bool:
    return sieve.admits(
        row.action,
        row.why,
        scope=row.scope,
        seats=row.objectors,
        statuses=(row.status,),
        cycle=row.cycle,
        at=row.at,
    )


def _pieces(sieve: Sieve, scopes: list[str]) -> list[str]:
    """The words that can only be in a record's data, spelled there as they are typed."""
    wording = " ".join((_WORDING, *scopes))
    words = [part for word in (*sieve.words, sieve.seat, sieve.status) for part in word.split()]
    return [word for word in words if word.isascii() and word.isalnum() and word not in wording]


def _facets(record: Record) -> tuple[list[str], list[str]]:
    try:
        if record.kind == Vote.kind:
            vote = record.read(Vote)
            return [vote.seat], [vote.word]
        said = record.read(_Said)
    except LedgerError:
        return [], []
    seats = [one.seat for one in (said, *said.reasons)]
    return seats, [said.status, said.result, said.choice or "", "paused" * (record.kind == "pause")]
