"""The gate's checks: one ordered list, in which the first to give a result wins.

A check reads its facts and changes nothing. `DecisionRun` records what follows from the result.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core import agent_names, governed_env
from killgate.core.home import MAIN
from killgate.engine.gate import budget, grant_cover, patterns
from killgate.engine.gate.request import AT_OWN_PROMPT, Request
from killgate.engine.policy import bearing
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import directives, escalations, holds, theses
from killgate.engine.records.decisions import Basis, Status
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.holds import why_paused
from killgate.engine.records.retries import RetryState
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason
from killgate.lever.flags import Hold
from killgate.rules.rate_limits import Exhausted
from killgate.rules.rulebook import RuleMatch

_NEEDS_A_PERSON = "a person must approve or deny it"


class Facts(Struct, frozen=True, kw_only=True):
    """All that a check may look at."""

    request: Request
    snapshot: Snapshot
    applied: Applied  # the policy in force
    match: RuleMatch  # what its rules say of the call
    exhausted: Exhausted | None  # a matching rule's rate limit that is used up
    in_shadow: bool
    has_seats: bool  # true if seats are to vote on it
    retry_state: RetryState  # what is remembered of this action's earlier attempts
    escalations: list[Escalation]  # about this action, and not yet over
    # These are known only after the vote.
    voted_under: str = ""  # the id of the policy at the time
    votes_expire_at: float = 0.0
    vote_was_granted: bool = False  # the operator allowed a new vote after a seat's veto


class CheckResult(Struct, frozen=True):
    """How a check settles a request. The status `vote` sends it straight to the seats."""

    status: Status | Literal["vote"]
    note: str = ""
    reasons: tuple[Reason, ...] = ()
    escalation: str | None = None
    basis: Basis = "rule"
    spends: Escalation | None = None  # the approval that this uses up
    withdraws: tuple[Escalation, ...] = ()  # questions that it leaves with no purpose
    asks_operator: bool = False  # an escalation is to be opened
    pauses_scope: bool = False
    retry_after: float | None = None
    yields_to_shadow: bool = False  # in shadow mode the action runs anyway
    would_be: Status | None = None


def paused(facts: Facts) -> CheckResult | None:
    """Nothing starts during a pause of its scope or its agent, or after a kill."""
    action = facts.request.action
    held = holds_over(facts.snapshot, action.scope, action.agent)
    return CheckResult("paused", why_paused(held)) if held else None


def forbidden_by_directive(facts: Facts) -> CheckResult | None:
    """A directive's pattern halts the action, whatever anyone says of it.

    In the hook it does so only for a call that goes to a vote or a person.
    """
    if facts.request.in_hook and facts.match.allows:
        return None
    action = facts.request.action
    reasons = patterns.objections(directives.standing(facts.snapshot.reader, action.scope), action)
    return CheckResult("halted", reasons=tuple(reasons)) if reasons else None


def thesis_undecided(facts: Facts) -> CheckResult | None:
    """Work waits while the fate of its scope's thesis is open. Repairs go on."""
    purpose = facts.request.purpose
    thesis = theses.current(facts.snapshot.reader, facts.request.action.scope)
    if thesis is None or purpose == "repair":
        return None
    blocks = thesis.blocks_actions if purpose == "action" else thesis.blocks_cycles
    if not blocks:
        return None
    return CheckResult("waiting", thesis.why_waiting, escalation=thesis.escalation)


def over_budget(facts: Facts) -> CheckResult | None:
    """Spending past a cap pauses the scope."""
    burn = budget.exceeded(facts.snapshot, facts.applied.policy, facts.request.action.scope)
    return CheckResult("paused", str(burn), pauses_scope=True) if burn else None


def denied_by_operator(facts: Facts) -> CheckResult | None:
    """The operator's no holds for a day, and the caller is told their note."""
    for escalation in facts.escalations:
        if escalation.status == "denied":
            why = f"{escalation.answered_by} denied it in {escalation.id}, which holds for 24h"
            reason = Reason("operator", "dissent", why)
            return CheckResult("halted", escalation.note_for_caller, (reason,), escalation.id)
    return None


def outcome_unknown(facts: Facts) -> CheckResult | None:
    """An action that may have run already waits until a person says whether it did."""
    for escalation in facts.escalations:
        if escalation.asked.topic == "outcome":
            note = "the outcome of its last run is unknown"
            return CheckResult("waiting", note, escalation=escalation.id)
    return None


def denied_by_rule(facts: Facts) -> CheckResult | None:
    """A `deny` rule halts the call, and the caller is told its reason."""
    match = facts.match
    if match.then != "deny":
        return None
    reason = Reason(match.rule, "rule", match.why)
    return CheckResult("halted", match.why, (reason,), yields_to_shadow=True)


