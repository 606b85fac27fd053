"""The council's panes: a decision at a glance and in full, the retry queue, the directives."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from textual.geometry import Size

from killgate.engine.views.decision import THINKING, DecisionView, DirectiveView, RetryView, SeatRow
from killgate.engine.views.report_text import latency
from killgate.engine.views.words import GLOBAL, counted, dollars, one_line, span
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
    badge,
    facts,
    joined,
    quiet,
    row,
    shortened,
    width_of,
    wrapped,
)

_SEATS = (
    Column("seat", 16),
    Column("vote", 11),
    Column("confidence", 8),
    Column("", 20, spare=1),
    Column("took", right=True, spare=2),
    Column("cost", right=True, spare=3),
)
_LEAST_SAID = 18  # cells for an explanation


def glance(scene: Scene, room: Size) -> Drawing:
    decision = scene.view.decision
    if decision is None:
        return Drawing(titled("Council"), _no_decision(scene, room.width))
    seats = _telling(decision.seats, room.height)
    rest = [seat for seat in decision.seats if seat not in seats]
    heads = _seat_heads(seats, decision.floor, scene.now, room.width, whole=False)
    spare = room.height - len(seats) - bool(rest)
    rows: list[Row] = []
    if decision.command and spare > 0:
        rows, spare = [[quiet("$ "), Span(one_line(decision.command))]], spare - 1
    said = [_said(seat, room.width - width_of(heads[0]) - 2, 2000) for seat in seats]
    extra = [0] * len(seats)
    for place in sorted(range(len(seats)), key=lambda place: not seats[place].objects):
        extra[place] = max(0, min(spare, len(said[place]) - 1))
        spare -= extra[place]
    for head, whole, more in zip(heads, said, extra, strict=True):
        lines = shortened(whole, more + 1)
        margin = " " * width_of(head)
        rows += [row(margin if place else head, "  ", line) for place, line in enumerate(lines)]
    if rest:
        words = Counter(seat.word for seat in rest).items()
        tally = joined((inks.word(word, f"{count} {word}") for word, count in words), ", ")
        rows.append(row(quiet(f"and {counted(len(rest), 'more seat')}: "), tally))
    if not seats and not rest:
        rows += wrapped(
            f"No vote was taken: {decision.why or decision.basis}.", room.width, "quiet"
        )
    action = one_line(decision.action) or "imported" * decision.imported
    name = decision.name if len(scene.view.scopes) > 1 else f"cycle {decision.cycle}"
    return Drawing(
        titled("Council", name, action),
        rows,
        note=gate_note(decision, room.width),
        foot=_ruling(decision, scene.now),
        ink="bad" if decision.gate == "TRIGGERED" else "",
    )


def gate_note(decision: DecisionView, width: int) -> Row:
    gate = badge(decision.gate, inks.ink_of(decision.gate))
    priced = decision.cost_usd is not None
    cost = f" {dollars(decision.cost_usd)}{'+' * bool(decision.unpriced)}" if priced else ""
    return [gate] if width < 60 else row(quiet("kill gate "), gate, quiet(cost))


def in_full(decision: DecisionView, now: float, width: int, most: int | None) -> list[Row]:
    """The ruling comes first, as that is what one comes for."""
    attempt = f", attempt {decision.attempt}" * (decision.attempt > 1)
    ruling = f"{decision.status}: {decision.why}".removesuffix(": ")
    rows = facts(
        [
            Fact("Action", inks.excerpt(decision.action, most), "text bold"),
            Fact("Command", inks.excerpt(decision.command, most)),
            Fact("Ruling", ruling, inks.ink_of(decision.status)),
            Fact("Then", "" if decision.imported else decision.ran_text),
        ],
        width,
    )
    rows += [[]] * bool(decision.seats)
    rows += votes_in_full(decision.seats, decision.floor, now, width, most)
    unpriced = f", and {counted(decision.unpriced, 'vote')} of unknown cost"
    cost = dollars(decision.cost_usd) + unpriced * bool(decision.unpriced and decision.cost_usd)
    source = "imported" if decision.imported else f"by {decision.by} on {decision.host}"
    more = [
        Fact("Rule", f"every seat says yes, with confidence of {decision.floor} or more"),
        Fact("Basis", decision.basis),
        Fact("Asked", f"{inks.dated(decision.at)}, {source}{attempt}"),
        Fact("Review", decision.escalation),
        Fact("Cost", cost),
        Fact("Policy", decision.policy),
        Fact("Folder", decision.folder),
        Fact("Payload", inks.excerpt(decision.payload or "", most)),
    ]
    return [*rows, [], *facts(more, width)]


def votes_in_full(
    seats: Sequence[SeatRow], floor: Decimal | None, now: float, width: int, most: int | None
) -> list[Row]:
    """The objectors first."""
    seats, rows = sorted(seats, key=lambda seat: not seat.objects), list[Row]()
    for seat, head in zip(seats, _seat_heads(seats, floor, now, width, whole=True), strict=True):
        rows.append(head)
        if seat.explanation:
            rows += [row("  ", line) for line in _said(seat, width - 2, most)]
        if seat.raw:
            rows += wrapped(f"It replied: {inks.excerpt(seat.raw, most)}", width, "quiet", "  ")
    return rows


def retries(scene: Scene, room: Size) -> Drawing:
    queued = scene.view.retries
    if not queued:
        return Drawing(titled("Retry queue"), inks.advice(room.width, "No halted action waits."))
    columns = (Column("cycle"), Column("", spare=1), Column("", spare=2), Column("action", 0))
    cells: list[list[Piece]] = [
        [
            quiet(f"{one.scope}/{one.cycle}"),
            Span(one.standing, "warn"),
            Span(one.blocker, "bad"),
            one.text or one_line(one.reason),
        ]
        for one in queued
    ]
    rows = table(columns, cells, room.width, headed=False).rows
    return Drawing(titled("Retry queue", len(queued)), rows, ids=[one.seq for one in queued])


def retry_in_full(one: RetryView, width: int) -> list[Row]:
    return facts(
        [
            Fact("Action", one.text, "text bold"),
            Fact("Halted", f"{inks.dated(one.at)}, in cycle {one.scope}/{one.cycle}"),
            Fact("Reason", one.reason, "bad"),
            Fact("Blocked by", one.blocker),
            Fact("Halts", str(one.attempts)),
            Fact("Standing", one.standing, "warn"),
            Fact("Cost", dollars(one.cost_usd)),
            Fact("SRE found", one.finding or "nothing yet"),
        ],
        width,
    )


def directives(scene: Scene, room: Size) -> Drawing:
    standing = scene.view.directives
    if not standing:
        rows = inks.advice(room.width, "None stands.", 'killgate directive add "TEXT"')
        return Drawing(titled("Directives"), rows)
    columns = (Column("id"), Column("scope", spare=1), Column("text", 0))
    cells: list[list[Piece]] = [
        [quiet(one.id), quiet(one.scope * (one.scope != GLOBAL)), one_line(one.text)]
        for one in standing
    ]
    rows = table(columns, cells, room.width, headed=False).rows
    return Drawing(titled("Directives", len(standing)), rows, ids=[one.id for one in standing])


def directive_in_full(one: DirectiveView, width: int) -> list[Row]:
    return facts(
        [
            Fact("Forbids", one.text, "text bold"),
            Fact("Binds", "every scope" if one.scope == GLOBAL else f"scope {one.scope}"),
            Fact("Halts on", one.match or "no pattern: the seats weigh it"),
            Fact("Budget", None if one.budget_usd is None else f"{dollars(one.budget_usd)} a day"),
            Fact("To lift it", f"killgate directive remove {one.id}", "accent"),
        ],
        width,
    )


def _no_decision(scene: Scene, width: int) -> list[Row]:
    view = scene.view
    seats = f"{counted(len(view.roster), 'seat')}: {', '.join(view.roster)}."
    seats = seats if view.roster else "No seats, so you decide. Add some in killgate.toml."
    step = inks.advice(width, "No action yet.", 'killgate decide "TEXT" -- COMMAND')
    return [*step, *wrapped(seats, width, "quiet")]


def _telling(seats: Sequence[SeatRow], room: int) -> list[SeatRow]:
    """If not all fit: the objectors, then those who are thinking, in the roster's order."""
    if len(seats) <= room:
        return list(seats)
    order = sorted(range(len(seats)), key=lambda p: (not seats[p].objects, seats[p].since is None))
    return [seats[place] for place in sorted(order[: max(0, room - 1)])]


