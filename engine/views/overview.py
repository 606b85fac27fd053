"""All that the console's panes show of one moment, live or in replay."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.history import whatif
from killgate.engine.history.context import RepairView
from killgate.engine.history.whatif import Rejudged, Variation
from killgate.engine.policy import applied_policy
from killgate.engine.records import escalations, scope_totals
from killgate.engine.records.record_summaries import Line
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views import cycle, health, hosts, thesis
from killgate.engine.views.cycle import CycleView, Strip
from killgate.engine.views.decision import (
    DecisionView,
    DirectiveView,
    RetryView,
    directive_views,
    retry_views,
)
from killgate.engine.views.health import HealthView, OutboxView, WatchView
from killgate.engine.views.hosts import HostView
from killgate.engine.views.inbox import EscalationView, alarm_texts, escalation_view
from killgate.engine.views.lever import HoldView, LeverView, hold_view, lever_view
from killgate.engine.views.thesis import ThesisView, VerdictView

_MOST_ANSWERED = 100


class Focus(Struct, frozen=True):
    """What is being looked at, so that nothing else is read."""

    page: str = "overview"
    scope: str | None = None
    upto: int | None = None  # in replay
    width: int = 80
    queues: bool = False  # whether the retry queue or the directives are in sight
    cycle: tuple[str, int] | None = None  # the one selected
    gate: int | None = None  # of the verdict selected
    change: Variation | None = None  # what if


class ScopeView(Struct, frozen=True):
    name: str
    imported: bool
    cycles: int
    halts: int
    completed_at: float | None
    spent: Decimal  # today
    unpriced: int


class Overview(Struct, frozen=True):
    now: float = 0.0
    seq: int = 0  # 0 until the ledger has been read
    lines: tuple[Line, ...] = ()  # the newest first
    decision: DecisionView | None = None
    rejudged: Rejudged | None = None  # its cycle, under the what-if
    pending: tuple[EscalationView, ...] = ()
    lever: LeverView | None = None
    roster: tuple[str, ...] = ()
    floor: Decimal | None = None
    scopes: tuple[ScopeView, ...] = ()
    strip: Strip = Strip((), 0, 0)
    strip_of: tuple[str, int, str | None] | None = None  # the ledger's head, its length, its scope
    theses: tuple[ThesisView, ...] = ()
    health: HealthView | None = None
    hosts: tuple[HostView, ...] = ()
    retries: tuple[RetryView, ...] = ()
    directives: tuple[DirectiveView, ...] = ()
    # These are read for their own page alone.
    cycle: CycleView | None = None
    verdicts: tuple[VerdictView, ...] = ()
    verdict_page: tuple[int, str] | None = None
    repairs: tuple[RepairView, ...] = ()
    answered: tuple[EscalationView, ...] = ()


class Present(Struct, frozen=True):
    """What needs a person now. It stays in sight during replay."""

    seq: int = 0
    holds: tuple[HoldView, ...] = ()
    pending: tuple[str, ...] = ()
    alarms: tuple[str, ...] = ()
    edits_waiting: bool = False
    watch: WatchView | None = None
    outbox: OutboxView | None = None


def present(snapshot: Snapshot, home: Home, pending: tuple[EscalationView, ...]) -> Present:
    reader = snapshot.reader
    return Present(
        reader.head.seq,
        tuple(map(hold_view, snapshot.holds())),
        tuple(one.id for one in pending),
        alarm_texts(snapshot),
        applied_policy.edits_are_waiting(home, applied_policy.in_force(reader, snapshot.node)),
        health.watch_view(snapshot),
        health.outbox_view(snapshot),
    )


def with_news(view: Overview, snapshot: Snapshot, focus: Focus) -> Overview:
    """The few parts that must be on the screen at once. `with_rest` follows."""
    decision, rejudged = cycle.newest_decision(snapshot, focus.scope), None
    if decision and focus.change:
        rejudged = whatif.one_cycle(snapshot, decision.scope, decision.cycle, focus.change)
    return replace(
        view,
        now=snapshot.now,
        seq=snapshot.reader.head.seq,
        decision=decision,
        rejudged=rejudged,
        cycle=cycle.cycle_view(snapshot, *focus.cycle) if focus.cycle else None,
    )


def with_rest(view: Overview, snapshot: Snapshot, home: Home, focus: Focus) -> Overview:
    reader, page = snapshot.reader, focus.page
    applied = reader.last(applied_policy.key(snapshot.node)) and applied_policy.in_force(
        reader, snapshot.node
    )
    council = applied.policy.council if applied else None
    length = min(focus.width // 2, 80) * (page == "overview")
    strip_of = (reader.head.hash, length, focus.scope)
    # It is the dearest part, and only a round that goes silent changes it with no new record.
    stands = strip_of == view.strip_of and "voting" not in view.strip.statuses
    return replace(
        view,
        lever=lever_view(reader, home, snapshot.node, snapshot.now, snapshot.home is not None),
        roster=tuple(map(one_line, council.roster)) if council else (),
        floor=council.min_confidence if council else None,
        scopes=tuple(_scope(snapshot, name) for name in cycle.scopes(snapshot)),
        strip=view.strip if stands else cycle.strip(snapshot, length, focus.scope),
        strip_of=strip_of,
        theses=tuple(t for t in thesis.thesis_views(snapshot) if focus.scope in (None, t.scope)),
        health=health.health_view(snapshot, health.RECENT if page == "health" else 16),
        hosts=hosts.host_views(snapshot),
        retries=retry_views(snapshot, focus.scope) if focus.queues else (),
        directives=directive_views(snapshot, focus.scope) if focus.queues else (),
        verdicts=tuple(thesis.verdict_views(snapshot, focus.scope)) if page == "theses" else (),
        verdict_page=_verdict_page(snapshot, focus.gate),
        repairs=health.repair_views(snapshot, 100) if page == "health" else (),
        answered=_answered(snapshot) if page == "inbox" else (),
    )


def _scope(snapshot: Snapshot, name: str) -> ScopeView:
    totals, today = (
        cycle.strip(snapshot, 0, name),
        scope_totals.of(snapshot.reader, name).on(snapshot.now),
    )
    imported = snapshot.reader.last(scope_totals.import_key(name)) is not None
    counts = (totals.cycles, totals.halts)
    return ScopeView(name, imported, *counts, today.completed_at, today.spent, today.unpriced)


def _verdict_page(snapshot: Snapshot, gate: int | None) -> tuple[int, str] | None:
    from killgate.engine.records import verdicts
    from killgate.engine.thesis import verdict_page

    if gate is None or not snapshot.reader.last(verdicts.key(gate)):
        return None
    return gate, verdict_page.render(snapshot.reader, gate)


def _answered(snapshot: Snapshot) -> tuple[EscalationView, ...]:
    latest = escalations.latest(snapshot, _MOST_ANSWERED)
    return tuple(escalation_view(one) for one in latest if one.status != "pending")
