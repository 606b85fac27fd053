"""Runs a repair, always in the same order: fix record, vote, command, outcome, fresh probe."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.text import clipped
from killgate.engine import programs
from killgate.engine.council import seat_status
from killgate.engine.council.external import Answers
from killgate.engine.gate import outcomes
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request
from killgate.engine.policy.settings import Policy
from killgate.engine.records import actions, escalations, health, scope_totals, watch
from killgate.engine.records.decisions import Result
from killgate.engine.records.health import LOOP_LAG, SESSION, Fix, Health, Reading, Repair, State
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import explanation
from killgate.engine.watch import health_check, repair_plans, signals
from killgate.engine.watch.probes import Probes
from killgate.engine.watch.repair_plans import RepairPlan
from killgate.engine.workspace.workspace import Workspace
from killgate.store.errors import LedgerError
from killgate.store.record import stamp
from killgate.store.writer import Writer

_CLAIM_GRACE = 300  # seconds by which a claim on a repair outlasts all of its timeouts
# Tries, a second apart, at recording a result. A person is waiting for `killgate health`.
_WRITE_TRIES_IN_WATCH = 30
_WRITE_TRIES_IN_COMMAND = 2


class Attempt(NamedTuple):
    """A repair that a breach called for, whether or not it was tried."""

    type: str
    fix: int | None  # the `seq` of its fix record, or None if it was not tried
    why_not: str = ""


class Repairer:
    """Takes the repairs for a signal through the gate, and runs those that are authorised.

    `paced` keeps a growing gap between tries. The watch does that, and `killgate health` does not.
    """

    def __init__(
        self,
        workspace: Workspace,
        probes: Probes,
        *,
        stopping: threading.Event,
        votes: Answers = (),
        paced: bool = True,
    ) -> None:
        self._workspace = workspace
        self._probes = probes
        self._stopping = stopping
        self._votes = votes
        self._paced = paced

    def repair(self, signal: str) -> Iterator[Attempt]:
        """Try each of a signal's repairs in turn for as long as the breach lasts, yielding each."""
        workspace = self._workspace
        snapshot = workspace.snapshot()
        for plan in repair_plans.plans(snapshot, workspace.policy(snapshot.reader), signal):
            if self._stopping.is_set():
                return
            action = self._action(plan)
            with workspace.write() as tx:
                attempt = self._begin(tx, plan, action.digest)
                recused = seat_status.benched(tx, workspace.node) if plan.seat else ()
            if attempt is None:
                continue
            if attempt.fix:
                request = Request(
                    action,
                    self._votes,
                    runner=outcomes.this_process(),
                    purpose="repair",
                    recused=recused,
                    when_council_down=plan.when_council_down,
                )
                self._vote_and_run(plan, attempt.fix, request)
            yield attempt

    def _action(self, plan: RepairPlan) -> actions.Action:
        workspace = self._workspace
        shared = workspace.ledger.backend.shared
        # The same fix on another host is another action, with its own review and approval.
        text = f"On {workspace.author.host}: {plan.text}" if shared else plan.text
        folder = str(workspace.home.path)
        action = actions.propose(plan.scope, text, command=plan.command, folder=folder)
        return replace(action, case=f"{action.case}-{workspace.node}") if shared else action

    def _begin(self, tx: Writer, plan: RepairPlan, digest: str) -> Attempt | None:
        """Claim the repair and write its fix record. Return None if it is no longer called for."""
        snapshot, applied = self._workspace.snapshot(tx), self._workspace.applied(tx)
        policy = applied.policy
        readings = signals.read(snapshot, policy, self._probes.readings())
        reading = readings.get(plan.signal)
        if not reading or reading.state != "breach":
            return None
        if plan not in repair_plans.plans(snapshot, policy, plan.signal):
            return None
        clearance = repair_plans.clearance(snapshot, applied, plan, readings, paced=self._paced)
        if clearance.state == "capped":
            question = repair_plans.ask_to_try_again(tx, snapshot, policy, plan, reading=reading)
            return Attempt(plan.type, fix=None, why_not=repair_plans.too_often(question))
        if clearance.state != "allowed":
            return Attempt(plan.type, fix=None, why_not=clearance.why)
        scope_totals.require_live(tx, plan.scope)
        _claim(tx, snapshot, policy, plan)
        fix = Fix(
            type=plan.type,
            trigger=repair_plans.trigger(plan, reading),
            cycle=_cycle_of_breach(tx, plan, reading),
            timestamp=stamp(tx.now),
            signal=plan.signal,
            digest=digest,
        )
        record = tx.append(fix, plan.scope, key=health.fix_key(snapshot.node))
        return Attempt(plan.type, fix=record.seq)

    def _vote_and_run(self, plan: RepairPlan, fix: int, request: Request) -> None:
        gate = Gate(self._workspace)
        repair = Repair(fix=fix, type=plan.type, result="not_started", detail="it was interrupted")
        review = None
        try:
            decision = gate.authorize(request)
            repair = replace(repair, proposal=decision.proposal)
            if decision.status == "authorized":
                result, detail = self._run(plan, decision)
                repair = replace(repair, result=result, detail=detail)
                self._await_recovery(plan, result)
            else:
                review = decision.escalation
                why = explanation(decision.reasons, decision.note)
                if review:
                    why += f" (killgate inbox {review})"
                repair = replace(repair, result=decision.status, detail=why)
        finally:
            self._write_with_retries(lambda tx: self._finish(tx, plan, repair, review))

    def _run(self, plan: RepairPlan, decision: Decision) -> tuple[Result, str]:
        """Run an authorised repair and record its outcome. Return the result and any problem."""
        ran = self._run_command(plan)
        result: Result = "done"
        if not ran.started:
            result = "not_started"
        elif ran.problem:
            result = "failed"

        def record(tx: Writer) -> None:
            proposal = decision.proposal or 0
            outcomes.record(tx, plan.scope, decision.cycle, proposal, result, ran.problem, ran.code)
            if result == "done" and plan.seat:
                seat_status.reinstate(tx, self._workspace.node, plan.seat)
            elif result == "done":
                watch.record_repaired(tx, self._workspace.node, plan.signal)

        self._write_with_retries(record)
        return result, ran.problem

    def _run_command(self, plan: RepairPlan) -> programs.ProgramResult:
        if self._stopping.is_set():
            return programs.ProgramResult(problem="the watch was stopping", started=False)
        if not plan.command:  # a seat with no restart command is simply let back in
            return programs.ProgramResult()
        home = self._workspace.home
        log = home.path / "repairs" / f"{plan.name.replace('/', '_')}.log"
        return programs.run_leaving_daemons(home, plan.command, timeout=plan.timeout, log=log)

    def _await_recovery(self, plan: RepairPlan, result: Result) -> None:
        """Probe the signal afresh. After a repair that succeeded, keep on until it has settled."""
        if result == "not_started":
            return
        deadline = time.monotonic() + (plan.settle if result == "done" else 0)
        wait = 0.05
        while not self._probes.measure(plan.signal, after_repair=True):
            left = deadline - time.monotonic()
            if left <= 0 or self._stopping.wait(min(wait, left)):
                return
            wait *= 2

    def _finish(self, tx: Writer, plan: RepairPlan, repair: Repair, review: str | None) -> None:
        """Record how the repair ended and whether it helped, and release the claim on it."""
        snapshot, node = self._workspace.snapshot(tx), self._workspace.node
        if repair.result in ("done", "failed"):
            readings = signals.read(snapshot, self._workspace.policy(tx), self._probes.readings())
            health_check.record(tx, node, Health(readings))
            repair = replace(repair, after=_state_after_repair(plan.signal, readings))
        tx.append(repair, plan.scope, key=health.repair_key(repair.fix))
        tries = watch.load_attempts(tx, node, plan.name).tries
        if repair.result == "paused":  # a try that a pause stopped does not count towards the cap
            tries = tries[:-1]
        last = f"{repair.result}: {clipped(repair.detail, 300)}".removesuffix(": ")
        watch.save_attempts(tx, node, plan.name, watch.Attempts(tries, last=last, review=review))

    def _write_with_retries(self, write: Callable[[Writer], None]) -> None:
        """Record something that has already happened, even if the ledger is locked for a while."""
        tries = _WRITE_TRIES_IN_WATCH if self._paced else _WRITE_TRIES_IN_COMMAND
        for tries_left in reversed(range(tries)):
            try:
                with self._workspace.write() as tx:
                    write(tx)
                return
            except LedgerError:
                if not tries_left or self._stopping.wait(1):
                    raise


