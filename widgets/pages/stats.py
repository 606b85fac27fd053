"""The stats page."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.history.counting import SeatScore
from killgate.engine.views.report_text import latency
from killgate.engine.views.stats import Stats
from killgate.engine.views.words import counted, dollars, span
from killgate.widgets import charts, styles, what_if
from killgate.widgets.page import TALL, Document, Draw, Page
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Labelled, Table, facts, unwrapped
from killgate.widgets.text import advice, quiet, styled
from killgate.widgets.text_view import Block

_HINTS = {"what_if": "what if", "open": "detail", "scope": "scope"}
_WHAT_IF_HINTS = {
    "lower higher": "floor",
    "drop_seat": "drop seat",
    "what_if": "type",
    "stats": "stats",
}
_AGE_WORTH_TELLING = 10  # seconds
_SEAT_COLUMNS = (
    Column("seat", 16),
    Column("votes", right=True, drop=4),
    Column("no", right=True),
    Column("alone", right=True),
    Column("upheld", right=True, drop=6),
    Column("failed", right=True, drop=1),
    Column("latency", right=True, drop=3),
    Column("cost", right=True, drop=2),
    Column("confidence"),
    Column("spread, from 0 to 1", drop=7),
    Column("remark", REST, drop=5),
)


class StatsPage(Page):
    """Totals, plots and a scorecard for each seat, or else the same votes under a what-if."""

    NAME, KEY, TITLE = "stats", "8", "Stats"
    SUMMARY = "stats, scorecards, what if"
    LAYOUT = ("totals causes", "halts cost", "seats", "seat", "what_if", "changed")
    SHORT_LISTS = ("seats", "changed")
    FIRST_PANE = "seats"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {
            "totals": _once_counted("Totals", _totals, with_age=True),
            "causes": _once_counted("Halts by cause", _causes),
            "halts": _once_counted("Halts", _halts),
            "cost": _once_counted("Cost", _cost),
            "seats": _once_counted("Seats", _seats),
            "seat": _once_counted("Seat", self._seat),
            "what_if": what_if.summary,
            "changed": what_if.changed,
        }

    def hints(self) -> Mapping[str, str]:
        return _WHAT_IF_HINTS if self.counts() == "what-if" else _HINTS

    def counts(self) -> str:
        return "what-if" if self.active_name in ("what_if", "changed") else "stats"

    def most_rows(self, room: Size) -> Mapping[str, int]:
        stats, left_out = self.state.query.result, dict.fromkeys(self.panes, 0)
        if self.counts() == "what-if":
            del left_out["changed"]
            return left_out | {"what_if": 6}
        if not isinstance(stats, Stats) or not stats.judged:
            del left_out["seats"]
            return left_out | {"totals": 2}
        return {
            "totals": 6,
            "causes": len(stats.halts_by_cause) or 1,
            "seats": len(stats.seats) + 1,
            "seat": 9 if room.height >= TALL else 0,
            "what_if": 0,
            "changed": 0,
        }

    def opened(self) -> Document | str | None:
        if self.counts() == "what-if":
            cycle = self.selected("changed")
            return f"visit {cycle}" if cycle else "what_if"
        return self.enlarged("seat" if self.active_name == "seats" else self.active_name, height=18)

    def _seat(self, title: str, stats: Stats, room: Size) -> PaneContent:
        one = next((one for one in stats.seats if one.seat == self.selected("seats")), None)
        if one is None:
            return PaneContent(title, [])
        ruled = f"{one.lone_dissents}; people upheld {one.upheld}, overruled {one.overruled}"
        failed = f"{one.unavailable} unavailable, {one.invalid} invalid"
        entries = [
            Labelled("Remark", one.remark, "warn"),
            Labelled("Lone dissents", f"{ruled}. Failures: {failed}"),
            Labelled("Confidence", _confidence_in_words(one)),
        ]
        rows: list[Block] = [facts(entries)]
        height = room.height - sum(bool(entry.text) for entry in entries)
        if height > 2:
            ends = ("confidence 0", "1")
            plot = charts.plot(one.histogram, (room.width, height), "{:,.0f}".format, ends)
            rows.append(unwrapped(plot))
        return PaneContent(f"{title} {one.seat}", rows, detail=dotted(counted(one.votes, "vote")))


def _once_counted(
    title: str, draw: Callable[[str, Stats, Size], PaneContent], *, with_age: bool = False
) -> Draw:
    """A pane that shows the count's progress until there are stats to draw."""

    def drawn(state: ScreenState, room: Size) -> PaneContent:
        query = state.query
        if not isinstance(query.result, Stats):
            message = query.problem or f"Counting… {query.progress:.0%}"
            return PaneContent(title, [advice(message)])
        content = draw(title, query.result, room)
        if with_age and state.clock - query.at >= _AGE_WORTH_TELLING:
            content.note = quiet(f"counted {ago(state.clock - query.at)}")
        return content

    return drawn


