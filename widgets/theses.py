"""A thesis: its legs as progress, and its ballot as it is cast."""

from collections import Counter

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.thesis.ballots import CHOICES
from killgate.engine.views.thesis import LegView, ReadingView, ThesisView
from killgate.widgets import charts, styles
from killgate.widgets.pane import PaneContent
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Labelled, Table, facts, unwrapped
from killgate.widgets.text import BLANK, heading, joined, paragraph, quiet, row, styled
from killgate.widgets.text_view import Block, Indented

NO_THESIS = ("No thesis is open.", "killgate thesis open FILE")
_SIGNS = {">=": "", "<=": "≤", "!=": "≠", "==": "="}  # "at least" goes without saying
_BRIEF_COLUMNS = (Column("leg", 14), Column("gauge", 16, drop=1), Column(drop=2), Column())
_FULL_GAUGE = 14  # cells
_FULL_COLUMNS = (
    Column("leg", 18),
    Column("metric"),
    Column("gauge", 30, drop=1),
    Column("observed"),
    Column("by", REST, drop=2),
)


def most_pressing_first(state: ScreenState) -> list[ThesisView]:
    """The open theses. One that holds work up comes first."""
    return sorted(state.view.theses, key=lambda one: (not one.waiting, one.stage != "killed"))


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane: the most pressing thesis, and a line for each other one."""
    if not state.view.theses:
        return PaneContent("Thesis", [])  # the overview leaves it out
    thesis, *others = most_pressing_first(state)
    gauge_width = 6 if room.width < 50 else 12 if room.width < 70 else 16
    cells = [
        [
            _leg_name(leg, thesis),
            _gauge(leg.readings[0], gauge_width),
            quiet(leg.readings[0].metric),
            _observed_and_needed(leg.readings[0]),
        ]
        for leg in thesis.legs
    ]
    lines = [
        joined([f"{other.scope} {other.name}", styles.word(other.stage), score(other)])
        for other in others
    ]
    ballot = [_ballot_count(thesis)] if thesis.ballots else []
    if len(ballot) + len(cells) + len(lines) < room.height:
        lines.append(quiet(thesis.claim))
    rows = [unwrapped(ballot), Table(_BRIEF_COLUMNS, cells), unwrapped(lines)]
    return PaneContent(
        "Thesis",
        rows,
        detail=styled(f" {thesis.scope}/{thesis.name}" if others else f" {thesis.name}"),
        note=styles.word(thesis.stage),
        foot=joined([score(thesis), quiet(thesis.left)]),
    )


def score(thesis: ThesisView) -> Content:
    """How many legs pass, and how many must."""
    colour = "good" if thesis.passed >= thesis.need else "text"
    return styled(f"{thesis.passed}/{len(thesis.legs)}, needs {thesis.need}", colour)


def in_full(thesis: ThesisView, now: float) -> list[Block]:
    """The claim, every leg, and the ballot if there is one."""
    standing = ", ".join(filter(None, (thesis.stage, f"window {thesis.window}", thesis.left)))
    entries = [
        Labelled("Claim", thesis.claim, "text bold"),
        Labelled("Stage", standing, styles.colour_of(thesis.stage)),
        Labelled("Waiting", thesis.waiting, "warn"),
        Labelled("Needs you", thesis.escalation and f"{thesis.escalation}, in the inbox", "warn"),
        *(Labelled("Intervention", text) for text in thesis.intervention),
        Labelled("Successor", thesis.successor),
    ]
    cells: list[Cells] = [
        [
            quiet("    or" if leg.mode == "any" else "    and")
            if index
            else _leg_name(leg, thesis),
            reading.metric,
            _gauge(reading, _FULL_GAUGE),
            _observed_and_needed(reading),
            quiet(f"{ago(now - reading.at)} by {reading.by}") if reading.at else None,
        ]
        for leg in thesis.legs
        for index, reading in enumerate(leg.readings)
    ]
    rows: list[Block] = [facts(entries)]
    rows += heading(f"Legs: {thesis.passed} of {len(thesis.legs)} pass, {thesis.need} needed")
    rows.append(Table(_FULL_COLUMNS, cells))
    return rows + _ballot_in_full(thesis) if thesis.ballots else rows


def _ballot_in_full(thesis: ThesisView) -> list[Block]:
    rows: list[Block] = [*heading("Ballot"), _ballot_count(thesis)]
    for ballot in thesis.ballots:
        choice = styles.word(ballot.choice) if ballot.choice else quiet("not cast")
        rows.append(joined([styled(ballot.seat, "text bold"), choice, ballot.confidence], "  "))
        if ballot.reasoning:
            rows.append(Indented(paragraph(ballot.reasoning, "quiet")))
    legend = facts([Labelled(name, what, "quiet") for name, what in CHOICES.items()])
    return [*rows, BLANK, legend]


def _leg_name(leg: LegView, thesis: ThesisView) -> Content:
    not_yet = leg.state == "fail" and thesis.left  # it cannot fail while the window is open
    return row(styled("○", "warn") if not_yet else styles.mark(leg.state), f" {leg.name}")


def _gauge(reading: ReadingView, width: int) -> Content:
    return charts.gauge(reading.share, width, "good" if reading.state == "pass" else "warn")


def _observed_and_needed(reading: ReadingView) -> Content:
    observed = styled(reading.observed, "warn" if reading.state == "unknown" else "text")
    return row(observed, quiet(f" / {_SIGNS.get(reading.test, reading.test)}{reading.threshold}"))


def _ballot_count(thesis: ThesisView) -> Content:
    cast = Counter(ballot.choice for ballot in thesis.ballots)
    names = {"A": "keep", "B": "pivot", "C": "kill"}
    counts = [styles.word(c, f"{cast[c]} {name}") for c, name in names.items() if cast[c]]
    faults = {"invalid": "invalid", "unavailable": "unavailable", None: "not cast"}
    lost = [quiet(f"{cast[fault]} {word}") for fault, word in faults.items() if cast[fault]]
    return row(quiet("ballot  "), joined([*counts, *lost]))
