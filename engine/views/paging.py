"""Records and cycles, a short stretch of the ledger at a time, so that a search can be given up."""

import json
import re
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.home import GLOBAL
from killgate.core.text import plain
from killgate.engine.history import cycles
from killgate.engine.records import scope_totals
from killgate.engine.records.record_summaries import Line, line_of
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Vote
from killgate.engine.views import cycle, timeline
from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.sieve import EVERYTHING, Sieve
from killgate.engine.views.stream import BOOKKEEPING
from killgate.store.backend import Backend
from killgate.store.errors import LedgerError
from killgate.store.export import json_lines
from killgate.store.record import SET_KINDS, Record
from killgate.store.search import Clue, Cutoff, Search

_STRETCH = 20_000  # records that the database looks through in one go
_RECORDS = 200
_CYCLES = 60
_MOST_CLUES = 4
# The kinds that make up the bulk of a ledger, with what their lines say and their data does not.
# The database sifts only these, so a new kind is found without being listed here.
_WORDING = {
    "proposal": "attempt",
    "vote": "pass block",
    "ruling": "says dissents is not confident enough gave no valid vote forbids it",
    "outcome": "",
    "observation": "",
    "cycle_start": "cycle started",
    "cycle_end": "cycle ended",
}


class Stretch(NamedTuple):
    found: list[tuple[int, Any]]  # each with its `seq`, the newest first
    edge: int  # the last `seq` that was looked at


class _Said(Struct):
    seat: str = ""
    status: str = ""
    result: str = ""
    choice: str | None = None
    reasons: tuple["_Said", ...] = ()


def lines(
    backend: Backend, snapshot: Snapshot, sieve: Sieve, scope: str | None, edge: int, later: bool
) -> Stretch:
    """The records on one side of `edge`."""
    reader, head = snapshot.reader, snapshot.reader.head.seq
    if sieve.cycle is not None:  # by index, wherever they are
        after, before = (edge, head + 1) if later else (0, edge)
        records = [
            record
            for name in cycles.scopes(reader, scope)
            for record in reader.find(scope=name, cycle=sieve.cycle, after=after, before=before)
        ]
        reached = head if later else 1
    else:
        after, before = (edge, edge + _STRETCH) if later else (max(0, edge - _STRETCH), edge)
        before = min(before, head + 1)
        search = _search(snapshot, sieve, scope)
        records = search.between(backend, after, before, _RECORDS, newest_first=not later)
        reached = before - 1 if later else after + 1
        reached = records[-1].seq if len(records) == _RECORDS else reached
        reached = reached if later else _going_back(snapshot, sieve, reached)
    records.sort(key=lambda record: -record.seq)
    admitted = (admit(record, sieve, scope) for record in records)
    return Stretch([(line.seq, line) for line in admitted if line], reached)


def admit(record: Record, sieve: Sieve = EVERYTHING, scope: str | None = None) -> Line | None:
    """Records that only keep the books show when their kind is asked for."""
    if record.kind in BOOKKEEPING and not sieve.kind:
        return None
    if scope and record.scope not in (scope, GLOBAL):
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


def cycle_rows(
    snapshot: Snapshot, sieve: Sieve, scope: str | None, edge: int, later: bool
) -> Stretch:
    """The cycles that began on one side of `edge`. `seat:` finds those that a seat objected to."""
    reader, reached = snapshot.reader, snapshot.reader.head.seq if later else 1
    names = [name for name in cycles.scopes(reader, scope) if name.startswith(sieve.scope)]
    if not names:
        return Stretch([], reached)
    scope = names[0] if len(names) == 1 else None
    rows: list[CycleRow] = []
    if sieve.cycle is not None:
        for name in names:
            one = cycles.extent(reader, name, sieve.cycle)
            if one and (one.first > edge if later else one.first < edge):
                rows += cycle.page(snapshot, 1, before=one.first + 1, scope=name)
        rows.sort(key=lambda row: -row.first)
    elif not later:
        rows = cycle.page(snapshot, _CYCLES, before=min(edge, _end(snapshot, sieve)), scope=scope)
        reached = _going_back(snapshot, sieve, rows[-1].first) if len(rows) == _CYCLES else reached
    elif begun := cycles.beside(reader, edge, _CYCLES, later=True, scope=scope):
        rows = cycle.page(snapshot, len(begun), before=begun[-1].first + 1, scope=scope)
        reached = begun[-1].first if len(begun) == _CYCLES else reached
    return Stretch([(row.first, row) for row in rows if _admits(snapshot, sieve, row)], reached)


