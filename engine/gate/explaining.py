"""Say what would be done with a call, and why, without doing or recording any of it."""

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.home import FLEET
from killgate.engine.gate import checks, patterns
from killgate.engine.policy import applied_policy, bearing, shadow
from killgate.engine.records import actions, directives, holds
from killgate.engine.records.calls import Then
from killgate.engine.records.snapshot import Snapshot
from killgate.rules import rate_limits
from killgate.rules.rulebook import RuleMatch
from killgate.rules.tool_call import ToolCall

_READ_ONLY = ", though `killgate mcp` allows a tool that its server marks read-only"


class Explanation(Struct, frozen=True):
    """What the policy says of a call. With no `rule`, it is the door's default."""

    then: Then
    rule: str | None
    why: str
    paused: str | None  # why nothing would start just now, whatever the rules say
    shadow: bool  # shadow mode would let it run all the same
    granted_to: tuple[str, ...]  # the agents whose grant spares them the vote or the question


def explain(snapshot: Snapshot, call: ToolCall, scope: str, *, in_hook: bool) -> Explanation:
    """Judge a call as the hook would, or else as `decide` and the Python API would."""
    held = checks.holds_over(snapshot, scope)
    held = held or (checks.holds_over(snapshot, FLEET) if in_hook else [])
    try:
        match, is_final = _judged(snapshot, call, scope, in_hook)
    except KillgateError as error:  # too large or too deeply nested to be judged
        match, is_final = RuleMatch("deny", "", str(error)), True
    return Explanation(
        then=match.then,
        rule=match.rule or None,
        why=match.why + (_READ_ONLY if _is_for_mcp_to_say(call, match) else ""),
        paused=holds.why_paused(held) if held else None,
        shadow=not (match.allows or is_final) and scope in shadow.active(snapshot),
        granted_to=_granted_to(snapshot, call, match),
    )


def _is_for_mcp_to_say(call: ToolCall, match: RuleMatch) -> bool:
    return call.tool.startswith("mcp__") and match.then == "council" and not match.rule


def _granted_to(snapshot: Snapshot, call: ToolCall, match: RuleMatch) -> tuple[str, ...]:
    if match.then not in ("ask", "council"):
        return ()
    applied = applied_policy.in_force(snapshot.reader, snapshot.node)
    grants = bearing.grants_in_force(snapshot, applied)
    return tuple(one.agent for one in grants if (one.rule, one.tool) == (match.rule, call.tool))


def _judged(
    snapshot: Snapshot, call: ToolCall, scope: str, in_hook: bool
) -> tuple[RuleMatch, bool]:
    """The result, and whether it holds even in shadow mode."""
    home = str(snapshot.home and snapshot.home.path)
    applied = applied_policy.in_force(snapshot.reader, snapshot.node)
    if in_hook or call.may_reach_files():
        from killgate.rules import screening, self_protection  # `decide` need not load these

        mirrors = [path for paths in applied.policy.mirrors.values() for path in paths]
        try:
            screening.protect(home, call, mirrors, None)
        except self_protection.Blocked as error:
            return RuleMatch("deny", screening.RULE, str(error)), True
    if in_hook:
        from killgate.rules.hook_judging import HookJudgement

        match = HookJudgement(applied.rulebook, applied.policy.builtin.off, call).match
    else:
        match = applied.rulebook.judge(call, "council")
    if not (in_hook and match.allows):
        action = actions.propose(scope, call.tool, tool=call.tool, args=call.input)
        for reason in patterns.objections(directives.standing(snapshot.reader, scope), action):
            return RuleMatch("deny", f"directive {reason.seat}", reason.detail), True
    full = rate_limits.exhausted(home, match.limits, snapshot.now)
    if full and match.then != "deny":
        return RuleMatch("deny", full.limit.rule, str(full)), False
    return match, False
