"""A health check: read the signals, record them, and say what follows from each breach."""

from collections.abc import Collection
from decimal import Decimal
from typing import ClassVar, NamedTuple

from killgate.core.home import GLOBAL
from killgate.engine import alarms, pausing, tally
from killgate.engine.deciding import budget, outcomes
from killgate.engine.hosts import roll
from killgate.engine.moment import Moment
from killgate.engine.policy.model import Applied, Policy, in_force
from killgate.engine.reading.durations import DAY, seconds
from killgate.engine.site import Site
from killgate.engine.sre import fix_logged, remedies, signals
from killgate.engine.sre.records import Health, Reading, health_key
from killgate.engine.sre.settings import BUDGET, FIX_LOGGED, LOOP_LAG, SESSION
from killgate.engine.sre.signals import Readings
from killgate.engine.views.signals import sentence
from killgate.store.record import Body
from killgate.store.writer import Writer


class Overspent(Body, frozen=True):
    """The scope was paused for this day and cap, so a resume is not undone on the next pass."""

    kind: ClassVar[str] = "overspent"
    day: int
    cap: float


class Check(NamedTuple):
    readings: dict[str, Reading]
    to_repair: list[str]


def check(
    site: Site,
    probed: Readings,
    *,
    report: Health | None = None,
    always: bool = False,
    excused: Collection[str] = (),
) -> Check:
    """It is recorded on a change, now and then, or `always`. `excused` breaches are only noted."""
    with site.write() as tx:
        moment, applied = site.moment(tx), site.applied(tx)
        policy = applied.policy
        spending = report.signals.get(BUDGET) if report else None
        if spending and spending.value is not None:
            budget.note_reported(tx, site.node, policy.sre.scope, Decimal(str(spending.value)))
        readings = signals.read(moment, policy, probed, report.signals if report else None)
        if always or _is_due(moment, policy, readings):
            record(tx, site.node, Health(readings, report.cycle if report else None))
        if (logged := readings[FIX_LOGGED]).state == "breach":
            fix_logged.stop_repairs(tx, moment, logged.detail or "a report says so")
        for scope in tally.live_scopes(tx):  # only now that a dead round has been seen as STALE
            outcomes.settle_abandoned(tx, moment, scope)
        remedies.forget_recovered(tx, moment, policy, readings)
        to_repair = _answer_breaches(tx, moment, applied, readings, excused)
        overspent = _overspent(tx, moment, policy, told_again=spending is not None)
    for scope, (why, noted) in overspent.items():
        if why:
            pausing.impose(site, scope, why, "budget")
        with site.write() as tx:  # after the pause, so that a crash between them loses no pause
            tx.append(noted, scope, key=_overspent_key(site.node, scope), actor="killgate")
    return Check(readings, to_repair)


def record(tx: Writer, node: str, health: Health) -> None:
    tx.append(health, GLOBAL, key=health_key(node))


def _is_due(moment: Moment, policy: Policy, readings: Readings) -> bool:
    last = moment.reader.last(health_key(moment.node))
    if last is None or abs(moment.now - last.at) >= seconds(policy.sre.record_every):
        return True
    return states(last.read(Health).signals) != states(readings)


def states(readings: Readings) -> dict[str, object]:
    return {name: one.value if name == SESSION else one.state for name, one in readings.items()}


def _answer_breaches(
    tx: Writer, moment: Moment, applied: Applied, readings: Readings, excused: Collection[str]
) -> list[str]:
    """One fault gives one message, so a breach that a repair has in hand sounds no alarm."""
    prefix, to_repair = f"signal:{moment.node}:", []
    for name in alarms.named(tx, prefix):
        if name not in readings or remedies.is_over(readings[name]):
            alarms.clear(tx, prefix + name)
    for name, reading in readings.items():
        if reading.state != "breach" or name in excused:
            continue
        clearances = [
            remedies.clearance(moment, applied, plan, readings, paced=True)
            for plan in remedies.plans(moment, applied.policy, name)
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
            told = not reading.reported and _told_elsewhere(moment, applied.policy, name)
            alarms.sound(tx, prefix + name, text, topic=None if told else "alarm")
    return to_repair


def _told_elsewhere(moment: Moment, policy: Policy, name: str) -> bool:
    """Every host reads these signals off the same ledger, and the first to see a breach tells."""
    if name not in (LOOP_LAG, SESSION, BUDGET):
        return False
    sre, reader = policy.sre, moment.reader
    for host in roll.hosts(reader):
        alarm = alarms.record_of(reader, f"signal:{host.node}:{name}")
        # An old one may be left over from a host that has since died.
        if alarm and abs(moment.now - alarm.at) < seconds(sre.record_every):
            theirs = in_force(reader, host.node).policy.sre
            if (theirs.scope, theirs.loops) == (sre.scope, sre.loops):
                return True
    return False


def _overspent(
    tx: Writer, moment: Moment, policy: Policy, *, told_again: bool
) -> dict[str, tuple[str, Overspent]]:
    """By scope: why it is to be paused, or "" if it is so already, and what to note."""
    over = {}
    for scope in dict.fromkeys((*tally.live_scopes(tx), policy.sre.scope)):
        spends = budget.burn(moment, policy, scope).spent > 0
        if spends and (burn := budget.exceeded(moment, policy, scope)):
            over[scope] = (str(burn), float(burn.cap or 0))
    found = {}
    for scope, (why, cap) in over.items():
        noted = Overspent(int(moment.now // DAY), cap)
        held = any((hold.kind, hold.scope) == ("budget", scope) for hold in moment.holds())
        is_new = tx.newest(_overspent_key(moment.node, scope), Overspent) != noted
        if is_new or (told_again and scope == policy.sre.scope and not held):
            found[scope] = ("" if held else why, noted)
    return found


def _overspent_key(node: str, scope: str) -> str:
    """Each host has a cap of its own."""
    return f"overspent:{node}:{scope}"
