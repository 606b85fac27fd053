"""The ledger's records and cycles as lists, and the totals of each scope."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.records.record_summaries import Line
from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.filters import EVERYTHING
from killgate.engine.views.overview import ScopeView
from killgate.engine.views.words import GLOBAL, counted, dollars
from killgate.widgets import styles
from killgate.widgets.page import no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, LazyRows, Table
from killgate.widgets.text import BLANK, advice, badge, clickable, joined, quiet, row, styled

_BLOCKS = {
    "shadow": "▆",
    "authorized": "▁",
    "halted": "█",
    "voting": "▃",
    "waiting": "▄",
    "paused": "▂",
}
_ROOM_FOR_ALL = 8  # rows; in fewer, routine records would crowd out the important ones
_RECORD_COLUMNS = (
    Column("seq", drop=4),
    Column("time"),
    Column("host", 14, drop=2),
    Column("cycle", 20, drop=1),
    Column("kind", 13, drop=3),
    Column("what", REST, least=48),
)
_CYCLE_COLUMNS = (
    Column("cycle", 20),
    Column("time", drop=1),
    Column("status", 12),
    Column("what", REST, least=24),
    Column("cost", right=True, drop=2),
)
_ROOM_FOR_COST = 90  # cells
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
    cells = [_record_cells(state, line, detailed=False) for line in lines]
    return PaneContent(
        "Ledger",
        table=Table(_RECORD_COLUMNS, cells),
        detail=row(" ", *blocks) if blocks else BLANK,
        note=quiet(totals) if strip.cycles and state.has_council else BLANK,
    )


def records(state: ScreenState, room: Size) -> PaneContent:
    """Every record that passes the filter, the newest first."""
    cells = partial(_record_cells, state, detailed=True)
    content = long_list(state, "Ledger", "record", _RECORD_COLUMNS, cells)
    if state.view.has_calls and state.filter == EVERYTHING:
        content.foot = joined(
            [quiet("allowed calls are left out"), state.hint("agents", "shows them")]
        )
    return content


def cycles(state: ScreenState, room: Size) -> PaneContent:
    """Every cycle that passes the filter, the newest first."""

    def cells(cycle: CycleRow) -> Cells:
        told = joined([cycle.action, styled(cycle.why, "quiet" if cycle.action else "text")])
        has_cost = cycle.cost_usd is not None and room.width > _ROOM_FOR_COST
        return [
            cycle.name,
            quiet(styles.when(cycle.at, state.now)),
            styles.word(cycle.status, "no action" if cycle.status == "none" else ""),
            told or (quiet("imported") if cycle.imported else None),
            quiet(dollars(cycle.cost_usd)) if has_cost else None,
        ]

    return long_list(state, "Cycles", "cycle", _CYCLE_COLUMNS, cells)


def scopes(state: ScreenState, room: Size) -> PaneContent:
    """Each scope's state, cycles and spending."""
    view = state.view
    if not view.scopes:
        return PaneContent("Scopes", [advice("None has had a cycle yet.")])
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
    table = Table(_SCOPE_COLUMNS, cells, headed=True)
    foot = state.hint("scope", "pick")
    return PaneContent("Scopes", [table], detail=dotted(len(cells)), foot=foot)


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
    title: str,
    noun: str,
    columns: Sequence[Column],
    cells: Callable[[Any], Cells],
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
        rows = no_rows(state, f"No {noun} yet.", first_step)
        return PaneContent(title, rows if window.is_whole else [], note=note)
    return PaneContent(
        title,
        table=Table(columns, LazyRows([one for _, one in window.found], cells)),
        note=note,
        ids=[seq for seq, _ in window.found],
        endless=not window.is_whole,
        follows=True,
    )


def _record_cells(state: ScreenState, line: Line, *, detailed: bool) -> Cells:
    names_scope = (detailed or len(state.view.scopes) > 1) and line.scope != GLOBAL
    place = "/".join(filter(None, (line.scope if names_scope else "", str(line.cycle or ""))))
    return [
        quiet(str(line.seq)) if detailed else None,
        quiet(styles.when(line.at, state.now)),
        quiet(line.host) if len(state.view.hosts) > 1 else None,
        place,
        quiet(line.kind.replace("_", " ")) if detailed else None,
        styled(line.text, styles.TONES[line.tone]),
    ]
