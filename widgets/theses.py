"""A thesis: its legs as progress, and its ballot as it is cast."""

from collections import Counter

from textual.geometry import Size

from killgate.engine.thesis.ballots import CHOICES
from killgate.engine.views.thesis import LegView, ReadingView, ThesisView
from killgate.engine.views.words import span
from killgate.widgets import charts, inks
from killgate.widgets.page import titled
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene
from killgate.widgets.table import Column, table
from killgate.widgets.text import (
    Fact,
    Piece,
    Row,
    Span,
    facts,
    heading,
    joined,
    quiet,
    row,
    shortened,
    wrapped,
)

NO_THESIS = ("No thesis is open.", "killgate thesis open FILE")
_SIGNS = {">=": "≥", "<=": "≤", "!=": "≠", "==": "="}


def foremost(scene: Scene) -> list[ThesisView]:
    """One that holds work up comes first."""
    return sorted(scene.view.theses, key=lambda one: (not one.waiting, one.stage != "killed"))


def glance(scene: Scene, room: Size) -> Drawing:
    if not scene.view.theses:
        return Drawing(titled("Thesis"), inks.advice(room.width, *NO_THESIS))
    thesis, *others = foremost(scene)
    columns = (Column("leg", 14), Column("", 16, spare=1), Column("", spare=2), Column(""))
    cells: list[list[Piece]] = [
        [
            _name(leg, thesis),
            _gauge(leg.readings[0], 6 if room.width < 50 else 12 if room.width < 70 else 16),
            quiet(leg.readings[0].metric),
            _against(leg.readings[0]),
        ]
        for leg in thesis.legs
    ]
    rows = table(columns, cells, room.width, headed=False).rows
    if thesis.ballots:
        rows.insert(0, _count(thesis))
    rows += [
        joined([f"{one.scope} {one.name}", inks.word(one.stage), score(one)]) for one in others
    ]
    if len(rows) < room.height:
        rows += shortened(wrapped(thesis.claim, room.width, "quiet"), room.height - len(rows))
    scope = f"{thesis.scope}/" * bool(others)
    return Drawing(
        [Span("Thesis"), Span(f" {scope}{thesis.name}")],
        rows,
        note=[inks.word(thesis.stage)],
        foot=joined([score(thesis), quiet(thesis.left)]),
    )


def score(thesis: ThesisView) -> Span:
    ink = "good" if thesis.passed >= thesis.need else "text"
    return Span(f"{thesis.passed}/{len(thesis.legs)}, needs {thesis.need}", ink)


def in_full(thesis: ThesisView, now: float, width: int) -> list[Row]:
    standing = ", ".join(filter(None, (thesis.stage, f"window {thesis.window}", thesis.left)))
    rows = facts(
        [
            Fact("Claim", thesis.claim, "text bold"),
            Fact("Stage", standing, inks.ink_of(thesis.stage)),
            Fact("Waiting", thesis.waiting, "warn"),
            Fact("Needs you", thesis.escalation and f"{thesis.escalation}, in the inbox", "warn"),
            *(Fact("Intervention", text) for text in thesis.intervention),
            Fact("Successor", thesis.successor),
        ],
        width,
    )
    columns = (
        Column("leg", 18),
        Column("metric"),
        Column("", 30, spare=1),
        Column("observed"),
        Column("by", 0, spare=2),
    )
    cells: list[list[Piece]] = [
        [
            quiet(f"    {'or' if leg.mode == 'any' else 'and'}") if place else _name(leg, thesis),
            reading.metric,
            _gauge(reading, max(8, min(30, width // 5))),
            _against(reading),
            quiet(f"{span(now - reading.at)} ago by {reading.by}") if reading.at else None,
        ]
        for leg in thesis.legs
        for place, reading in enumerate(leg.readings)
    ]
    rows += heading(f"Legs: {thesis.passed} of {len(thesis.legs)} pass, {thesis.need} needed")
    rows += table(columns, cells, width, headed=False).rows
    if thesis.ballots:
        rows += [*heading("Ballot"), _count(thesis)]
        for ballot in thesis.ballots:
            choice = inks.word(ballot.choice) if ballot.choice else quiet("not cast")
            rows.append(joined([Span(ballot.seat, "text bold"), choice, ballot.confidence], "  "))
            rows += wrapped(ballot.reasoning, width, "quiet", "  ") if ballot.reasoning else []
        rows += [[], *facts([Fact(name, what, "quiet") for name, what in CHOICES.items()], width)]
    return rows


def _name(leg: LegView, thesis: ThesisView) -> Row:
    """While its window is open, a leg has not failed yet."""
    early = leg.state == "fail" and thesis.left
    return row(Span("○", "warn") if early else inks.mark(leg.state), f" {leg.name}")


def _gauge(reading: ReadingView, width: int) -> Row:
    return charts.gauge(reading.share, width, "good" if reading.state == "pass" else "warn")


def _against(reading: ReadingView) -> Row:
    """What was seen, and what is needed."""
    seen = Span(reading.observed, "warn" if reading.state == "unknown" else "text")
    sign = "" if reading.test == ">=" else _SIGNS.get(reading.test, reading.test)
    return [seen, quiet(f" / {sign}{reading.threshold}")]


def _count(thesis: ThesisView) -> Row:
    cast = Counter(ballot.choice for ballot in thesis.ballots)
    names = {"A": "keep", "B": "pivot", "C": "kill"}
    counts = [inks.word(c, f"{cast[c]} {name}") for c, name in names.items() if cast[c]]
    faults = {"invalid": "invalid", "unavailable": "unavailable", None: "not cast"}
    lost = [quiet(f"{cast[fault]} {word}") for fault, word in faults.items() if cast[fault]]
    return row(quiet("ballot  "), joined([*counts, *lost]))
