"""Replay's timeline: the whole ledger in one row, with what happened marked on it."""

from killgate.engine.history.whatif import Sweep
from killgate.widgets import inks
from killgate.widgets.scene import Scene, Travel
from killgate.widgets.text import (
    Row,
    Span,
    badge,
    first_that_fits,
    joined,
    quiet,
    row,
    spread,
    width_of,
)

MARGIN = 1
_MARKS = {  # the later ones cover the earlier in a crowded column
    "fix": Span("+", "good bold"),
    "halt": Span("✗", "bad bold"),
    "pause": Span("■", "warn"),
    "verdict": Span("◆", "accent"),
}


def rows(scene: Scene, travel: Travel, width: int) -> list[Row]:
    timeline = travel.timeline
    if timeline is None:
        return [[], []]
    here = timeline.column_of(travel.seq)
    track = [
        Span("━" if column < here else "─", "accent" if column < here else "line")
        for column in range(timeline.columns)
    ]
    seqs = [min(timeline.last, timeline.seq_of(column)) for column in range(timeline.columns)]
    for mark in sorted(timeline.marks, key=lambda mark: list(_MARKS).index(mark.kind)):
        track[mark.column], seqs[mark.column] = _MARKS[mark.kind], mark.seq
    if here < len(track):
        track[here] = Span(track[here].text.replace("─", "│"), "accent bold badge")
    track = [span._replace(command=f"seek {seq}") for span, seq in zip(track, seqs, strict=True)]
    state = Span(f"{'▶ playing' if travel.playing else '‖ held'} {travel.speed}×", "accent", "play")
    told = scene.view.lines[0] if scene.view.lines else None
    where = joined(
        [
            state,
            Span(inks.dated(told.at if told else scene.now), "text bold"),
            quiet(f"#{travel.seq:,} of {timeline.last:,}"),
        ],
        "  ",
    )
    legend = joined((row(span, quiet(f" {kind}")) for kind, span in _MARKS.items()), " ")
    legend = first_that_fits(width - width_of(where) - 3, row(legend, " "), [])
    lines = [row(" " * MARGIN, track), spread(row(" ", where), legend, width)]
    return [*lines, _what_if(scene, width)] if scene.change else lines


def _what_if(scene: Scene, width: int) -> Row:
    one, sweep = scene.view.rejudged, scene.study.result
    here: Row = []
    if one and one.flips:
        here = [Span(f"{one.cycle} flips to {one.would_be}", f"{inks.ink_of(one.would_be)} bold")]
    elif one:
        here = [quiet(f"{one.cycle} stays {one.was}")]
    total = "judging…"
    if isinstance(sweep, Sweep):
        total = f"{sweep.flips:,} of {sweep.judged:,} judged flip"
    change = str(scene.change).removeprefix("with a ").replace(" of ", " ")
    said = joined([change, here, quiet(one.why) if one and one.flips else None])
    left = row(" ", badge("WHAT IF", "accent", "flips"), " ", said)
    return spread(left, [Span(f"{total} ", "accent", "flips")], width)