def _claim(tx: Writer, snapshot: Snapshot, policy: Policy, plan: RepairPlan) -> None:
    """Count a try, and mark the repair as this process's so that no other starts it too."""
    attempts = watch.load_attempts(tx, snapshot.node, plan.name)
    question = escalations.load(snapshot, attempts.capped or "")
    # A person's leave to try again starts the count afresh.
    earlier_tries = () if question and question.status == "approved" else attempts.tries
    longest = seconds(policy.council.timeout) + plan.timeout + plan.settle
    claim = watch.Attempts(
        tries=(*earlier_tries, tx.now),
        runner=outcomes.this_process(),
        until=tx.now + longest + _CLAIM_GRACE,
    )
    watch.save_attempts(tx, snapshot.node, plan.name, claim)


def _cycle_of_breach(tx: Writer, plan: RepairPlan, reading: Reading) -> int | None:
    """Return the cycle that the report of the breach named, or else the scope's newest."""
    # A reported reading holds the ledger's head from just before the report was recorded.
    report = tx.at(reading.seq + 1) if reading.reported else None
    named = report.read(Health).cycle if report and report.kind == Health.kind else None
    if named is not None:
        return named
    return scope_totals.of(tx, plan.scope).cycles or None


def _state_after_repair(signal: str, readings: signals.Readings) -> State:
    state = readings[signal].state if signal in readings else "unknown"
    if signal == LOOP_LAG and state == "breach":
        return "unknown"  # the loop has not had time to complete a cycle
    if signal == SESSION and state == "unset":
        return "unknown"  # with no seats to probe, nothing confirms the repair
    return state
