"""The newest records as the overview shows them: agents' routine calls bury nothing there."""

from collections.abc import Sequence

from killgate.engine.records.kinds import BOOKKEEPING, BY_NAME
from killgate.engine.records.record_summaries import Line, line_of
from killgate.engine.views import log
from killgate.engine.views.paging import is_listed
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.search import Search

_MOST_LINES = 120
_MOST_SEARCHED = 5000  # records; further back, calls are left out, so that an index can serve
_ROUTINE_KINDS = {pattern.kind for pattern in log.ROUTINE}


class RecentLines:
    """Keeps the lines of the newest notable records, as a ledger grows."""

    def __init__(self) -> None:
        self._notable: list[Line] = []  # the newest first
        self._upto = 0

    def at(self, reader: Reader, tail: Sequence[Record]) -> list[Line]:
        """Return them, the newest first, with the one newest routine record in its place.

        `tail` is the reader's newest records, the oldest first.
        """
        shown = [record for record in reversed(tail) if is_listed(record)]
        new = [one for one in shown if one.seq > self._upto and not log.is_routine(one)]
        if tail and tail[0].seq > self._upto + 1 and len(new) < _MOST_LINES:
            new += filter(is_listed, _notable_between(reader, self._upto, tail[0].seq))
        self._notable = [*map(line_of, new[:_MOST_LINES]), *self._notable][:_MOST_LINES]
        self._upto = reader.head.seq
        routine = next(filter(log.is_routine, shown), None)
        if routine is None:
            return self._notable
        return sorted([line_of(routine), *self._notable], key=lambda line: -line.seq)


def _notable_between(reader: Reader, after: int, before: int) -> list[Record]:
    edge = max(after, before - _MOST_SEARCHED)
    search = Search(hidden=BOOKKEEPING, without=log.ROUTINE)
    found = search.between(reader.backend, edge, before, _MOST_LINES, newest_first=True)
    if len(found) < _MOST_LINES and edge > after:
        kinds = BY_NAME.keys() - BOOKKEEPING - _ROUTINE_KINDS
        found += reader.find(
            *kinds, after=after, before=edge + 1, limit=_MOST_LINES, newest_first=True
        )
    return found
