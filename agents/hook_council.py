"""The hook's slow path: a tool call that matches `[hook] ask` goes before the council."""

import json
from pathlib import Path

from msgspec.structs import replace

from killgate.core.home import FLEET, Home
from killgate.engine.gate import sources
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request, chosen_scope
from killgate.engine.records import actions
from killgate.engine.workspace.workspace import Workspace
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
    request = Request(replace(proposed, tool=call.tool))
    judged = sources.with_sources(request, call.command)
    with Workspace(Home(Path(home))) as workspace:
        decision = Gate(workspace).authorize(
            judged, what_changed=lambda: sources.what_changed(request, judged, call.command)
        )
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
