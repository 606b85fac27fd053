"""Which past rulings another floor or roster would flip."""

from textual.geometry import Size

from killgate.engine.history.whatif import Sweep
from killgate.engine.views.words import dollars
from killgate.widgets import inks
from killgate.widgets.page import Need, Page, Plan, Reading, stacked, titled
from killgate.widgets.pane import FRAME, Drawing
from killgate.widgets.scene import Scene
from killgate.widgets.table import Column, table
from killgate.widgets.text import Fact, Piece, facts, joined, quiet, row

_ABOUT = "Judge the votes on record under another confidence floor, or without a seat."


class FlipsPage(Page):
    def __init__(self) -> None:
        super().__init__("flips", {"summary": _summary, "list": _flipped}, "list")

    def plan(self, room: Size) -> Plan:
        rows = len(_summary(self.scene, Size(max(8, room.width - FRAME.width), 1)).rows)
        return stacked(room.region, [Need("summary", 2, rows), Need("list", 2, 2)])

    def opened(self) -> Reading | str | None:
        return f"visit {name}" if (name := self.selected("list")) else "what_if"


def _summary(scene: Scene, room: Size) -> Drawing:
    sweep, title = scene.study.result, titled("What if", scene.change)
    foot = [quiet("calls no model, and writes nothing")]
    if scene.change is None:
        offers = joined(
            [scene.offer("what_if", "type a change"), scene.offer("higher", "raise the floor")]
        )
        return Drawing(title, [*inks.advice(room.width, _ABOUT), offers], foot=foot)
    if not isinstance(sweep, Sweep):
        said = scene.study.problem or f"Judging… {scene.study.progress or 0:.0%}"
        return Drawing(title, inks.advice(room.width, said), foot=foot)
    if not sweep.judged:
        return Drawing(title, inks.advice(room.width, "No cycle has been judged yet."), foot=foot)
    before, after = (
        f"{halts:,} ({halts / sweep.judged:.1%})"
        for halts in (sweep.halts_before, sweep.halts_after)
    )
    saved = dollars(sweep.saved_usd).removeprefix("cost ")
    entries = [
        Fact("Halts", f"{before} → {after}, of {sweep.among}", "text bold"),
        Fact("Stopped", f"{sweep.newly_halted:,} that were authorised"),
        Fact("Let through", f"{sweep.released:,} that were halted"),
        Fact("Sent to you", f"{sweep.to_a_person:,}" * bool(sweep.to_a_person)),
        Fact("Objectors", ", ".join(f"{seat} {count:,}" for seat, count in sweep.objectors[:8])),
        Fact("Votes saved", saved * bool(scene.change.without)),
    ]
    return Drawing(title, facts(entries, room.width), foot=foot)


def _flipped(scene: Scene, room: Size) -> Drawing:
    sweep = scene.study.result
    if not isinstance(sweep, Sweep) or not sweep.flipped:
        return Drawing(titled("Flips"), inks.advice(room.width, "None." * bool(sweep)))
    flips, flipped = sweep.flips, sweep.flipped[::-1]
    names = [f"{one.scope}/{one.cycle}" for one in flipped]
    cells: list[list[Piece]] = [
        [name, row(quiet("→ "), inks.word(one.would_be)), one.why]
        for name, one in zip(names, flipped, strict=True)
    ]
    rows = table((Column(""), Column(""), Column("", 0)), cells, room.width, headed=False).rows
    title = titled("Flips", f"the last {len(rows)} of " * (flips > len(rows)) + f"{flips:,}")
    return Drawing(title, rows, ids=names, foot=scene.offer("open", "replay it"))
