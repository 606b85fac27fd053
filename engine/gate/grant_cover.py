"""Whether one of the operator's grants covers a call. It covers nothing that is in any doubt."""

from msgspec.structs import replace

from killgate.core.durations import DAY
from killgate.engine.gate.request import Request
from killgate.engine.policy import applied_policy, bearing
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import escalations
from killgate.engine.records.grants import Grant
from killgate.engine.records.snapshot import Snapshot
from killgate.rules.rulebook import RuleMatch
from killgate.rules.tool_call import ToolCall


def covering(
    snapshot: Snapshot, applied: Applied, request: Request, match: RuleMatch
) -> Grant | None:
    """The grant, if any, that lets this call run although `match` would stop it."""
    action = request.action
    if not (action.agent and match.rule) or request.purpose != "action":
        return None
    wanted = (action.scope, match.rule, action.tool)
    grants = bearing.grants_in_force(snapshot, applied, action.agent)
    grant = next((one for one in grants if (one.scope, one.rule, one.tool) == wanted), None)
    if grant and _rule_stands_alone(applied, request, match) and not _was_denied(snapshot, request):
        return grant
    return None


def _rule_stands_alone(applied: Applied, request: Request, match: RuleMatch) -> bool:
    """Whether nothing else stops it: no built-in rule, rule as strict, or other part of a line."""
    call, in_hook = request.tool_call(), request.in_hook
    if not all(built_in.allows for built_in in request.built_in):
        return False
    others = tuple(rule for rule in applied.policy.rules if rule.name != match.rule)
    rulebook = applied_policy.rulebook_of(replace(applied.policy, rules=others))
    if rulebook.judge(call, "allow", in_hook=in_hook).then == match.then:
        return False
    return applied.rulebook.allows_the_rest(match.rule, call, request.default)


def _was_denied(snapshot: Snapshot, request: Request) -> bool:
    """Whether the operator has lately denied this call in another spelling, such as "7" for 7."""
    from killgate.rules import likeness

    action = request.action
    for one in escalations.answered_since(snapshot, snapshot.now - DAY):
        denied = one.asked.action
        if one.status != "denied" or denied is None:
            continue
        if denied.tool == action.tool and denied.agent in ("", action.agent):
            earlier = ToolCall(denied.tool, denied.arguments(), denied.folder, denied.command)
            if likeness.repeats(request.tool_call(), earlier):
                return True
    return False