def over_limit(facts: Facts) -> CheckResult | None:
    """Past a rule's limit the call is halted, and told when to try again. Nobody is asked."""
    full = facts.exhausted
    if full is None:
        return None
    reason = Reason(full.limit.rule, "rule", str(full))
    wait = round(full.retry_after + 0.001, 3)
    return CheckResult("halted", str(full), (reason,), retry_after=wait, yields_to_shadow=True)


def allowed_by_rule(facts: Facts) -> CheckResult | None:
    """An `allow` rule authorises the call with no vote."""
    return CheckResult("authorized", allowed_note(facts.match)) if facts.match.allows else None


def waited_in_vain(facts: Facts) -> CheckResult | None:
    """A caller whose wait ended with nothing for it is told why, and nobody is asked again."""
    name = facts.request.awaited
    awaited = escalations.load(facts.snapshot, name) if name else None
    if awaited is None:
        return None
    if awaited.used_by is not None:
        why = f"the approval in {name} was used by cycle {awaited.used_by}"
    elif awaited.asked.topic == "outcome" and awaited.status == "approved":
        why = f"{awaited.answered_by} said in {name} that its last run took effect"
    elif awaited.status == "expired" and survives_policy_changes(facts, awaited):
        why = f"nobody answered {name} in time"
    else:
        return None
    return CheckResult("halted", why, (Reason("operator", "unavailable", why),), name)


def approved(facts: Facts) -> CheckResult | None:
    """An approval releases exactly this action, once. After TRIGGERED, the seats vote again."""
    for approval in _asked_under_this_policy(facts):
        if approval.status != "approved" or not _is_about(approval, facts.request):
            continue
        # Its input was still open when it was judged, so a later caller could bring other input.
        if facts.request.action.uncovered and facts.request.awaited != approval.id:
            continue
        if approval.asked.grants == "vote" and facts.has_seats:
            return CheckResult("vote", spends=approval)
        if approval.asked.grants == "vote":
            return CheckResult("waiting", "TRIGGERED needs seats to vote afresh", spends=approval)
        if not facts.retry_state.triggered:
            note = f"approved by {approval.answered_by} in {approval.id}"
            if approval.note_for_caller:
                note += f"; {approval.note_for_caller}"
            return CheckResult(
                "authorized", note, escalation=approval.id, basis="approval", spends=approval
            )
    return None


def granted(facts: Facts) -> CheckResult | None:
    """A grant allows an agent's calls under one of the user's rules, unless one is TRIGGERED."""
    if facts.retry_state.triggered:
        return None
    grant = grant_cover.covering(facts.snapshot, facts.applied, facts.request, facts.match)
    if grant is None:
        return None
    # Approving a question that is left open would run the action a second time.
    pending = tuple(one for one in facts.escalations if one.status == "pending")
    note = f"allowed by the grant from {grant.id}"
    return CheckResult("authorized", note, basis="approval", withdraws=pending)


def needs_a_person(facts: Facts) -> CheckResult | None:
    """The operator decides with no seats, under an `ask` rule, and after repeated halts."""
    note = _NEEDS_A_PERSON
    if facts.request.action.uncovered:
        note += ". Its input is still open, so only a caller that waits can use the approval"
    for escalation in _asked_under_this_policy(facts):
        # A review covers every wording of the action. With no seats, each has its own question.
        same = facts.has_seats or _is_about(escalation, facts.request)
        if escalation.status == "pending" and same:
            return CheckResult("waiting", note, escalation=escalation.id, yields_to_shadow=True)
    if facts.has_seats and not facts.retry_state.under_review:
        return None
    if facts.request.may_use_own_prompt and not facts.retry_state.under_review:
        return CheckResult("waiting", AT_OWN_PROMPT, yields_to_shadow=True)
    return CheckResult("waiting", note, asks_operator=True, yields_to_shadow=True)


def policy_changed(facts: Facts) -> CheckResult | None:
    """Votes count only under the policy that they were asked under."""
    if facts.voted_under == facts.applied.id:
        return None
    return CheckResult("waiting", "the policy changed during the vote; propose it again")


def votes_too_old(facts: Facts) -> CheckResult | None:
    """Votes go stale, as when the machine slept in the middle of a round."""
    if facts.snapshot.now <= facts.votes_expire_at:
        return None
    return CheckResult("waiting", "the votes are too old by now; propose it again")


def review_opened(facts: Facts) -> CheckResult | None:
    """If another caller's attempt opened a review during the vote, this one waits on it too."""
    if not facts.retry_state.under_review or facts.vote_was_granted:
        return None
    pending = next((one.id for one in facts.escalations if one.status == "pending"), None)
    note = "a review of it opened during the vote"
    return CheckResult("waiting", note, escalation=pending, yields_to_shadow=True)


