"""A decision and its votes: in brief, in full, and in a cycle's report."""

import math
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.views.decision import THINKING, DecisionView, SeatRow
from killgate.engine.views.report import Report
from killgate.engine.views.report_text import latency
from killgate.engine.views.words import (
    CALL_LABELS,
    arguments_in_brief,
    counted,
    dollars,
    one_line,
    span,
)
from killgate.widgets import charts, styles
from killgate.widgets.page import WIDE
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.styles import colour_of
from killgate.widgets.tables import REST, Column, Labelled, Table, facts, unwrapped
from killgate.widgets.text import (
    BLANK,
    advice,
    badge,
    excerpt,
    fitted,
    heading,
    joined,
    paragraph,
    quiet,
    row,
    styled,
)
from killgate.widgets.text_view import Block, Indented

_SEAT_COLUMNS = (
    Column("seat", 16),
    Column("vote", 11),
    Column("confidence", 8),
    Column("gauge", 20, drop=1),
    Column("took", right=True, drop=2),
    Column("cost", right=True, drop=3),
    Column("explanation", REST, wraps=True, least=18),
)
_GAUGE, _WIDE_GAUGE = 10, 20  # cells
_LOST_TO_WRAPPING = 10  # cells at the end of a line, about


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane for the newest decision."""
    decision = state.view.decision
    if decision is None:
        return _no_decision(state)
    seats = _seats_that_fit(decision.seats, room.height)
    hidden = [seat for seat in decision.seats if seat not in seats]
    spare = room.height - len(seats) - (1 if hidden else 0)
    lines = []
    if decision.command and spare > 0:
        lines.append(row(quiet("$ "), one_line(decision.command)))
        spare -= 1
    if spare > 0 and (arguments := arguments_in_brief(decision.sources)):
        lines.append(styled(arguments, "accent"))
        spare -= 1
    votes = _votes_in_brief(seats, decision.floor, state.now, room.width, spare)
    rows: list[Block] = [unwrapped(lines), votes]
    if hidden:
        counts = Counter(seat.word for seat in hidden).items()
        tally = joined((styles.word(word, f"{count} {word}") for word, count in counts), ", ")
        rows.append(row(quiet(f"and {counted(len(hidden), 'more seat')}: "), tally))
    if not decision.seats:
        why = (decision.why or decision.basis).removesuffix(".")
        rows.append(advice(f"No vote was taken: {why}."))
    action = one_line(decision.action) or ("imported" if decision.imported else "")
    name = decision.name if len(state.view.scopes) > 1 else f"cycle {decision.cycle}"
    return PaneContent(
        "Council" if state.has_council else "Kill gate",
        rows,
        detail=dotted(name if state.has_council else "", decision.agent, action),
        note=gate_note(decision, room.width) if state.has_council else _gate(decision),
        foot=_ruling(decision, state.now),
        alert="bad" if decision.gate == "TRIGGERED" else "",
    )


def gate_note(decision: DecisionView, width: int) -> Content:
    """The state of the kill gate, and the round's cost if there is room."""
    gate = _gate(decision)
    if width < 60:
        return gate
    cost = ""
    if decision.cost_usd is not None:
        cost = f" {dollars(decision.cost_usd)}{'+' if decision.unpriced else ''}"
    return row(quiet("kill gate "), gate, quiet(cost))


def in_full(decision: DecisionView, now: float, most: int | None) -> list[Block]:
    """The ruling, then the votes, then the rest. No one text is longer than `most`."""
    ruling = f"{decision.status}: {decision.why}".removesuffix(": ")
    sources = [Labelled(label, excerpt(text, most)) for label, text in decision.sources]
    first = [
        Labelled("Action", excerpt(decision.action, most), "text bold"),
        Labelled("Agent", decision.agent),
        Labelled("Command", excerpt(decision.command, most)),
        *(source for source in sources if source.label in CALL_LABELS),
        Labelled("Rule", decision.rule),
        Labelled("Ruling", ruling, colour_of(decision.status)),
        Labelled("Then", "" if decision.imported else decision.ran_text),
    ]
    rows: list[Block] = [facts(first)]
    if decision.seats:
        rows += [BLANK, *_votes_in_full(decision.seats, decision.floor, now, most)]
    cost = dollars(decision.cost_usd)
    if decision.unpriced and decision.cost_usd:
        cost += f", and {counted(decision.unpriced, 'vote')} of unknown cost"
    source = "imported" if decision.imported else f"by {decision.by} on {decision.host}"
    attempt = f", attempt {decision.attempt}" if decision.attempt > 1 else ""
    to_pass = f"every seat says yes, with confidence of {decision.floor} or more"
    rest = [
        Labelled("To pass", to_pass if decision.seats else ""),
        Labelled("Basis", decision.basis),
        Labelled("Asked", f"{styles.dated(decision.at)}, {source}{attempt}"),
        Labelled("Review", decision.escalation),
        Labelled("Cost", cost),
        Labelled("Policy", decision.policy),
        Labelled("Folder", decision.folder),
        Labelled("Payload", excerpt(decision.payload or "", most)),
        *(source for source in sources if source.label not in CALL_LABELS),
    ]
    return [*rows, BLANK, facts(rest)]


