"""Count an action's halts, and put it to the operator when the council cannot settle it."""

from itertools import islice
from typing import Literal

from msgspec.structs import replace

from killgate.engine.escalations import asking
from killgate.engine.gate import checks
from killgate.engine.gate.checks import Facts
from killgate.engine.records import escalations, hosts, retries
from killgate.engine.records.escalations import Asked, Escalation
from killgate.engine.records.retries import RetryState
from killgate.engine.records.votes import Reason, only_unavailable
from killgate.store.writer import Writer

_MOST_RULES_SHOWN = 10
_ON_APPROVE = {
    "run": "exactly this action runs once: now if its caller waits, else when it next asks",
    "vote": "the council votes afresh; TRIGGERED cannot be overruled",
}


def end_count(tx: Writer, facts: Facts, cycle: int) -> None:
    """The action was authorised. Approvals of it under other words stay unspent."""
    if facts.retry_state != retries.NO_RETRIES:
        action = facts.request.action
        _, still_open = retries.load(facts.snapshot, action.case)
        retries.save(tx, action, cycle, RetryState(escalations=tuple(one.id for one in still_open)))


def count_halt(
    tx: Writer,
    facts: Facts,
    cycle: int,
    *,
    halt: int,
    reasons: tuple[Reason, ...],
    self_halted: set[str],
) -> str | None:
    """Count a halt by the seats, and return the review that it opens or joins, if any."""
    before = facts.retry_state
    counts = not only_unavailable(reasons)
    is_repair = facts.request.purpose == "repair"
    if not (counts or is_repair):
        return None
    vetoes = {reason.seat for reason in reasons if reason.kind == "triggered"}
    attempts = before.attempts + 1 if counts else before.attempts
    is_last_try = attempts >= 2 or is_repair or facts.request.waits
    reviewed = before.under_review or is_last_try or bool(vetoes - self_halted)
    retry_state = replace(
        before,
        attempts=attempts,
        halt=halt,
        first_dissent=before.first_dissent or reasons,
        objections=reasons,
        triggered=before.triggered or (reviewed and bool(vetoes)),
        under_review=reviewed,
    )
    pending = next((one for one in facts.escalations if one.status == "pending"), None)
    current = pending if pending and checks.survives_policy_changes(facts, pending) else None
    joined = current if reviewed and retry_state.triggered == before.triggered else None
    # With the inbox full the halt still counts, and the next attempt opens the review.
    action = facts.request.action
    if reviewed and not joined and asking.has_room(tx, action.scope, action.agent):
        return ask_operator(tx, facts, cycle, retry_state)
    retries.save(tx, facts.request.action, cycle, retry_state)
    return joined.id if joined else None


def ask_operator(tx: Writer, facts: Facts, cycle: int, retry_state: RetryState) -> str:
    """Open an escalation about the action, withdraw those that it replaces, and return its id."""
    action = facts.request.action
    grants: Literal["run", "vote"] = "vote" if retry_state.triggered else "run"
    staying = []
    for other in facts.escalations:
        # Another host has a policy of its own, under which its question stands.
        stands = checks.survives_policy_changes(facts, other) or _is_another_hosts(facts, other)
        forbids = other.status == "denied" or other.asked.topic == "outcome"
        if forbids or (stands and other.asked.grants == grants):
            staying.append(other.id)
        else:
            escalations.withdraw(tx, other, "it is asked again, as the policy or vote changed")
    evidence = [f"Rule {facts.match.rule}: {facts.match.why}"] if facts.match.rule else []
    others = (match for match in facts.request.built_in if match.why != facts.match.why)
    evidence += [f"Rule {match.rule}: {match.why}" for match in islice(others, _MOST_RULES_SHOWN)]
    if finding := retries.finding(facts.snapshot, facts.retry_state):
        evidence.append(f"About the last halt: {finding}")
    on_approve = _ON_APPROVE[grants]
    if action.uncovered:
        evidence.append(f"Not covered by an approval: {action.uncovered}.")
        if grants == "run":
            on_approve = "it runs once, and only if its caller is still waiting"
    asked = Asked(
        topic="review" if retry_state.under_review else "action",
        text=action.text,
        evidence=tuple(evidence),
        on_approve=on_approve,
        on_deny="the action halts for 24 hours",
        action=action,
        objections=retry_state.objections,
        grants=grants,
        policy=facts.applied.id,
        rule=facts.match.rule,
    )
    topic: Literal["triggered", "escalation"] = (
        "triggered" if retry_state.triggered else "escalation"
    )
    name = asking.ask(tx, asked, action.scope, cycle, announce_as=topic)
    retries.save(tx, action, cycle, replace(retry_state, escalations=(*staying, name)))
    return name


def _is_another_hosts(facts: Facts, escalation: Escalation) -> bool:
    others = (
        host for host in hosts.enrolled(facts.snapshot.reader) if host.node != facts.snapshot.node
    )
    return any(host.name == escalation.host for host in others)
