"""Totals, plots and a scorecard for each seat."""

import time
from collections.abc import Callable, Sequence
from decimal import Decimal

from textual.geometry import Size

from killgate.engine.history.counting import SeatScore
from killgate.engine.views.report_text import latency
from killgate.engine.views.stats import Stats
from killgate.engine.views.words import counted, dollars, span
from killgate.widgets import charts, inks
from killgate.widgets.page import NARROW, TALL, Draw, Need, Page, Plan, Reading, stacked, titled
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene
from killgate.widgets.table import Column, table
from killgate.widgets.text import Fact, Piece, Row, Span, facts, quiet, wrapped


class StatsPage(Page):
    def __init__(self) -> None:
        draws = {
            "totals": _counted("Totals", _totals),
            "causes": _counted("Halts by cause", _causes),
            "halts": _counted("Halts", _halts),
            "cost": _counted("Cost", _cost),
            "seats": _counted("Seats", _seats),
            "seat": _counted("Seat", self._seat),
        }
        super().__init__("stats", draws, "seats")

    def plan(self, room: Size) -> Plan:
        stats = self.scene.study.result
        if not isinstance(stats, Stats) or not stats.judged:
            return {"totals": room.region}
        seats = Need("seats", min(5, len(stats.seats)) + 1, len(stats.seats) + 1)
        if room.width < NARROW:
            causes = Need("causes", 1, len(stats.halts_by_cause))
            needs = [Need("totals", 5, 5), seats, Need("halts", 3, 5), causes, Need("cost", 3, 5)]
            return stacked(room.region, needs)
        needs = [Need("totals causes", 5, 6), Need("halts cost", 3, 5), seats]
        needs += [Need("seat", 7, room.height // 4)] * (room.height >= TALL)
        return stacked(room.region, needs, "halts cost")

    def opened(self) -> Reading | str | None:
        name = next(name for name in self.panes if self.is_active(name))
        draw = self.draws["seat" if name == "seats" else name]
        title = draw(self.scene, Size(40, 1)).title[0].text
        return Reading(title, lambda width: list(draw(self.scene, Size(width, 18)).rows))

    def _seat(self, stats: Stats, room: Size) -> Drawing:
        one = next((one for one in stats.seats if one.seat == self.selected("seats")), None)
        if one is None:
            return Drawing([], [])
        ruled = f"{one.lone_dissents}; people upheld {one.upheld}, overruled {one.overruled}"
        failed = f"{one.unavailable} unavailable, {one.invalid} invalid"
        entries = [
            Fact("Remark", one.remark, "warn"),
            Fact("Lone dissents", f"{ruled}. Failures: {failed}"),
            Fact("Confidence", _spread(one)),
        ]
        rows = facts(entries, room.width)
        size, ends = (room.width, room.height - len(rows)), ("confidence 0", "1")
        rows += charts.plot(one.histogram, size, "{:,.0f}".format, ends) if size[1] > 2 else []
        return Drawing(titled(f"Seat {one.seat}", counted(one.votes, "vote")), rows)


def _counted(title: str, draw: Callable[[Stats, Size], Drawing]) -> Draw:
    def drawn(scene: Scene, room: Size) -> Drawing:
        study = scene.study
        if not isinstance(study.result, Stats):
            said = study.problem or f"Counting… {study.progress or 0:.0%}"
            return Drawing(titled(title), inks.advice(room.width, said))
        drawing = draw(study.result, room)
        drawing.title = drawing.title or titled(title)
        if title == "Totals" and (age := scene.clock - study.at) >= 10:
            drawing.note = [quiet(f"counted {span(age)} ago")]
        return drawing

    return drawn


def _totals(stats: Stats, room: Size) -> Drawing:
    if not stats.judged:
        said = "No cycle has been judged yet. Decide something, or bring in a history:"
        return Drawing([], inks.advice(room.width, said, "killgate import FILE"))
    theses, asked = stats.theses, stats.escalations
    median = dollars(stats.median_halt_cost_usd).removeprefix("cost ")
    cost = dollars(stats.cost_usd).removeprefix("cost ") + "+" * bool(stats.unpriced_votes)
    halted = f"{stats.halts:,}" + f"/{stats.judged:,}" * (stats.judged != stats.cycles)
    mean = stats.mean_block_confidence
    entries = [
        Fact("Cycles", f"{stats.cycles:,}; {halted} halted ({stats.halt_rate or 0:.1%})"),
        Fact("Cost", "unknown" if stats.cost_usd is None else f"{cost}; {median} a halt"),
        Fact("Theses", f"{theses.fires} fired: {theses.pivots} pivot, {theses.kills} kill"),
        Fact(
            "Asked",
            f"{asked.asked}: {asked.approved} yes, {asked.denied} no, {asked.expired} lapsed",
        ),
        Fact("Uptime", "unknown" if stats.uptime is None else f"{stats.uptime:.1%} not paused"),
        Fact("Dissents", "" if mean is None or room.height < 6 else f"mean confidence {mean:.2f}"),
    ]
    return Drawing([], facts(entries, room.width))


def _causes(stats: Stats, room: Size) -> Drawing:
    causes = stats.halts_by_cause
    if not causes:
        return Drawing([], inks.advice(room.width, "Nothing has halted."))
    columns = (Column("cause"), Column("halts", right=True), Column("", 0))
    length = max(4, room.width - max(map(len, causes)) - len(f"{stats.halts:,}") - 4)
    cells: list[list[Piece]] = [
        [cause.replace("_", " "), f"{n:,}", charts.gauge(n / stats.halts, length, "bad")]
        for cause, n in causes.items()
    ]
    foot = [quiet(f"{stats.single_dissent_halts:,} by a lone dissent")]
    return Drawing([], table(columns, cells, room.width, headed=False).rows, foot=foot)


def _halts(stats: Stats, room: Size) -> Drawing:
    halts = [float(point.halts) for point in stats.series]
    return _over_time(stats, halts, room, "{:,.0f}".format, "bad")


def _cost(stats: Stats, room: Size) -> Drawing:
    if stats.cost_usd is None:
        return Drawing([], inks.advice(room.width, "Unknown: no vote has a price."))
    costs = [None if point.cost_usd is None else float(point.cost_usd) for point in stats.series]
    return _over_time(stats, costs, room, lambda top: dollars(Decimal(f"{top:.3g}")), "accent")


def _over_time(
    stats: Stats,
    values: Sequence[float | None],
    room: Size,
    label: Callable[[float], str],
    ink: str,
) -> Drawing:
    """Neighbours are added up until the whole history fits."""
    group = max(1, -(-len(values) // max(1, room.width - 11)))
    groups = [values[start : start + group] for start in range(0, len(values), group)]
    sums = [sum(filter(None, some)) if set(some) != {None} else None for some in groups]
    step = stats.step_seconds * group
    form = "%m-%d %H:%M" if step * len(sums) < 3 * 86400 else "%Y-%m-%d"
    first, last = (time.strftime(form, time.localtime(stats.series[end].start)) for end in (0, -1))
    rows = charts.plot(sums, room, label, (first, last * (last != first)), ink)
    return Drawing([], rows, note=[quiet(f"per {span(step)}")])


def _seats(stats: Stats, room: Size) -> Drawing:
    columns = (
        Column("seat", 16),
        Column("votes", right=True, spare=4),
        Column("no", right=True),
        Column("alone", right=True),
        Column("upheld", right=True, spare=6),
        Column("failed", right=True, spare=1),
        Column("latency", right=True, spare=3),
        Column("cost", right=True, spare=2),
        Column("confidence"),
        Column("spread, from 0 to 1", spare=7),
        Column("remark", 0, spare=5),
    )
    cells: list[list[Piece]] = [
        [
            one.seat,
            f"{one.votes:,}",
            _count(one.blocks, "text"),
            _count(one.lone_dissents, "text"),
            f"{one.upheld} of {ruled}" if (ruled := one.upheld + one.overruled) else None,
            _count(one.unavailable + one.invalid, "bad"),
            None if one.median_latency_ms is None else latency(one.median_latency_ms),
            None if one.cost_usd is None else dollars(one.cost_usd),
            _range(one),
            _shape(one),
            Span(one.remark, "warn"),
        ]
        for one in stats.seats
    ]
    head, rows = table(columns, cells, room.width)
    if not rows:
        return Drawing([], wrapped("No seat has voted.", room.width, "quiet"))
    return Drawing([], rows, head=head, ids=[one.seat for one in stats.seats])


def _count(number: int, ink: str) -> Span:
    return Span(f"{number:,}", ink if number else "quiet")


def _range(one: SeatScore) -> str:
    lowest, highest = one.lowest_confidence, one.highest_confidence
    return "-".join(inks.confidence(end) for end in (lowest, highest) if end is not None)


def _shape(one: SeatScore) -> Row:
    counts = [float(count) or None for count in one.histogram]
    return charts.sparkline(counts, ["accent" if count else "line" for count in counts])


def _spread(one: SeatScore) -> str:
    slow = (
        "" if one.p95_latency_ms is None else f". 95% of votes within {latency(one.p95_latency_ms)}"
    )
    return _range(one) and f"{_range(one)}, median {one.median_confidence}{slow}"
