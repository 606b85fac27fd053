"""Searches records and cycles a short stretch at a time, so that a search can be cancelled."""

import json
import re
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.home import GLOBAL
from killgate.core.text import plain
from killgate.engine.history import cycles
from killgate.engine.records import calls, scope_totals
from killgate.engine.records.kinds import BOOKKEEPING, SEARCH_WORDS
from killgate.engine.records.record_summaries import Line, line_of
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Vote
from killgate.engine.views import agents, cycle, log, timeline
from killgate.engine.views.agents import CallView
from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.filters import EVERYTHING, Filter
from killgate.store.backend import Backend
from killgate.store.errors import LedgerError
from killgate.store.export import json_lines
from killgate.store.record import SET_KINDS, Record
from killgate.store.search import Search, SearchTerm

_RECORDS_SEARCHED = 20_000  # records that the database looks through in one go
_MAX_RECORDS = 200
_MAX_CYCLES = 60
_MAX_CALLS = 80
_MAX_TERMS = 4


class ResultPage(NamedTuple):
    """What one step of a search found, and where the next step starts."""

    found: list[tuple[int, Any]]  # each with its `seq`, the newest first
    edge: int  # the last `seq` that was looked at


def lines(
    backend: Backend, snapshot: Snapshot, wanted: Filter, scope: str | None, edge: int, later: bool
) -> ResultPage:
    """Find the next matching records after `edge` if `later`, or else before it."""
    reader, head = snapshot.reader, snapshot.reader.head.seq
    if wanted.cycle is not None:  # by index, wherever they are
        after, before = (edge, head + 1) if later else (0, edge)
        records = [
            record
            for name in cycles.scopes(reader, scope)
            for record in reader.find(scope=name, cycle=wanted.cycle, after=after, before=before)
        ]
        reached = head if later else 1
    else:
        after, before = (
            (edge, edge + _RECORDS_SEARCHED) if later else (max(0, edge - _RECORDS_SEARCHED), edge)
        )
        before = min(before, head + 1)
        search = _search(snapshot, wanted, scope)
        if wanted == EVERYTHING:
            search = search._replace(without=log.ROUTINE)
        records = search.between(backend, after, before, _MAX_RECORDS, newest_first=not later)
        reached = before - 1 if later else after + 1
        reached = records[-1].seq if len(records) == _MAX_RECORDS else reached
        reached = reached if later else _stop_at_since(snapshot, wanted, reached)
    records.sort(key=lambda record: -record.seq)
    admitted = (admit(record, wanted, scope) for record in records)
    return ResultPage([(line.seq, line) for line in admitted if line], reached)


