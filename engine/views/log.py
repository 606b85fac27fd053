"""Pick the records that `log` and `export` print, and fold routine calls into a line."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.text import counted, did_you_mean, one_line
from killgate.engine.records import call_text, calls, scope_totals
from killgate.engine.records.calls import Call, CallResult, Spend
from killgate.engine.records.decisions import Outcome, Ruling
from killgate.engine.records.holds import Pause, Resume
from killgate.engine.records.kinds import BOOKKEEPING, SEARCH_WORDS
from killgate.engine.records.record_summaries import Line, happened_at, line_of
from killgate.engine.records.routines import RunHistory
from killgate.engine.views.agents import call_view
from killgate.store.errors import LedgerError
from killgate.store.reader import PAGE, Reader
from killgate.store.record import Record
from killgate.store.search import Pattern, Period, Search

# What agents do all day, and would bury the votes and questions.
_UNKNOWN = '"outcome":"unknown"'
_ROUTINE_NOUNS = {
    Pattern(Call.kind, "result", "allowed", unless=_UNKNOWN): "allowed call",
    Pattern(Spend.kind): "spending report",
    Pattern(CallResult.kind, unless=_UNKNOWN): "call result",
}
ROUTINE = tuple(_ROUTINE_NOUNS)
_MOST_UNFOLDED = 3  # routine records in a row
_ENDINGS = (CallResult.kind, Outcome.kind)
FAILED = "failed"  # as a `result`, it asks how things ended, and not what the gate said
_FAILURES = (
    Pattern(Call.kind, "outcome", FAILED),
    Pattern(CallResult.kind, "outcome", FAILED),
    Pattern(Outcome.kind, "result", FAILED),
    Pattern(RunHistory.kind, "result", FAILED),
)
_AGENT_KINDS = (Call.kind, *_ENDINGS, Spend.kind, Pause.kind, Resume.kind)


class LogFilter(Struct, frozen=True, kw_only=True):
    """Which records are wanted. Times are those at which things happened, not their commits."""

    kinds: tuple[str, ...] = ()
    scope: str | None = None
    agent: str | None = None
    result: str | None = None  # only the calls and decisions that met this
    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise KillgateError("--since is later than --until, so nothing lies between them.")
        if self.agent is not None and self.result == FAILED:
            raise KillgateError(
                "--result failed takes no --agent. With --agent alone, each call shows its ending."
            )
        if self.agent is not None and not set(self.kinds).issubset(_AGENT_KINDS):
            raise KillgateError(
                f"An agent's records are of the kinds {', '.join(_AGENT_KINDS)}. "
                "For the votes on one of its calls, use `killgate replay CYCLE`."
            )

    def covers(self, record: Record) -> bool:
        """Whether a record's thing happened between `since` and `until`."""
        if self.since is None and self.until is None:
            return True
        at = happened_at(record)
        return (self.since is None or at >= self.since) and (self.until is None or at <= self.until)


