"""The signals, the repairs, the watch and the outbox, at any moment."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.text import counted, one_line, span
from killgate.engine import tally
from killgate.engine.moment import Moment
from killgate.engine.notify import outbox
from killgate.engine.policy import model
from killgate.engine.reading.durations import seconds
from killgate.engine.sre import pulse, records, signals
from killgate.engine.sre.records import Fix, Health, Repair, State, Watching
from killgate.engine.views.dating import happened_at
from killgate.engine.views.signals import SignalView, signal_view
from killgate.store.reader import Reader
from killgate.store.record import Record

RECENT = 40
_MOST_LISTED = 20
_SLOW_DELIVERY = 60
_AFTER = {"ok": ", and it helped", "breach": ", and it did not help", "unknown": ", unconfirmed"}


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


class RepairView(Struct, frozen=True):
    seq: int
    at: float
    type: str
    trigger: str
    scope: str
    cycle: int | None
    result: str  # a Repair's, or `begun` with none on record, or `imported`
    after: State | None
    text: str  # the result and what followed, in words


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


def health_view(moment: Moment, recent: int = RECENT) -> HealthView:
    """`recent` is the length of the sparklines."""
    reader = moment.reader
    applied = reader.last(model.key(moment.node))
    policy = model.in_force(reader, moment.node).policy if applied else model.Policy()
    checks = _newest(reader, records.health_key(moment.node), recent)
    rest = watch_view(moment), outbox_view(moment)
    if not checks and (scope := _only_imported(reader)):
        checks = _newest(reader, records.imported_health_key(scope), recent)
        at = happened_at(checks[0])
        views = _views(checks[0].read(Health).signals, checks, at, -math.inf)
        marked = tuple(replace(view, imported=True) for view in views)
        return HealthView(marked, at, one_line(scope), *rest)
    probed = {name: one for name, one in signals.recorded(moment).items() if not one.reported}
    checked_at = checks[0].at if checks else None
    beat = pulse.read(moment.home) if moment.home else None
    if beat and not beat.problem:
        # The nearest to now is the newest: one that is dated ahead was taken under a wrong clock.
        checked_at = min(beat.at, checked_at or 0, key=lambda at: abs(moment.now - at))
        both = [*probed.items(), *beat.probed.items()]
        both.sort(key=lambda pair: -abs(moment.now - (pair[1].at or 0)))
        probed = dict(both)
    fresh_for = 2 * seconds(policy.sre.record_every)
    readings = signals.read(moment, policy, probed)
    return HealthView(_views(readings, checks, moment.now, fresh_for), checked_at, None, *rest)


def watch_view(moment: Moment) -> WatchView:
    """In the present its process is looked for. In replay the ledger has to do."""
    if moment.home and (beat := pulse.read(moment.home)):
        if not (beat.process and beat.is_alive()):
            return WatchView("stopped", beat.at)
        late = beat.is_late(moment.now)
        problem = one_line(beat.problem)
        return WatchView("stalled" if late else "running", beat.at, beat.process.pid, problem)
    event = moment.reader.last(records.watch_key(moment.node))
    if event is None:
        return WatchView("never", None)
    if event.read(Watching).event == "stopped":
        return WatchView("stopped", event.at)
    check = moment.reader.last(records.health_key(moment.node))
    last_ran = max(event.at, check.at if check else 0)
    every = seconds(model.in_force(moment.reader, moment.node).policy.sre.record_every)
    gone = moment.home is not None or moment.now - last_ran > every + 60
    return WatchView("stopped" if gone else "running", last_ran)


def repair_views(moment: Moment, limit: int = _MOST_LISTED) -> tuple[RepairView, ...]:
    """Live and imported, the newest record first."""
    fixes = moment.reader.find(Fix.kind, limit=limit, newest_first=True)
    return tuple(repair_view(moment.reader, record) for record in fixes)


def repair_view(reader: Reader, record: Record) -> RepairView:
    fix, ended = record.read(Fix), reader.newest(records.repair_key(record.seq), Repair)
    if record.key == records.imported_fix_key(record.scope):
        result, text = "imported", "imported"
    elif ended is None:
        result, text = "begun", "begun; no result on record"
    else:
        result = ended.result
        effect = _AFTER.get(str(ended.after), "") if result == "done" else ""
        text = f"{result.replace('_', ' ')}{effect}: {ended.detail}".removesuffix(": ")
    return RepairView(
        record.seq,
        happened_at(record),
        one_line(fix.type),
        one_line(fix.trigger),
        one_line(record.scope),
        fix.cycle,
        result,
        ended.after if ended else None,
        one_line(text),
    )


def outbox_view(moment: Moment) -> OutboxView:
    reader, views = moment.reader, []
    for owed in outbox.waiting(reader, _MOST_LISTED):
        failed = outbox.failures(reader, owed.id)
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
    return OutboxView(outbox.is_wanted(reader), len(reader.members(outbox.WAITING)), tuple(views))


def _newest(reader: Reader, key: str, count: int) -> list[Record]:
    return reader.find(key=key, limit=max(1, count), newest_first=True)


def _only_imported(reader: Reader) -> str | None:
    """The scope of the newest imported check, if nothing live has happened here."""
    scopes = reader.keys(records.imported_health_key(""))
    if not scopes or tally.live_scopes(reader):
        return None
    checks = filter(None, (reader.last(records.imported_health_key(scope)) for scope in scopes))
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
