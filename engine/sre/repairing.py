"""A repair, in its one order: fix record, vote, command, outcome, fresh probe."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from killgate.engine import programs, tally
from killgate.engine.council import standing
from killgate.engine.council.handed import Answers
from killgate.engine.council.votes import explanation
from killgate.engine.deciding import action, outcomes, sources
from killgate.engine.deciding.decision import Decision, Motion
from killgate.engine.deciding.records import Result
from killgate.engine.escalations import model
from killgate.engine.gate import Gate
from killgate.engine.reading.durations import seconds
from killgate.engine.site import Site
from killgate.engine.sre import attempts, checks, records, remedies, signals
from killgate.engine.sre.records import Fix, Health, Reading, Repair
from killgate.engine.sre.remedies import Plan
from killgate.engine.sre.settings import LOOP_LAG, SESSION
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
    site: Site
    probed: Callable[[], signals.Readings]
    probe_afresh: Callable[[str], bool]  # tells whether looking again would be pointless
    stopping: threading.Event
    votes: Answers = ()
    paced: bool = True

    def mend(self, signal: str) -> Iterator[Attempt]:
        """Each of its fixes in turn, for as long as the breach lasts."""
        moment = self.site.moment()
        for plan in remedies.plans(moment, self.site.policy(moment.reader), signal):
            if self.stopping.is_set():
                return
            proposed = self._action(plan)
            with self.site.write() as tx:
                attempt = self._begin(tx, plan, proposed.digest)
                recused = standing.benched(tx, self.site.node) if plan.seat else ()
            if attempt and attempt.fix:
                motion = Motion(
                    proposed,
                    self.votes,
                    runner=outcomes.this_process(),
                    purpose="repair",
                    recused=recused,
                    when_council_down=plan.when_council_down,
                )
                self._carry_out(plan, attempt.fix, motion)
            if attempt:
                yield attempt

    def _action(self, plan: Plan) -> action.Action:
        """The same fix on another host is another action, with its own review and approval."""
        site, shared = self.site, self.site.ledger.backend.shared
        text = f"On {site.author.host}: {plan.text}" if shared else plan.text
        found = action.propose(plan.scope, text, command=plan.command, folder=str(site.home.path))
        return replace(found, case=f"{found.case}-{site.node}") if shared else found

    def _begin(self, tx: Writer, plan: Plan, digest: str) -> Attempt | None:
        """Claim the repair and write its fix record, if it is still called for."""
        moment, applied = self.site.moment(tx), self.site.applied(tx)
        policy = applied.policy
        readings = signals.read(moment, policy, self.probed())
        reading = readings.get(plan.signal)
        if not reading or reading.state != "breach":
            return None
        if plan not in remedies.plans(moment, policy, plan.signal):
            return None
        clearance = remedies.clearance(moment, applied, plan, readings, self.paced)
        if clearance.word == "cap":
            name = remedies.escalate(tx, moment, policy, plan, reading)
            return Attempt(plan.type, None, remedies.too_often(name))
        if clearance.word != "go":
            return Attempt(plan.type, None, clearance.why)
        tally.require_live(tx, plan.scope)
        before = attempts.load(tx, moment.node, plan.name)
        capped = model.load(moment, before.capped or "")
        tries = () if capped and capped.status == "approved" else before.tries
        until = tx.now + seconds(policy.council.timeout) + plan.timeout + plan.settle + _CLAIM_GRACE
        claim = attempts.Attempts((*tries, tx.now), outcomes.this_process(), until)
        attempts.save(tx, moment.node, plan.name, claim)
        trigger, cycle = remedies.trigger(plan, reading), _cycle(tx, plan, reading)
        fix = Fix(plan.type, trigger, cycle, stamp(tx.now), plan.signal, digest)
        return Attempt(plan.type, tx.append(fix, plan.scope, key=records.fix_key(moment.node)).seq)

    def _carry_out(self, plan: Plan, fix: int, motion: Motion) -> None:
        gate = Gate(self.site)
        ended, review = Repair(fix, plan.type, "not_started", "it was interrupted"), None
        try:
            judged = sources.with_sources(motion, plan.command)
            decision = gate.authorize(
                judged, what_changed=lambda: sources.what_changed(motion, judged, plan.command)
            )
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

    def _run(self, plan: Plan, decision: Decision) -> tuple[Result, str]:
        ran = programs.Ran()
        if self.stopping.is_set():
            ran = programs.Ran(problem="the watch was stopping", started=False)
        elif plan.command:
            log = self.site.home.path / "repairs" / f"{plan.name.replace('/', '_')}.log"
            ran = programs.run_leaving_daemons(
                self.site.home, plan.command, timeout=plan.timeout, log=log
            )
        result: Result = "not_started" if not ran.started else "failed" if ran.problem else "done"

        def record(tx: Writer) -> None:
            proposal = decision.proposal or 0
            outcomes.record(tx, plan.scope, decision.cycle, proposal, result, ran.problem, ran.code)
            if result == "done" and plan.seat:
                standing.reinstate(tx, self.site.node, plan.seat)
            elif result == "done":
                attempts.note_mended(tx, self.site.node, plan.signal)

        self._surely(record)
        return result, ran.problem

    def _await_recovery(self, plan: Plan, result: Result) -> None:
        deadline, wait = time.monotonic() + plan.settle * (result == "done"), 0.05
        while result != "not_started" and not self.probe_afresh(plan.signal):
            left = deadline - time.monotonic()
            if left <= 0 or self.stopping.wait(min(wait, left)):
                return
            wait *= 2

    def _end(self, tx: Writer, plan: Plan, ended: Repair, review: str | None) -> None:
        moment, node = self.site.moment(tx), self.site.node
        if ended.result in ("done", "failed"):
            readings = signals.read(moment, self.site.policy(tx), self.probed())
            checks.record(tx, node, Health(readings))
            state = readings[plan.signal].state if plan.signal in readings else "unknown"
            too_early = plan.signal == LOOP_LAG and state == "breach"
            unconfirmed = too_early or (plan.signal == SESSION and state == "unset")
            ended = replace(ended, after="unknown" if unconfirmed else state)
        tx.append(ended, plan.scope, key=records.repair_key(ended.fix))
        last = f"{ended.result}: {ended.detail[:300]}".removesuffix(": ")
        tries = attempts.load(tx, node, plan.name).tries
        tries = tries[:-1] if ended.result == "paused" else tries
        attempts.save(tx, node, plan.name, attempts.Attempts(tries, last=last, review=review))

    def _surely(self, write: Callable[[Writer], None]) -> None:
        """What has happened must reach the ledger, though that be locked for a while."""
        for left in reversed(range(_RECORDING_TRIES if self.paced else 2)):
            try:
                with self.site.write() as tx:
                    write(tx)
                return
            except LedgerError:
                if not left or self.stopping.wait(1):
                    raise


def _cycle(tx: Writer, plan: Plan, reading: Reading) -> int | None:
    """The one that the report named, or else the scope's newest."""
    report = tx.at(reading.seq + 1) if reading.reported else None
    named = report.read(Health).cycle if report and report.kind == Health.kind else None
    return named if named is not None else tally.of(tx, plan.scope).cycles or None
