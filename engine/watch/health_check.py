"""A health check: read the signals, record them, and say what follows from each breach."""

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
from killgate.engine.watch.signals import Readings
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.store.writer import Writer


class HealthCheck(NamedTuple):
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
    """It is recorded on a change, now and then, or `always`. `excused` breaches are only noted."""
    with workspace.write() as tx:
        snapshot, applied = workspace.snapshot(tx), workspace.applied(tx)
        policy = applied.policy
        spending = report.signals.get(BUDGET) if report else None
        if spending and spending.value is not None:
            budget.note_reported(tx, workspace.node, policy.sre.scope, Decimal(str(spending.value)))
        readings = signals.read(snapshot, policy, probed, report.signals if report else None)
        if always or _is_due(snapshot, policy, readings):
            record(tx, workspace.node, Health(readings, report.cycle if report else None))
        if (logged := readings[FIX_LOGGED]).state == "breach":
            fix_logged.stop_repairs(tx, snapshot, logged.detail or "a report says so")
        for scope in scope_totals.live_scopes(
            tx
        ):  # only now that a dead round has been seen as STALE
            outcomes.settle_abandoned(tx, snapshot, scope)
        repair_plans.forget_recovered(tx, snapshot, policy, readings)
        to_repair = _answer_breaches(tx, snapshot, applied, readings, excused)
        overspent = _overspent(tx, snapshot, policy, told_again=spending is not None)
    for scope, (why, noted) in overspent.items():
        if why:
            pausing.impose(workspace, scope, why, "budget")
        with (
            workspace.write() as tx
        ):  # after the pause, so that a crash between them loses no pause
            tx.append(noted, scope, key=_overspent_key(workspace.node, scope), actor="killgate")
    return HealthCheck(readings, to_repair)


def record(tx: Writer, node: str, health: Health) -> None:
    tx.append(health, GLOBAL, key=health_key(node))


def _is_due(snapshot: Snapshot, policy: Policy, readings: Readings) -> bool:
    last = snapshot.reader.last(health_key(snapshot.node))
    if last is None or abs(snapshot.now - last.at) >= seconds(policy.sre.record_every):
        return True
    return states(last.read(Health).signals) != states(readings)


def states(readings: Readings) -> dict[str, object]:
    return {name: one.value if name == SESSION else one.state for name, one in readings.items()}


def _answer_breaches(
    tx: Writer, snapshot: Snapshot, applied: Applied, readings: Readings, excused: Collection[str]
) -> list[str]:
    """One fault gives one message, so a breach that a repair has in hand sounds no alarm."""
    prefix, to_repair = f"signal:{snapshot.node}:", []
    for name in alarms.named(tx, prefix):
        if name not in readings or repair_plans.is_over(readings[name]):
            alarms.clear(tx, prefix + name)
    for name, reading in readings.items():
        if reading.state != "breach" or name in excused:
            continue
        clearances = [
            repair_plans.clearance(snapshot, applied, plan, readings, paced=True)
            for plan in repair_plans.plans(snapshot, applied.policy, name)
        ]
        if any(clearance.word in ("go", "cap") for clearance in clearances):
            to_repair.append(name)
        # An unlogged repair has its escalation, and a seat that is down has its own alarm.
        announced = name == FIX_LOGGED or (reading.value == "DOWN" and not reading.reported)
        if not announced and all(clearance.word == "off" for clearance in clearances):
            more = f" Not repaired: {clearances[0].why}." if clearances else ""
            if name == BUDGET:
                more += " Spending scopes are paused."
            if name == LOOP_LAG and not (reading.reported or applied.policy.sre.expects_cycles):
                more += " If the loop has ended for good, set has_loop = false under [sre]."
            text = f"{sentence(name, reading)}.{more}"
            told = not reading.reported and _told_elsewhere(snapshot, applied.policy, name)
            alarms.sound(tx, prefix + name, text, topic=None if told else "alarm")
    return to_repair


def _told_elsewhere(snapshot: Snapshot, policy: Policy, name: str) -> bool:
    """Every host reads these signals off the same ledger, and the first to see a breach tells."""
    if name not in (LOOP_LAG, SESSION, BUDGET):
        return False
    sre, reader = policy.sre, snapshot.reader
    for host in hosts.enrolled(reader):
        alarm = alarms.record_of(reader, f"signal:{host.node}:{name}")
        # An old one may be left over from a host that has since died.
        if alarm and abs(snapshot.now - alarm.at) < seconds(sre.record_every):
            theirs = in_force(reader, host.node).policy.sre
            if (theirs.scope, theirs.loops) == (sre.scope, sre.loops):
                return True
    return False


def _overspent(
    tx: Writer, snapshot: Snapshot, policy: Policy, *, told_again: bool
) -> dict[str, tuple[str, Overspent]]:
    """By scope: why it is to be paused, or "" if it is so already, and what to note."""
    over = {}
    for scope in dict.fromkeys((*scope_totals.live_scopes(tx), policy.sre.scope)):
        spends = budget.burn(snapshot, policy, scope).spent > 0
        if spends and (burn := budget.exceeded(snapshot, policy, scope)):
            over[scope] = (str(burn), float(burn.cap or 0))
    found = {}
    for scope, (why, cap) in over.items():
        noted = Overspent(int(snapshot.now // DAY), cap)
        held = any((hold.kind, hold.scope) == ("budget", scope) for hold in snapshot.holds())
        is_new = tx.newest(_overspent_key(snapshot.node, scope), Overspent) != noted
        if is_new or (told_again and scope == policy.sre.scope and not held):
            found[scope] = ("" if held else why, noted)
    return found


def _overspent_key(node: str, scope: str) -> str:
    """Each host has a cap of its own."""
    return f"overspent:{node}:{scope}"
