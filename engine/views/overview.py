"""All that the console's panes show of one moment, live or in replay."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine import tally
from killgate.engine.escalations import model as escalations
from killgate.engine.history import whatif
from killgate.engine.history.whatif import Change, Rejudged
from killgate.engine.moment import Moment
from killgate.engine.policy import editing, model
from killgate.engine.views import cycle, health, hosts, queue, thesis
from killgate.engine.views.cycle import CycleView, Strip
from killgate.engine.views.decision import DecisionView
from killgate.engine.views.health import HealthView, OutboxView, RepairView, WatchView
from killgate.engine.views.hosts import HostView
from killgate.engine.views.inbox import EscalationView, alarm_texts, escalation_view
from killgate.engine.views.lever import HoldView, LeverView, hold_view, lever_view
from killgate.engine.views.queue import DirectiveView, RetryView
from killgate.engine.views.stream import Line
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
    change: Change | None = None  # what if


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


def present(moment: Moment, home: Home, pending: tuple[EscalationView, ...]) -> Present:
    reader = moment.reader
    return Present(
        reader.head.seq,
        tuple(map(hold_view, moment.holds())),
        tuple(one.id for one in pending),
        alarm_texts(moment),
        editing.edits_are_waiting(home, model.in_force(reader, moment.node)),
        health.watch_view(moment),
        health.outbox_view(moment),
    )


def with_news(view: Overview, moment: Moment, focus: Focus) -> Overview:
    """The few parts that must be on the screen at once. `with_rest` follows."""
    decision, rejudged = cycle.newest_decision(moment, focus.scope), None
    if decision and focus.change:
        rejudged = whatif.one_cycle(moment, decision.scope, decision.cycle, focus.change)
    return replace(
        view,
        now=moment.now,
        seq=moment.reader.head.seq,
        decision=decision,
        rejudged=rejudged,
        cycle=cycle.cycle_view(moment, *focus.cycle) if focus.cycle else None,
    )


def with_rest(view: Overview, moment: Moment, home: Home, focus: Focus) -> Overview:
    reader, page = moment.reader, focus.page
    applied = reader.last(model.key(moment.node)) and model.in_force(reader, moment.node)
    council = applied.policy.council if applied else None
    length = min(focus.width // 2, 80) * (page == "overview")
    strip_of = (reader.head.hash, length, focus.scope)
    # It is the dearest part, and only a round that goes silent changes it with no new record.
    stands = strip_of == view.strip_of and "voting" not in view.strip.statuses
    return replace(
        view,
        lever=lever_view(reader, home, moment.node, moment.now, moment.home is not None),
        roster=tuple(map(one_line, council.roster)) if council else (),
        floor=council.min_confidence if council else None,
        scopes=tuple(_scope(moment, name) for name in cycle.scopes(moment)),
        strip=view.strip if stands else cycle.strip(moment, length, focus.scope),
        strip_of=strip_of,
        theses=tuple(t for t in thesis.thesis_views(moment) if focus.scope in (None, t.scope)),
        health=health.health_view(moment, health.RECENT if page == "health" else 16),
        hosts=hosts.host_views(moment),
        retries=queue.retry_views(moment, focus.scope) if focus.queues else (),
        directives=queue.directive_views(moment, focus.scope) if focus.queues else (),
        verdicts=tuple(thesis.verdict_views(moment, focus.scope)) if page == "theses" else (),
        verdict_page=_verdict_page(moment, focus.gate),
        repairs=health.repair_views(moment, 100) if page == "health" else (),
        answered=_answered(moment) if page == "inbox" else (),
    )


def _scope(moment: Moment, name: str) -> ScopeView:
    totals, today = cycle.strip(moment, 0, name), tally.of(moment.reader, name).on(moment.now)
    imported = moment.reader.last(tally.import_key(name)) is not None
    counts = (totals.cycles, totals.halts)
    return ScopeView(name, imported, *counts, today.completed_at, today.spent, today.unpriced)


def _verdict_page(moment: Moment, gate: int | None) -> tuple[int, str] | None:
    from killgate.engine.theses import verdict_page, verdicts

    if gate is None or not moment.reader.last(verdicts.key(gate)):
        return None
    return gate, verdict_page.render(moment.reader, gate)


def _answered(moment: Moment) -> tuple[EscalationView, ...]:
    latest = escalations.latest(moment, _MOST_ANSWERED)
    return tuple(escalation_view(one) for one in latest if one.status != "pending")
