"""One request's way through the ledger, from its proposal to its ruling.

This is the one writer of decisions: the checks say what follows, and this records it.
"""

from decimal import Decimal

import msgspec
from msgspec.structs import replace

from killgate.core import durations
from killgate.core.masking import MASK_START
from killgate.core.text import clipped
from killgate.engine.council import external, seat_status
from killgate.engine.gate import admission, budget, call_log, checks, reviews
from killgate.engine.gate.checks import CheckResult, Facts
from killgate.engine.gate.request import Decision, Request
from killgate.engine.policy import shadow
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Seat
from killgate.engine.records import cycles, decisions, escalations, retries, scope_totals
from killgate.engine.records.decisions import Halt, Proposal, Ruling, halts_key
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.scope_totals import OpenRound, Running
from killgate.engine.records.votes import (
    Vote,
    costs_of,
    judge,
    known_cost,
    only_unavailable,
    summary,
)
from killgate.engine.workspace.workspace import Workspace
from killgate.rules import rate_limits, recording
from killgate.rules.rulebook import RuleMatch
from killgate.store.writer import Writer

_RULING_GRACE = 60  # seconds for a round to be recorded after its timeout
_NOT_HANDED_IN = "no vote was handed in, with --votes or votes=[...]"
_CANCELLED = "its task was cancelled, so the vote was stopped"
_BENCHED = "it is benched after a self-halt, until the watch restarts it"