def _seat_heads(
    seats: Sequence[SeatRow], floor: Decimal | None, now: float, width: int, *, whole: bool
) -> list[Row]:
    gauge, cells = 10 if width < 110 else 20, list[list[Piece]]()
    for seat in seats:
        ink = "bad" if seat.objects and seat.word != "PASS" else "good"
        ink = "warn" if seat.below_floor else ink
        share = None if seat.confidence is None else float(seat.confidence)
        sure = "" if seat.confidence is None else inks.confidence(seat.confidence)
        waited = Span(span(now - seat.since), "accent") if seat.since is not None else None
        vote = "thinking" if seat.word == THINKING else seat.word
        roomy = whole or width >= 150
        cells.append(
            [
                Span(seat.seat, "text bold" if seat.objects else "text"),
                Span(vote, inks.ink_of(seat.word) + " bold" * seat.objects),
                waited if share is None else Span(sure, ink if seat.below_floor else "text"),
                charts.gauge(share, gauge, ink, None if floor is None else float(floor)),
                quiet(latency(seat.latency_ms)) if roomy and seat.latency_ms is not None else None,
                quiet(dollars(seat.cost_usd)) if roomy and seat.cost_usd else None,
            ]
        )
    return table(_SEATS, cells, width if whole else width - _LEAST_SAID, headed=False).rows


def _said(seat: SeatRow, width: int, most: int | None) -> list[Row]:
    return wrapped(inks.excerpt(seat.explanation, most), width, "text" if seat.objects else "quiet")


def _ruling(decision: DecisionView, now: float) -> Row:
    heard = sum(seat.word != THINKING for seat in decision.seats)
    if decision.status == "voting":
        return joined([quiet(f"{heard} of {len(decision.seats)} in"), Span(decision.why, "bad")])
    said = Span(decision.why, inks.ink_of(decision.status))
    ran = decision.status == "authorized" and not decision.imported
    fate = Span(decision.ran_text, "quiet" if decision.ran == "done" else inks.ink_of(decision.ran))
    attempt = quiet(f"attempt {decision.attempt}" * (decision.attempt > 1))
    when = inks.dated(decision.at) if decision.imported else f"{span(now - decision.at)} ago"
    return joined([quiet(when), attempt, fate if ran else said])