class Log:
    """Reads what a filter wants, oldest first. Each read goes on from where the last one ended."""

    def __init__(self, wanted: LogFilter) -> None:
        self._wanted = wanted
        self._after = 0
        # The agent's calls whose ends are still to come: an id, or the `seq` of a proposal.
        self._unfinished: set[str | int] = set()

    def records(self, reader: Reader, last: int | None = None) -> Iterable[Record]:
        """Return the new records, or only the `last` of them."""
        searches = self._searches(reader)
        after = self._advance(reader)
        if last is not None:
            newest = self._newest(reader, searches, after, last + 1)
            after = newest[-1].seq if len(newest) > last else after
        found = self._read(reader, searches, after)
        if self._wanted.agent is not None and self._wanted.result is None:
            found = self._with_endings(reader, found, after)
        kinds = self._wanted.kinds
        found = (record for record in found if not kinds or record.kind in kinds)
        return found if last is None else deque(found, maxlen=last)

    def lines(self, reader: Reader, last: int | None = None) -> Iterable[Line]:
        """Return the new records as lines. Unless calls are asked for, routine ones are folded."""
        wanted = self._wanted
        if wanted.kinds or wanted.agent is not None or wanted.result:
            # Twice as many records, since each call's ending may be one that gets no line.
            lines = self._unfolded(reader, self.records(reader, last and 2 * last))
            return lines if last is None else deque(lines, maxlen=last)
        notable = _search(reader, wanted)._replace(hidden=BOOKKEEPING, without=ROUTINE)
        after = self._advance(reader)
        if last is None:
            records: Iterable[Record] = self._read(reader, [notable], after)
        else:  # finding them may take a scan of many calls, so it is done only once
            newest = self._newest(reader, [notable], after, last + 1)
            after = newest.pop().seq if len(newest) > last else after
            records = reversed(newest)
        lines = self._folded(reader, records, after)
        return lines if last is None else deque(lines, maxlen=last)

    def _searches(self, reader: Reader) -> list[Search]:
        """One for each index that the records are found by."""
        wanted = self._wanted
        search = _search(reader, wanted)
        called = Pattern(Call.kind, "result", wanted.result) if wanted.result else None
        if wanted.agent is None:
            patterns = [Pattern(kind) for kind in set(wanted.kinds)]
            if wanted.result == FAILED:
                patterns = list(_FAILURES)
            elif called:  # a decision on words alone has a ruling, and no call
                patterns = [called, Pattern(Ruling.kind, "status", called.word)]
            return [search._replace(only=pattern) for pattern in patterns] or [search]
        searches = [search._replace(key=calls.key(wanted.agent), only=called)]
        if called is None:
            flag = (agent_names.flag_scope(wanted.agent),)
            searches.append(search._replace(key=calls.spend_key(wanted.agent)))
            searches += [
                search._replace(only=Pattern(body.kind), scopes=flag) for body in (Pause, Resume)
            ]
        return searches

    def _advance(self, reader: Reader) -> int:
        """Return the `seq` after which to read, and note that all up to the head is read."""
        after, self._after = self._after, reader.head.seq
        if self._wanted.since is None or self._wanted.agent is not None:
            return after
        # Nothing happens after it is recorded, and the time of that is the quickest to test.
        recorded_since = Search(period=Period(self._wanted.since, None, (), (), ()))
        first = next(_scan(reader, recorded_since, after, newest_first=False, page=1), None)
        return first.seq - 1 if first else reader.head.seq

    def _newest(
        self, reader: Reader, searches: list[Search], after: int, most: int
    ) -> list[Record]:
        kinds = self._wanted.kinds
        found = self._read(reader, searches, after, newest_first=True, page=min(most, PAGE))
        return list(islice((one for one in found if not kinds or one.kind in kinds), most))

    def _read(
        self,
        reader: Reader,
        searches: list[Search],
        after: int,
        *,
        newest_first: bool = False,
        page: int = PAGE,
    ) -> Iterator[Record]:
        scans = [_scan(reader, search, after, newest_first, page) for search in searches]
        merged = heapq.merge(*scans, key=lambda record: record.seq, reverse=newest_first)
        covered = filter(self._wanted.covers, merged)
        if self._wanted.result:
            return (record for record in covered if not _is_ruling_on_a_call(reader, record))
        return covered

    def _with_endings(
        self, reader: Reader, found: Iterator[Record], after: int
    ) -> Iterator[Record]:
        """Add the records that say how the agent's calls ended. They do not name the agent."""
        endings = (reader.scan(kind, after=after) for kind in _ENDINGS)
        for record in heapq.merge(found, *endings, key=lambda record: record.seq):
            ids = _ids(record)
            if record.kind not in _ENDINGS:
                if record.kind == Call.kind and ids.is_unfinished:
                    self._unfinished.add(ids.proposal or ids.id)
                yield record
            elif (ids.proposal or ids.call) in self._unfinished:
                self._unfinished.remove(ids.proposal or ids.call)
                yield record

    def _unfolded(self, reader: Reader, records: Iterable[Record]) -> Iterator[Line]:
        """A call's line says how it ended, if that is known, so its ending needs no line."""
        told: set[str | int] = set()
        for record in records:
            line, ids = line_of(record), _ids(record)
            if record.kind == Call.kind and ids.id:
                line = _call_line(reader, record, line)
                if ids.is_unfinished and not self._wanted.kinds:
                    told.add(ids.proposal or ids.id)
            elif record.kind in _ENDINGS and (ids.proposal or ids.call) in told:
                told.remove(ids.proposal or ids.call)
                continue
            yield line

    def _folded(self, reader: Reader, notable: Iterable[Record], after: int) -> Iterator[Line]:
        for record in notable:
            yield from self._routine(reader, after, record.seq)
            yield line_of(record)
            after = record.seq
        yield from self._routine(reader, after, reader.head.seq + 1)

    def _routine(self, reader: Reader, after: int, before: int) -> list[Line]:
        """The lines for a stretch that holds nothing notable: a few records, or one for many."""
        if before - after < 2:
            return []
        search, records, counts = _search(reader, self._wanted), [], []
        for pattern, noun in _ROUTINE_NOUNS.items():
            # By the kind alone, which the index can count: any other of that kind is notable.
            of_kind = search._replace(only=Pattern(pattern.kind))
            newest = of_kind.between(
                reader.backend, after, before, _MOST_UNFOLDED + 1, newest_first=True
            )
            if newest:
                records += newest
                counts.append(counted(of_kind.count_between(reader.backend, after, before), noun))
        records.sort(key=lambda record: record.seq)
        if len(records) <= _MOST_UNFOLDED:
            return [line_of(record) for record in records]
        text = f"{', '.join(counts)}, up to here; --agent NAME or --kind call lists them"
        return [replace(line_of(records[-1]), kind="…", scope="", tone="quiet", text=text)]