class DecisionRun:
    """Records one request: `open`, and if seats must be asked, `add_votes` and `close`."""

    def __init__(self, workspace: Workspace, tx: Writer, request: Request) -> None:
        action = request.action
        if action.agent:
            action, _, _ = retries.load_for(workspace.snapshot(tx), action)
        self.request = replace(request, action=action)
        self.scope = action.scope
        self.applied = workspace.applied(tx)
        self.match = _match_of(self.applied, request)
        self.proposal = 0  # its record's `seq`
        self.votes: list[Vote] = []
        self.to_ask: list[Seat] = []
        self.approval: Escalation | None = None  # the one that granted this vote, after TRIGGERED
        self.pause_reason = ""  # set if the scope is to be paused once the ruling is committed
        self._workspace = workspace
        self._council = self.applied.policy.council
        self._external_votes = external.match(request.votes, self._council)
        self._seats = [seat for seat in self._council.seats if seat.name not in request.recused]
        self._roster = tuple(seat.name for seat in self._seats)
        self._votes_expire_at = 0.0
        # How many of the votes another process has billed already, believing this one dead.
        self._votes_charged: int | None = None
        self._totals = scope_totals.of(tx, self.scope)
        self._join_cycle(tx)

    def open(self, tx: Writer) -> Decision | None:
        """Record the proposal, and the ruling too unless there are seats to ask.

        Raises NoRoomYetError, with nothing recorded, if what is under way leaves no room for it.
        """
        self.facts = self._facts(tx)
        result = checks.first_result(self.facts, "before")
        is_for_seats = result is None or result.status == "vote"
        if is_for_seats or (result and result.status in ("authorized", "shadow")):
            asks = is_for_seats and any(seat.provider != "external" for seat in self._seats)
            admission.require_room(self._totals, tx.now, needs_round=asks)
        if result and result.status != "vote":
            result = self._within_limits(result)
            self._propose(tx, result, roster=())
            return self._record_ruling(tx, result)
        self.approval = result.spends if result else None
        benched = seat_status.benched(tx, self._workspace.node)
        self.to_ask = [s for s in self._seats if s.provider != "external" and s.name not in benched]
        self._propose(tx, result, roster=self._roster)
        for name in self._roster:
            if name in benched:
                self._record_vote(tx, Vote(name, fault="unavailable", problem=_BENCHED))
        if self.to_ask:
            return None
        return self._record_ruling(tx, self._within_limits(self._count_votes(tx)))

    def add_votes(self, tx: Writer, votes: list[Vote]) -> None:
        """Record votes that have just arrived."""
        self._reload_totals(tx)
        for vote in votes:
            self._record_vote(tx, vote)

    def close(self, tx: Writer) -> Decision:
        """Record the ruling, after checking whatever may have changed while the seats thought."""
        self._reload_totals(tx)
        self.facts = self._facts(tx)
        if dropped := self._dropped_seats():
            self._totals = self._totals.charged([None for _ in dropped], tx.now)  # they may bill
        elif costs := costs_of(self.votes):
            usd = known_cost(costs) or Decimal(0)
            cost = scope_totals.RoundCost(
                self.applied.id, scope_totals.day_of(tx.now), usd, self._size()
            )
            self._totals = budget.with_round_cost(self._totals, cost)
        result = self._count_votes(tx)
        if result.status in ("authorized", "shadow"):
            later = checks.first_result(self.facts, "after")
            if later and not later.status == result.status == "shadow":
                result = later
        return self._record_ruling(tx, self._within_limits(result))

    def _dropped_seats(self) -> set[str]:
        """The seats that were asked, and whose vote was stopped because the caller had gone."""
        return {seat.name for seat in self.to_ask} - {vote.seat for vote in self.votes}

    def _within_limits(self, result: CheckResult) -> CheckResult:
        """Count an authorised call against its rules' limits, or halt it if others came first.

        Only a call that starts is counted, so refusals and open questions use nothing up.
        """
        if result.status != "authorized":
            return result
        workspace = self._workspace
        full = rate_limits.take(str(workspace.home.path), self.match.limits, workspace.clock)
        facts = replace(self.facts, exhausted=full)
        return checks.shadowed(facts, checks.over_limit(facts) or result)

    def _join_cycle(self, tx: Writer) -> None:
        scope_totals.require_live(tx, self.scope)
        joined = self.request.cycle or cycles.begun_in(self._totals, self.request.session)
        self._is_own_cycle = joined is None
        self.cycle = joined or self._totals.cycles + 1
        if self._is_own_cycle:
            self._totals = replace(self._totals, cycles=self.cycle)
        elif not self.request.awaited:
            cycles.require_open(tx, self.scope, self.cycle)

    def _facts(self, tx: Writer) -> Facts:
        snapshot = self._workspace.snapshot(tx)
        retry_state, questions = retries.load(snapshot, self.request.action.case)
        home = str(self._workspace.home.path)
        may_shadow = self.request.purpose == "action" and self.applied.policy.shadow.scopes != ()
        return Facts(
            request=self.request,
            snapshot=snapshot,
            applied=self._workspace.applied(tx) if self.proposal else self.applied,
            match=self.match,
            exhausted=rate_limits.exhausted(home, self.match.limits, tx.now),
            in_shadow=may_shadow and self.scope in shadow.active(snapshot),
            has_seats=bool(self._roster) and self.match.then != "ask",
            retry_state=retry_state,
            escalations=questions,
            voted_under=self.applied.id,
            votes_expire_at=self._votes_expire_at,
            vote_was_granted=self.approval is not None,
        )

    def _reload_totals(self, tx: Writer) -> None:
        current = scope_totals.of(tx, self.scope)
        self._totals = current.without_round(self.proposal)
        if self._votes_charged is None and self._totals == current:
            self._votes_charged = len(self.votes)

    def _propose(self, tx: Writer, result: CheckResult | None, roster: tuple[str, ...]) -> None:
        if result and result.spends:
            escalations.spend(tx, result.spends, self.cycle)
        for needless in result.withdraws if result and result.status == "authorized" else ():
            escalations.withdraw(tx, needless, "a grant allowed it")
        self.proposal = tx.head.seq + 1
        is_up = seat_status.is_up(tx, self._workspace.node, self._council)
        proposal = Proposal(
            action=self.request.action,
            policy=self.applied.id,
            roster=roster,
            min_confidence=self._council.min_confidence,
            session="UP" if is_up else "DOWN",
            purpose=self.request.purpose,
            attempt=self.facts.retry_state.attempts + 1,
            tally=self._open_round(tx) if self.to_ask else None,
        )
        decisions.record_proposal(tx, proposal, self.cycle)

    def _open_round(self, tx: Writer) -> scope_totals.ScopeTotals:
        """The scope's totals with this round under way."""
        policy = self.applied.policy
        allowed = durations.seconds(policy.council.timeout) + _RULING_GRACE
        if policy.briefing:
            allowed += durations.seconds(policy.briefing.timeout)
        self._votes_expire_at = tx.now + allowed
        reserved = budget.reserve(self.facts.snapshot, self.applied, self.scope, self._size())
        begun = OpenRound(self.proposal, self.cycle, due=self._votes_expire_at, reserved=reserved)
        return replace(self._totals, rounds=(*self._totals.rounds, begun))

    def _size(self) -> int:
        return len(msgspec.json.encode(self.request.action))

    def _record_vote(self, tx: Writer, vote: Vote) -> None:
        if vote.proposal is None:
            vote = replace(vote, proposal=self.proposal)
        stored = tx.append(vote, self.scope, self.cycle)
        # What goes back to the caller is masked as the record is.
        self.votes.append(stored.read(Vote) if MASK_START in stored.data else vote)

    def _count_votes(self, tx: Writer) -> CheckResult:
        """Record the votes that were handed in, and judge them with the others."""
        # A benched seat has a vote on record already, which says that it is unavailable.
        excused = {*self.request.recused, *(vote.seat for vote in self.votes)}
        for handed_in in self._external_votes:
            if handed_in.seat not in excused:
                self._record_vote(tx, handed_in.as_vote(self.proposal))
        floor = self._council.min_confidence
        why_missing = _CANCELLED if self._dropped_seats() else _NOT_HANDED_IN
        reasons = tuple(judge(self.votes, self._roster, floor, why_missing))
        seat_status.note_votes(tx, self._workspace.node, self._council, self.votes)
        if why_missing == _CANCELLED and only_unavailable(reasons):  # so it counts as no attempt
            return CheckResult("halted", _CANCELLED, reasons=reasons, basis="rule")
        if self.request.when_council_down and only_unavailable(reasons):
            note = f"allowed while the council is down: {summary(reasons)}"
            return CheckResult("authorized", note, basis="council_down")
        if not reasons:
            return CheckResult("authorized", basis="votes")
        halted = CheckResult("halted", reasons=reasons, basis="votes", yields_to_shadow=True)
        return checks.shadowed(self.facts, halted)

    def _record_ruling(self, tx: Writer, result: CheckResult) -> Decision:
        """Record what follows from the result, and then the ruling with the scope's new totals."""
        assert result.status != "vote"
        self._totals = self._totals.charged(costs_of(self.votes[self._votes_charged :]), tx.now)
        if self._is_own_cycle and self.request.purpose == "action" and result.status != "paused":
            self._totals = self._totals.with_completion(tx.head.seq, tx.now)
        escalation = result.escalation
        may_run = result.status in ("authorized", "shadow")
        if result.status == "authorized":
            reviews.end_count(tx, self.facts, self.cycle)
        if may_run:
            self._record_start(tx)
        elif result.status == "halted":
            escalation = self._record_halt(tx, result)
        elif result.asks_operator:
            escalation = reviews.ask_operator(tx, self.facts, self.cycle, self.facts.retry_state)
        elif result.pauses_scope:
            self.pause_reason = result.note
        ruling = Ruling(
            proposal=self.proposal,
            status=result.status,
            reasons=result.reasons,
            policy=self.applied.id,
            basis=result.basis,
            tally=self._totals,
            note=self._note(result),
            escalation=escalation,
            cost_usd=known_cost(costs_of(self.votes)),
            starts=may_run and self.request.runner is not None,
            rule=self.match.rule,
            would_be=result.would_be,
        )
        action = self.request.action
        # With no agent, tool or command, a call's record would only repeat the proposal.
        is_call = self.request.purpose == "action" and (
            action.agent or action.tool or action.command
        )
        decision = Decision(
            status=ruling.status,
            scope=self.scope,
            cycle=self.cycle,
            reasons=ruling.reasons,
            escalation=escalation,
            note=ruling.note,
            policy=ruling.policy,
            votes=tuple(self.votes),
            cost_usd=ruling.cost_usd,
            proposal=self.proposal,
            rule=ruling.rule,
            call=recording.new_id() if is_call else None,
            retry_after=result.retry_after,
        )
        if is_call:
            mask = self._workspace.masker(tx)
            call_log.record_decided(tx, mask, self.request, self.match, decision)
        tx.append(ruling, self.scope, self.cycle, scope_totals.key(self.scope))
        return decision

    def _note(self, result: CheckResult) -> str:
        """The result's note, with the reason of the rule that sent it to the seats or a person."""
        match = self.match
        is_stopped = result.status in ("halted", "waiting", "shadow")
        if not (is_stopped and match.rule and match.then in ("council", "ask")):
            return result.note
        return "; ".join(filter(None, (result.note, f"rule {match.rule}: {match.why}")))

    def _record_start(self, tx: Writer) -> None:
        if self.request.runner:
            run = Running(
                proposal=self.proposal,
                cycle=self.cycle,
                text=clipped(self.request.action.text, 200),
                at=tx.now,
                node=self._workspace.node,
                process=self.request.runner,
                wrapped=bool(self.request.action.command),
            )
            self._totals = replace(self._totals, running=(*self._totals.running, run))

    def _record_halt(self, tx: Writer, result: CheckResult) -> str | None:
        """Returns the escalation that the caller should know of, if any."""
        if not tx.find(Halt.kind, scope=self.scope, cycle=self.cycle, limit=1):
            self._totals = replace(self._totals, halts=self._totals.halts + 1)
        assert result.reasons, "a check that halts must give a reason"
        gravest = min(result.reasons, key=lambda reason: reason.kind == "unavailable")
        halt = Halt(
            halt_reason=summary(result.reasons),
            blocking_model=gravest.seat,
            cycle_id=self.cycle,
            cost_usd=known_cost(costs_of(self.votes)),
            text=clipped(self.request.action.text, 500),
        )
        seq = tx.append(halt, self.scope, self.cycle, halts_key(self.scope)).seq
        if result.basis != "votes":
            return result.escalation
        self_halted = {vote.seat for vote in self.votes if vote.self_halt}
        facts = replace(self.facts, applied=self.applied)
        return reviews.count_halt(
            tx, facts, self.cycle, halt=seq, reasons=result.reasons, self_halted=self_halted
        )


def _match_of(applied: Applied, request: Request) -> RuleMatch:
    """What the rules say. They never spare a repair its vote, and a thesis is no call."""
    to_the_seats = RuleMatch("council", "", "it needs a vote")
    if request.purpose == "thesis":
        return to_the_seats
    match = applied.rulebook.judge(
        request.tool_call(), request.default, in_hook=request.in_hook, built_in=request.built_in
    )
    return to_the_seats if request.purpose == "repair" and match.allows else match
