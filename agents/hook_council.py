"""The hook's slow path: a tool call that the rules do not simply allow goes to the gate."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from killgate.agents import holding
from killgate.agents.hook_run import HookAnswer, HookRun
from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, Home
from killgate.engine.parsing import transcripts
from killgate.engine.records import actions
from killgate.engine.records.waiters import Waiter
from killgate.engine.service.governed import FAULTS, Decision, Governed, Request, chosen_scope
from killgate.engine.views import refusals
from killgate.rules.hook_judging import HookJudgement
from killgate.rules.saves import storage
from killgate.rules.saves.at_risk import SaveError


def answer(run: HookRun, judged: HookJudgement) -> HookAnswer | None:
    """Put the call to the seats or a person. None means that a pause came, and must be held."""
    with Governed(Home(Path(run.home))) as service:
        while True:
            request = _request(service, run, judged)
            decision = service.authorize(
                request,
                wait=run.waits,
                given_up=lambda: run.is_paused() or holding.agent_has_left(),
            )
            run.is_recorded = True
            if not (decision.may_run or decision.is_at_own_prompt):
                is_held = run.waits and decision.status in ("paused", "waiting") and run.is_paused()
                if is_held and decision.escalation:
                    _keep_waiting(service, run, decision.escalation)
                return None if is_held else HookAnswer(refusal=_refusal(decision, judged))
            try:
                _save(run, request.save)
            except SaveError as error:
                # Whoever said yes may have counted on the save, so they are asked again, once.
                if not judged.unsaved:
                    service.finish(decision, "not_started", str(error))
                    judged = run.judge(unsaved=str(error))
                    continue
            if run.is_paused():
                service.finish(decision, "not_started", "a pause came first")
                return None
            return HookAnswer() if decision.may_run else HookAnswer(question=_question(judged))


def pause_runaway(home: str, agent: str, why: str) -> None:
    """Pause an agent that has run away, and tell the operator."""
    with Governed(Home(Path(home))) as service:
        service.pause_runaway(agent, why)


def _keep_waiting(service: Governed, run: HookRun, escalation: str) -> None:
    """Show that the caller still waits for its answer, though a pause holds it outside the gate."""
    run.waiter = Waiter(service.home)
    with suppress(*FAULTS):
        run.waiter.show(escalation, service.snapshot().reader)


def _request(service: Governed, run: HookRun, judged: HookJudgement) -> Request:
    call, scope = run.call, chosen_scope(run.scope, FLEET)
    try:
        action = _action_of(run, scope, is_unsaved=bool(judged.unsaved))
    except KillgateError as error:
        service.record_malformed(scope, run.agent, call.tool, call.input, str(error))
        raise
    # Codex has the same modes, but it runs the tool when a hook answers with a question.
    has_prompt = run.program == "claude" and run.event.get("permission_mode") == "default"
    transcript = run.event.get("transcript_path")
    return Request(
        action=action,
        shell_line=call.command,
        default="allow",
        hook_call=call,
        built_in=judged.built_in,
        counts_towards_runaway=run.agent != run.program,
        context=partial(transcripts.messages, transcript) if isinstance(transcript, str) else None,
        call_id=run.call_id,
        save=storage.new_id() if judged.at_risk and not judged.unsaved else "",
        is_recorded=run.is_recorded,
        may_use_own_prompt=has_prompt and judged.is_built_in_question,
    )


def _action_of(run: HookRun, scope: str, *, is_unsaved: bool) -> actions.Action:
    """Stored approvals are tied to this wording and this payload, so neither may change."""
    call = run.call
    payload = json.dumps(call.without_commentary(), sort_keys=True, ensure_ascii=False)
    text = f"{run.program} calls {call.tool}" + (", with nothing saved" if is_unsaved else "")
    # In the payload, JSON's escapes could keep a directive from matching the command.
    text += f": {call.command}" if call.command else ""
    proposed = actions.propose(scope, text, payload=payload, folder=call.folder, agent=run.agent)
    return replace(proposed, tool=call.tool)


def _save(run: HookRun, save_id: str) -> None:
    """Save what is at risk now, since files may have changed during the vote or the wait."""
    at_risk = run.judge().at_risk
    if at_risk:
        run.save(at_risk, save_id)


def _question(judged: HookJudgement) -> str:
    return f"killgate, rule {judged.match.rule}: {judged.match.why.removesuffix('.')}."


def _refusal(decision: Decision, judged: HookJudgement) -> str:
    blocker = "killgate's council" if decision.votes else "killgate"
    advice = refusals.advice(decision)
    if judged.safer and all(reason.seat != "operator" for reason in decision.reasons):
        # After a halt, the usual advice is to try no other way, which would contradict this.
        rest = advice if decision.escalation else "Try nothing else."
        advice = f"A safer way: {judged.safer} {rest}"
    return f"Blocked by {blocker}, {str(decision).removesuffix('.')}. {advice}"
