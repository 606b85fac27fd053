from killgate.engine.council.round import as_vote, brief, replies
from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.records import retries
from killgate.engine.workspace.workspace import Workspace

_WHEN_PRESENT = ("tool", "args", "input", "scripts", "variables", "uncovered")


def vote_on(workspace: Workspace, run: DecisionRun) -> None:
    """Each vote is committed as it arrives."""
    action, case = run.request.action, run.facts.case
    earlier = {
        "first_dissent": case.first_dissent,
        "finding": retries.finding(workspace.snapshot(), case),
    }
    question = {
        "question": "action",
        "cycle": run.cycle,
        "attempt": case.attempts + 1,
        "purpose": run.request.purpose,
        "action": {
            "text": action.text,
            "command": action.command or None,
            "payload": action.payload,
            "folder": action.folder,
            **{name: value for name in _WHEN_PRESENT if (value := getattr(action, name))},
        },
    }
    policy = run.applied.policy
    extra = {name: value for name, value in earlier.items() if value}
    context = brief(workspace, policy, run.scope, action.text, extra, run.cycle, run.proposal)
    commands = {seat.name for seat in run.to_ask if seat.command}
    for reply in replies(workspace, policy, run.to_ask, {**question, **context}):
        vote = as_vote(reply, own_cost=reply.seat in commands)
        with workspace.write() as tx:
            run.add_vote(tx, vote)
