"""The ledger's records and cycles as lists, and the totals of each scope."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.records.record_summaries import Line
from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.filters import EVERYTHING
from killgate.engine.views.overview import ScopeView
from killgate.engine.views.words import GLOBAL, counted, dollars
from killgate.widgets import styles
from killgate.widgets.columns import Cells, Column, table
from killgate.widgets.line_view import LazyRows
from killgate.widgets.page import no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.text import (
    BLANK,
    advice,
    badge,
    clickable,
    fitted,
    joined,
    quiet,
    row,
    styled,
)

_BLOCKS = {
    "shadow": "▆",
    "authorized": "▁",
    "halted": "█",
    "voting": "▃",
    "waiting": "▄",
    "paused": "▂",
}
_ROOM_FOR_ALL = 8  # rows; in fewer, routine records would crowd out the important ones
_MEDIUM, _WIDE = 56, 90  # widths above which a list has more columns
_SCOPE_COLUMNS = (
    Column("scope"),
    Column("state"),
    Column("cycles", right=True),
    Column("halts", right=True),
    Column("last done", right=True, drop=1),
    Column("today", right=True, drop=2),
)


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane of the newest records, under a block for each recent cycle."""
    strip, lines = state.view.strip, state.view.lines
    if room.height < _ROOM_FOR_ALL and not state.replay:
        lines = tuple(line for line in lines if line.tone != "quiet")
    lines = lines[: room.height]
    totals = f"{counted(strip.cycles, 'cycle')} · {counted(strip.halts, 'halt')}"
    length = room.width - len(totals) - 16
    blocks = [
        styles.word(status, _BLOCKS.get(status, "·") * len(list(run)))
        for status, run in groupby(strip.statuses[-length:] if length > 0 else ())
    ]
    draw = _record_drawer(lines, state, room.width, detailed=False)
    detail = row(" ", *blocks) if blocks else BLANK
    return PaneContent("Ledger", [draw(line) for line in lines], detail=detail, note=quiet(totals))


def records(state: ScreenState, room: Size) -> PaneContent:
    """Every record that passes the filter, the newest first."""
    lines = [line for _, line in state.window.found]
    draw = _record_drawer(lines, state, room.width, detailed=True)
    content = long_list(state, room, "Ledger", "record", draw)
    if state.view.has_calls and state.filter == EVERYTHING:
        content.foot = joined(
            [quiet("allowed calls are left out"), state.hint("agents", "shows them")]
        )
    return content


def cycles(state: ScreenState, room: Size) -> PaneContent:
    """Every cycle that passes the filter, the newest first."""
    found = [cycle for _, cycle in state.window.found]
    name_width = _column_width([cycle.name for cycle in found], 20)
    time_width = _time_width(found, state.now) if room.width > _MEDIUM else 0

    def draw(cycle: CycleRow) -> Content:
        told = joined([cycle.action, styled(cycle.why, "quiet" if cycle.action else "text")])
        line = row(
            fitted(styled(cycle.name), name_width),
            fitted(quiet(styles.when(cycle.at, state.now)), time_width),
            fitted(styles.word(cycle.status, "no action" if cycle.status == "none" else ""), 12),
            told or (quiet("imported") if cycle.imported else None),
        )
        if cycle.cost_usd is None or room.width <= _WIDE:
            return line
        cost = fitted(quiet(dollars(cycle.cost_usd)), 9, right=True)
        return row(fitted(line, room.width - cost.cell_length), cost)

    return long_list(state, room, "Cycles", "cycle", draw)


def scopes(state: ScreenState, room: Size) -> PaneContent:
    """Each scope's state, cycles and spending."""
    view = state.view
    if not view.scopes:
        return PaneContent("Scopes", advice(room.width, "None has had a cycle yet."))
    held = {hold.scope: hold.kind for hold in (view.lever.holds if view.lever else ())}
    cells: list[Cells] = [
        [
            one.name,
            styles.word(_scope_state(one, held)),
            f"{one.cycles:,}",
            f"{one.halts:,}",
            quiet(ago(state.now - one.completed_at)) if one.completed_at else None,
            quiet(_spent(one)),
        ]
        for one in view.scopes
    ]
    header, rows = table(_SCOPE_COLUMNS, cells, room.width)
    foot = state.hint("scope", "pick")
    return PaneContent("Scopes", rows, detail=dotted(len(rows)), header=header, foot=foot)


def _scope_state(scope: ScopeView, held: Mapping[str, str]) -> str:
    if scope.imported:
        return "imported"
    if held.get(scope.name) == "kill":
        return "killed"
    return "paused" if GLOBAL in held or scope.name in held else "not paused"


def _spent(scope: ScopeView) -> str:
    if not scope.spent:
        return "unknown" if scope.unpriced else ""
    return dollars(scope.spent) + ("+" if scope.unpriced else "")


def long_list(
    state: ScreenState,
    room: Size,
    title: str,
    noun: str,
    draw: Callable[[Any], Content],
    *,
    first_step: str = 'killgate decide "TEXT"',
) -> PaneContent:
    """The rows that the pager holds, with how far its search has come."""
    window, note = state.window, BLANK
    if window.problem:
        note = styled(window.problem, "bad")
    elif window.searched is not None:
        note = styled(f"searching {window.searched:.0%}", "accent")
    elif state.filter != EVERYTHING and window.is_whole:
        note = quiet(f"{len(window.found):,} found")
    if window.unseen:
        unseen = clickable(badge(f"{window.unseen:,} unseen", "warn"), "follow")
        note = joined([note, unseen, state.hint("follow", "follow")], " ")
    if not window.found:
        rows = no_rows(state, room.width, f"No {noun} yet.", first_step)
        return PaneContent(title, rows if window.is_whole else [], note=note)
    return PaneContent(
        title,
        LazyRows([one for _, one in window.found], draw),
        note=note,
        ids=[seq for seq, _ in window.found],
        endless=not window.is_whole,
        follows=True,
    )


def _record_drawer(
    lines: Sequence[Line], state: ScreenState, width: int, *, detailed: bool
) -> Callable[[Line], Content]:
    """A function that draws any of these lines, so that their columns line up."""
    names_scope = len(state.view.scopes) > 1 or detailed

    def place(line: Line) -> str:
        scope = line.scope if names_scope and line.scope != GLOBAL else ""
        return "/".join(filter(None, (scope, str(line.cycle or ""))))

    is_wide, several_hosts = width > _WIDE, len(state.view.hosts) > 1
    seq_width = len(str(lines[0].seq)) + 2 if lines and detailed and is_wide else 0
    time_width = _time_width(lines, state.now)
    host_width = _column_width([one.host for one in lines], 14) if several_hosts and is_wide else 0
    place_width = _column_width([place(line) for line in lines], 20) if width > _MEDIUM else 0

    def draw(line: Line) -> Content:
        return row(
            fitted(quiet(str(line.seq)), seq_width),
            fitted(quiet(styles.when(line.at, state.now)), time_width),
            fitted(quiet(line.host), host_width),
            fitted(styled(place(line)), place_width),
            fitted(quiet(line.kind.replace("_", " ")), 13 if is_wide else 0),
            styled(line.text, styles.TONES[line.tone]),
        )

    return draw


def _time_width(found: Sequence[Line | CycleRow], now: float) -> int:
    times = [one.at for one in found] or [now]
    return _column_width([styles.when(at, now) for at in (min(times), max(times))], 20)


def _column_width(texts: list[str], most: int) -> int:
    """With the gap that follows. A column with no text takes no room."""
    widest = min(most, max(map(len, texts), default=0))
    return widest + 2 if widest else 0
