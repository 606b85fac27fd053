"""What the seats are told about an action besides the action itself.

None of it is part of the action, so it changes neither the count of attempts nor what an approval
covers.
"""

import shlex
from typing import Any

import msgspec

from killgate.core.text import clipped
from killgate.engine.council import conversation, excerpt
from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.records import calls, retries
from killgate.engine.records.actions import Action
from killgate.engine.records.calls import Call
from killgate.engine.records.decisions import Outcome
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.rules import builtin
from killgate.rules.tool_call import ToolCall
from killgate.store.reader import Reader
from killgate.store.record import Record

_MOST_AT_STAKE = 10
_RECENT_CALLS = 8
_RECENT_SECONDS = 3600
_LONGEST_PART = 200  # characters, of a call's arguments or of its result


def gather(workspace: Workspace, run: DecisionRun) -> dict[str, Any]:
    """The fields for the seats' request, without those that would be empty."""
    snapshot = workspace.snapshot()
    retry_state, match = run.facts.retry_state, run.match
    messages = conversation.read(run.request.context)
    room = run.applied.policy.council.max_context
    fields = {
        "conversation": messages and excerpt.of(messages, room, workspace.masker(snapshot.reader)),
        "recent_calls": _recent_calls(snapshot, run.request.action),
        "at_stake": _at_stake(run.request.tool_call()),
        "rule": match.rule and f"{match.rule}: {match.why}",
        "first_dissent": retry_state.first_dissent,
        "finding": retries.finding(snapshot, retry_state),
        "approval": run.approval and _approval(run.approval),
    }
    return {name: value for name, value in fields.items() if value}


def _at_stake(call: ToolCall) -> list[str]:
    """What the built-in rules find that the call would destroy. They only inform here."""
    if call.argv:
        call = ToolCall("shell", {"command": shlex.join(call.argv)}, call.folder)
    try:
        matches = builtin.judge(call)
    except FAULTS:
        return []
    found = (f"{match.reason} {match.stake}".strip() for match in matches[:_MOST_AT_STAKE])
    return [clipped(text, 500) for text in found]


def _approval(escalation: Escalation) -> dict[str, object]:
    return {
        "summary": f"The operator reviewed this action in {escalation.id}, and approved it.",
        "note": escalation.answer.note if escalation.answer else "",
    }


def _recent_calls(snapshot: Snapshot, action: Action) -> list[dict[str, str]]:
    """The agent's last calls in this scope, oldest first. Callers with no name have no history."""
    if not action.agent:
        return []
    entries = []
    for record in reversed(calls.timeline(snapshot.reader, action.agent, limit=_RECENT_CALLS)):
        call = record.read(Call)
        if record.scope == action.scope and snapshot.now - call.at < _RECENT_SECONDS:
            arguments = msgspec.json.encode(call.args).decode() if call.args else ""
            entry = {
                "tool": call.tool,
                "call": clipped(arguments or " ".join(call.command) or call.text, _LONGEST_PART),
                "gate": call.result,
                "result": clipped(_result(snapshot.reader, record, call), _LONGEST_PART),
            }
            entries.append({name: value for name, value in entry.items() if value})
    return entries


def _result(reader: Reader, record: Record, call: Call) -> str:
    """How a call ended, in words, or "" if that is not known."""
    if call.proposal is None:
        result, detail = calls.outcome_of(reader, call)
        return f"{result or ''}: {detail}".strip(": ")
    proposed = reader.at(call.proposal)
    if proposed is None or call.result not in calls.RAN:
        return ""
    later = reader.find(
        Outcome.kind, scope=record.scope, cycle=proposed.cycle, after=record.seq, limit=20
    )
    outcomes = (one.read(Outcome) for one in later)
    return next((str(one) for one in outcomes if one.proposal == call.proposal), "")
