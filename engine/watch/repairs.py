"""A repair, in its one order: fix record, vote, command, outcome, fresh probe."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.engine import programs
from killgate.engine.council import seat_status
from killgate.engine.council.external import Answers
from killgate.engine.gate import outcomes
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request
from killgate.engine.records import actions, escalations, health, scope_totals, watch
from killgate.engine.records.decisions import Result
from killgate.engine.records.health import LOOP_LAG, SESSION, Fix, Health, Reading, Repair
from killgate.engine.records.votes import explanation
from killgate.engine.watch import health_check, repair_plans, signals
from killgate.engine.watch.repair_plans import RepairPlan
from killgate.engine.workspace.workspace import Workspace
from killgate.store.errors import LedgerError
from killgate.store.record import stamp
from killgate.store.writer import Writer

_CLAIM_GRACE = 300
_RECORDING_TRIES = 30


class Attempt(NamedTuple):
    type: str
    fix: int | None  # its record; None if it was not tried
    why_not: str = ""


class Repairer(NamedTuple):
    workspace: Workspace
    probed: Callable[[], signals.Readings]
    probe_afresh: Callable[[str], bool]  # tells whether looking again would be pointless
    stopping: threading.Event
    votes: Answers = ()
    paced: bool = True

    def mend(self, signal: str) -> Iterator[Attempt]:
        """Each of its fixes in turn, for as long as the breach lasts."""
        snapshot = self.workspace.snapshot()
        for plan in repair_plans.plans(snapshot, self.workspace.policy(snapshot.reader), signal):
            if self.stopping.is_set():
                return
            proposed = self._action(plan)
            with self.workspace.write() as tx:
                attempt = self._begin(tx, plan, proposed.digest)
                recused = seat_status.benched(tx, self.workspace.node) if plan.seat else ()
            if attempt and attempt.fix:
                request = Request(
                    proposed,
                    self.votes,
                    runner=outcomes.this_process(),
                    purpose="repair",
                    recused=recused,
                    when_council_down=plan.when_council_down,
                )
                self._carry_out(plan, attempt.fix, request)
            if attempt:
                yield attempt

    def _action(self, plan: RepairPlan) -> actions.Action:
        """The same fix on another host is another action, with its own review and approval."""
        workspace, shared = self.workspace, self.workspace.ledger.backend.shared
        text = f"On {workspace.author.host}: {plan.text}" if shared else plan.text
        found = actions.propose(
            plan.scope, text, command=plan.command, folder=str(workspace.home.path)
        )
        return replace(found, case=f"{found.case}-{workspace.node}") if shared else found

    def _begin(self, tx: Writer, plan: RepairPlan, digest: str) -> Attempt | None:
        """Claim the repair and write its fix record, if it is still called for."""
        snapshot, applied = self.workspace.snapshot(tx), self.workspace.applied(tx)
        policy = applied.policy
        readings = signals.read(snapshot, policy, self.probed())
        reading = readings.get(plan.signal)
        if not reading or reading.state != "breach":
            return None
        if plan not in repair_plans.plans(snapshot, policy, plan.signal):
            return None
        clearance = repair_plans.clearance(snapshot, applied, plan, readings, self.paced)
        if clearance.word == "cap":
            name = repair_plans.escalate(tx, snapshot, policy, plan, reading)
            return Attempt(plan.type, None, repair_plans.too_often(name))
        if clearance.word != "go":
            return Attempt(plan.type, None, clearance.why)
        scope_totals.require_live(tx, plan.scope)
        before = watch.load_attempts(tx, snapshot.node, plan.name)
        capped = escalations.load(snapshot, before.capped or "")
        tries = () if capped and capped.status == "approved" else before.tries
        until = tx.now + seconds(policy.council.timeout) + plan.timeout + plan.settle + _CLAIM_GRACE
        claim = watch.Attempts((*tries, tx.now), outcomes.this_process(), until)
        watch.save_attempts(tx, snapshot.node, plan.name, claim)
        trigger, cycle = repair_plans.trigger(plan, reading), _cycle(tx, plan, reading)
        fix = Fix(plan.type, trigger, cycle, stamp(tx.now), plan.signal, digest)
        return Attempt(plan.type, tx.append(fix, plan.scope, key=health.fix_key(snapshot.node)).seq)

    def _carry_out(self, plan: RepairPlan, fix: int, request: Request) -> None:
        gate = Gate(self.workspace)
        ended, review = Repair(fix, plan.type, "not_started", "it was interrupted"), None
        try:
            decision = gate.authorize(request)
            ended = replace(ended, proposal=decision.proposal)
            if decision.status == "authorized":
                result, detail = self._run(plan, decision)
                ended = replace(ended, result=result, detail=detail)
                self._await_recovery(plan, result)
            else:
                why, review = explanation(decision.reasons, decision.note), decision.escalation
                why += f" (killgate inbox {review})" if review else ""
                ended = replace(ended, result=decision.status, detail=why)
        finally:
            self._surely(lambda tx: self._end(tx, plan, ended, review))

    def _run(self, plan: RepairPlan, decision: Decision) -> tuple[Result, str]:
        ran = programs.ProgramResult()
        if self.stopping.is_set():
            ran = programs.ProgramResult(problem="the watch was stopping", started=False)
        elif plan.command:
            log = self.workspace.home.path / "repairs" / f"{plan.name.replace('/', '_')}.log"
            ran = programs.run_leaving_daemons(
                self.workspace.home, plan.command, timeout=plan.timeout, log=log
            )
        result: Result = "not_started" if not ran.started else "failed" if ran.problem else "done"

        def record(tx: Writer) -> None:
            proposal = decision.proposal or 0
            outcomes.record(tx, plan.scope, decision.cycle, proposal, result, ran.problem, ran.code)
            if result == "done" and plan.seat:
                seat_status.reinstate(tx, self.workspace.node, plan.seat)
            elif result == "done":
                watch.note_mended(tx, self.workspace.node, plan.signal)

        self._surely(record)
        return result, ran.problem

    def _await_recovery(self, plan: RepairPlan, result: Result) -> None:
        deadline, wait = time.monotonic() + plan.settle * (result == "done"), 0.05
        while result != "not_started" and not self.probe_afresh(plan.signal):
            left = deadline - time.monotonic()
            if left <= 0 or self.stopping.wait(min(wait, left)):
                return
            wait *= 2

    def _end(self, tx: Writer, plan: RepairPlan, ended: Repair, review: str | None) -> None:
        snapshot, node = self.workspace.snapshot(tx), self.workspace.node
        if ended.result in ("done", "failed"):
            readings = signals.read(snapshot, self.workspace.policy(tx), self.probed())
            health_check.record(tx, node, Health(readings))
            state = readings[plan.signal].state if plan.signal in readings else "unknown"
            too_early = plan.signal == LOOP_LAG and state == "breach"
            unconfirmed = too_early or (plan.signal == SESSION and state == "unset")
            ended = replace(ended, after="unknown" if unconfirmed else state)
        tx.append(ended, plan.scope, key=health.repair_key(ended.fix))
        last = f"{ended.result}: {ended.detail[:300]}".removesuffix(": ")
        tries = watch.load_attempts(tx, node, plan.name).tries
        tries = tries[:-1] if ended.result == "paused" else tries
        watch.save_attempts(tx, node, plan.name, watch.Attempts(tries, last=last, review=review))

    def _surely(self, write: Callable[[Writer], None]) -> None:
        """What has happened must reach the ledger, though that be locked for a while."""
        for left in reversed(range(_RECORDING_TRIES if self.paced else 2)):
            try:
                with self.workspace.write() as tx:
                    write(tx)
                return
            except LedgerError:
                if not left or self.stopping.wait(1):
                    raise


def _cycle(tx: Writer, plan: RepairPlan, reading: Reading) -> int | None:
    """The one that the report named, or else the scope's newest."""
    report = tx.at(reading.seq + 1) if reading.reported else None
    named = report.read(Health).cycle if report and report.kind == Health.kind else None
    return named if named is not None else scope_totals.of(tx, plan.scope).cycles or None
