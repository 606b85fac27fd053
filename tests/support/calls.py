"""Agents that make calls, in this process."""

from support.council import table


def rule(name, then, **matching):
    return table("[rules]", name=name, then=then, **matching)


SUPPORT_DESK = (
    rule("reads", "allow", tool="read_*")
    + rule("small refunds", "allow", tool="refund", when=["amount < 50"])
    + rule("large refunds", "ask", tool="refund", when=["amount > 500"])
    + rule("mail", "allow", tool="send_email", limit="20/1h")
    + rule("no deleting", "deny", tool="delete_*")
)


def call(world, agent, tool, *, outcome="done", scope="main", **args):
    """Make one call and, if it may run, say how it ended. With no outcome, it is left running."""
    decision = world.service.authorize_call(tool, args, scope=scope, agent=agent)
    if decision.may_run and outcome:
        world.service.finish(decision, outcome, "it broke" if outcome == "failed" else "")
    return decision


def recorded(world):
    """The present, once the journal has been taken in."""
    world.workspace.record_calls()
    return world.workspace.snapshot()
