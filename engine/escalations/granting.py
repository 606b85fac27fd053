"""Give and revoke grants. The service has checked who is asking."""

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.text import span
from killgate.engine.policy import bearing
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import escalations, grants
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.grants import Grant
from killgate.engine.workspace.workspace import Workspace
from killgate.store.writer import Writer


def give(tx: Writer, applied: Applied, escalation: Escalation, seconds: float) -> None:
    """Record a grant for further calls like that of an escalation, or say why there can be none."""
    asked, action = escalation.asked, escalation.asked.action
    if not 0 < seconds <= grants.LONGEST:
        raise KillgateError(f"A grant lasts up to {span(grants.LONGEST)}. Or change the rule.")
    digest = bearing.rule_digest(applied, asked.rule)
    if action is None or asked.grants is None:
        problem = "it is not about a call that waits to run"
    elif asked.grants == "vote":
        problem = "TRIGGERED cannot be overruled"
    elif not digest:
        problem = "none of your own [[rules]] sent it to you"
    elif not action.agent:
        problem = "its caller gave no agent's name"
    elif not bearing.still_stands(tx, asked, applied):
        problem = "its rule has changed since it was asked"
    else:
        grant = Grant(
            id=escalation.id,
            scope=escalation.scope,
            agent=action.agent,
            rule=asked.rule,
            tool=action.tool,
            digest=digest,
            until=tx.now + seconds,
        )
        tx.append(grant, grant.scope, key=grants.key(grant.agent))
        return
    raise KillgateError(
        f"{escalation.id} cannot be approved for a time: {problem}. Nothing was answered."
    )


def revoke(workspace: Workspace, name: str) -> Grant:
    """End the grant that was given with an escalation."""
    with workspace.write() as tx:
        snapshot = workspace.snapshot(tx)
        wanted = escalations.require(snapshot, name).id
        for grant in grants.standing(snapshot):
            if grant.id == wanted:
                end(tx, grant)
                return grant
    raise KillgateError(f"No grant stands from {wanted}. See `killgate grants`.")


def end(tx: Writer, grant: Grant) -> None:
    """Record that a grant is over."""
    tx.append(replace(grant, revoked=True), grant.scope, key=grants.key(grant.agent))
