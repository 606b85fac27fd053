"""Whether a change of policy bears on a question or a grant, and so makes it void."""

from hashlib import sha256

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine.policy import applied_policy
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import escalations, grants
from killgate.engine.records.escalations import Asked
from killgate.engine.records.grants import Grant
from killgate.engine.records.snapshot import Snapshot
from killgate.rules.tool_call import ToolCall
from killgate.store.reader import Reader


def still_stands(reader: Reader, asked: Asked, applied: Applied) -> bool:
    """Whether `applied`, and each policy before it, treats an action as when it was asked about.

    That is, the same rule decides it and, unless that rule asks a person, the same council votes.
    """
    opened = escalations.opening_record(reader, asked.id)
    since = reader.find(Applied.kind, after=opened.seq) if opened else []
    policies = [record.read(Applied) for record in since if opened and record.host == opened.host]
    others = [one for one in (*policies, applied) if one.id != asked.policy]
    if not others:
        return True
    earlier = applied_policy.with_id(reader, asked.policy)
    if earlier is None or asked.action is None:
        return False
    try:
        terms = _terms(earlier, asked)
        return all(_terms(other, asked) == terms for other in others)
    except KillgateError:  # its command cannot be read, so any rule might apply
        return False


def rule_digest(applied: Applied, name: str) -> str:
    """A digest of one of the user's rules, or "" if the policy has none of that name."""
    for rule in applied.policy.rules:
        if rule.name == name:
            return sha256(msgspec.json.encode(rule)).hexdigest()[:16]
    return ""


def grants_in_force(snapshot: Snapshot, applied: Applied, agent: str | None = None) -> list[Grant]:
    """The standing grants whose rule is still as it was when they were given."""
    standing = grants.standing(snapshot, agent)
    return [grant for grant in standing if grant.digest == rule_digest(applied, grant.rule)]


def _terms(applied: Applied, asked: Asked) -> list[object]:
    action, policy = asked.action, applied.policy
    assert action
    call = ToolCall(action.tool, action.arguments(), action.folder, action.command)
    # The recorded call may be masked or clipped, so the rule that it met then counts too.
    terms: list[object] = [rule_digest(applied, asked.rule)]
    for in_hook in (False, True):
        match = applied.rulebook.judge(call, in_hook=in_hook)
        terms += [match.then, match.rule, rule_digest(applied, match.rule)]
        if match.then != "ask":
            terms += [policy.council, policy.briefing]
    return terms
