"""The SRE's panes: the signals, the repairs, the watch and the hosts."""

from textual.geometry import Size

from killgate.engine.history.context import RepairView
from killgate.engine.records.health import BUDGET
from killgate.engine.views.health import SignalView
from killgate.engine.views.hosts import HostView
from killgate.engine.views.words import counted, span
from killgate.widgets import charts, inks
from killgate.widgets.page import no_rows, titled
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
    fitted,
    joined,
    quiet,
    row,
    width_of,
    wrapped,
)

_GRAVITY = ("breach", "unknown", "ok", "unset")


def glance(scene: Scene, room: Size) -> Drawing:
    health = scene.view.health
    if health is None:
        return Drawing(titled("SRE"), [])
    signals = list(health.signals)
    if len(signals) <= room.height:
        rows = _signal_table(signals, scene.now, room.width, headed=False)[1]
    else:
        if len(signals) > 2 * room.height:
            signals.sort(key=lambda signal: _GRAVITY.index(signal.state))
        cells = [row(_name(signal), " ", _value(signal)) for signal in signals]
        half = max(room.width // 2, min(room.width - 16, max(map(width_of, cells[::2])) + 1))
        rows = [
            row(fitted(cells[place], half - 1), " ", *cells[place + 1 : place + 2])
            for place in range(0, len(cells), 2)
        ]
    if health.imported:
        foot = [Span("nothing is measured here", "warn")]
        return Drawing(titled("SRE"), rows, _caption(scene), foot)
    alarmed = any(signal.state == "breach" for signal in signals)
    return Drawing(titled("SRE"), rows, _caption(scene), ink="bad" * alarmed)


def signals(scene: Scene, room: Size) -> Drawing:
    found = [
        signal
        for signal in (scene.view.health.signals if scene.view.health else ())
        if scene.sieve.admits(signal.name, signal.label, statuses=[signal.state], at=signal.at)
    ]
    head, rows = _signal_table(found, scene.now, room.width, headed=True)
    rows, ids = rows or no_rows(scene, room.width, "None."), [signal.name for signal in found]
    return Drawing(titled("Signals"), rows, _caption(scene), head=head, ids=ids)


def signal_in_full(signal: SignalView, now: float, width: int) -> list[Row]:
    state = _state(signal)
    late = ", by another system" if signal.imported else ", and overdue" * signal.old
    age = f"{span(now - signal.at)} ago{late}"
    unset = "Nothing is set to measure it. Add it under [sre] in killgate.toml."
    return facts(
        [
            Fact("State", ": ".join(dict.fromkeys((state.text, signal.text))), state.ink),
            Fact("Threshold", signal.threshold),
            Fact("Detail", signal.detail or unset * (signal.state == "unset")),
            Fact("Reported" if signal.reported else "Measured", age * (signal.state != "unset")),
        ],
        width,
    )


def repairs(scene: Scene, room: Size) -> Drawing:
    found = [one for one in scene.view.repairs if _admits(scene, one)]
    if not found:
        step = "Fixes stand under [sre.fixes.NAME] in killgate.toml."
        return Drawing(titled("Repairs"), no_rows(scene, room.width, f"None on record. {step}"))
    columns = (Column("when"), Column("fix"), Column("for", spare=1), Column("result", 0))
    cells: list[list[Piece]] = [
        [quiet(inks.when(one.at, scene.now)), one.type, quiet(one.trigger), _result(one)]
        for one in found
    ]
    head, rows = table(columns, cells, room.width)
    return Drawing(titled("Repairs", len(found)), rows, head=head, ids=[one.seq for one in found])


def repair_in_full(one: RepairView, width: int) -> list[Row]:
    return facts(
        [
            Fact("Fix", one.type, "text bold"),
            Fact("For", one.trigger),
            Fact("Begun", f"{inks.dated(one.at)}, record {one.seq}"),
            Fact("Cycle", None if one.cycle is None else f"{one.scope}/{one.cycle}"),
            Fact("Result", one.text, _result(one).ink),
        ],
        width,
    )


def watch(scene: Scene, room: Size) -> Drawing:
    health, now, width = scene.view.health, scene.now, room.width
    if health is None:
        return Drawing(titled("Watch"), [])
    works = health.watch.state == "running" and not health.watch.problem
    pid = f" (pid {health.watch.pid})" * bool(health.watch.pid)
    rows = wrapped(
        f"{health.watch.text(now).capitalize()}{pid}.", width, "good" if works else "warn"
    )
    gone = health.watch.state in ("stopped", "never")
    rows += [offer] if gone and (offer := scene.offer("start_watch", "start it")) else []
    hosts = sorted(
        scene.view.hosts, key=lambda one: one.in_contact and one.confirmed_pause is not False
    )
    rows += [host_row(host, now) for host in hosts]
    outbox = health.outbox
    for one in outbox.waiting:
        tried = f" After {counted(one.tries, 'attempt')}: {one.problem}"
        text = f"Not delivered for {span(now - one.since)}: {one.text}{tried * bool(one.tries)}"
        rows += wrapped(text, width, "bad" if one.problem else "warn")
    for alarm in () if scene.travel else scene.present.alarms:
        rows += wrapped(f"Alarm: {alarm}", width, "bad")
    if gone:
        rows += wrapped("With no watch, nothing is probed or repaired.", width, "quiet")
    if not outbox.is_set:
        rows += wrapped("Nothing reaches you away from here: set [notify].", width, "quiet")
    return Drawing(titled("Watch"), rows, ink="" if works else "warn")


def host_row(host: HostView, now: float) -> Row:
    confirmed = {
        True: Span("pause confirmed", "good"),
        False: Span("PAUSE NOT CONFIRMED", "bad bold"),
        None: None,
    }[host.confirmed_pause]
    contact = Span(host.contact(now), "quiet" if host.in_contact else "bad")
    return joined([Span(host.name + " (here)" * host.is_here, "text bold"), confirmed, contact])


def _signal_table(
    found: list[SignalView], now: float, width: int, *, headed: bool
) -> tuple[Row, list[Row]]:
    columns = (
        Column("signal", 22),
        Column("state", spare=4),
        Column("value"),
        Column("threshold", spare=2),
        Column("age", right=True, spare=1),
        Column("recent", 40, spare=3),
        Column("detail", 0, spare=5),
    )
    length = max(8, min(40, width - 62)) if headed else max(6, min(16, width - 46))
    cells: list[list[Piece]] = [
        [
            _name(signal),
            _state(signal) if headed else None,
            None if headed and signal.text == signal.state else _value(signal),
            quiet(signal.threshold),
            _age(signal, now) if headed else None,
            _spark(signal, length),
            quiet(signal.detail) if headed else None,
        ]
        for signal in found
    ]
    return table(columns, cells, width, headed=headed)


def _name(signal: SignalView) -> Row:
    if signal.imported:
        return [quiet(f"{signal.mark} {signal.label}")]
    ink = "warn" if signal.old and signal.state == "ok" else inks.ink_of(signal.state)
    label = Span(f" {signal.label}", "quiet" if signal.state == "unset" else "text")
    return [Span(signal.mark, f"{ink} bold"), label]


def _state(signal: SignalView) -> Span:
    return quiet(f"was {signal.state}") if signal.imported else inks.word(signal.state)


def _value(signal: SignalView) -> Span:
    if signal.imported:
        return quiet(signal.text)
    ink = {"ok": "warn" if signal.old else "text", "breach": "bad bold"}.get(signal.state)
    return Span(signal.text, ink or inks.ink_of(signal.state))


def _age(signal: SignalView, now: float) -> Span | None:
    if signal.state == "unset":
        return None
    return Span(span(now - signal.at) + " old" * signal.old, "warn" if signal.old else "quiet")


def _spark(signal: SignalView, length: int) -> Row:
    values = signal.recent[-length:] if signal.state != "unset" else ()
    limit, uncapped = signal.limit or 0, signal.name == BUDGET and signal.limit is None
    over = [value is not None and value > limit and not uncapped for value in values]
    shades = ["quiet" if signal.imported else "bad" if one else "accent" for one in over]
    return charts.sparkline(values, shades, limit)


def _caption(scene: Scene) -> Row:
    health = scene.view.health
    if health is None:
        return []
    caption = health.caption(scene.now)
    if health.imported:
        return [badge("IMPORTED", "warn"), Span(caption.removeprefix("imported,"), "warn")]
    return [Span(caption, "quiet" if health.watch.state == "running" else "warn")]


def _result(one: RepairView) -> Span:
    if one.result == "imported":
        return quiet(one.text)
    return Span(one.text, "good" if one.after == "ok" else "warn")


def _admits(scene: Scene, one: RepairView) -> bool:
    texts = (one.type, one.trigger, one.text)
    return scene.sieve.admits(
        *texts, scope=one.scope, statuses=[one.result], cycle=one.cycle, at=one.at
    )
