"""Views of health: the signals, the watch, the outbox and past repairs."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.text import ago, counted, one_line, span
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
    LOOP_LAG: "last cycle",
    SESSION: "seats",
    MEMORY: "memory service",
    BUDGET: "spent today",
    CHROME: "browser",
    FIX_LOGGED: "repairs logged",
}
_RULES = {SESSION: "must be UP", CHROME: "must run", FIX_LOGGED: "must be true"}
RECENT = 40  # the readings in a sparkline
_MAX_LISTED = 20
_SLOW_DELIVERY = 60  # seconds


class SignalView(Struct, frozen=True):
    """One signal's latest reading, in words and figures."""

    name: str
    state: State
    value: Value
    label: str  # `last cycle`
    text: str  # `22m`: with the label, it fits half of a narrow pane
    limit: int | float | None
    threshold: str  # `at most 30m`
    detail: str
    at: float  # when it was measured; its age is the time since
    old: bool  # a fresher reading is overdue
    reported: bool
    # For a sparkline, oldest first. A signal that has no quantity gives 1 for a breach, 0 for ok.
    recent: tuple[float | None, ...]
    imported: bool = False  # from another system's log, so it says nothing of now

    @property
    def mark(self) -> str:
        """Return the symbol for its state. An `ok` that is old or imported gets no tick."""
        is_doubtful = self.state == "ok" and (self.old or self.imported)
        return MARKS["unknown" if is_doubtful else self.state]


class WatchView(Struct, frozen=True):
    """Whether the background watch is running."""

    # `stalled` means that its process is alive, but has stopped making passes.
    state: Literal["running", "stalled", "stopped", "never"]
    last_ran: float | None
    pid: int | None = None
    problem: str = ""

    def text(self, now: float) -> str:
        """Say in a few words how the watch stands."""
        when = ago(now - (self.last_ran or now))
        if self.state == "running":
            return f"the watch cannot work: {self.problem}" if self.problem else "the watch runs"
        if self.state == "stalled":
            return f"the watch is stuck; it last ran {when}"
        return f"no watch runs; it last ran {when}" if self.last_ran else "no watch has ever run"


class DeliveryView(Struct, frozen=True):
    """A notification that is yet to be delivered."""

    id: str
    topic: str
    text: str
    since: float
    tries: int
    problem: str  # empty if no try has failed
    retry_at: float | None


class OutboxView(Struct, frozen=True):
    """The notifications that wait to be delivered."""

    is_set: bool  # whether there is anywhere to send
    count: int
    waiting: tuple[DeliveryView, ...]  # the oldest

    def warning(self, now: float) -> str:
        """Warn of a delivery that has failed or is overdue, or else return ""."""
        problem = next((delivery.problem for delivery in self.waiting if delivery.problem), "")
        if not problem and all(now - delivery.since < _SLOW_DELIVERY for delivery in self.waiting):
            return ""
        age = span(now - self.waiting[0].since)
        text = f"{counted(self.count, 'notification')} NOT DELIVERED for {age}: {problem}"
        return text.removesuffix(": ")


class HealthView(Struct, frozen=True):
    """All the signals, with the state of the watch and of the outbox."""

    signals: tuple[SignalView, ...]
    checked_at: float | None  # None if no check is on record
    imported: str | None  # the scope, if the signals are those of an imported check
    watch: WatchView
    outbox: OutboxView
    has_fixes: bool = True  # whether the policy names any
    has_loops: bool = True  # likewise
    needs_watch: bool = True  # whether the policy has anything that only the watch looks after

    def in_use(self) -> list[SignalView]:
        """Return the signals for a summary: those that measure something of this user's."""
        idle = set()
        if not self.has_fixes:
            idle.add((FIX_LOGGED, "ok"))
        if not self.has_loops:
            idle.add((LOOP_LAG, "unknown"))
        return [
            signal
            for signal in self.signals
            if signal.state != "unset" and (signal.name, signal.state) not in idle
        ]

    @property
    def is_watch_optional(self) -> bool:
        """Whether no watch has ever run, and nothing that is set up calls for one."""
        return self.watch.state == "never" and not self.needs_watch

    def not_set_up(self) -> str:
        """Say in one line how many signals have nothing to measure, or return ""."""
        unset = sum(signal.state == "unset" for signal in self.signals)
        return f"{unset} not set up: see killgate.toml" if unset else ""

    def caption(self, now: float) -> str:
        """Say how old the readings are."""
        if self.checked_at is None:
            return "never checked"
        return f"{'imported,' if self.imported else 'read'} {ago(now - self.checked_at)}"


def label_of(name: str) -> str:
    """Name a signal in plain words. A probe keeps the name that the user gave it."""
    return _LABELS.get(name, name)


def signal_view(
    name: str, reading: Reading, at: float, old: bool, history: Sequence[Reading]
) -> SignalView:
    """Build the view of a reading taken at `at`. `history` fills its sparkline, oldest first."""
    value = reading.value
    limit = "" if reading.limit is None else f"at most {quantity(name, reading.limit)}"
    return SignalView(
        name=one_line(name),
        state=reading.state,
        value=one_line(value) if isinstance(value, str) else value,
        label=one_line(label_of(name), 20),
        text=one_line(short_text(name, reading), 20),
        limit=reading.limit,
        threshold=limit or _RULES.get(name, ""),
        detail=one_line(reading.detail),
        at=at,
        old=old,
        reported=reading.reported,
        recent=tuple(_sparkline_value(name, earlier) for earlier in history),
    )


