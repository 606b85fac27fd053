"""Which repairs a breach calls for, and whether each may be tried now."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from killgate.core.durations import DAY, seconds
from killgate.core.text import counted
from killgate.engine.council import seat_status
from killgate.engine.escalations import asking
from killgate.engine.policy import bearing
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Policy
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records import escalations, holds, retries, watch
from killgate.engine.records.escalations import Asked, Escalation
from killgate.engine.records.health import CHROME, FIX_LOGGED, LOOP_LAG, MEMORY, SESSION, Reading
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import Attempts
from killgate.engine.watch.signals import Readings
from killgate.store.writer import Writer

_SEAT_PREFIX = "#"  # marks the plan that restarts a seat; no fix's name can begin with it
_MAX_DOUBLINGS = 4  # of the gap between tries
_BREACH_TEXTS = {
    LOOP_LAG: "no cycle has completed in time",
    SESSION: "the council's session is not UP",
    MEMORY: "the memory service is slow or does not answer",
    CHROME: "the watched process is not running",
}


class RepairPlan(NamedTuple):
    """One way to repair a signal: a fix from the policy, or the restart of a benched seat."""

    name: str  # its attempts are counted under this
    type: str
    signal: str
    scope: str
    text: str  # the same at every try, since an approval is for these exact words
    command: tuple[str, ...]
    timeout: float = 120
    settle: float = 0  # the seconds that the signal is given to recover
    when_council_down: bool = False
    seat: str | None = None  # the benched seat that it restarts


class Clearance(NamedTuple):
    """Whether a repair may be tried now, and if not, why.

    - allowed: it may.
    - capped: it has had all its tries, and a person should be asked.
    - waiting: a repair or a person is already dealing with the breach.
    - blocked: nobody is dealing with the breach, so it needs an alarm.
    """

    state: Literal["allowed", "capped", "waiting", "blocked"]
    why: str = ""


def plans(snapshot: Snapshot, policy: Policy, signal: str) -> list[RepairPlan]:
    """List the repairs for a signal, in the order in which to try them.

    While a seat is benched, only restarts are listed: no other repair could be authorised.
    """
    sre = policy.sre
    benched = seat_status.benched(snapshot.reader, snapshot.node) if signal == SESSION else ()
    restarts = [
        RepairPlan(
            name=_SEAT_PREFIX + seat.name,
            type="seat_restart",
            signal=signal,
            scope=sre.scope,
            text=f"Restart the seat {seat.name}, which halted itself, and let it vote again",
            command=seat.restart or (),
            seat=seat.name,
        )
        for seat in policy.council.seats
        if seat.name in benched
    ]
    if restarts:
        return restarts
    breach = _BREACH_TEXTS.get(signal, f"the probe {signal} fails")
    return [
        RepairPlan(
            name=name,
            type=name,
            signal=signal,
            scope=fix.scope or sre.scope,
            text=f"Run the repair {name}: {breach}",
            command=fix.command,
            timeout=seconds(fix.timeout),
            settle=seconds(fix.settle),
            when_council_down=fix.when_council_down,
        )
        for name, fix in sre.fixes.items()
        if fix.when == signal
    ]


def clearance(
    snapshot: Snapshot, applied: Applied, plan: RepairPlan, readings: Readings, *, paced: bool
) -> Clearance:
    """Decide whether a repair may be tried now. If `paced`, tries are kept a growing gap apart."""
    sre = applied.policy.sre
    attempts = watch.load_attempts(snapshot.reader, snapshot.node, plan.name)
    if readings[FIX_LOGGED].state == "breach":
        return Clearance("blocked", "repairs are off while fix_logged is false")
    if snapshot.home and holds.over(snapshot.reader, snapshot.home, plan.scope):
        return Clearance("blocked", "nothing is repaired during a pause")
    if attempts.runner and attempts.runner.is_alive() and snapshot.now < attempts.until:
        return Clearance("waiting", "it is being repaired")
    review = escalations.load(snapshot, attempts.review or "")
    if review and (by_review := _clearance_by_review(review, applied, snapshot)):
        return by_review
    if question := escalations.load(snapshot, attempts.capped or ""):
        if question.status == "approved":
            return Clearance("allowed")
        why = too_often(question.id)
        return Clearance("waiting" if question.status == "pending" else "blocked", why)
    if attempts.tries:
        gap = _gap_after(len(attempts.tries), sre, plan, readings, paced=paced)
        if abs(snapshot.now - attempts.tries[-1]) < gap:
            return Clearance("waiting", "the last try is given time to work")
    return Clearance("capped" if len(attempts.tries) >= sre.max_repairs else "allowed")


def too_often(escalation_id: str) -> str:
    """Explain that a repair has had all its tries, and where the question about that is."""
    return f"it was tried too often: killgate inbox {escalation_id}"


def trigger(plan: RepairPlan, reading: Reading) -> str:
    """Name the cause of a repair for its fix record, such as `council_session_stale`."""
    if plan.seat:
        return f"self_halt:{plan.seat}"
    if plan.signal == SESSION:
        return f"{plan.signal}_{str(reading.value).lower()}"
    return f"{plan.signal}_breach"


def ask_to_try_again(
    tx: Writer, snapshot: Snapshot, policy: Policy, plan: RepairPlan, *, reading: Reading
) -> str:
    """Ask a person whether a repair that has had all its tries may go on. Return the question's id.

    All the fixes for one signal share one question.
    """
    attempts = watch.load_attempts(tx, snapshot.node, plan.name)
    question = _open_question(snapshot, policy, plan.signal)
    if question is None:
        times = counted(len(attempts.tries), "time")
        last_try = f"Last try: {attempts.last}" if attempts.last else ""
        asked = Asked(
            topic="sre",
            text=f"{plan.type} was tried {times}, and {plan.signal} is still in breach. Try again?",
            evidence=tuple(filter(None, (reading.detail, last_try))),
            silence="wait",
            on_approve=f"it may be tried {counted(policy.sre.max_repairs, 'more time')}",
            on_deny="it is not tried again until the signal has recovered",
        )
        question = asking.ask(tx, asked, plan.scope)
    attempts = replace(attempts, capped=question, review=None)
    watch.save_attempts(tx, snapshot.node, plan.name, attempts)
    return question


def forget_recovered(tx: Writer, snapshot: Snapshot, policy: Policy, readings: Readings) -> None:
    """For each signal that has recovered, withdraw its questions and forget its old tries."""
    window = seconds(policy.sre.repairs_within)
    for name in watch.tried_fixes(tx, snapshot.node):
        attempts = watch.load_attempts(tx, snapshot.node, name)
        if not (attempts.tries or attempts.review or attempts.capped):
            continue
        if not _has_recovered(snapshot, policy, name, readings):
            continue
        recent_tries = tuple(at for at in attempts.tries if abs(snapshot.now - at) < window)
        # With recent tries the signal may be flapping. Keep the question about trying again, or
        # it would be asked anew at each flap.
        kept = attempts.capped if recent_tries else None
        for question in {attempts.review, attempts.capped}:
            if question is not None and question != kept:
                _withdraw(tx, snapshot, question)
        if recent_tries or attempts.runner:
            attempts = replace(attempts, tries=recent_tries, review=None, capped=kept)
        else:
            attempts = Attempts()
        watch.save_attempts(tx, snapshot.node, name, attempts)


def ends_breach(reading: Reading) -> bool:
    """Tell whether a reading shows that an earlier breach is over.

    `unknown` from a probe does not. `unknown` for a reported signal does: it has been repaired.
    """
    return reading.state in ("ok", "unset") or (reading.state == "unknown" and reading.reported)


def _clearance_by_review(
    review: Escalation, applied: Applied, snapshot: Snapshot
) -> Clearance | None:
    """Decide by the escalation that the last try led to, or return None if it has no bearing."""
    stands = not review.asked.policy or bearing.still_stands(snapshot.reader, review.asked, applied)
    if review.status == "pending" and stands:
        return Clearance("waiting", f"it waits for a person: killgate inbox {review.id}")
    if review.asked.topic == "outcome":
        return None  # its answer says whether the last try took effect, not whether to try again
    if review.status == "denied" and abs(snapshot.now - (review.answered_at or 0)) < DAY:
        return Clearance("blocked", f"{review.answered_by} denied the repair in {review.id}")
    return Clearance("allowed") if review.is_unspent else None


def _gap_after(tries: int, sre: Sre, plan: RepairPlan, readings: Readings, *, paced: bool) -> float:
    """Work out how many seconds must pass before the next try."""
    gap: float = seconds(sre.repair_gap) * 2 ** min(tries - 1, _MAX_DOUBLINGS) if paced else 0
    if plan.signal == LOOP_LAG and not readings[LOOP_LAG].reported:
        return max(gap, seconds(sre.loop_lag))  # a restarted loop needs time to complete a cycle
    return gap


def _open_question(snapshot: Snapshot, policy: Policy, signal: str) -> str | None:
    for plan in plans(snapshot, policy, signal):
        attempts = watch.load_attempts(snapshot.reader, snapshot.node, plan.name)
        question = escalations.load(snapshot, attempts.capped or "")
        if question and question.status == "pending":
            return question.id
    return None


def _has_recovered(snapshot: Snapshot, policy: Policy, name: str, readings: Readings) -> bool:
    if name.startswith(_SEAT_PREFIX):
        seat = name.removeprefix(_SEAT_PREFIX)
        return seat not in seat_status.benched(snapshot.reader, snapshot.node)
    fix = policy.sre.fixes.get(name)
    return fix is None or ends_breach(readings[fix.when])


def _withdraw(tx: Writer, snapshot: Snapshot, escalation_id: str) -> None:
    escalation = escalations.load(snapshot, escalation_id)
    if escalation is None or escalation.asked.topic == "outcome" or escalation.answer:
        return
    escalations.withdraw(tx, escalation, "the signal recovered")
    action = escalation.asked.action
    if action and not retries.load(snapshot, action.case)[0].attempts:
        # No seat objected, so the next breach may go to the council and not straight to a person.
        retries.save(tx, action, escalation.cycle or 0, retries.NO_RETRIES)