def is_routine(record: Record) -> bool:
    """Whether it is an allowed call, a call's result or a report of spending."""
    return any(pattern.fits(record) for pattern in ROUTINE)


def period(reader: Reader, since: float | None, until: float | None) -> Period | None:
    """Tell the database which records can have happened between two times."""
    if since is None and until is None:
        return None
    return Period(
        since=since,
        until=until,
        self_dated=(Call.kind, CallResult.kind),
        punctual=(*SEARCH_WORDS, *BOOKKEEPING, Spend.kind),
        spared=scope_totals.imported_scopes(reader),
    )


def unknown_agent(reader: Reader, name: str) -> str:
    """Say that no agent has this name, with the nearest that has, or return "" if one has."""
    if calls.agent(reader, name):
        return ""
    hint = did_you_mean(name, calls.names(reader)) or "`killgate agents` lists them."
    return one_line(f"No agent called {name} has made a call. {hint}")


class _Ids(Struct):
    """The fields by which a call and the record of its end are matched."""

    id: str = ""
    call: str = ""
    proposal: int | None = None
    result: str = ""
    outcome: str | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.result in calls.RAN and self.outcome is None


def _ids(record: Record) -> _Ids:
    try:
        return record.read(_Ids)
    except LedgerError:  # a damaged record is shown, not hidden
        return _Ids()


def _is_ruling_on_a_call(reader: Reader, record: Record) -> bool:
    """A call that went before the gate is recorded just before its ruling."""
    before = reader.at(record.seq - 1) if record.kind == Ruling.kind else None
    if before is None or before.kind != Call.kind:
        return False
    return _ids(before).proposal == _ids(record).proposal


def _search(reader: Reader, wanted: LogFilter) -> Search:
    return Search(
        scopes=() if wanted.scope is None else (wanted.scope,),
        period=period(reader, wanted.since, wanted.until),
    )


def _scan(
    reader: Reader, search: Search, after: int, newest_first: bool, page: int
) -> Iterator[Record]:
    before = reader.head.seq + 1
    while True:
        records = search.between(reader.backend, after, before, page, newest_first=newest_first)
        yield from records
        if len(records) < page:
            return
        after, before = (after, records[-1].seq) if newest_first else (records[-1].seq, before)


def _call_line(reader: Reader, record: Record, line: Line) -> Line:
    """Add to a call's line what other records know: its cycle, and how it ended."""
    try:
        call, view = record.read(Call), call_view(reader, record)
    except LedgerError:
        return line
    _, _, detail = view.outcome_text.partition(": ")
    text = f"{call.agent} {call_text.account(call, view.outcome, detail)}".strip()
    return replace(line, cycle=view.cycle, tone=view.tone, text=one_line(text, 500))
