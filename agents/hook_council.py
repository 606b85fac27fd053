"""The hook's slow path: a tool call that the rules do not simply allow goes to the gate."""

import json
from pathlib import Path

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, Home
from killgate.engine.records import actions
from killgate.engine.service.governed import Decision, Governed, Request, chosen_scope
from killgate.rules.tool_call import ToolCall


def objection(home: str, program: str, agent: str, scope: str | None, call: ToolCall) -> str | None:
    """Why the call may not run; None if it may."""
    with Governed(Home(Path(home))) as service:
        scope = chosen_scope(scope, FLEET)
        try:
            action = _action_of(call, program, agent, scope)
        except KillgateError as error:
            service.record_malformed(scope, agent, call.tool, call.input, str(error))
            raise
        request = Request(
            action=action,
            shell_line=call.command,
            default="allow",
            hook_call=call,
            may_run_away=agent != program,
        )
        decision = service.authorize(request)
    if decision.may_run:
        return None
    by_rule = any(reason.kind == "rule" for reason in decision.reasons)
    blocker = "killgate" if by_rule else "killgate's council"
    return f"Blocked by {blocker}, {str(decision).removesuffix('.')}. {_advice(decision)}"


def pause_runaway(home: str, agent: str, why: str) -> None:
    """Pause an agent that has run away, and tell the operator."""
    with Governed(Home(Path(home))) as service:
        service.pause_runaway(agent, why)


def _action_of(call: ToolCall, program: str, agent: str, scope: str) -> actions.Action:
    """Stored approvals are tied to this wording and this payload, so neither may change."""
    payload = json.dumps(call.without_commentary(), sort_keys=True, ensure_ascii=False)
    # In the payload, JSON's escapes could keep a directive from matching the command.
    text = f"{program} calls {call.tool}" + (f": {call.command}" if call.command else "")
    proposed = actions.propose(scope, text, payload=payload, folder=call.folder, agent=agent)
    return replace(proposed, tool=call.tool)


def _advice(decision: Decision) -> str:
    """What the agent should do next."""
    if any(reason.seat == "operator" for reason in decision.reasons):
        return (
            "The operator said no. Do not repeat it, and try nothing else that they did not name."
        )
    if decision.escalation:
        return f"Tell the user; once they approve {decision.escalation}, repeat this exact call."
    return "Do not try another way."
