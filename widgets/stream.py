"""Records and cycles as lines."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from textual.geometry import Size

from killgate.engine.records.record_summaries import Line
from killgate.engine.views.cycle import CycleRow
from killgate.engine.views.sieve import EVERYTHING
from killgate.engine.views.words import GLOBAL, counted, dollars, span
from killgate.widgets import inks
from killgate.widgets.page import no_rows, titled
from killgate.widgets.pane import Drawing, LazyRows
from killgate.widgets.scene import Scene
from killgate.widgets.table import Column, table
from killgate.widgets.text import Piece, Row, Span, badge, fitted, joined, quiet, row, width_of

_BLOCKS = {"authorized": "▁", "halted": "█", "voting": "▃", "waiting": "▄", "paused": "▂"}
_ROOMY = 8  # rows; in fewer, routine records would crowd out the telling ones


def glance(scene: Scene, room: Size) -> Drawing:
    strip, lines = scene.view.strip, scene.view.lines
    if room.height < _ROOMY and not scene.travel:
        lines = tuple(line for line in lines if line.tone != "quiet")
    lines = lines[: room.height]
    note = f"{counted(strip.cycles, 'cycle')} · {counted(strip.halts, 'halt')}"
    length = room.width - len(note) - 16
    blocks = [
        Span(_BLOCKS.get(status, "·") * len(list(run)), inks.ink_of(status))
        for status, run in groupby(strip.statuses[-length:] if length > 0 else ())
    ]
    draw = _line_drawer(lines, scene, room.width, whole=False)
    title = row("Ledger", " " * bool(blocks), blocks)
    return Drawing(title, [*map(draw, lines)], note=[quiet(note)])


def records(scene: Scene, room: Size) -> Drawing:
    found = scene.listing.found
    draw = _line_drawer([line for _, line in found], scene, room.width, whole=True)
    return _listed(scene, room, "Ledger", "record", draw)


def cycles(scene: Scene, room: Size) -> Drawing:
    found = [one for _, one in scene.listing.found]
    named = _widest([one.name for one in found], 20)
    timed = _time_width(found, scene.now) * (room.width > 56)

    def draw(one: CycleRow) -> Row:
        priced = one.cost_usd is not None and room.width > 90
        said = joined([one.action, Span(one.why, "quiet" if one.action else "text")])
        left = row(
            fitted([Span(one.name)], named + 2),
            fitted([quiet(inks.when(one.at, scene.now))], timed and timed + 2),
            fitted([inks.word(one.status, "no action" * (one.status == "none"))], 12),
            said or quiet("imported" * one.imported),
        )
        cost = fitted([quiet(dollars(one.cost_usd))], 9, right=True) if priced else []
        return row(fitted(left, room.width - width_of(cost)), cost)

    return _listed(scene, room, "Cycles", "cycle", draw)


def scopes(scene: Scene, room: Size) -> Drawing:
    view = scene.view
    if not view.scopes:
        return Drawing(titled("Scopes"), inks.advice(room.width, "None has had a cycle yet."))
    held = {hold.scope: hold.kind for hold in (view.lever.holds if view.lever else ())}
    columns = (
        Column("scope"),
        Column("state"),
        Column("cycles", right=True),
        Column("halts", right=True),
        Column("last done", right=True, spare=1),
        Column("today", right=True, spare=2),
    )
    cells: list[list[Piece]] = []
    for one in view.scopes:
        state = "killed" if held.get(one.name) == "kill" else "not paused"
        state = "paused" if state != "killed" and held.keys() & {GLOBAL, one.name} else state
        done = f"{span(scene.now - one.completed_at)} ago" if one.completed_at else ""
        spent = dollars(one.spent) + "+" * bool(one.unpriced) if one.spent else ""
        cells.append(
            [
                one.name,
                inks.word("imported" if one.imported else state),
                f"{one.cycles:,}",
                f"{one.halts:,}",
                quiet(done),
                quiet(spent or "unknown" * bool(one.unpriced)),
            ]
        )
    head, rows = table(columns, cells, room.width)
    return Drawing(titled("Scopes", len(rows)), rows, head=head, foot=scene.offer("scope", "pick"))


def _listed(scene: Scene, room: Size, title: str, noun: str, draw: Callable[[Any], Row]) -> Drawing:
    listing, filtered = scene.listing, scene.sieve != EVERYTHING
    note: Row = []
    if listing.problem:
        note = [Span(listing.problem, "bad")]
    elif listing.searched is not None:
        note = [Span(f"searching {listing.searched:.0%}", "accent")]
    elif filtered and listing.is_whole:
        note = [quiet(f"{len(listing.found):,} found")]
    if listing.unseen:
        unseen = row(badge(f"{listing.unseen:,} unseen", "warn", "follow"))
        note = joined([note, unseen, scene.offer("follow", "follow")], " ")
    if not listing.found:
        rows = no_rows(scene, room.width, f"No {noun} yet.", 'killgate decide "TEXT"')
        return Drawing(titled(title), rows if listing.is_whole else [], note)
    ids = [seq for seq, _ in listing.found]
    lazy = LazyRows([one for _, one in listing.found], draw)
    return Drawing(titled(title), lazy, note, ids=ids, endless=not listing.is_whole, follows=True)


def _line_drawer(
    lines: Sequence[Line], scene: Scene, width: int, *, whole: bool
) -> Callable[[Line], Row]:
    several = len(scene.view.scopes) > 1 or whole

    def place(line: Line) -> str:
        scope = line.scope * (several and line.scope != GLOBAL)
        return "/".join(filter(None, (scope, str(line.cycle or ""))))

    numbered = len(str(lines[0].seq)) + 2 if lines and whole and width > 90 else 0
    timed = _time_width(lines, scene.now) + 2
    placed = _widest([*map(place, lines)], 20) * (width > 56)
    kinds = 13 * (width > 90)
    hosts = _widest([line.host for line in lines], 14) * (len(scene.view.hosts) > 1 and width > 90)

    def draw(line: Line) -> Row:
        return row(
            fitted([quiet(str(line.seq))], numbered),
            fitted([quiet(inks.when(line.at, scene.now))], timed),
            fitted([quiet(line.host)], hosts and hosts + 2),
            fitted([Span(place(line))], placed and placed + 2),
            fitted([quiet(line.kind.replace("_", " "))], kinds),
            Span(line.text, inks.TONES[line.tone]),
        )

    return draw


def _time_width(found: Sequence[Line | CycleRow], now: float) -> int:
    times = [one.at for one in found] or [now]
    return max(len(inks.when(at, now)) for at in (min(times), max(times)))


def _widest(texts: list[str], most: int) -> int:
    return min(most, max(map(len, texts), default=0))
