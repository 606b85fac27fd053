"""A decision and its votes: in brief, in full, and in a cycle's report."""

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
from killgate.widgets.columns import Cells, Column, aligned
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.styles import colour_of
from killgate.widgets.text import (
    BLANK,
    Labelled,
    advice,
    badge,
    excerpt,
    facts,
    heading,
    joined,
    quiet,
    row,
    shortened,
    styled,
    wrapped,
)

_SEAT_COLUMNS = (
    Column("seat", 16),
    Column("vote", 11),
    Column("confidence", 8),
    Column("gauge", 20, drop=1),
    Column("took", right=True, drop=2),
    Column("cost", right=True, drop=3),
)
_LEAST_EXPLANATION = 18  # cells


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane for the newest decision."""
    decision = state.view.decision
    if decision is None:
        return PaneContent(
            "Council", _no_decision(state, room.width), note=quiet("kill gate ready")
        )
    seats = _seats_that_fit(decision.seats, room.height)
    hidden = [seat for seat in decision.seats if seat not in seats]
    spare = room.height - len(seats) - (1 if hidden else 0)
    rows = []
    if decision.command and spare > 0:
        rows.append(row(quiet("$ "), one_line(decision.command)))
        spare -= 1
    if spare > 0 and (arguments := arguments_in_brief(decision.sources)):
        rows.append(styled(arguments, "accent"))
        spare -= 1
    rows += _votes_in_brief(seats, decision.floor, state.now, room.width, spare)
    if hidden:
        counts = Counter(seat.word for seat in hidden).items()
        tally = joined((styles.word(word, f"{count} {word}") for word, count in counts), ", ")
        rows.append(row(quiet(f"and {counted(len(hidden), 'more seat')}: "), tally))
    if not decision.seats:
        why = (decision.why or decision.basis).removesuffix(".")
        rows += advice(room.width, f"No vote was taken: {why}.")
    action = one_line(decision.action) or ("imported" if decision.imported else "")
    name = decision.name if len(state.view.scopes) > 1 else f"cycle {decision.cycle}"
    return PaneContent(
        "Council",
        rows,
        detail=dotted(name, decision.agent, action),
        note=gate_note(decision, room.width),
        foot=_ruling(decision, state.now),
        alert="bad" if decision.gate == "TRIGGERED" else "",
    )


def gate_note(decision: DecisionView, width: int) -> Content:
    """The state of the kill gate, and the round's cost if there is room."""
    gate = badge(decision.gate, colour_of(decision.gate))
    if width < 60:
        return gate
    cost = ""
    if decision.cost_usd is not None:
        cost = f" {dollars(decision.cost_usd)}{'+' if decision.unpriced else ''}"
    return row(quiet("kill gate "), gate, quiet(cost))


def in_full(decision: DecisionView, now: float, width: int, most: int | None) -> list[Content]:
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
    rows = facts(first, width)
    if decision.seats:
        rows += [BLANK, *_votes_in_full(decision.seats, decision.floor, now, width, most)]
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
    return [*rows, BLANK, *facts(rest, width)]


def report_in_full(report: Report, width: int) -> list[Content]:
    """A cycle's whole report."""
    rows = wrapped(report.summary, width, f"{colour_of(report.cycle.status)} bold")
    floor = report.cycle.decisions[-1].floor if report.cycle.decisions else None
    for section in report.sections:
        rows += heading(section.title)
        rows += _votes_in_full(section.seats, floor, report.cycle.at, width, None)
        rows += facts(
            [Labelled(f.label, f.text, styles.TONES[f.tone]) for f in section.facts], width
        )
    return rows


def _no_decision(state: ScreenState, width: int) -> list[Content]:
    roster = state.view.roster
    if roster:
        return advice(width, f"No vote yet. {counted(len(roster), 'seat')}: {', '.join(roster)}.")
    return advice(width, "No vote yet. No seats, so you decide whatever needs one.")


def _seats_that_fit(seats: Sequence[SeatRow], rows: int) -> list[SeatRow]:
    """If not all fit, the objectors are kept first, and then those who are still thinking."""
    if len(seats) <= rows:
        return list(seats)
    order = sorted(range(len(seats)), key=lambda i: (not seats[i].objects, seats[i].since is None))
    return [seats[index] for index in sorted(order[: max(0, rows - 1)])]


def _votes_in_brief(
    seats: Sequence[SeatRow], floor: Decimal | None, now: float, width: int, spare: int
) -> list[Content]:
    """A row for each seat. The `spare` rows go to long explanations, the objectors' first."""
    cells = [_vote_cells(seat, floor, now, width, with_cost=width >= 150) for seat in seats]
    votes = aligned(_SEAT_COLUMNS, cells, width - _LEAST_EXPLANATION)
    margin = votes[0].cell_length + 2 if votes else 0
    explanations = [_explanation(seat, width - margin, 2000) for seat in seats]
    for index in sorted(range(len(seats)), key=lambda index: not seats[index].objects):
        explanations[index] = shortened(explanations[index], 1 + max(0, spare))
        spare -= len(explanations[index]) - 1
    rows = []
    for vote, (first, *rest) in zip(votes, explanations, strict=True):
        rows += [row(vote, "  ", first), *(line.pad_left(margin) for line in rest)]
    return rows


def _votes_in_full(
    seats: Sequence[SeatRow], floor: Decimal | None, now: float, width: int, most: int | None
) -> list[Content]:
    seats = sorted(seats, key=lambda seat: not seat.objects)
    cells = [_vote_cells(seat, floor, now, width, with_cost=True) for seat in seats]
    rows = []
    for seat, vote in zip(seats, aligned(_SEAT_COLUMNS, cells, width), strict=True):
        rows.append(vote)
        if seat.explanation:
            rows += [line.pad_left(2) for line in _explanation(seat, width - 2, most)]
        if seat.raw:
            rows += wrapped(f"It replied: {excerpt(seat.raw, most)}", width, "quiet", "  ")
    return rows


def _vote_cells(
    seat: SeatRow, floor: Decimal | None, now: float, width: int, *, with_cost: bool
) -> Cells:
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
        charts.gauge(share, 10 if width < 110 else 20, colour, mark),
        quiet(latency(seat.latency_ms)) if with_cost and seat.latency_ms is not None else None,
        quiet(dollars(seat.cost_usd)) if with_cost and seat.cost_usd else None,
    ]


def _explanation(seat: SeatRow, width: int, most: int | None) -> list[Content]:
    return wrapped(excerpt(seat.explanation, most), width, "text" if seat.objects else "quiet")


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