def _totals(title: str, stats: Stats, room: Size) -> PaneContent:
    if not stats.judged:
        message = "No cycle has been judged yet. Decide something, or bring in a history:"
        rows = [advice(message, "killgate import FILE")]
        return PaneContent(title, rows, foot=_last_exam(stats))
    theses, asked = stats.theses, stats.escalations
    cost = dollars(stats.cost_usd).removeprefix("cost ") + ("+" if stats.unpriced_votes else "")
    if stats.median_halt_cost_usd is not None:
        cost += f"; {dollars(stats.median_halt_cost_usd)} a halt"
    halted = f"{stats.halts:,}" + ("" if stats.judged == stats.cycles else f"/{stats.judged:,}")
    answers = f"{asked.approved} yes, {asked.denied} no, {asked.expired} expired"
    failed = f"{theses.fires} failed: {theses.pivots} pivot, {theses.kills} kill"
    mean = stats.mean_block_confidence
    entries = [
        Labelled("Cycles", f"{stats.cycles:,}; {halted} halted ({stats.halt_rate or 0:.1%})"),
        Labelled("Cost", "unknown" if stats.cost_usd is None else cost),
        Labelled("Theses", failed if theses.fires else ""),
        Labelled("Asked", f"{asked.asked}: {answers}"),
        Labelled("Uptime", "unknown" if stats.uptime is None else f"{stats.uptime:.1%} not paused"),
        Labelled(
            "Dissents", "" if mean is None or room.height < 6 else f"mean confidence {mean:.2f}"
        ),
    ]
    return PaneContent(title, [facts(entries)])


def _last_exam(stats: Stats) -> Content:
    if stats.exam is None:
        return Content()
    day = time.strftime("%Y-%m-%d", time.localtime(stats.exam.at))
    return quiet(f"exam of {day}: {stats.exam.score}")


def _causes(title: str, stats: Stats, room: Size) -> PaneContent:
    causes = stats.halts_by_cause
    if not causes:
        return PaneContent(title, [advice("Nothing has halted.")])
    columns = (Column("cause"), Column("halts", right=True), Column("gauge", REST))
    length = max(4, room.width - max(map(len, causes)) - len(f"{stats.halts:,}") - 4)
    cells: list[Cells] = [
        [cause.replace("_", " "), f"{count:,}", charts.gauge(count / stats.halts, length, "bad")]
        for cause, count in causes.items()
    ]
    foot = quiet(f"{stats.single_dissent_halts:,} by a lone dissent")
    return PaneContent(title, [Table(columns, cells)], foot=foot)


def _halts(title: str, stats: Stats, room: Size) -> PaneContent:
    halts = [float(point.halts) for point in stats.series]
    return _over_time(title, stats, halts, room, label="{:,.0f}".format, colour="bad")


def _cost(title: str, stats: Stats, room: Size) -> PaneContent:
    def label(top: float) -> str:
        return dollars(Decimal(f"{top:.3g}"))

    if stats.cost_usd is None:
        return PaneContent(title, [advice("Unknown: no vote has a price.")])
    costs = [None if point.cost_usd is None else float(point.cost_usd) for point in stats.series]
    return _over_time(title, stats, costs, room, label=label, colour="accent")


def _over_time(
    title: str,
    stats: Stats,
    values: Sequence[float | None],
    room: Size,
    *,
    label: Callable[[float], str],
    colour: str,
) -> PaneContent:
    """Neighbouring values are added up until the whole history fits."""
    group = max(1, math.ceil(len(values) / max(1, room.width - 11)))
    groups = [values[start : start + group] for start in range(0, len(values), group)]
    sums = [sum(filter(None, some)) if set(some) != {None} else None for some in groups]
    step = stats.step_seconds * group
    form = "%m-%d %H:%M" if step * len(sums) < 3 * 86400 else "%Y-%m-%d"
    first, last = (time.strftime(form, time.localtime(stats.series[end].start)) for end in (0, -1))
    rows = charts.plot(sums, room, label, (first, "" if last == first else last), colour)
    return PaneContent(title, [unwrapped(rows)], note=quiet(f"per {span(step)}"))


def _seats(title: str, stats: Stats, room: Size) -> PaneContent:
    exam = _last_exam(stats)
    if not stats.seats:
        return PaneContent(title, [advice("No seat has voted.")], foot=exam)
    table = Table(_SEAT_COLUMNS, [_seat_cells(one) for one in stats.seats], headed=True)
    ids = [one.seat for one in stats.seats]
    return PaneContent(title, table=table, ids=ids, foot=exam)


def _seat_cells(one: SeatScore) -> Cells:
    ruled_on = one.upheld + one.overruled
    histogram = [float(count) or None for count in one.histogram]
    return [
        one.seat,
        f"{one.votes:,}",
        _count(one.blocks, "text"),
        _count(one.lone_dissents, "text"),
        f"{one.upheld} of {ruled_on}" if ruled_on else None,
        _count(one.unavailable + one.invalid, "bad"),
        None if one.median_latency_ms is None else latency(one.median_latency_ms),
        None if one.cost_usd is None else dollars(one.cost_usd),
        _confidence_range(one),
        charts.sparkline(histogram, ["accent" if count else "line" for count in histogram]),
        styled(one.remark, "warn"),
    ]


def _count(number: int, colour: str) -> Content:
    return styled(f"{number:,}", colour if number else "quiet")


def _confidence_range(one: SeatScore) -> str:
    ends = (one.lowest_confidence, one.highest_confidence)
    return "-".join(styles.confidence(end) for end in ends if end is not None)


def _confidence_in_words(one: SeatScore) -> str:
    if one.lowest_confidence is None:
        return ""
    text = f"{_confidence_range(one)}, median {one.median_confidence}"
    if one.p95_latency_ms is not None:
        text += f". 95% of votes within {latency(one.p95_latency_ms)}"
    return text
