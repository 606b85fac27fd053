"""One signal as the operator sees it."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.text import counted, one_line, span
from killgate.engine.history.context import RepairView, repair_view
from killgate.engine.notify import outbox
from killgate.engine.policy import applied_policy, settings
from killgate.engine.records import health, notices, scope_totals
from killgate.engine.records.health import (
    BUDGET,
    CHROME,
    FIX_LOGGED,
    LOOP_LAG,
    MARKS,
    MEMORY,
    SESSION,
    Fix,
    Health,
    Reading,
    State,
    Value,
    quantity,
    short_text,
)
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import WatchEvent, watch_key
from killgate.engine.watch import signals
from killgate.engine.workspace import status_file
from killgate.store.reader import Reader
from killgate.store.record import Record

_LABELS = {
    LOOP_LAG: "loop lag",
    SESSION: "session",
    MEMORY: "memory",
    BUDGET: "budget",
    CHROME: "chrome",
    FIX_LOGGED: "fix logged",
}
_RULES = {SESSION: "must be UP", CHROME: "must run", FIX_LOGGED: "must be true"}


class SignalView(Struct, frozen=True):
    name: str
    state: State
    value: Value
    label: str  # `loop lag`
    text: str  # `22m`: with the label, it fits half of a narrow pane
    limit: int | float | None
    threshold: str  # `at most 30m`
    detail: str
    at: float  # when it was measured; its age is the time since
    old: bool  # a fresher reading is overdue
    reported: bool
    recent: tuple[float | None, ...]  # oldest first; without a quantity, 1 is a breach and 0 is ok
    imported: bool = False  # from another system's log, so it says nothing of now

    @property
    def mark(self) -> str:
        """An `ok` that is old or imported earns no tick."""
        return MARKS[
            "unknown" if self.state == "ok" and (self.old or self.imported) else self.state
        ]


def signal_view(
    name: str, reading: Reading, at: float, old: bool, history: Sequence[Reading]
) -> SignalView:
    value = reading.value
    limit = "" if reading.limit is None else f"at most {quantity(name, reading.limit)}"
    return SignalView(
        one_line(name),
        reading.state,
        one_line(value) if isinstance(value, str) else value,
        one_line(_LABELS.get(name, name), 20),
        one_line(short_text(name, reading), 20),
        reading.limit,
        limit or _RULES.get(name, ""),
        one_line(reading.detail),
        at,
        old,
        reading.reported,
        tuple(_height(name, one) for one in history),
    )


def _height(name: str, reading: Reading) -> float | None:
    if name == BUDGET or reading.limit is not None:
        return float(reading.value) if isinstance(reading.value, int | float) else None
    return {"ok": 0.0, "breach": 1.0}.get(reading.state)


RECENT = 40
_MOST_LISTED = 20
_SLOW_DELIVERY = 60


class WatchView(Struct, frozen=True):
    # `stalled`: its process is there, and its passes are not.
    state: Literal["running", "stalled", "stopped", "never"]
    last_ran: float | None
    pid: int | None = None
    problem: str = ""

    def text(self, now: float) -> str:
        ago = span(now - (self.last_ran or now))
        if self.state == "running":
            return f"the watch cannot work: {self.problem}" if self.problem else "the watch runs"
        if self.state == "stalled":
            return f"the watch is stuck; it last ran {ago} ago"
        return f"no watch runs; it last ran {ago} ago" if self.last_ran else "no watch has ever run"


class DeliveryView(Struct, frozen=True):
    id: str
    topic: str
    text: str
    since: float
    tries: int
    problem: str  # empty if no try has failed
    retry_at: float | None


class OutboxView(Struct, frozen=True):
    is_set: bool  # whether there is anywhere to send
    count: int
    waiting: tuple[DeliveryView, ...]  # the oldest

    def warning(self, now: float) -> str:
        """Empty unless a delivery has failed or is overdue."""
        problem = next((one.problem for one in self.waiting if one.problem), "")
        if not problem and all(now - one.since < _SLOW_DELIVERY for one in self.waiting):
            return ""
        age = span(now - self.waiting[0].since)
        text = f"{counted(self.count, 'notification')} NOT DELIVERED for {age}: {problem}"
        return text.removesuffix(": ")


class HealthView(Struct, frozen=True):
    signals: tuple[SignalView, ...]
    checked_at: float | None  # None: no check is on record, and only the ledger speaks
    imported: str | None  # the scope, if the signals are those of an imported check
    watch: WatchView
    outbox: OutboxView

    def caption(self, now: float) -> str:
        if self.checked_at is None:
            return "never checked"
        return f"{'imported,' if self.imported else 'read'} {span(now - self.checked_at)} ago"


def health_view(snapshot: Snapshot, recent: int = RECENT) -> HealthView:
    """`recent` is the length of the sparklines."""
    reader = snapshot.reader
    applied = reader.last(applied_policy.key(snapshot.node))
    policy = applied_policy.in_force(reader, snapshot.node).policy if applied else settings.Policy()
    checks = _newest(reader, health.health_key(snapshot.node), recent)
    rest = watch_view(snapshot), outbox_view(snapshot)
    if not checks and (scope := _only_imported(reader)):
        checks = _newest(reader, health.imported_health_key(scope), recent)
        at = happened_at(checks[0])
        views = _views(checks[0].read(Health).signals, checks, at, -math.inf)
        marked = tuple(replace(view, imported=True) for view in views)
        return HealthView(marked, at, one_line(scope), *rest)
    probed = {name: one for name, one in signals.recorded(snapshot).items() if not one.reported}
    checked_at = checks[0].at if checks else None
    beat = status_file.read(snapshot.home) if snapshot.home else None
    if beat and not beat.problem:
        # The nearest to now is the newest: one that is dated ahead was taken under a wrong clock.
        checked_at = min(beat.at, checked_at or 0, key=lambda at: abs(snapshot.now - at))
        both = [*probed.items(), *beat.probed.items()]
        both.sort(key=lambda pair: -abs(snapshot.now - (pair[1].at or 0)))
        probed = dict(both)
    fresh_for = 2 * seconds(policy.sre.record_every)
    readings = signals.read(snapshot, policy, probed)
    return HealthView(_views(readings, checks, snapshot.now, fresh_for), checked_at, None, *rest)


def watch_view(snapshot: Snapshot) -> WatchView:
    """In the present its process is looked for. In replay the ledger has to do."""
    if snapshot.home and (beat := status_file.read(snapshot.home)):
        if not (beat.process and beat.is_alive()):
            return WatchView("stopped", beat.at)
        late = beat.is_late(snapshot.now)
        problem = one_line(beat.problem)
        return WatchView("stalled" if late else "running", beat.at, beat.process.pid, problem)
    event = snapshot.reader.last(watch_key(snapshot.node))
    if event is None:
        return WatchView("never", None)
    if event.read(WatchEvent).event == "stopped":
        return WatchView("stopped", event.at)
    check = snapshot.reader.last(health.health_key(snapshot.node))
    last_ran = max(event.at, check.at if check else 0)
    every = seconds(applied_policy.in_force(snapshot.reader, snapshot.node).policy.sre.record_every)
    gone = snapshot.home is not None or snapshot.now - last_ran > every + 60
    return WatchView("stopped" if gone else "running", last_ran)


def repair_views(snapshot: Snapshot, limit: int = _MOST_LISTED) -> tuple[RepairView, ...]:
    """Live and imported, the newest record first."""
    fixes = snapshot.reader.find(Fix.kind, limit=limit, newest_first=True)
    return tuple(repair_view(snapshot.reader, record) for record in fixes)


def outbox_view(snapshot: Snapshot) -> OutboxView:
    reader, views = snapshot.reader, []
    for owed in notices.waiting(reader, _MOST_LISTED):
        failed = notices.failures(reader, owed.id)
        views.append(
            DeliveryView(
                owed.id,
                owed.notice.topic,
                one_line(owed.notice.text),
                owed.record.at,
                max((one.tries for one in failed), default=0),
                one_line("; ".join(f"{one.target}: {one.receipt}" for one in failed)),
                min((one.retry_at for one in failed if one.retry_at), default=None),
            )
        )
    return OutboxView(outbox.is_wanted(reader), len(reader.members(notices.WAITING)), tuple(views))


def _newest(reader: Reader, key: str, count: int) -> list[Record]:
    return reader.find(key=key, limit=max(1, count), newest_first=True)


def _only_imported(reader: Reader) -> str | None:
    """The scope of the newest imported check, if nothing live has happened here."""
    scopes = reader.keys(health.imported_health_key(""))
    if not scopes or scope_totals.live_scopes(reader):
        return None
    checks = filter(None, (reader.last(health.imported_health_key(scope)) for scope in scopes))
    return max(checks, key=happened_at).scope


def _views(
    readings: signals.Readings, checks: list[Record], at: float, fresh_for: float
) -> tuple[SignalView, ...]:
    history = [record.read(Health).signals for record in reversed(checks)]
    return tuple(
        signal_view(
            name,
            reading,
            reading.at or at,
            abs(at - (reading.at or at)) > fresh_for,
            [check[name] for check in history if name in check],
        )
        for name, reading in readings.items()
    )
