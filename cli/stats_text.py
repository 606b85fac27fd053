"""`stats` for a terminal."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_DOWN, Decimal

from killgate.cli import output
from killgate.core.text import counted, span
from killgate.engine.history.counting import SeatScore
from killgate.engine.markdown import utc
from killgate.engine.records.votes import dollars
from killgate.engine.views.report import cost_text
from killgate.engine.views.report_text import latency, wrapped
from killgate.engine.views.stats import Stats

_BARS = "▁▂▃▄▅▆▇█"
_LABEL = 15


def lines(stats: Stats, width: int) -> Iterator[str]:
    """The totals, the plots and a row for each seat, fitted to a width."""
    if not stats.cycles:
        yield "No cycle is on the ledger yet. Try `killgate decide TEXT` or `killgate import F`."
    for label, text in _totals(stats, max(10, width - _LABEL)):
        yield from wrapped(f"{label:<{_LABEL}}", text, width)
    if stats.seats:
        header = ("Seat", "Votes", "No", "Lone", "Failed", "Latency", "Cost", "Confidence")
        yield from ("", *output.table([header, *map(_seat_row, stats.seats)]))
    if remarks := [remark for seat in stats.seats for remark in _remarks(seat)]:
        yield ""
    for remark in remarks:
        yield from wrapped("- ", remark, width)


def _totals(stats: Stats, room: int) -> Iterator[tuple[str, str]]:
    if stats.cycles:
        unjudged = stats.cycles - stats.judged
        how = "in shadow mode or not judged" if stats.shadow else "neither authorised nor halted"
        rest = f"; {unjudged:,} {how}" if unjudged else ""
        yield "Cycles", f"{stats.cycles:,} in {', '.join(stats.scopes)}{rest}"
    if stats.halt_rate is not None:
        yield "Halts", f"{stats.halts:,} of {stats.judged:,} ({stats.halt_rate:.1%})"
    if stats.halts:
        causes = (f"{n:,} {cause.replace('_', ' ')}" for cause, n in stats.halts_by_cause.items())
        yield "  by cause", ", ".join(causes)
        yield "  one dissent", f"{stats.single_dissent_halts:,}"
        yield "  median cost", cost_text(stats.median_halt_cost_usd)
    if stats.shadow:
        yield from _shadow(stats)
    if stats.mean_block_confidence is not None:
        yield "A no vote", f"has a mean confidence of {stats.mean_block_confidence:.2f}"
    if stats.seats:
        yield "Cost", cost_text(stats.cost_usd, stats.unpriced_votes)
    if len(stats.series) > 1:
        yield from _plots(stats, room)
    theses, asked = stats.theses, stats.escalations
    results = (
        counted(theses.floors, "floor"),
        counted(theses.pivots, "pivot"),
        counted(theses.kills, "kill"),
    )
    fired = f"{theses.fires:,} of {theses.gates:,} fired: {', '.join(results)}"
    if theses.gates:
        yield "Thesis gates", fired
    answers = f"{asked.approved:,} approved, {asked.denied:,} denied, {asked.expired:,} expired"
    yield "Questions", f"{answers}, {asked.pending:,} pending" if asked.asked else "none"
    if stats.uptime is not None:
        apart = {
            name: up for name, up in stats.uptime_by_scope.items() if up < stats.uptime - 0.0005
        }
        others = "".join(f"; {name} {share:.1%}" for name, share in apart.items())
        yield "Uptime", f"{stats.uptime:.1%} of the time not paused{others}"


def _shadow(stats: Stats) -> Iterator[tuple[str, str]]:
    actions = counted(sum(row.actions for row in stats.shadow), "action")
    yield "SHADOW", f"{actions} would have been stopped: `killgate log --result shadow`"
    for would_be, label in (("halted", "  halted"), ("waiting", "  put to you")):
        causes = [
            f"{row.cause} ({row.actions:,})" for row in stats.shadow if row.would_be == would_be
        ]
        if causes:
            yield label, "; ".join(causes)


def _plots(stats: Stats, room: int) -> Iterator[tuple[str, str]]:
    per_bar = math.ceil(len(stats.series) / room)
    groups = [stats.series[at : at + per_bar] for at in range(0, len(stats.series), per_bar)]
    yield (
        "Over time",
        f"from {utc(stats.series[0].start)}, {span(stats.step_seconds * per_bar)} a bar",
    )
    yield "  halts", _bars([sum(point.halts for point in group) for group in groups])
    if stats.cost_usd is not None:
        yield "  cost", _bars([float(sum(p.cost_usd or 0 for p in group)) for group in groups])


def _bars(values: Sequence[float]) -> str:
    """Draw a bar for each value. Only a zero gets the lowest bar."""
    top = max(values)
    return "".join(_BARS[max(1, round(7 * value / top))] if value else _BARS[0] for value in values)


def _rounded_down(confidence: Decimal | None) -> str:
    """Never rounded up: 0.699 must not look like the floor."""
    return str((confidence or Decimal(0)).quantize(Decimal("0.01"), ROUND_DOWN))


def _seat_row(seat: SeatScore) -> Sequence[str]:
    low, middle, high = seat.lowest_confidence, seat.median_confidence, seat.highest_confidence
    return (
        seat.seat,
        *(f"{n:,}" for n in (seat.votes, seat.blocks, seat.lone_dissents)),
        f"{seat.unavailable + seat.invalid:,}",
        "?" if seat.median_latency_ms is None else latency(seat.median_latency_ms),
        "?" if seat.cost_usd is None else dollars(seat.cost_usd),
        "?"
        if middle is None
        else f"{_rounded_down(middle)} ({_rounded_down(low)}–{_rounded_down(high)})",
    )


def _remarks(seat: SeatScore) -> Iterator[str]:
    if seat.upheld or seat.overruled:
        yield (
            f"Of {seat.seat}'s {counted(seat.lone_dissents, 'lone dissent')}, a person later "
            f"upheld {seat.upheld:,} and overruled {seat.overruled:,}."
        )
    if seat.remark:
        yield f"{seat.seat} {seat.remark}."
