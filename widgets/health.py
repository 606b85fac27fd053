"""The SRE's panes: the signals, the repairs, the watch and the hosts."""

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.history.context import RepairView
from killgate.engine.records.health import BUDGET
from killgate.engine.views.health import HealthView, SignalView
from killgate.engine.views.hosts import HostView
from killgate.engine.views.overview import Overview
from killgate.engine.views.words import counted, span
from killgate.widgets import charts, styles
from killgate.widgets.page import no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.styles import colour_of
from killgate.widgets.tables import REST, Cells, Column, Labelled, Table, facts, in_pairs
from killgate.widgets.text import BLANK, advice, badge, joined, paragraph, quiet, row, styled
from killgate.widgets.text_view import Block

_WORST_FIRST = ("breach", "unknown", "ok")
_BRIEF_COLUMNS = (Column("signal", 22), Column("value"), Column(drop=2), Column(most=40, drop=3))
_FULL_COLUMNS = (
    Column("signal", 22),
    Column("state", drop=4),
    Column("value"),
    Column("threshold", drop=2),
    Column("age", right=True, drop=1),
    Column("recent", 40, drop=3),
    Column("detail", REST, drop=5),
)


def in_summary(view: Overview) -> list[SignalView]:
    """The signals for the overview. With no seats to pay, an unspent budget is not one."""
    in_use = view.health.in_use() if view.health else []
    return [one for one in in_use if view.roster or one.name != BUDGET or one.value]


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane of signals. If rows are short, two share each."""
    health = state.view.health
    if health is None:
        return PaneContent("Health (SRE)", [])
    shown = in_summary(state.view)
    if not shown:
        return PaneContent("Health (SRE)", [advice("There is nothing to measure yet.")])
    if len(shown) <= room.height:
        length = max(6, min(16, room.width - 46))
        cells = [
            [_name(signal), _value(signal), quiet(signal.threshold), _recent(signal, length)]
            for signal in shown
        ]
        table = Table(_BRIEF_COLUMNS, cells)
    else:
        table = _two_to_a_row(shown, room)
    content = PaneContent("Health (SRE)", [table], note=_caption(health, state.now))
    if health.imported:
        content.foot = styled("nothing is measured here", "warn")
        return content
    if any(signal.state == "breach" for signal in shown):
        content.alert = "bad"
    return content


def signals(state: ScreenState, room: Size) -> PaneContent:
    """Every signal that passes the filter, with its threshold, age and history."""
    health = state.view.health
    found = [
        signal
        for signal in (health.signals if health else ())
        if state.filter.admits(signal.name, signal.label, statuses=[signal.state], at=signal.at)
    ]
    found.sort(key=lambda signal: signal.state == "unset")
    cells: list[Cells] = [
        [
            _name(signal),
            styled(*_state(signal)),
            None if signal.text == signal.state else _value(signal),
            quiet(signal.threshold),
            _age(signal, state.now),
            _recent(signal, max(8, min(40, room.width - 70))),
            quiet(signal.detail),
        ]
        for signal in found
    ]
    return PaneContent(
        "Signals",
        no_rows(state, "None."),
        table=Table(_FULL_COLUMNS, cells, headed=True) if cells else None,
        note=_caption(health, state.now) if health else BLANK,
        ids=[signal.name for signal in found],
    )


def signal_in_full(signal: SignalView, now: float) -> list[Block]:
    """A signal's reading, its threshold, and when it was taken."""
    word, colour = _state(signal)
    detail, age = signal.detail, ago(now - signal.at)
    if signal.state == "unset":
        detail = detail or "Nothing measures it. Add it under [sre] in killgate.toml."
        age = ""
    elif signal.imported:
        age += ", by another system"
    elif signal.old:
        age += ", and overdue"
    standing = word if signal.text in (word, "unset") else f"{word}: {signal.text}"
    entries = [
        Labelled("State", standing, colour),
        Labelled("Threshold", signal.threshold),
        Labelled("Detail", detail),
        Labelled("Reported" if signal.reported else "Measured", age),
    ]
    return [facts(entries)]


def repairs(state: ScreenState, room: Size) -> PaneContent:
    """The fixes that were run, and what came of each."""
    found = [one for one in state.view.repairs if _passes_filter(state, one)]
    if not found:
        message = "None on record. Fixes stand under [sre.fixes.NAME] in killgate.toml."
        return PaneContent("Repairs", no_rows(state, message))
    columns = (Column("when"), Column("fix"), Column("for", drop=1), Column("result", REST))
    cells: list[Cells] = [
        [
            quiet(styles.when(one.at, state.now)),
            one.type,
            quiet(one.trigger),
            styled(one.text, _repair_colour(one)),
        ]
        for one in found
    ]
    table, ids = Table(columns, cells, headed=True), [one.seq for one in found]
    return PaneContent("Repairs", table=table, ids=ids, detail=dotted(len(found)))


def repair_in_full(one: RepairView) -> list[Block]:
    """One fix: what set it off, and its result."""
    entries = [
        Labelled("Fix", one.type, "text bold"),
        Labelled("For", one.trigger),
        Labelled("Begun", f"{styles.dated(one.at)}, record {one.seq}"),
        Labelled("Cycle", None if one.cycle is None else f"{one.scope}/{one.cycle}"),
        Labelled("Result", one.text, _repair_colour(one)),
    ]
    return [facts(entries)]