def health_view(snapshot: Snapshot, recent: int = RECENT) -> HealthView:
    """Build the view of health, with sparklines of the last `recent` checks."""
    reader = snapshot.reader
    checks = _newest(reader, health.health_key(snapshot.node), recent)
    if not checks and (scope := _imported_scope_to_show(reader)):
        return _imported_health(snapshot, scope, recent)
    applied = applied_policy.in_force_if_any(reader, snapshot.node)
    policy = applied.policy if applied else settings.Policy()
    probed, checked_at = _newest_probes(snapshot, checks[0].at if checks else None)
    readings = signals.read(snapshot, policy, probed)
    fresh_for = 2 * seconds(policy.sre.record_every)
    return HealthView(
        signals=_signal_views(readings, checks, snapshot.now, fresh_for),
        checked_at=checked_at,
        imported=None,
        watch=watch_view(snapshot),
        outbox=outbox_view(snapshot),
        has_fixes=bool(policy.sre.fixes),
        has_loops=policy.sre.expects_cycles,
        needs_watch=_needs_watch(policy) or bool(reader.find("thesis", limit=1)),
    )


def watch_view(snapshot: Snapshot) -> WatchView:
    """Tell how the watch stands: by its process in the present, and by its records in replay."""
    if snapshot.home and (status := status_file.read(snapshot.home)):
        if not (status.process and status.is_alive()):
            return WatchView("stopped", status.at)
        late = status.is_late(snapshot.now)
        problem = one_line(status.problem)
        return WatchView("stalled" if late else "running", status.at, status.process.pid, problem)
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


def repair_views(snapshot: Snapshot, limit: int = _MAX_LISTED) -> tuple[RepairView, ...]:
    """List the latest repairs, live and imported, newest first."""
    fixes = snapshot.reader.find(Fix.kind, limit=limit, newest_first=True)
    return tuple(repair_view(snapshot.reader, record) for record in fixes)


def outbox_view(snapshot: Snapshot) -> OutboxView:
    """Build the view of the outbox, listing its oldest notifications."""
    reader, views = snapshot.reader, []
    for waiting in notices.waiting(reader, _MAX_LISTED):
        failed = notices.failures(reader, waiting.id)
        views.append(
            DeliveryView(
                id=waiting.id,
                topic=waiting.notice.topic,
                text=one_line(waiting.notice.text),
                since=waiting.record.at,
                tries=max((failure.tries for failure in failed), default=0),
                problem=one_line(
                    "; ".join(f"{failure.target}: {failure.receipt}" for failure in failed)
                ),
                retry_at=min(
                    (failure.retry_at for failure in failed if failure.retry_at), default=None
                ),
            )
        )
    return OutboxView(
        is_set=outbox.is_wanted(reader),
        count=len(reader.members(notices.WAITING)),
        waiting=tuple(views),
    )


def _needs_watch(policy: settings.Policy) -> bool:
    has_signals = policy.sre != settings.Policy().sre or bool(policy.council.seats)
    return has_signals or policy.notify.is_set or bool(policy.store.url_env)


def _sparkline_value(name: str, reading: Reading) -> float | None:
    if name == BUDGET or reading.limit is not None:
        return float(reading.value) if isinstance(reading.value, int | float) else None
    return {"ok": 0.0, "breach": 1.0}.get(reading.state)


def _imported_health(snapshot: Snapshot, scope: str, recent: int) -> HealthView:
    checks = _newest(snapshot.reader, health.imported_health_key(scope), recent)
    at = happened_at(checks[0])
    views = _signal_views(checks[0].read(Health).signals, checks, at, fresh_for=-math.inf)
    return HealthView(
        signals=tuple(replace(view, imported=True) for view in views),
        checked_at=at,
        imported=one_line(scope),
        watch=watch_view(snapshot),
        outbox=outbox_view(snapshot),
    )


def _newest_probes(
    snapshot: Snapshot, recorded_at: float | None
) -> tuple[signals.Readings, float | None]:
    """Find the newest reading of each probe, and the time of the last check.

    They may be on the ledger, or in the watch's status file, which is written more often.
    """
    recorded = signals.recorded(snapshot)
    probed = {name: reading for name, reading in recorded.items() if not reading.reported}
    status = status_file.read(snapshot.home) if snapshot.home else None
    if status is None or status.problem:
        return probed, recorded_at

    def age(at: float | None) -> float:
        return abs(snapshot.now - (at or 0))  # a time far ahead came from a wrong clock

    for name, reading in status.probed.items():
        if name not in probed or age(reading.at) <= age(probed[name].at):
            probed[name] = reading
    return probed, min(status.at, recorded_at or 0, key=age)


def _newest(reader: Reader, key: str, count: int) -> list[Record]:
    return reader.find(key=key, limit=max(1, count), newest_first=True)


def _imported_scope_to_show(reader: Reader) -> str | None:
    """Find the scope of the newest imported check, if nothing live has happened here."""
    scopes = reader.keys(health.imported_health_key(""))
    if not scopes or scope_totals.live_scopes(reader):
        return None
    checks = filter(None, (reader.last(health.imported_health_key(scope)) for scope in scopes))
    return max(checks, key=happened_at).scope


def _signal_views(
    readings: signals.Readings, checks: list[Record], at: float, fresh_for: float
) -> tuple[SignalView, ...]:
    history = [record.read(Health).signals for record in reversed(checks)]
    return tuple(
        signal_view(
            name,
            reading,
            at=reading.at or at,
            old=abs(at - (reading.at or at)) > fresh_for,
            history=[check[name] for check in history if name in check],
        )
        for name, reading in readings.items()
    )
