"""Put a proposal to the seats, and record their votes."""

from killgate.engine.council import round
from killgate.engine.gate import seat_context
from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.workspace.workspace import Workspace


def vote_on(workspace: Workspace, run: DecisionRun) -> None:
    """Commit the votes as they arrive. Those that arrive together share a commit."""
    action, policy = run.request.action, run.applied.policy
    extra = seat_context.gather(workspace, run)
    request = {
        **round.about(action),
        "cycle": run.cycle,
        "attempt": run.facts.retry_state.attempts + 1,
        "purpose": run.request.purpose,
        **round.brief(workspace, policy, run.scope, action.text, extra, run.cycle, run.proposal),
    }
    commands = {seat.name for seat in run.to_ask if seat.command}
    for batch in round.batches(workspace, policy, run.to_ask, request, run.request.is_cancelled):
        with workspace.write() as tx:
            votes = [round.as_vote(reply, own_cost=reply.seat in commands) for reply in batch]
            run.add_votes(tx, votes)