# BEFORE the seats are asked; AFTER they have all said yes, since that takes time; or at BOTH.
When = Literal["before", "after", "both"]

CHECKS: tuple[tuple[Callable[[Facts], CheckResult | None], When], ...] = (
    (paused, "both"),
    (forbidden_by_directive, "both"),
    (thesis_undecided, "both"),
    (over_budget, "before"),
    (denied_by_operator, "both"),
    (outcome_unknown, "both"),
    (denied_by_rule, "before"),
    (over_limit, "both"),
    (allowed_by_rule, "before"),  # FastPath repeats the checks above this line
    (waited_in_vain, "before"),
    (approved, "before"),  # only what stands above this line can stop an approved action
    (granted, "before"),
    (needs_a_person, "before"),
    (policy_changed, "after"),
    (votes_too_old, "after"),
    (review_opened, "after"),
)


def first_result(facts: Facts, stage: Literal["before", "after"]) -> CheckResult | None:
    """Run the checks of one stage, in order. None means that the votes decide.

    A refusal that shadow mode waives does not hide a later one that it may not waive.
    """
    waived = None
    for check, when in CHECKS:
        result = check(facts) if when in (stage, "both") else None
        if result is None:
            continue
        result = shadowed(facts, result)
        if result.status == "shadow":
            waived = waived or result
        elif waived is None or result.status not in ("authorized", "vote"):
            return result
    return waived


def above_allow_rules() -> set[Callable[[Facts], CheckResult | None]]:
    """The checks that can stop a call although a rule allows it."""
    in_order = [check for check, _ in CHECKS]
    return set(in_order[: in_order.index(allowed_by_rule)])


def shadowed(facts: Facts, result: CheckResult) -> CheckResult:
    """In shadow mode, what rules or votes would have stopped runs anyway, and nobody is asked."""
    if not (facts.in_shadow and result.yields_to_shadow):
        return result
    assert result.status != "vote"
    note = "it would have been halted" if result.status == "halted" else "it would have waited"
    return replace(
        result,
        status="shadow",
        would_be=result.status,
        note=f"{note}: {result.note}".removesuffix(": "),
        escalation=None,
        asks_operator=False,
        retry_after=None,
    )


def thesis_is_due(snapshot: Snapshot, scope: str) -> bool:
    """Whether the scope's thesis must be moved on before an action can be judged."""
    if theses.current(snapshot.reader, scope) is None:
        return False
    from killgate.engine.thesis import lifecycle  # large, and most scopes have no thesis

    return lifecycle.is_due(snapshot, scope)


def scope_is_open(snapshot: Snapshot, applied: Applied, scope: str) -> bool:
    """Whether `paused`, `thesis_undecided` and `over_budget` would let any action of a scope by."""
    thesis = theses.current(snapshot.reader, scope)
    if holds_over(snapshot, scope) or (thesis and thesis.blocks_actions):
        return False
    return budget.exceeded(snapshot, applied.policy, scope) is None


def allowed_note(match: RuleMatch) -> str:
    """What the caller of an allowed call is told."""
    return f"allowed by rule {match.rule}" if match.rule else f"allowed, as {match.why}"


def holds_over(snapshot: Snapshot, scope: str, agent: str = "") -> list[Hold]:
    """The holds that keep this process from starting work in `scope`, as `agent`."""
    assert snapshot.home, "only the present has flags"
    held = holds.over(snapshot.reader, snapshot.home, scope)
    if agent and not held:
        held = holds.over(snapshot.reader, snapshot.home, agent_names.flag_scope(agent))
    if held or scope == MAIN:
        return held
    parent = governed_env.inherited()
    if parent is None or parent.scope is not None:
        return []
    # A process that was started with no scope obeys a kill of main, whichever scope it names.
    return [
        hold for hold in holds.over(snapshot.reader, snapshot.home, MAIN) if hold.kind == "kill"
    ]


def survives_policy_changes(facts: Facts, escalation: Escalation) -> bool:
    """Whether no change of policy since it was asked bears on a question."""
    return bearing.still_stands(facts.snapshot.reader, escalation.asked, facts.applied)


def _asked_under_this_policy(facts: Facts) -> list[Escalation]:
    return [one for one in facts.escalations if survives_policy_changes(facts, one)]


def _is_about(escalation: Escalation, request: Request) -> bool:
    """Whether the operator was asked about exactly this action, with all that it draws on."""
    asked, action = escalation.asked.action, request.action
    if asked is None or (asked.digest, asked.uncovered) != (action.digest, action.uncovered):
        return False
    if asked.sources_digest:
        return asked.sources_digest == action.sources_digest
    # The question recorded no sources, so it covers only scripts that were already as they are.
    unchanged = request.scripts_changed_at < escalation.opened_at
    return unchanged and action.input is None and not action.variables
