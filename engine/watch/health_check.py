"""A health check: read the signals, record them, and work out what follows from each breach."""

from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from killgate.core.durations import DAY, seconds
from killgate.core.home import GLOBAL
from killgate.engine.gate import budget, outcomes
from killgate.engine.notify import alarms
from killgate.engine.policy.applied_policy import Applied, in_force
from killgate.engine.policy.settings import Policy
from killgate.engine.records import hosts, scope_totals
from killgate.engine.records.health import (
    BUDGET,
    FIX_LOGGED,
    LOOP_LAG,
    SESSION,
    Health,
    Reading,
    health_key,
    sentence,
)
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import Overspent
from killgate.engine.watch import fix_logged, repair_plans, signals
from killgate.engine.watch.repair_plans import Clearance
from killgate.engine.watch.signals import Readings
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.store.writer import Writer


class HealthCheck(NamedTuple):
    """The readings of one check, and the signals for which a repair should now be started."""

    readings: dict[str, Reading]
    to_repair: list[str]


def check(
    workspace: Workspace,
    probed: Readings,
    *,
    report: Health | None = None,
    always: bool = False,
    excused: Collection[str] = (),
) -> HealthCheck:
    """Read every signal, bring the alarms up to date, and pause any scope that has overspent.

    The readings are recorded when a state has changed, every `sre.record_every`, or if `always`
    is set. A breach of an `excused` signal is recorded, but leads to no alarm or repair.
    """
    node = workspace.node
    spending = report.signals.get(BUDGET) if report else None
    with workspace.write() as tx:
        snapshot, applied = workspace.snapshot(tx), workspace.applied(tx)
        policy = applied.policy
        if spending and spending.value is not None:
            budget.note_reported(tx, node, policy.sre.scope, Decimal(str(spending.value)))
        readings = signals.read(snapshot, policy, probed, report.signals if report else None)
        if always or _should_record(snapshot, policy, readings):
            record(tx, node, Health(readings, report.cycle if report else None))
        if readings[FIX_LOGGED].state == "breach":
            fix_logged.stop_repairs(tx, snapshot, readings[FIX_LOGGED].detail or "a report says so")
        # This must follow the reading, or a vote whose process died would never show as STALE.
        for scope in scope_totals.live_scopes(tx):
            outcomes.settle_abandoned(tx, snapshot, scope)
        repair_plans.forget_recovered(tx, snapshot, policy, readings)
        to_repair = _respond_to_breaches(tx, snapshot, applied, readings, excused=excused)
        overspends = _overspends(snapshot, policy, just_reported=spending is not None)
    for overspend in overspends:
        _pause_overspent(workspace, overspend)
    return HealthCheck(readings, to_repair)


def record(tx: Writer, node: str, health: Health) -> None:
    """Put a host's readings on the ledger."""
    tx.append(health, GLOBAL, key=health_key(node))


def _should_record(snapshot: Snapshot, policy: Policy, readings: Readings) -> bool:
    last = snapshot.reader.last(health_key(snapshot.node))
    if last is None or abs(snapshot.now - last.at) >= seconds(policy.sre.record_every):
        return True
    return _states(last.read(Health).signals) != _states(readings)


def _states(readings: Readings) -> dict[str, object]:
    """Keep the part of each reading whose change is worth a record. DOWN to STALE is one."""
    return {
        name: reading.value if name == SESSION else reading.state
        for name, reading in readings.items()
    }


