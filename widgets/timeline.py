"""Replay's timeline: the whole ledger in one row, with what happened marked on it."""

from textual.content import Content

from killgate.engine.history.whatif import Sweep
from killgate.engine.views.timeline import Timeline
from killgate.widgets import styles
from killgate.widgets.state import ReplayState, ScreenState
from killgate.widgets.text import BLANK, badge, clickable, joined, quiet, row, spread, styled

_MARKS = {  # in a crowded column, the later ones cover the earlier
    "fix": ("+", "good bold"),
    "halt": ("✗", "bad bold"),
    "pause": ("■", "warn"),
    "verdict": ("◆", "accent"),
}


def rows(state: ScreenState, replay: ReplayState, width: int) -> list[Content]:
    """The track, where replay stands on it, and the what-if if there is one."""
    timeline = replay.timeline
    if timeline is None:
        return [BLANK, BLANK]
    pace = f"{'▶ playing' if replay.playing else '‖ stopped'} {replay.speed}×"
    at = state.view.lines[0].at if state.view.lines else state.now
    position = joined(
        [
            clickable(styled(f" {pace}", "accent"), "play"),
            styled(styles.dated(at), "text bold"),
            quiet(f"#{replay.seq:,} of {timeline.last:,}"),
        ],
        "  ",
    )
    legend = row(*(row(styled(*mark), quiet(f" {kind} ")) for kind, mark in _MARKS.items()))
    if position.cell_length + legend.cell_length + 2 <= width:
        position = spread(position, legend, width)
    lines = [row(" ", _track(timeline, replay.seq)), position]
    return [*lines, _what_if(state, width)] if state.change else lines


def _track(timeline: Timeline, seq: int) -> Content:
    here, columns = timeline.column_of(seq), range(timeline.columns)
    cells = [("━", "accent") if column < here else ("─", "line") for column in columns]
    seqs = [min(timeline.last, timeline.seq_of(column)) for column in columns]
    for mark in sorted(timeline.marks, key=lambda mark: list(_MARKS).index(mark.kind)):
        cells[mark.column], seqs[mark.column] = _MARKS[mark.kind], mark.seq
    if here < len(cells):
        cells[here] = (cells[here][0].replace("─", "│"), "accent bold reverse")
    return row(*(clickable(styled(*cells[column]), f"seek {seqs[column]}") for column in columns))


def _what_if(state: ScreenState, width: int) -> Content:
    cycle, sweep = state.view.rejudged, state.query.result
    parts = [styled(str(state.change).removeprefix("with a ").replace(" of ", " "))]
    if cycle and cycle.flips:
        style = f"{styles.colour_of(cycle.would_be)} bold"
        parts += [styled(f"{cycle.cycle} changes to {cycle.would_be}", style), quiet(cycle.why)]
    elif cycle:
        parts.append(quiet(f"{cycle.cycle} stays {cycle.was}"))
    total = "judging…"
    if isinstance(sweep, Sweep):
        total = f"{sweep.flips:,} of {sweep.judged:,} judged change"
    left = row(" ", badge("WHAT IF", "accent"), " ", joined(parts))
    return clickable(spread(left, styled(f"{total} ", "accent"), width), "flips")
