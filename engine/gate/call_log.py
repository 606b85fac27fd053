"""Record the calls that come through the engine, and pause an agent that has run away."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from killgate.core import agent_names
from killgate.core.masking import Masker
from killgate.engine.gate.request import Decision, Request
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.rule_settings import AgentsConfig
from killgate.engine.records import calls
from killgate.engine.records.actions import Action
from killgate.engine.records.calls import Call, CallStatus, Then
from killgate.engine.records.decisions import Result
from killgate.engine.records.votes import explanation
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import journal, secrets
from killgate.rules import recording, runaways
from killgate.rules.rulebook import RuleMatch
from killgate.rules.tool_call import ToolCall
from killgate.store.writer import Writer

_ENCODER = msgspec.json.Encoder(order="deterministic")
_HUGE_NUMBER = re.compile(rb"e\+?[0-9]{3}")  # such as 1e300, which a shared ledger would refuse


class CallLog:
    """Writes each call to the journal, or beside its ruling if the gate ruled on it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._home = str(workspace.home.path)

    def allowed(
        self,
        applied: Applied,
        call: ToolCall,
        scope: str,
        agent: str,
        match: RuleMatch,
        default: Then,
        action: Action | None,
    ) -> str:
        """Journal a call that a rule allows, and return its id. Raises if that fails."""
        now = self._workspace.clock()
        mask = self._workspace.secrets.masker(applied.secret_names)
        fields = recording.judged("allowed", agent, now, match, default)
        if action is None and _needs_no_care(call.input, mask):
            fields.update(
                _tool_and_folder(call.tool, call.folder, mask), args=call.input, scope=scope
            )
            journal.append(self._home, msgspec.json.encode(fields))
        else:
            recording.write_call(self._home, scope, fields | _described(call, action, mask))
        if agent:
            self._count(applied.policy.agents, agent, call, action, "allowed")
        return str(fields["id"])

    def refused(
        self,
        call: ToolCall,
        scope: str,
        agent: str,
        result: CallStatus,
        why: str,
        action: Action | None = None,
    ) -> None:
        """Journal a call that was refused with no ruling. It is refused even if this fails."""
        mask = secrets.masker(self._workspace.home)
        with suppress(*FAULTS):
            fields = _described(call, action, mask)
            fields |= recording.judged(result, agent, self._workspace.clock())
            recording.write_call(self._home, scope, fields | {"why": recording.short(why, mask)})
            if result == "malformed":  # otherwise the fault is not the agent's
                self._count(self._settings(), agent, call, action, result)

    def ended(self, decision: Decision, result: Result, detail: str) -> None:
        """Journal how a call that a rule allowed has ended."""
        assert decision.call
        masked = detail and recording.short(detail, secrets.masker(self._workspace.home))
        now = self._workspace.clock()
        recording.write_result(self._home, decision.call, decision.scope, result, now, masked)

    def count_decided(self, request: Request, decision: Decision) -> None:
        """Count a call that the gate ruled on towards the stop for runaway agents."""
        action = request.action
        if action.agent and request.counts_towards_runaway:
            with suppress(*FAULTS):
                result = status_of(decision)
                about = None if request.in_hook else action
                self._count(self._settings(), action.agent, request.tool_call(), about, result)

    def pause_runaway(self, agent: str, why: str) -> None:
        """Pause an agent, and queue one notification."""
        from killgate.engine.notify import flushing, outbox
        from killgate.engine.workspace import pausing

        scope = agent_names.flag_scope(agent)
        pausing.impose(self._workspace, scope, why, "runaway")
        text = f"Agent {agent} is paused: {why}. To let it go on: killgate resume --agent {agent}"
        with suppress(*FAULTS):
            with self._workspace.write() as tx:
                outbox.post(tx, "alarm", text, scope)
            flushing.flush_outbox(self._workspace)

    def _settings(self) -> AgentsConfig:
        return self._workspace.policy(self._workspace.read()).agents

    def _count(
        self, limits: AgentsConfig, agent: str, call: ToolCall, action: Action | None, result: str
    ) -> None:
        why = runaways.note(
            self._home,
            agent,
            runaways.identity(call, _wording(action), _encoded),
            result,
            self._workspace.clock(),
            repeats=limits.max_repeats,
            halts=limits.max_halts,
        )
        if why:
            self.pause_runaway(agent, why)


def record_decided(
    tx: Writer, mask: Masker, request: Request, match: RuleMatch, decision: Decision
) -> None:
    """Append the record of a call that has just been ruled on."""
    action = request.action
    about = None if request.in_hook else action
    fields = _described(request.tool_call(), about, mask, has_proposal=True)
    result = "allowed" if decision.status == "authorized" and match.allows else status_of(decision)
    may_run = decision.may_run or decision.is_at_own_prompt
    fields |= recording.judged(result, action.agent, tx.now, match, request.default)
    fields |= {
        "id": request.call_id if request.call_id and may_run else decision.call,
        "in_hook": request.in_hook,
        "why": recording.short(explanation(decision.reasons, decision.note), mask),
        "proposal": decision.proposal,
        "escalation": decision.escalation,
        "again": request.awaited is not None or request.is_recorded,
        "save": request.save if may_run else "",
    }
    call = msgspec.json.decode(recording.encoded(fields), type=Call)
    calls.record(tx, call, action.scope, decision.cost_usd)


def status_of(decision: Decision) -> CallStatus:
    """Return the word that a call's record has for a decision."""
    return "limited" if decision.status == "halted" and decision.retry_after else decision.status


def _needs_no_care(args: dict[str, object], mask: Masker) -> bool:
    """Whether arguments have nothing to clip or mask, as most do not."""
    content = msgspec.json.encode(args)
    is_plain = recording.is_short(content) and not _HUGE_NUMBER.search(content)
    return is_plain and not mask.suspects(content.decode())


@lru_cache(maxsize=256)
def _tool_and_folder(tool: str, folder: str, mask: Masker) -> dict[str, Any]:
    described = recording.encoded(recording.describe(ToolCall(tool, {}, folder), mask))
    return msgspec.json.decode(described, type=dict[str, Any])  # so that it is valid UTF-8


def _described(
    call: ToolCall, action: Action | None, mask: Masker, *, has_proposal: bool = False
) -> dict[str, Any]:
    if action is None:
        return recording.describe(call, mask, has_proposal=has_proposal)
    text = "" if action.text == action.tool else action.text
    return recording.describe(
        call, mask, text=text, payload=action.payload, has_proposal=has_proposal
    )


def _encoded(value: object) -> bytes:
    """The same as `recording.encoded`, but sooner."""
    try:
        return _ENCODER.encode(value)
    except (UnicodeEncodeError, OverflowError):
        return recording.encoded(value)


def _wording(action: Action | None) -> str:
    if action is None or (action.text == action.tool and action.payload is None):
        return ""
    return f"{action.text}\n{action.payload}"
