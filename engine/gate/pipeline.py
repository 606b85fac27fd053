"""The kill gate. What seats or a person authorise starts only once that is durably recorded."""

from collections.abc import Callable

from msgspec.structs import replace

from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.engine.gate import checks, outcomes, sources
from killgate.engine.gate.admission import AdmissionQueue
from killgate.engine.gate.allowing import FastPath
from killgate.engine.gate.call_log import CallLog
from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.gate.request import Decision, Request
from killgate.engine.notify import flushing
from killgate.engine.records import cycles, escalations, holds, scope_totals, theses
from killgate.engine.records.decisions import Result
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.votes import Reason
from killgate.engine.records.waiters import Waiter
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import flags
from killgate.rules.tool_call import ToolCall
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import LedgerError, SuppressTemporary
from killgate.store.writer import Writer

_EXPIRY_SECONDS = 1.0
_POLL_SECONDS = 0.5


class Gate:
    """Takes requests through checks, votes and waiting, and records how they end."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.log = CallLog(workspace)
        self.fast_path = FastPath(workspace, self.log)
        self._queue = AdmissionQueue(workspace.home.bells)
        self._expired_at = 0.0

    def authorize(
        self,
        request: Request,
        *,
        wait: bool = False,
        given_up: Callable[[], bool] = lambda: False,
        on_wait: Callable[[str], None] = lambda why: None,
    ) -> Decision:
        """The whole way from a request to the moment before its start.

        With `wait` it stays until a person answers or `given_up` says so, and `on_wait` hears
        each new reason for waiting.
        """
        action = request.action
        if not request.in_hook and (why := self.objection(request.tool_call())):
            return self._blocked(request, why)
        try:
            judged = replace(sources.with_sources(request), waits=wait)
            allowed = None if request.in_hook else self._allow(judged)
            if allowed:
                return allowed
            decision = self.decide(judged)
        except FAULTS as error:
            self.log.refused(request.tool_call(), action.scope, action.agent, "blocked", str(error))
            raise
        if not (request.is_cancelled and request.is_cancelled()):
            self.log.count_decided(request, decision)
        if wait and not decision.may_run:
            decision = self._wait(judged, decision, given_up, on_wait)
        if decision.may_run:
            changed = sources.what_changed(request, judged)
            decision = self.recheck_before_start(decision, changed=changed, agent=action.agent)
        if self.workspace.has_queued_notice or not decision.may_run:
            flushing.flush_outbox(self.workspace)
        return decision

    def objection(self, call: ToolCall) -> str:
        """Why killgate's protection of itself stops a call, or "" if it does not."""
        if not call.may_reach_files():
            return ""
        from killgate.engine.gate import protecting  # most calls need not load the shell reader

        return protecting.objection(str(self.workspace.home.path), call)

    def decide(self, request: Request) -> Decision:
        """One pass through the checks and the vote, which ends in a ruling on the ledger."""
        scope, agent = request.action.scope, request.action.agent
        try:
            return self._decide(request)
        except LedgerError:
            held = self._flagged(scope, agent)
            if not held:
                raise
        why = holds.why_paused(held)
        self.log.refused(request.tool_call(), scope, agent, "paused", why)
        return Decision("paused", scope, cycle=None, note=why)

    def recheck_before_start(
        self, decision: Decision, *, changed: str = "", agent: str = ""
    ) -> Decision:
        """Take an authorisation back if a pause has just come, or a part has `changed`."""
        if changed:
            note = f"the {changed} changed after it was judged"
            reasons = (Reason(changed, "invalid", note),)
            refused = replace(decision, status="halted", note=note, reasons=reasons)
        elif held := self._flagged(decision.scope, agent):
            refused = replace(decision, status="paused", note=holds.why_paused(held))
        else:
            return decision
        self.finish(decision, "not_started", refused.note)
        return refused

    def finish(
        self, decision: Decision, result: Result, detail: str = "", exit_code: int | None = None
    ) -> None:
        """Record how an action ended that was let run."""
        if decision.proposal is None:
            self.log.ended(decision, result, detail or (f"exit {exit_code}" if exit_code else ""))
            return
        if result == "unknown":
            with self.workspace.write() as tx:
                snapshot = self.workspace.snapshot(tx)
                outcomes.record_unknown(tx, snapshot, decision.scope, decision.proposal, detail)
            flushing.flush_outbox(self.workspace)
            return
        with self.workspace.write() as tx:
            outcomes.record(
                tx, decision.scope, decision.cycle, decision.proposal, result, detail, exit_code
            )

    def start_cycle(self, scope: str, session: int | None = None) -> Decision:
        """Authorised, with its number, unless the scope is paused or a ballot binds it."""
        if held := flags.holds_over(self.workspace.home, scope):
            return Decision("paused", scope, cycle=None, note=holds.why_paused(held))
        self._advance_thesis(scope)
        with self.workspace.write() as tx:
            scope_totals.require_live(tx, scope)
            self._record_overdue(tx, scope)
            if held := checks.holds_over(self.workspace.snapshot(tx), scope):
                return Decision("paused", scope, cycle=None, note=holds.why_paused(held))
            thesis = theses.current(tx, scope)
            if thesis and thesis.blocks_cycles:
                why, escalation = thesis.why_waiting, thesis.escalation
                return Decision("waiting", scope, cycle=None, escalation=escalation, note=why)
            return Decision("authorized", scope, cycle=cycles.start(tx, scope, session))

    def end_cycle(self, scope: str, number: int, error: str = "") -> None:
        """Record the end of a cycle, which may close its thesis's window."""
        with self.workspace.write() as tx:
            cycles.end(tx, scope, number, error)
        self._advance_thesis(scope)

    def _blocked(self, request: Request, why: str) -> Decision:
        from killgate.engine.gate.protecting import RULE

        call, scope, agent = request.tool_call(), request.action.scope, request.action.agent
        if held := self._flagged(scope, agent):
            self.log.refused(call, scope, agent, "paused", holds.why_paused(held))
            return Decision("paused", scope, cycle=None, note=holds.why_paused(held))
        self.log.refused(call, scope, agent, "blocked", why)
        reasons = (Reason(RULE, "rule", why),)
        decision = Decision("halted", scope, cycle=None, reasons=reasons, note=why, rule=RULE)
        self.log.count_decided(request, decision)
        return decision

    def _allow(self, request: Request) -> Decision | None:
        action = request.action
        call = request.tool_call()
        return self.fast_path.allow(call, action.scope, action.agent, request.default, action)

    def _flagged(self, scope: str, agent: str) -> list[flags.Hold]:
        home = self.workspace.home
        own = flags.holds_on(home, agent_names.flag_scope(agent)) if agent else []
        return flags.holds_over(home, scope) + own

    def _decide(self, request: Request) -> Decision:
        scope = request.action.scope
        run, decision = self._queue.admit(scope, lambda: self._open(request))
        if run.pause_reason:
            from killgate.engine.workspace import pausing

            pausing.impose(self.workspace, scope, run.pause_reason, "budget")
        if decision is not None:
            return decision
        from killgate.engine.gate import voting

        voting.vote_on(self.workspace, run)
        if request.purpose != "repair":  # its window or deadline may have passed meanwhile
            self._advance_thesis(scope)
        with self.workspace.write() as tx:
            return run.close(tx)

    def _open(self, request: Request) -> tuple[DecisionRun, Decision | None]:
        """The first commit. If the scope's thesis has come due, that is dealt with before it."""
        if request.is_cancelled and request.is_cancelled():
            raise KillgateError("Its task was cancelled before it was judged.")
        scope = request.action.scope
        with self.workspace.write() as tx:
            snapshot = self.workspace.snapshot(tx)
            if request.purpose == "repair" or not checks.thesis_is_due(snapshot, scope):
                return self._open_in(tx, request)
        self._advance_thesis(scope)
        with self.workspace.write() as tx:
            return self._open_in(tx, request)

    def _open_in(self, tx: Writer, request: Request) -> tuple[DecisionRun, Decision | None]:
        self._record_overdue(tx, request.action.scope)
        run = DecisionRun(self.workspace, tx, request)
        return run, run.open(tx)

    def _wait(
        self,
        request: Request,
        decision: Decision,
        given_up: Callable[[], bool],
        on_wait: Callable[[str], None],
    ) -> Decision:
        """Stay with a decision that is before a person, until it is settled.

        Giving up records nothing: the escalation stays pending. A pause is waited out, and a kill
        is not.
        """
        told = ""
        home = self.workspace.home
        with CommitListener(home.bells) as listener, Waiter(home) as waiter:
            while decision.escalation not in (None, request.awaited) and not given_up():
                with SuppressTemporary():
                    snapshot = self.workspace.snapshot()
                    escalation = escalations.require(snapshot, str(decision.escalation))
                    if decision.may_run or _follows_denial(decision, escalation):
                        break
                    held = checks.holds_over(snapshot, decision.scope, request.action.agent)
                    why = _reason_to_wait(decision, escalation, held)
                    if not why:
                        again = replace(request, cycle=decision.cycle, awaited=escalation.id)
                        decision, request = self.decide(again), again
                        continue
                    waiter.show(escalation.id, snapshot.reader)
                    if why != told:
                        told = why
                        on_wait(why)
                        flushing.flush_outbox(self.workspace)
                listener.wait(_POLL_SECONDS)
        return decision

    def _record_overdue(self, tx: Writer, scope: str) -> None:
        """Record what has come due while nothing ran: dead processes and passed deadlines."""
        snapshot = self.workspace.snapshot(tx)
        outcomes.settle_abandoned(tx, snapshot, scope)
        if abs(tx.now - self._expired_at) >= _EXPIRY_SECONDS:
            self._expired_at = tx.now
            escalations.expire_due(tx, snapshot)
            if self.workspace.policy(tx).shadow.scopes:
                from killgate.engine.gate import shadow_notices

                shadow_notices.warn_of_end(tx, snapshot)

    def _advance_thesis(self, scope: str) -> None:
        if theses.current(self.workspace.read(), scope):
            from killgate.engine.thesis import lifecycle

            lifecycle.advance(self.workspace, scope)


def _reason_to_wait(decision: Decision, escalation: Escalation, held: list[flags.Hold]) -> str:
    if any(hold.kind == "kill" for hold in held):
        return ""
    if escalation.status == "pending":
        return f"{decision} (killgate inbox {escalation.id})"
    if held and escalation.status == "approved":
        return f"waiting: {escalation.id} is approved, but {holds.why_paused(held)}"
    return ""


def _follows_denial(decision: Decision, escalation: Escalation) -> bool:
    """Whether the halt is the result of the escalation's answer, so that waiting is pointless."""
    earlier = escalation.seq < (decision.proposal or 0)
    return decision.status == "halted" and earlier and escalation.status == "denied"
