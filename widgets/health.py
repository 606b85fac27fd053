"""The SRE's panes: the signals, the repairs, the watch and the hosts."""

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.history.context import RepairView
from killgate.engine.records.health import BUDGET
from killgate.engine.views.health import HealthView, SignalView
from killgate.engine.views.hosts import HostView
from killgate.engine.views.words import counted, span
from killgate.widgets import charts, styles
from killgate.widgets.columns import REST, Cells, Column, aligned, table
from killgate.widgets.page import no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.styles import colour_of
from killgate.widgets.text import (
    BLANK,
    Labelled,
    advice,
    badge,
    facts,
    fitted,
    joined,
    quiet,
    row,
    styled,
    wrapped,
)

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


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane of signals. If rows are short, two share each."""
    health = state.view.health
    if health is None:
        return PaneContent("SRE signals", [])
    shown = health.in_use()
    if len(shown) <= room.height:
        length = max(6, min(16, room.width - 46))
        cells = [
            [_name(signal), _value(signal), quiet(signal.threshold), _recent(signal, length)]
            for signal in shown
        ]
        rows = aligned(_BRIEF_COLUMNS, cells, room.width)
    else:
        rows = _in_pairs(shown, room)
    rows = rows or advice(room.width, "No measure of health has anything to read yet.")
    content = PaneContent("SRE signals", rows, note=_caption(health, state.now))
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
    cells: list[Cells] = [
        [
            _name(signal),
            styled(*_state(signal)),
            None if signal.text == signal.state else _value(signal),
            quiet(signal.threshold),
            _age(signal, state.now),
            _recent(signal, max(8, min(40, room.width - 62))),
            quiet(signal.detail),
        ]
        for signal in found
    ]
    header, rows = table(_FULL_COLUMNS, cells, room.width)
    return PaneContent(
        "Signals",
        rows or no_rows(state, room.width, "None."),
        note=_caption(health, state.now) if health else BLANK,
        header=header,
        ids=[signal.name for signal in found],
    )


def signal_in_full(signal: SignalView, now: float, width: int) -> list[Content]:
    """A signal's reading, its threshold, and when it was taken."""
    word, colour = _state(signal)
    detail, age = signal.detail, ago(now - signal.at)
    if signal.state == "unset":
        detail = detail or "Nothing is set to measure it. Add it under [sre] in killgate.toml."
        age = ""
    elif signal.imported:
        age += ", by another system"
    elif signal.old:
        age += ", and overdue"
    entries = [
        Labelled("State", word if word == signal.text else f"{word}: {signal.text}", colour),
        Labelled("Threshold", signal.threshold),
        Labelled("Detail", detail),
        Labelled("Reported" if signal.reported else "Measured", age),
    ]
    return facts(entries, width)


def repairs(state: ScreenState, room: Size) -> PaneContent:
    """The fixes that were run, and what came of each."""
    found = [one for one in state.view.repairs if _passes_filter(state, one)]
    if not found:
        message = "None on record. Fixes stand under [sre.fixes.NAME] in killgate.toml."
        return PaneContent("Repairs", no_rows(state, room.width, message))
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
    header, rows = table(columns, cells, room.width)
    ids = [one.seq for one in found]
    return PaneContent("Repairs", rows, detail=dotted(len(found)), header=header, ids=ids)


def repair_in_full(one: RepairView, width: int) -> list[Content]:
    """One fix: what set it off, and its result."""
    entries = [
        Labelled("Fix", one.type, "text bold"),
        Labelled("For", one.trigger),
        Labelled("Begun", f"{styles.dated(one.at)}, record {one.seq}"),
        Labelled("Cycle", None if one.cycle is None else f"{one.scope}/{one.cycle}"),
        Labelled("Result", one.text, _repair_colour(one)),
    ]
    return facts(entries, width)


def watch(state: ScreenState, room: Size) -> PaneContent:
    """Whether the watch runs, then the hosts, undelivered notifications and alarms."""
    health, now, width = state.view.health, state.now, room.width
    if health is None:
        return PaneContent("Watch", [])
    works = health.watch.state == "running" and not health.watch.problem
    is_gone = health.watch.state in ("stopped", "never")
    pid = f" (pid {health.watch.pid})" if health.watch.pid else ""
    status = f"{health.watch.text(now).capitalize()}{pid}."
    rows = wrapped(status, width, "good" if works else "warn")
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
        rows += wrapped(text, width, "bad" if notice.problem else "warn")
    for alarm in () if state.replay else state.present.alarms:
        rows += wrapped(f"Alarm: {alarm}", width, "bad")
    if is_gone:
        rows += advice(width, "With no watch, nothing is checked or repaired.")
    if not health.outbox.is_set:
        rows += advice(width, "Nothing reaches you away from here: set [notify].")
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


def _in_pairs(found: list[SignalView], room: Size) -> list[Content]:
    if len(found) > 2 * room.height:
        found.sort(key=lambda signal: _WORST_FIRST.index(signal.state))
    cells = [row(_name(signal), " ", _value(signal)) for signal in found]
    widest_left = max(cell.cell_length for cell in cells[::2])
    half = max(room.width // 2, min(room.width - 16, widest_left + 1))
    return [
        row(fitted(cells[index], half - 1), " ", *cells[index + 1 : index + 2])
        for index in range(0, len(cells), 2)
    ]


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
    return signal.state, colour_of(signal.state)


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
    caption = health.caption(now)
    if health.imported:
        return row(badge("IMPORTED", "warn"), styled(caption.removeprefix("imported,"), "warn"))
    return styled(caption, "quiet" if health.watch.state == "running" else "warn")


def _repair_colour(one: RepairView) -> str:
    if one.result == "imported":
        return "quiet"
    return "good" if one.after == "ok" else "warn"


def _passes_filter(state: ScreenState, one: RepairView) -> bool:
    texts = (one.type, one.trigger, one.text)
    return state.filter.admits(
        *texts, scope=one.scope, statuses=[one.result], cycle=one.cycle, at=one.at
    )
