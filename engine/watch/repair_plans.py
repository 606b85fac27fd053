"""Which repairs a breach calls for, and whether each may be tried now."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from killgate.core.durations import DAY, seconds
from killgate.core.text import counted
from killgate.engine.council import seat_status
from killgate.engine.escalations import asking
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Policy
from killgate.engine.records import escalations, holds, retries, watch
from killgate.engine.records.escalations import Asked
from killgate.engine.records.health import CHROME, FIX_LOGGED, LOOP_LAG, MEMORY, SESSION, Reading
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import Attempts
from killgate.engine.watch.signals import Readings
from killgate.store.writer import Writer

_SEAT = "#"  # begins the name of a seat's restart, as no fix's name can
_BREACHES = {
    LOOP_LAG: "no cycle has completed in time",
    SESSION: "the council's session is not UP",
    MEMORY: "the memory service is slow or does not answer",
    CHROME: "the watched process is not running",
}


class RepairPlan(NamedTuple):
    name: str  # its attempts are counted under this
    type: str
    signal: str
    scope: str
    text: str  # the same at every try, as an approval is for these exact words
    command: tuple[str, ...]
    timeout: float = 120
    settle: float = 0
    when_council_down: bool = False
    seat: str | None = None  # the benched one that it restarts


class Clearance(NamedTuple):
    """Whether a fix may be tried now.

    go: yes. cap: it has had its tries, and a person is to be asked. wait: it is being seen to, by
    a repair or a person. off: nobody is seeing to it, so the breach needs an alarm.
    """

    word: Literal["go", "cap", "wait", "off"]
    why: str = ""


def plans(snapshot: Snapshot, policy: Policy, signal: str) -> list[RepairPlan]:
    """Benched seats come first and alone: no other repair could be authorised without them."""
    sre = policy.sre
    benched = seat_status.benched(snapshot.reader, snapshot.node) if signal == SESSION else ()
    restarts = [
        RepairPlan(
            _SEAT + seat.name,
            "seat_restart",
            signal,
            sre.scope,
            f"Restart the seat {seat.name}, which halted itself, and let it vote again",
            seat.restart or (),
            seat=seat.name,
        )
        for seat in policy.council.seats
        if seat.name in benched
    ]
    return restarts or [
        RepairPlan(
            name,
            name,
            signal,
            remedy.scope or sre.scope,
            f"Run the repair {name}: {_BREACHES.get(signal, f'the probe {signal} fails')}",
            remedy.command,
            seconds(remedy.timeout),
            seconds(remedy.settle),
            remedy.when_council_down,
        )
        for name, remedy in sre.fixes.items()
        if remedy.when == signal
    ]


def clearance(
    snapshot: Snapshot, applied: Applied, plan: RepairPlan, readings: Readings, paced: bool
) -> Clearance:
    """`paced` keeps a growing gap between tries. A loop always gets its full time to come back."""
    sre, before = applied.policy.sre, watch.load_attempts(snapshot.reader, snapshot.node, plan.name)
    if readings[FIX_LOGGED].state == "breach":
        return Clearance("off", "repairs are off while fix_logged is false")
    if snapshot.home and holds.over(snapshot.reader, snapshot.home, plan.scope):
        return Clearance("off", "nothing is repaired during a pause")
    if before.runner and before.runner.is_alive() and snapshot.now < before.until:
        return Clearance("wait", "it is being repaired")
    if review := escalations.load(snapshot, before.review or ""):
        if review.status == "pending" and review.asked.policy in ("", applied.id):
            return Clearance("wait", f"it waits for a person: killgate inbox {review.id}")
        # An answer on an unknown outcome says what happened, and neither allows nor forbids.
        if review.asked.topic != "outcome":
            if review.status == "denied" and abs(snapshot.now - (review.answered_at or 0)) < DAY:
                return Clearance("off", f"{review.answered_by} denied the repair in {review.id}")
            if review.is_unspent:
                return Clearance("go")
    if capped := escalations.load(snapshot, before.capped or ""):
        if capped.status == "approved":
            return Clearance("go")
        return Clearance("wait" if capped.status == "pending" else "off", too_often(capped.id))
    if before.tries:
        gap = seconds(sre.repair_gap) * 2 ** min(len(before.tries) - 1, 4) if paced else 0
        if plan.signal == LOOP_LAG and not readings[LOOP_LAG].reported:
            gap = max(gap, seconds(sre.loop_lag))
        if abs(snapshot.now - before.tries[-1]) < gap:
            return Clearance("wait", "the last try is given time to work")
    return Clearance("cap" if len(before.tries) >= sre.max_repairs else "go")


def too_often(escalation: str) -> str:
    return f"it was tried too often: killgate inbox {escalation}"


def trigger(plan: RepairPlan, reading: Reading) -> str:
    if plan.seat:
        return f"self_halt:{plan.seat}"
    return f"{plan.signal}_{str(reading.value).lower() if plan.signal == SESSION else 'breach'}"


def escalate(
    tx: Writer, snapshot: Snapshot, policy: Policy, plan: RepairPlan, reading: Reading
) -> str:
    """Ask whether to go on. Several fixes for one signal share the question."""
    before = watch.load_attempts(tx, snapshot.node, plan.name)
    others = (
        watch.load_attempts(tx, snapshot.node, p.name) for p in plans(snapshot, policy, plan.signal)
    )
    asking_already = (escalations.load(snapshot, other.capped or "") for other in others)
    name = next((e.id for e in asking_already if e and e.status == "pending"), None)
    if name is None:
        tried = counted(len(before.tries), "time")
        asked = Asked(
            "sre",
            f"{plan.type} was tried {tried}, and {plan.signal} is still in breach. Try again?",
            tuple(filter(None, (reading.detail, before.last and f"Last try: {before.last}"))),
            silence="wait",
            on_approve=f"it may be tried {counted(policy.sre.max_repairs, 'more time')}",
            on_deny="it is not tried again until the signal has recovered",
        )
        name = asking.ask(tx, asked, plan.scope)
    watch.save_attempts(tx, snapshot.node, plan.name, replace(before, capped=name, review=None))
    return name


def forget_recovered(tx: Writer, snapshot: Snapshot, policy: Policy, readings: Readings) -> None:
    """Once a signal has recovered, its questions are withdrawn and its old tries forgotten."""
    window = seconds(policy.sre.repairs_within)
    for name in watch.tried(tx, snapshot.node):
        before = watch.load_attempts(tx, snapshot.node, name)
        if not (before.tries or before.review or before.capped):
            continue
        if not _has_recovered(snapshot, policy, name, readings):
            continue
        tries = tuple(at for at in before.tries if abs(snapshot.now - at) < window)
        # While it flaps, the question about the cap stands, or each flap would ask it anew.
        capped = before.capped if tries else None
        for asked in {before.review, before.capped} - {None, capped}:
            _withdraw(tx, snapshot, str(asked))
        after = replace(before, tries=tries, review=None, capped=capped)
        watch.save_attempts(
            tx, snapshot.node, name, after if tries or before.runner else Attempts()
        )


def _has_recovered(snapshot: Snapshot, policy: Policy, name: str, readings: Readings) -> bool:
    if name.startswith(_SEAT):
        seat = name.removeprefix(_SEAT)
        return seat not in seat_status.benched(snapshot.reader, snapshot.node)
    remedy = policy.sre.fixes.get(name)
    return remedy is None or is_over(readings[remedy.when])


def is_over(reading: Reading) -> bool:
    """A probe that cannot tell leaves a breach as it was. A reported one ends with its repair."""
    return reading.state in ("ok", "unset") or (reading.state == "unknown" and reading.reported)


def _withdraw(tx: Writer, snapshot: Snapshot, name: str) -> None:
    escalation = escalations.load(snapshot, name)
    if escalation is None or escalation.asked.topic == "outcome" or escalation.answer:
        return
    escalations.withdraw(tx, escalation, "the signal recovered")
    action = escalation.asked.action
    if action and not retries.load(snapshot, action.case)[0].attempts:
        # No seat objected, so the next breach may go to the council and not straight to a person.
        retries.save(tx, action, escalation.cycle or 0, retries.NO_RETRIES)