def watch(state: ScreenState, room: Size) -> PaneContent:
    """Whether the watch runs, then the hosts, undelivered notifications and alarms."""
    health, now = state.view.health, state.now
    if health is None:
        return PaneContent("Watch", [])
    works = health.watch.state == "running" and not health.watch.problem
    is_gone = health.watch.state in ("stopped", "never")
    pid = f" (pid {health.watch.pid})" if health.watch.pid else ""
    status = f"{health.watch.text(now).capitalize()}{pid}."
    rows = [paragraph(status, "good" if works else "warn")]
    if is_gone and "start_watch" in state.keys:
        rows.append(state.hint("start_watch", "start it"))
    troubled_first = sorted(
        state.view.hosts, key=lambda host: host.in_contact and host.confirmed_pause is not False
    )
    rows += [host_row(host, now) for host in troubled_first]
    for notice in health.outbox.waiting:
        text = f"Not delivered for {span(now - notice.since)}: {notice.text}"
        if notice.tries:
            text += f" After {counted(notice.tries, 'attempt')}: {notice.problem}"
        rows.append(paragraph(text, "bad" if notice.problem else "warn"))
    for alarm in () if state.replay else state.present.alarms:
        rows.append(paragraph(f"Alarm: {alarm}", "bad"))
    if is_gone:
        rows.append(advice("With no watch, nothing is checked or repaired."))
    if not health.outbox.is_set:
        rows.append(advice("Nothing reaches you away from here: set [notify]."))
    return PaneContent("Watch", rows, alert="" if works else "warn")


def host_row(host: HostView, now: float) -> Content:
    """A host of a shared ledger: whether it has confirmed the pause, and when it was heard."""
    confirmed = {
        True: styled("pause confirmed", "good"),
        False: styled("PAUSE NOT CONFIRMED", "bad bold"),
        None: None,
    }[host.confirmed_pause]
    name = styled(f"{host.name} (here)" if host.is_here else host.name, "text bold")
    contact = styled(host.contact(now), "quiet" if host.in_contact else "bad")
    finishing = "" if host.is_here else host.finishing_text(now)
    return joined([name, confirmed, styled(finishing, "warn") if finishing else None, contact])


def _two_to_a_row(found: list[SignalView], room: Size) -> Table:
    """If not all fit, the worst come first. The longer of each two is on the left."""
    if len(found) > 2 * room.height:
        found.sort(key=lambda signal: _WORST_FIRST.index(signal.state))
    cells = [row(_name(signal), " ", _value(signal)) for signal in found]
    for index in range(0, len(cells), 2):
        cells[index : index + 2] = sorted(cells[index : index + 2], key=len, reverse=True)
    return in_pairs(cells, room.width)


def _name(signal: SignalView) -> Content:
    if signal.imported:
        return quiet(f"{signal.mark} {signal.label}")
    colour = "warn" if signal.old and signal.state == "ok" else colour_of(signal.state)
    label = styled(f" {signal.label}", "quiet" if signal.state == "unset" else "text")
    return row(styled(signal.mark, f"{colour} bold"), label)


def _state(signal: SignalView) -> tuple[str, str]:
    """Its word and its colour."""
    if signal.imported:
        return f"was {signal.state}", "quiet"
    return "not set up" if signal.state == "unset" else signal.state, colour_of(signal.state)


def _value(signal: SignalView) -> Content:
    if signal.imported:
        return quiet(signal.text)
    style = {"ok": "warn" if signal.old else "text", "breach": "bad bold"}.get(signal.state)
    return styled(signal.text, style or colour_of(signal.state))


def _age(signal: SignalView, now: float) -> Content:
    if signal.state == "unset":
        return BLANK
    age = span(now - signal.at)
    return styled(f"{age} old", "warn") if signal.old else quiet(age)


def _recent(signal: SignalView, length: int) -> Content:
    values = signal.recent[-length:] if signal.state != "unset" else ()
    limit, uncapped = signal.limit or 0, signal.name == BUDGET and signal.limit is None

    def colour(value: float | None) -> str:
        if signal.imported:
            return "quiet"
        return "bad" if value is not None and value > limit and not uncapped else "accent"

    return charts.sparkline(values, [colour(value) for value in values], limit)


def _caption(health: HealthView, now: float) -> Content:
    if health.watch.state == "running" and not (health.imported or health.watch.problem):
        return quiet("the watch runs")  # its readings are seconds old, which is not worth a frame
    caption = health.caption(now)
    if health.imported:
        return row(badge("IMPORTED", "warn"), styled(caption.removeprefix("imported,"), "warn"))
    return styled(caption, "quiet" if health.is_watch_optional else "warn")


def _repair_colour(one: RepairView) -> str:
    if one.result == "imported":
        return "quiet"
    return "good" if one.after == "ok" else "warn"


def _passes_filter(state: ScreenState, one: RepairView) -> bool:
    texts = (one.type, one.trigger, one.text)
    return state.filter.admits(
        *texts, scope=one.scope, statuses=[one.result], cycle=one.cycle, at=one.at
    )
