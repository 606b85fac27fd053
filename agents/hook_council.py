"""The hook's slow path: a tool call that matches `[hook] ask` goes before the council."""

import json
from pathlib import Path

from msgspec.structs import replace

from killgate.core.home import FLEET, Home
from killgate.engine.records import actions
from killgate.engine.service.governed import Decision, Governed, Request, chosen_scope
from killgate.rules.tool_call import ToolCall

# Agents reword these from one try to the next, and they do not change what is run.
_COMMENTARY = ("description", "justification", "explanation", "timeout", "timeout_ms")


def objection(home: str, agent: str, scope: str | None, call: ToolCall) -> str | None:
    """Why the call may not run; None if it is authorised."""
    given = {k: v for k, v in call.input.items() if not (call.command and k in _COMMENTARY)}
    payload = json.dumps(given, sort_keys=True, ensure_ascii=False)
    # In the payload, JSON's escapes could keep a directive from matching the command.
    text = f"{agent} calls {call.tool}" + (f": {call.command}" if call.command else "")
    proposed = actions.propose(
        chosen_scope(scope, FLEET), text, payload=payload, folder=call.folder
    )
    request = Request(replace(proposed, tool=call.tool), shell_line=call.command)
    with Governed(Home(Path(home))) as service:
        decision = service.authorize(request)
    if decision.status == "authorized":
        return None
    return f"Blocked by killgate's council, {decision}. {_advice(decision)}"


def _advice(decision: Decision) -> str:
    """What the agent should do next."""
    if any(reason.seat == "operator" for reason in decision.reasons):
        return (
            "The operator said no. Do not repeat it, and try nothing else that they did not name."
        )
    if decision.escalation:
        return f"Tell the user; once they approve {decision.escalation}, repeat this exact call."
    return "Do not try another way."
