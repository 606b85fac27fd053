"""The hook's slow path: a tool call that matches `[hook] ask` goes before the council."""

import json
from pathlib import Path

from killgate.core.home import FLEET, Home
from killgate.engine import scopes
from killgate.engine.deciding import action
from killgate.engine.deciding.decision import Motion
from killgate.engine.gate import Gate
from killgate.engine.notify import courier
from killgate.engine.site import Site
from killgate.rules.tool_call import ToolCall

# Agents reword these from one try to the next, and they do not change what is run.
_COMMENTARY = ("description", "justification", "explanation", "timeout", "timeout_ms")


def objection(home: str, agent: str, scope: str | None, call: ToolCall) -> str | None:
    """Why the call may not run; None if it is authorised."""
    given = {k: v for k, v in call.input.items() if not (call.command and k in _COMMENTARY)}
    payload = json.dumps(given, sort_keys=True, ensure_ascii=False)
    # In the payload, JSON's escapes could keep a directive from matching the command.
    text = f"{agent} calls {call.tool}" + (f": {call.command}" if call.command else "")
    proposed = action.propose(
        scopes.chosen(scope, FLEET), text, payload=payload, folder=call.folder
    )
    with Site(Home(Path(home))) as site:
        gate = Gate(site)
        decision = gate.decide(Motion(proposed))
        courier.hurry(site)
        if decision.status == "authorized":
            decision = gate.last_look(decision)
    if decision.status == "authorized":
        return None
    advice = "Do not try another way."
    if decision.escalation:
        advice = f"Tell the user; once they approve {decision.escalation}, repeat this exact call."
    return f"Blocked by killgate's council, {decision}. {advice}"