def report_in_full(report: Report) -> list[Block]:
    """A cycle's whole report."""
    rows: list[Block] = [paragraph(report.summary, f"{colour_of(report.cycle.status)} bold")]
    floor = report.cycle.decisions[-1].floor if report.cycle.decisions else None
    for section in report.sections:
        rows += heading(section.title)
        rows += _votes_in_full(section.seats, floor, report.cycle.at, None)
        rows.append(facts([Labelled(f.label, f.text, styles.TONES[f.tone]) for f in section.facts]))
    return rows


def _gate(decision: DecisionView) -> Content:
    return badge(decision.gate, colour_of(decision.gate))


def _no_decision(state: ScreenState) -> PaneContent:
    roster = state.view.roster
    if not roster:
        return PaneContent("Kill gate", [advice("When an action needs approval, you are asked.")])
    seats = advice(f"No vote yet. {counted(len(roster), 'seat')}: {', '.join(roster)}.")
    return PaneContent("Council", [seats], note=quiet("kill gate: one no halts an action"))


def _seats_that_fit(seats: Sequence[SeatRow], rows: int) -> list[SeatRow]:
    """If not all fit, the objectors are kept first, and then those who are still thinking."""
    if len(seats) <= rows:
        return list(seats)
    order = sorted(range(len(seats)), key=lambda i: (not seats[i].objects, seats[i].since is None))
    return [seats[index] for index in sorted(order[: max(0, rows - 1)])]


def _votes_in_brief(
    seats: Sequence[SeatRow], floor: Decimal | None, now: float, width: int, spare: int
) -> Table:
    """A row for each seat. The `spare` rows go to long explanations, the objectors' first."""
    gauge = _GAUGE if width < WIDE else _WIDE_GAUGE
    votes = [_vote_cells(seat, floor, now, gauge, with_cost=width >= 150) for seat in seats]
    texts = [styled(seat.explanation, "text" if seat.objects else "quiet") for seat in seats]
    whole = Table(_SEAT_COLUMNS, [[*vote, text] for vote, text in zip(votes, texts, strict=True)])
    room = whole.widths(width).get(len(_SEAT_COLUMNS) - 1, 1)
    per_line = max(1, room - _LOST_TO_WRAPPING)
    for index in sorted(range(len(seats)), key=lambda index: not seats[index].objects):
        more = max(0, min(spare, math.ceil((texts[index].cell_length - room) / per_line)))
        texts[index] = texts[index].truncate(room + more * per_line, ellipsis=True)
        spare -= more
    return Table(_SEAT_COLUMNS, [[*vote, text] for vote, text in zip(votes, texts, strict=True)])


def _votes_in_full(
    seats: Sequence[SeatRow], floor: Decimal | None, now: float, most: int | None
) -> list[Block]:
    """Each vote, the objectors' first, with its whole explanation under it."""
    rows: list[Block] = []
    name_width = max((len(seat.seat) for seat in seats), default=0)
    word_width = max((len(seat.word) for seat in seats), default=0)
    for seat in sorted(seats, key=lambda seat: not seat.objects):
        name, word, *rest = _vote_cells(seat, floor, now, _GAUGE, with_cost=True)
        rows.append(joined([fitted(name, name_width), fitted(word, word_width), *rest], "  "))
        said = [paragraph(excerpt(seat.explanation, most), "text" if seat.objects else "quiet")]
        if seat.raw:
            said.append(paragraph(f"It replied: {excerpt(seat.raw, most)}", "quiet"))
        rows += [Indented(text) for text in said if text]
    return rows


def _vote_cells(
    seat: SeatRow, floor: Decimal | None, now: float, gauge: int, *, with_cost: bool
) -> list[Content]:
    colour = "bad" if seat.objects and seat.word != "PASS" else "good"
    if seat.below_floor:
        colour = "warn"
    weight = " bold" if seat.objects else ""
    if seat.confidence is not None:
        figure = styled(styles.confidence(seat.confidence), "warn" if seat.below_floor else "text")
    else:
        figure = BLANK if seat.since is None else styled(span(now - seat.since), "accent")
    share = None if seat.confidence is None else float(seat.confidence)
    mark = None if floor is None else float(floor)
    return [
        styled(seat.seat, "text" + weight),
        styled("thinking" if seat.word == THINKING else seat.word, colour_of(seat.word) + weight),
        figure,
        charts.gauge(share, gauge, colour, mark),
        quiet(latency(seat.latency_ms)) if with_cost and seat.latency_ms is not None else BLANK,
        quiet(dollars(seat.cost_usd)) if with_cost and seat.cost_usd else BLANK,
    ]


def _ruling(decision: DecisionView, now: float) -> Content:
    if decision.status == "voting":
        heard = sum(seat.word != THINKING for seat in decision.seats)
        return joined([quiet(f"{heard} of {len(decision.seats)} in"), styled(decision.why, "bad")])
    if decision.status == "authorized" and not decision.imported:
        colour = "quiet" if decision.ran == "done" else colour_of(decision.ran)
        outcome = styled(decision.ran_text, colour)
    elif decision.status == "shadow":
        outcome = styled(f"not stopped, in shadow mode: {decision.why}", "warn")
    else:
        outcome = styled(decision.why, colour_of(decision.status))
    attempt = quiet(f"attempt {decision.attempt}") if decision.attempt > 1 else None
    when = styles.dated(decision.at) if decision.imported else ago(now - decision.at)
    return joined([quiet(when), attempt, outcome])
