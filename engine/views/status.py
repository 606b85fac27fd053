"""Everything that `status` reports. It has something to say however broken the ledger is."""

from typing import TYPE_CHECKING

from msgspec import Struct

from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.escalations import model
from killgate.engine.moment import Moment
from killgate.engine.policy import editing
from killgate.engine.site import FAULTS, Site
from killgate.engine.views import cycle
from killgate.engine.views.decision import DecisionView
from killgate.engine.views.health import HealthView, health_view
from killgate.engine.views.hosts import HostView, host_views
from killgate.engine.views.inbox import EscalationView, alarm_texts, escalation_view
from killgate.engine.views.lever import LeverView, lever_view

if TYPE_CHECKING:
    from killgate.engine.views.thesis import ThesisView


class StatusView(Struct, frozen=True):
    lever: LeverView
    ledger_fault: str = ""  # with one, the rest is unknown
    head: str | None = None
    policy: str | None = None
    seats: tuple[str, ...] = ()
    edits_waiting: bool | None = None
    cycles: int | None = None
    halts: int | None = None
    decision: DecisionView | None = None
    theses: "tuple[ThesisView, ...]" = ()
    health: HealthView | None = None
    escalations: tuple[EscalationView, ...] | None = None
    alarms: tuple[str, ...] = ()
    hosts: tuple[HostView, ...] = ()


def status_view(home: Home, now: float) -> StatusView:
    node = ""
    try:
        with Site(home, clock=lambda: now, read_only=True, patience=1.0) as site:
            node = site.node
            return _from_ledger(site)
    except FAULTS as error:
        return StatusView(lever_view(None, home, node, now, live=True), one_line(str(error), 2000))


def _from_ledger(site: Site) -> StatusView:
    site.ledger.require_whole()
    moment = site.moment()
    applied, strip = site.applied(moment.reader), cycle.strip(moment, 0)
    return StatusView(
        lever_view(moment.reader, site.home, site.node, moment.now, live=True),
        head=str(moment.reader.head),
        policy=applied.id,
        seats=applied.policy.council.roster,
        edits_waiting=editing.edits_are_waiting(site.home, applied),
        cycles=strip.cycles,
        halts=strip.halts,
        decision=cycle.newest_decision(moment),
        theses=_theses(moment),
        health=health_view(moment, recent=1),
        escalations=tuple(map(escalation_view, model.pending(moment))),
        alarms=alarm_texts(moment),
        hosts=host_views(moment),
    )


def _theses(moment: Moment) -> "tuple[ThesisView, ...]":
    """Most homes have none, and need not load what reads them."""
    if not moment.reader.find("thesis", limit=1):
        return ()
    from killgate.engine.views.thesis import thesis_views

    return thesis_views(moment)
