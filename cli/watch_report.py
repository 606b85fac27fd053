"""What `health` prints."""

from collections.abc import Iterator

from killgate.cli import output, shadow_notice
from killgate.core.text import ago, folded, one_line
from killgate.engine.history.context import repair_view
from killgate.engine.records.health import MARKS
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views.agents import shadow_views
from killgate.engine.views.health import SignalView, label_of, outbox_view, signal_view
from killgate.engine.views.inbox import sounding_alarms
from killgate.engine.watch.repairs import Attempt
from killgate.engine.watch.single_pass import PassResult

_FIELDS = ("state", "value", "limit", "detail", "reported")
_STATES = {"breach": "BREACH", "unset": "not set up"}
_WIDEST_COLUMNS = 50  # past this, a remark goes on a line of its own


def show(snapshot: Snapshot, done: PassResult, *, as_json: bool) -> None:
    """Print the signals, the repairs and the alarms of one pass."""
    views = [
        signal_view(name, reading, reading.at or snapshot.now, False, ())
        for name, reading in done.readings.items()
    ]
    repairs = [_repair(snapshot, attempt) for attempt in done.attempts]
    sounding = sounding_alarms(snapshot)
    undelivered = outbox_view(snapshot).warning(snapshot.now)
    shadows = shadow_views(snapshot)
    if as_json:
        signals = {one.name: {field: getattr(one, field) for field in _FIELDS} for one in views}
        more = {"repairs": repairs, "alarms": sounding, "undelivered": undelivered or None}
        output.emit({"signals": signals, **more, **shadow_notice.fields(shadows)})
        return
    shadow_notice.show(shadows, snapshot.now)
    output.say(*_signal_lines(views, snapshot.now))
    notes = []
    for repair in repairs:
        untried = "not tried: " if repair["result"] == "not_tried" else ""
        notes.append(f"Repair {repair['type']}: {untried}{repair['text']}")
    notes += [f"ALARM: {text}" for text in sounding]
    if undelivered:
        notes.append(undelivered)
    if notes:
        output.say("")
    for note in notes:
        output.say(*folded(one_line(note, 1000), later="  "))


def _repair(snapshot: Snapshot, attempt: Attempt) -> dict[str, str]:
    record = snapshot.reader.at(attempt.fix) if attempt.fix else None
    view = repair_view(snapshot.reader, record) if record else None
    result, text = (view.result, view.text) if view else ("not_tried", attempt.why_not)
    return {"type": attempt.type, "result": result, "text": text}


def _signal_lines(views: list[SignalView], now: float) -> Iterator[str]:
    rows = output.table(
        (
            f"{MARKS[one.state]} {label_of(one.name)}",
            _STATES.get(one.state, one.state),
            "" if one.text == one.state else one.text,
        )
        for one in views
    )
    width = max(map(len, rows)) + 2
    for row, one in zip(rows, views, strict=True):
        source = f"reported {ago(now - one.at)}" if one.reported else ""
        remark = "; ".join(filter(None, (one.detail or one.threshold, source)))
        if remark and width <= _WIDEST_COLUMNS:
            yield from folded(remark, row.ljust(width), " " * width)
        else:
            yield from (row, *folded(remark, "    "))