def settled(snapshot: Snapshot, seq: int) -> int:
    """With the sets that follow a record, without which a pause or an escalation would not show."""
    for record in snapshot.reader.find(after=seq, limit=8):
        if record.kind not in SET_KINDS:
            break
        seq = record.seq
    return seq


def record_text(snapshot: Snapshot, seq: int) -> str:
    """Whole, as indented JSON."""
    record = snapshot.reader.at(seq)
    if record is None:
        raise LedgerError(f"The ledger has no record {seq}.")
    line = b"".join(json_lines([record])).decode().rstrip()
    try:
        fields = json.loads(line, parse_float=_exact)
    except (ValueError, RecursionError):
        return plain(line)
    return plain(json.dumps(fields, indent=2, ensure_ascii=False))


def _end(snapshot: Snapshot, sieve: Sieve) -> int:
    """No cycle from here on can have begun by `until`. An imported one always can."""
    if sieve.until is None or scope_totals.imported_scopes(snapshot.reader):
        return snapshot.reader.head.seq + 1
    return timeline.seq_at(snapshot, sieve.until) + 1


def _going_back(snapshot: Snapshot, sieve: Sieve, reached: int) -> int:
    """Nothing happened later than it was recorded, so what is older than `since` needs no look."""
    record = snapshot.reader.at(reached)
    return 1 if record and sieve.since and record.at < sieve.since else reached


def _exact(digits: str) -> float | str:
    """A number that would lose digits as a float is shown as text."""
    return float(digits) if repr(float(digits)) == digits or len(digits) < 16 else digits


def _admits(snapshot: Snapshot, sieve: Sieve, row: CycleRow) -> bool:
    """Words may be anywhere in the cycle. Its records are read only if the row cannot decide."""

    def admits(wanted: Sieve, *texts: str) -> bool:
        return wanted.admits(
            row.action,
            row.why,
            *texts,
            scope=row.scope,
            seats=row.objectors,
            statuses=(row.status,),
            cycle=row.cycle,
            at=row.at,
        )

    if admits(sieve):
        return True
    if not admits(replace(sieve, words=())):
        return False
    records = snapshot.reader.find(scope=row.scope, cycle=row.cycle)
    return admits(sieve, *(text for record in records for text in _texts(record.data)))


def _texts(document: str) -> list[str]:
    """The values in a JSON document, without its field names and its escapes."""
    texts, unread = [], [_decoded(document)]
    while unread:
        value = unread.pop()
        if isinstance(value, dict):
            unread.extend(value.values())
        elif isinstance(value, list):
            if all(isinstance(item, str) for item in value):  # a command, as it would be typed
                texts.append(" ".join(value))
            else:
                unread.extend(value)
        elif isinstance(value, str):
            texts.append(value)
            if "\\" in value and value.lstrip().startswith(("{", "[", '"')):  # JSON in a payload
                texts.append(json.dumps(_decoded(value), ensure_ascii=False))
        elif value is not None and not isinstance(value, bool):
            texts.append(str(value))
    return texts


def _decoded(document: str) -> object:
    try:
        return json.loads(document)
    except (ValueError, RecursionError):
        return document


def _search(snapshot: Snapshot, sieve: Sieve, scope: str | None) -> Search:
    """It rules out nothing that `admit` would let in."""
    imported = scope_totals.imported_scopes(snapshot.reader)
    return Search(
        sieve.kind,
        sieve.scope,
        (scope, GLOBAL) if scope else (),
        () if sieve.kind else BOOKKEEPING,
        _clues(" ".join((*sieve.words, sieve.seat, sieve.status))),
        None if sieve.until is None else Cutoff(_WORDING, sieve.until, imported),
    )


def _clues(text: str) -> list[Clue]:
    """Runs of ASCII letters and digits, and other letters singly, as SQL cannot fold their case.

    Signs are no clue: JSON escapes some, and a line adds others.
    """
    pieces = sorted(dict.fromkeys(re.findall(r"[a-z0-9]+|[^\W_]", text)), key=len, reverse=True)
    return [
        Clue(
            [kind for kind, wording in _WORDING.items() if piece not in f"{kind} {wording}"],
            {piece} if piece.isascii() else {piece, piece.upper()},
        )
        for piece in pieces[:_MOST_CLUES]
    ]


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
