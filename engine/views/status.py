"""Everything that `status` reports. It has something to say however broken the ledger is."""

from typing import TYPE_CHECKING

from msgspec import Struct

from killgate.core.home import Home
from killgate.core.text import one_line
from killgate.engine.policy import applied_policy, shadow
from killgate.engine.records import escalations, waiters
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.views import cycle
from killgate.engine.views.decision import DecisionView
from killgate.engine.views.health import HealthView, health_view
from killgate.engine.views.hosts import HostView, host_views
from killgate.engine.views.inbox import EscalationView, alarm_texts, escalation_view
from killgate.engine.views.lever import LeverView, lever_view
from killgate.engine.workspace.workspace import FAULTS, Workspace

if TYPE_CHECKING:
    from killgate.engine.views.thesis import ThesisView


class StatusView(Struct, frozen=True):
    """The state of one home: its lever, and whatever could be read from its ledger."""

    lever: LeverView
    ledger_fault: str = ""  # if this is set, the fields below it are unknown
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
    shadow: dict[str, float] = {}  # the scopes in shadow mode, and when that ends


def status_view(home: Home, now: float) -> StatusView:
    """Read a home's status. If the ledger cannot be read, say why and give the lever alone."""
    node = ""
    try:
        with Workspace(home, clock=lambda: now, read_only=True, timeout=1.0) as workspace:
            node = workspace.node
            return _from_ledger(workspace)
    except FAULTS as error:
        lever = lever_view(None, home, node, now, live=True)
        return StatusView(lever, ledger_fault=one_line(str(error), 2000))


def _from_ledger(workspace: Workspace) -> StatusView:
    workspace.ledger.require_whole()
    snapshot = workspace.snapshot()
    applied, strip = workspace.applied(snapshot.reader), cycle.strip(snapshot, 0)
    return StatusView(
        lever_view(snapshot.reader, workspace.home, workspace.node, snapshot.now, live=True),
        head=str(snapshot.reader.head),
        policy=applied.id,
        seats=applied.policy.council.roster,
        edits_waiting=applied_policy.edits_are_waiting(workspace.home, applied),
        cycles=strip.cycles,
        halts=strip.halts,
        decision=cycle.newest_decision(snapshot),
        theses=_theses(snapshot),
        health=health_view(snapshot, recent=1),
        escalations=_pending(snapshot),
        alarms=alarm_texts(snapshot),
        hosts=host_views(snapshot),
        shadow=shadow.active(snapshot),
    )


def _theses(snapshot: Snapshot) -> "tuple[ThesisView, ...]":
    """List the theses. Most homes have none, and are spared importing the code for them."""
    if not snapshot.reader.find("thesis", limit=1):
        return ()
    from killgate.engine.views.thesis import thesis_views

    return thesis_views(snapshot)


def _pending(snapshot: Snapshot) -> tuple[EscalationView, ...]:
    callers = waiters.states(snapshot.home)
    return tuple(escalation_view(one, callers.get(one.id)) for one in escalations.pending(snapshot))
