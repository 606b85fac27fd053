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
from killgate.engine.records import calls, escalations, scope_totals, verdicts
from killgate.engine.records.record_summaries import Line
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.thesis import verdict_page
from killgate.engine.views import agents, cycle, health, hosts, thesis
from killgate.engine.views.agents import AgentView, ShadowView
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
from killgate.engine.views.routines import RoutineDetail, routine_details
from killgate.engine.views.thesis import ThesisView, VerdictView

_MAX_ANSWERED = 100


class Focus(Struct, frozen=True):
    """What the console is showing, so that nothing else need be read."""

    page: str = "overview"
    scope: str | None = None
    upto: int | None = None  # the `seq` shown, in replay
    width: int = 80
    queues: bool = False  # whether the retry queue or the directives are in sight
    cycle: tuple[str, int] | None = None  # the one selected
    judgement: int | None = None  # the `seq` of the one behind the selected verdict
    change: Variation | None = None  # the what-if that is being tried


class ScopeView(Struct, frozen=True):
    """One scope's totals."""

    name: str
    imported: bool
    cycles: int
    halts: int
    completed_at: float | None
    spent: Decimal  # today
    unpriced: int


class Overview(Struct, frozen=True):
    """What the console draws. It is filled in two steps: the urgent parts, then the slow."""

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
    # What `strip` was read for: the hash of the ledger's head, a length and a scope.
    strip_of: tuple[str, int, str | None] | None = None
    theses: tuple[ThesisView, ...] = ()
    health: HealthView | None = None
    hosts: tuple[HostView, ...] = ()
    shadows: tuple[ShadowView, ...] = ()
    has_calls: bool = False
    agent_count: int = 0
    busiest_agents: tuple[AgentView, ...] = ()  # for the overview
    retries: tuple[RetryView, ...] = ()
    directives: tuple[DirectiveView, ...] = ()
    page: str = ""  # that it was read for. Each of the rest is read only for its own page
    cycle: CycleView | None = None
    verdicts: tuple[VerdictView, ...] = ()
    verdict_page: tuple[int, str] | None = None
    repairs: tuple[RepairView, ...] = ()
    routines: tuple[RoutineDetail, ...] = ()
    answered: tuple[EscalationView, ...] = ()
    agents: tuple[AgentView, ...] | None = None


class Present(Struct, frozen=True):
    """What needs a person now. It stays in sight during replay."""

    seq: int = 0
    holds: tuple[HoldView, ...] = ()
    pending: tuple[str, ...] = ()
    alarms: tuple[str, ...] = ()
    edits_waiting: bool = False
    watch: WatchView | None = None
    outbox: OutboxView | None = None
    is_shadowed: bool = False  # some scope is in shadow mode


def present(snapshot: Snapshot, home: Home, pending: tuple[EscalationView, ...]) -> Present:
    """Read what needs a person now. `pending` are the escalations that wait."""
    reader = snapshot.reader
    applied = applied_policy.in_force(reader, snapshot.node)
    return Present(
        seq=reader.head.seq,
        holds=tuple(map(hold_view, snapshot.holds())),
        pending=tuple(escalation.id for escalation in pending),
        alarms=alarm_texts(snapshot),
        edits_waiting=applied_policy.edits_are_waiting(home, applied),
        watch=health.watch_view(snapshot),
        outbox=health.outbox_view(snapshot),
        is_shadowed=bool(agents.shadow_views(snapshot)),
    )


def with_urgent_parts(view: Overview, snapshot: Snapshot, focus: Focus) -> Overview:
    """Update the few parts that must reach the screen at once. The slow ones follow."""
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


def with_slow_parts(view: Overview, snapshot: Snapshot, home: Home, focus: Focus) -> Overview:
    """Update the slower parts, as far as `focus` has them in sight."""
    reader, page = snapshot.reader, focus.page
    council = None
    if reader.last(applied_policy.key(snapshot.node)):
        council = applied_policy.in_force(reader, snapshot.node).policy.council
    length = min(focus.width // 2, 80) if page == "overview" else 0
    strip_of = (reader.head.hash, length, focus.scope)
    # The strip is the slowest part to read, so reuse it if the ledger has not grown. A vote under
    # way is the exception: it can go silent with no new record.
    strip_is_current = strip_of == view.strip_of and "voting" not in view.strip.statuses
    busiest: tuple[AgentView, ...] = ()
    agent_count = 0
    if page == "overview":
        askers = {escalation.id: escalation.agent for escalation in view.pending}
        busiest, agent_count = agents.busiest(snapshot, focus.scope, askers)
    return replace(
        view,
        page=page,
        agent_count=agent_count,
        busiest_agents=busiest,
        lever=lever_view(reader, home, snapshot.node, snapshot.now, live=snapshot.home is not None),
        roster=tuple(map(one_line, council.roster)) if council else (),
        floor=council.min_confidence if council else None,
        scopes=tuple(_scope_view(snapshot, name) for name in cycle.scopes(snapshot)),
        strip=view.strip if strip_is_current else cycle.strip(snapshot, length, focus.scope),
        strip_of=strip_of,
        theses=tuple(
            current
            for current in thesis.thesis_views(snapshot)
            if focus.scope in (None, current.scope)
        ),
        health=health.health_view(snapshot, health.RECENT if page == "health" else 16),
        hosts=hosts.host_views(snapshot),
        retries=retry_views(snapshot, focus.scope) if focus.queues else (),
        directives=directive_views(snapshot, focus.scope) if focus.queues else (),
        verdicts=tuple(thesis.verdict_views(snapshot, focus.scope)) if page == "theses" else (),
        verdict_page=_verdict_page(snapshot, focus.judgement),
        repairs=health.repair_views(snapshot, 100) if page == "health" else (),
        shadows=agents.shadow_views(snapshot),
        has_calls=bool(reader.find(calls.Call.kind, limit=1, newest_first=True)),
        agents=agents.agent_views(snapshot, focus.scope) if page == "agents" else None,
        routines=routine_details(snapshot) if page == "lever" else (),
        answered=_answered(snapshot) if page == "inbox" else (),
    )


def _scope_view(snapshot: Snapshot, name: str) -> ScopeView:
    totals = cycle.strip(snapshot, 0, name)
    today = scope_totals.of(snapshot.reader, name).on(snapshot.now)
    return ScopeView(
        name=name,
        imported=snapshot.reader.last(scope_totals.import_key(name)) is not None,
        cycles=totals.cycles,
        halts=totals.halts,
        completed_at=today.completed_at,
        spent=today.spent,
        unpriced=today.unpriced,
    )


def _verdict_page(snapshot: Snapshot, gate: int | None) -> tuple[int, str] | None:
    if gate is None or not snapshot.reader.last(verdicts.key(gate)):
        return None
    return gate, verdict_page.render(snapshot.reader, gate)


def _answered(snapshot: Snapshot) -> tuple[EscalationView, ...]:
    latest = escalations.latest(snapshot, _MAX_ANSWERED)
    return tuple(
        escalation_view(escalation) for escalation in latest if escalation.status != "pending"
    )