def admit(record: Record, wanted: Filter = EVERYTHING, scope: str | None = None) -> Line | None:
    """Return a record's line if it matches.

    Bookkeeping matches only when its kind is named, and a routine call only when there is a filter.
    """
    if not (wanted.kind or is_listed(record)):
        return None
    if wanted == EVERYTHING and log.is_routine(record):
        return None
    if scope and record.scope not in (scope, GLOBAL):
        return None
    if not (record.kind.startswith(wanted.kind) and record.scope.startswith(wanted.scope)):
        return None
    line = line_of(record)
    seats, statuses = _seats_and_statuses(record) if wanted.seat or wanted.status else ([], [])
    admitted = wanted.admits(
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


def is_listed(record: Record) -> bool:
    """Whether a list shows it unasked: not bookkeeping, nor a call that only repeats its cycle."""
    if record.kind != calls.Call.kind:
        return record.kind not in BOOKKEEPING
    try:
        call = record.read(calls.Call)
    except LedgerError:  # a damaged record is shown, not hidden
        return True
    return bool(call.agent or call.tool or not call.proposal)


def call_rows(snapshot: Snapshot, wanted: Filter, agent: str, edge: int, later: bool) -> ResultPage:
    """Find an agent's next matching calls on one side of `edge`."""
    reader, head = snapshot.reader, snapshot.reader.head.seq
    after, before = (edge, head + 1) if later else (0, min(edge, head + 1))
    search = _search(snapshot, replace(wanted, status=""), None)._replace(key=calls.key(agent))
    records = search.between(reader.backend, after, before, _MAX_CALLS, newest_first=not later)
    reached = head if later else 1
    if len(records) == _MAX_CALLS:
        reached = records[-1].seq
    rows = sorted((agents.call_view(reader, record) for record in records), key=lambda r: -r.seq)
    return ResultPage([(row.seq, row) for row in rows if _admits_call(wanted, row)], reached)


def cycle_rows(
    snapshot: Snapshot, wanted: Filter, scope: str | None, edge: int, later: bool
) -> ResultPage:
    """Find the next matching cycles on one side of `edge`. `seat:` matches a seat's objections."""
    reader, reached = snapshot.reader, snapshot.reader.head.seq if later else 1
    names = [name for name in cycles.scopes(reader, scope) if name.startswith(wanted.scope)]
    if not names:
        return ResultPage([], reached)
    scope = names[0] if len(names) == 1 else None
    rows: list[CycleRow] = []
    if wanted.cycle is not None:
        for name in names:
            extent = cycles.extent(reader, name, wanted.cycle)
            if extent and (extent.first > edge if later else extent.first < edge):
                rows += cycle.page(snapshot, 1, before=extent.first + 1, scope=name)
        rows.sort(key=lambda row: -row.first)
    elif not later:
        rows = cycle.page(
            snapshot, _MAX_CYCLES, before=min(edge, _search_end(snapshot, wanted)), scope=scope
        )
        reached = (
            _stop_at_since(snapshot, wanted, rows[-1].first)
            if len(rows) == _MAX_CYCLES
            else reached
        )
    elif begun := cycles.beside(reader, edge, _MAX_CYCLES, later=True, scope=scope):
        rows = cycle.page(snapshot, len(begun), before=begun[-1].first + 1, scope=scope)
        reached = begun[-1].first if len(begun) == _MAX_CYCLES else reached
    return ResultPage([(row.first, row) for row in rows if _admits(snapshot, wanted, row)], reached)


def settled(snapshot: Snapshot, seq: int) -> int:
    """Move `seq` past the set records that follow it, without which a pause would not show."""
    for record in snapshot.reader.find(after=seq, limit=8):
        if record.kind not in SET_KINDS:
            break
        seq = record.seq
    return seq


def record_text(snapshot: Snapshot, seq: int) -> str:
    """Write a whole record as indented JSON."""
    record = snapshot.reader.at(seq)
    if record is None:
        raise LedgerError(f"The ledger has no record {seq}.")
    line = b"".join(json_lines([record])).decode().rstrip()
    try:
        fields = json.loads(line, parse_float=_exact)
    except (ValueError, RecursionError):
        return plain(line)
    return plain(json.dumps(fields, indent=2, ensure_ascii=False))


class _SeatsAndStatus(Struct):
    seat: str = ""
    status: str = ""
    result: str = ""
    choice: str | None = None
    reasons: tuple["_SeatsAndStatus", ...] = ()


def _search_end(snapshot: Snapshot, wanted: Filter) -> int:
    """Find the `seq` from which no cycle can match `until`. An imported cycle always can."""
    if wanted.until is None or scope_totals.imported_scopes(snapshot.reader):
        return snapshot.reader.head.seq + 1
    return timeline.seq_at(snapshot, wanted.until) + 1


def _stop_at_since(snapshot: Snapshot, wanted: Filter, reached: int) -> int:
    """End a backward search at `since`: nothing happened later than it was recorded."""
    record = snapshot.reader.at(reached)
    return 1 if record and wanted.since and record.at < wanted.since else reached


def _exact(digits: str) -> float | str:
    """A number that would lose digits as a float is shown as text."""
    return float(digits) if repr(float(digits)) == digits or len(digits) < 16 else digits


def _admits(snapshot: Snapshot, wanted: Filter, row: CycleRow) -> bool:
    """Words may be anywhere in the cycle. Its records are read only if the row cannot decide."""

    def admits(by: Filter, *texts: str) -> bool:
        return by.admits(
            row.action,
            row.why,
            *texts,
            scope=row.scope,
            seats=row.objectors,
            statuses=(row.status,),
            cycle=row.cycle,
            at=row.at,
        )

    if admits(wanted):
        return True
    if not admits(replace(wanted, words=())):
        return False
    records = snapshot.reader.find(scope=row.scope, cycle=row.cycle)
    return admits(wanted, *(text for record in records for text in _texts(record.data)))


def _admits_call(wanted: Filter, call: CallView) -> bool:
    return wanted.admits(
        call.summary,
        call.arguments,
        call.rule,
        call.why,
        scope=call.scope,
        statuses=(call.result, call.outcome or ""),
        kind=calls.Call.kind,
        cycle=call.cycle,
        at=call.at,
    )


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


def _search(snapshot: Snapshot, wanted: Filter, scope: str | None) -> Search:
    """A rough first pass for the database. It rules out nothing that `admit` would let in."""
    return Search(
        kind=wanted.kind,
        scope=wanted.scope,
        scopes=(scope, GLOBAL) if scope else (),
        hidden=() if wanted.kind else BOOKKEEPING,
        terms=_search_terms(" ".join((*wanted.words, wanted.seat, wanted.status))),
        period=log.period(snapshot.reader, wanted.since, wanted.until),
    )


def _search_terms(text: str) -> list[SearchTerm]:
    """Runs of ASCII letters and digits, and other letters singly, as SQL cannot fold their case.

    Signs are no use: JSON escapes some, and a line adds others.
    """
    pieces = sorted(dict.fromkeys(re.findall(r"[a-z0-9]+|[^\W_]", text)), key=len, reverse=True)
    return [
        SearchTerm(
            [kind for kind, wording in SEARCH_WORDS.items() if piece not in f"{kind} {wording}"],
            {piece} if piece.isascii() else {piece, piece.upper()},
        )
        for piece in pieces[:_MAX_TERMS]
    ]


def _seats_and_statuses(record: Record) -> tuple[list[str], list[str]]:
    try:
        if record.kind == Vote.kind:
            vote = record.read(Vote)
            return [vote.seat], [vote.word]
        fields = record.read(_SeatsAndStatus)
    except LedgerError:
        return [], []
    seats = [part.seat for part in (fields, *fields.reasons)]
    paused = "paused" if record.kind == "pause" else ""
    return seats, [fields.status, fields.result, fields.choice or "", paused]