def _respond_to_breaches(
    tx: Writer,
    snapshot: Snapshot,
    applied: Applied,
    readings: Readings,
    *,
    excused: Collection[str],
) -> list[str]:
    """Sound and clear the signals' alarms, and return the signals that should be repaired.

    One fault should give one message, so a breach that is being dealt with sounds no alarm.
    """
    policy = applied.policy
    for name in alarms.names_under(tx, _alarm_name(snapshot.node, "")):
        if name not in readings or repair_plans.ends_breach(readings[name]):
            alarms.clear(tx, _alarm_name(snapshot.node, name))
    to_repair = []
    for name, reading in readings.items():
        if reading.state != "breach" or name in excused:
            continue
        clearances = [
            repair_plans.clearance(snapshot, applied, plan, readings, paced=True)
            for plan in repair_plans.plans(snapshot, policy, name)
        ]
        if any(clearance.state in ("allowed", "capped") for clearance in clearances):
            to_repair.append(name)
        # An unlogged repair has its escalation, and a seat that is down has its own alarm.
        announced = name == FIX_LOGGED or (reading.value == "DOWN" and not reading.reported)
        if not announced and all(clearance.state == "blocked" for clearance in clearances):
            text = _alarm_text(policy, name, reading, clearances)
            silent = not reading.reported and _another_host_announced(snapshot, policy, name)
            alarm = _alarm_name(snapshot.node, name)
            alarms.sound(tx, alarm, text, topic=None if silent else "alarm")
    return to_repair


def _alarm_name(node: str, signal: str) -> str:
    return f"signal:{node}:{signal}"


def _alarm_text(policy: Policy, name: str, reading: Reading, clearances: list[Clearance]) -> str:
    text = f"{sentence(name, reading)}."
    if clearances:
        text += f" Not repaired: {clearances[0].why}."
    if name == BUDGET:
        text += " Spending scopes are paused."
    if name == LOOP_LAG and not (reading.reported or policy.sre.expects_cycles):
        text += " If the loop has ended for good, set has_loop = false under [sre]."
    return text


def _another_host_announced(snapshot: Snapshot, policy: Policy, name: str) -> bool:
    """Tell whether a host has just sounded this alarm for the same loops.

    Every host reads these signals off the same ledger, so only the first to see a breach notifies.
    """
    if name not in (LOOP_LAG, SESSION, BUDGET):
        return False
    sre, reader = policy.sre, snapshot.reader
    for host in hosts.enrolled(reader):
        alarm = alarms.record_of(reader, _alarm_name(host.node, name))
        # An old alarm does not count: it may be left over from a host that has since died.
        if alarm and abs(snapshot.now - alarm.at) < seconds(sre.record_every):
            theirs = in_force(reader, host.node).policy.sre
            if (theirs.scope, theirs.loops) == (sre.scope, sre.loops):
                return True
    return False


class _Overspend(NamedTuple):
    scope: str
    why: str
    is_paused: bool  # already, and for its budget
    marker: Overspent


def _overspends(snapshot: Snapshot, policy: Policy, *, just_reported: bool) -> list[_Overspend]:
    """Find the scopes that are over a cap and have not been dealt with.

    A scope is paused once for each day and cap, so that the next check does not undo a resume.
    Only a new report of spending pauses the watched scope again.
    """
    reader = snapshot.reader
    overspends = []
    for scope in dict.fromkeys((*scope_totals.live_scopes(reader), policy.sre.scope)):
        if budget.burn(snapshot, policy, scope).spent <= 0:
            continue
        burn = budget.exceeded(snapshot, policy, scope)
        if not burn:
            continue
        marker = Overspent(day=int(snapshot.now // DAY), cap=float(burn.cap or 0))
        is_new = reader.newest(_overspent_key(snapshot.node, scope), Overspent) != marker
        is_paused = any(hold.kind == "budget" and hold.scope == scope for hold in snapshot.holds())
        if is_new or (just_reported and scope == policy.sre.scope and not is_paused):
            overspends.append(_Overspend(scope, str(burn), is_paused, marker))
    return overspends


def _pause_overspent(workspace: Workspace, overspend: _Overspend) -> None:
    if not overspend.is_paused:
        pausing.impose(workspace, overspend.scope, overspend.why, "budget")
    # The marker follows the pause, so that a crash between the two cannot lose the pause.
    key = _overspent_key(workspace.node, overspend.scope)
    with workspace.write() as tx:
        tx.append(overspend.marker, overspend.scope, key=key, actor="killgate")


def _overspent_key(node: str, scope: str) -> str:
    """Include the host in the key, since each host has a cap of its own."""
    return f"overspent:{node}:{scope}"
