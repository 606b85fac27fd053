"""One motion's way through the ledger, from its proposal to its ruling."""

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.masking import MASK
from killgate.core.text import clipped
from killgate.engine import tally
from killgate.engine.council import handed, standing
from killgate.engine.council.settings import Seat
from killgate.engine.council.votes import (
    Vote,
    costs_of,
    judge,
    known_cost,
    only_unavailable,
    summary,
)
from killgate.engine.deciding import bars, budget, cycles
from killgate.engine.deciding.decision import Call, Decision, Motion
from killgate.engine.deciding.records import Halt, Proposal, Ruling, halts_key
from killgate.engine.deciding.reviews import Review
from killgate.engine.escalations.model import Escalation
from killgate.engine.moment import Moment
from killgate.engine.reading import durations
from killgate.engine.site import Site
from killgate.engine.tally import OpenRound, Running, Tally
from killgate.store.writer import Writer

MOST_IN_FLIGHT = 256
_GRACE = 60  # for a round to be recorded after its timeout
_NOT_HANDED = "no vote was handed in, with --votes or votes=[...]"  # any other seat gets a record
_BENCHED = "it is benched after a self-halt, until the watch restarts it"


class Docket:
    def __init__(self, site: Site, tx: Writer, motion: Motion) -> None:
        self._site = site
        self.motion = motion
        self.scope = motion.action.scope
        tally.require_live(tx, self.scope)
        self.applied = site.applied(tx)
        council = self.applied.policy.council
        self._handed = handed.match(motion.votes, council)
        self._seats = [seat for seat in council.seats if seat.name not in motion.recused]
        self.roster = tuple(seat.name for seat in self._seats)
        self._tally = tally.of(tx, self.scope)
        if len(self._tally.running) + len(self._tally.rounds) >= MOST_IN_FLIGHT:
            raise KillgateError(f"{MOST_IN_FLIGHT} actions are under way, which is the limit.")
        joined = motion.cycle or cycles.begun_in(self._tally, motion.session)
        self._own_cycle = joined is None
        self.cycle = joined or self._tally.cycles + 1
        if self._own_cycle:
            self._tally = replace(self._tally, cycles=self.cycle)
        elif not motion.awaited:
            cycles.require_open(tx, self.scope, self.cycle)
        self.proposal = 0
        self.votes: list[Vote] = []
        self.to_ask: list[Seat] = []
        self.over_budget: budget.Burn | None = None
        self._charged: int | None = (
            None  # votes that a sweep charged, if it took the round for dead
        )
        self._due = 0.0  # for the ruling, if seats are asked
        self._fresh_vote: str | None = None  # the approval that granted this round

    def open(self, tx: Writer) -> Decision | None:
        """Propose, and rule at once unless there are seats to ask."""
        moment = self._site.moment(tx)
        self.review = Review.of(tx, moment, self.motion, self.cycle, self.applied.id)
        call = self._before_vote(moment)
        benched = standing.benched(tx, moment.node)
        if call is None:
            callable_seats = (seat for seat in self._seats if seat.provider != "external")
            self.to_ask = [seat for seat in callable_seats if seat.name not in benched]
        self._propose(tx, voting=call is None)
        if call is None:
            for name in set(benched).intersection(self.roster):
                self._record(tx, Vote(name, fault="unavailable", problem=_BENCHED))
        return None if self.to_ask else self._rule(tx, call or self._count(tx))

    def hear(self, tx: Writer, vote: Vote) -> None:
        self._catch_up(tx)
        self._record(tx, vote)

    def close(self, tx: Writer) -> Decision:
        """Rule, after asking again whatever may have changed while the seats thought."""
        moment = self._site.moment(tx)
        self._catch_up(tx)
        self.review = Review.of(tx, moment, self.motion, self.cycle, self.applied.id)
        call = self._count(tx)
        if call.status == "authorized":
            call = self._barred(moment) or self._overtaken(tx) or call
        return self._rule(tx, call)

    def _catch_up(self, tx: Writer) -> None:
        now = tally.of(tx, self.scope)
        self._tally = now.without_round(self.proposal)
        if self._charged is None and self._tally == now:
            self._charged = len(self.votes)

    def _record(self, tx: Writer, vote: Vote) -> None:
        if vote.proposal is None:
            vote = replace(vote, proposal=self.proposal)
        stored = tx.append(vote, self.scope, self.cycle)
        # What goes back to the caller is masked as the record is.
        self.votes.append(stored.read(Vote) if MASK in stored.data else vote)

    def _before_vote(self, moment: Moment) -> Call | None:
        if call := self._barred(moment):
            return call
        if burn := budget.exceeded(moment, self.applied.policy, self.scope):
            self.over_budget = burn
            return Call("paused", str(burn))
        found = self.review.before_vote(has_seats=bool(self.roster))
        if not isinstance(found, Escalation):
            return found
        self.review.spend(found)
        if found.asked.grants == "run":
            note = f"approved by {found.answered_by} in {found.id}"
            return Call("authorized", note, escalation=found.id, basis="approval")
        self._fresh_vote = found.id
        return None if self.roster else Call("waiting", "TRIGGERED needs seats to vote afresh")

    def _barred(self, moment: Moment) -> Call | None:
        home = self._site.home
        return bars.by_flags(moment, home, self.scope) or bars.by_rules(moment, self.motion)

    def _overtaken(self, tx: Writer) -> Call | None:
        if self._site.applied(tx).id != self.applied.id:
            return Call("waiting", "the policy changed during the vote; propose it again")
        if tx.now > self._due:  # as when the machine slept in the middle of it
            return Call("waiting", "the votes are too old by now; propose it again")
        if self.review.case.under_review and not self._fresh_vote:
            pending = next((e.id for e in self.review.escalations if e.status == "pending"), None)
            return Call("waiting", "a review of it opened during the vote", escalation=pending)
        return self.review.obstacle()

    def _propose(self, tx: Writer, *, voting: bool) -> None:
        policy = self.applied.policy
        self.proposal = tx.head.seq + 1
        carried: Tally | None = None
        if self.to_ask:
            waits = (
                policy.council.timeout,
                *([policy.briefing.timeout] if policy.briefing else []),
            )
            self._due = tx.now + sum(map(durations.seconds, waits)) + _GRACE
            rounds = (*self._tally.rounds, OpenRound(self.proposal, self.cycle, self._due))
            carried = replace(self._tally, rounds=rounds)
        proposal = Proposal(
            self.motion.action,
            self.applied.id,
            self.roster if voting else (),
            policy.council.min_confidence,
            "UP" if standing.is_up(tx, self._site.node, policy.council) else "DOWN",
            self.motion.purpose,
            self.review.case.attempts + 1,
            carried,
        )
        tx.append(proposal, self.scope, self.cycle, tally.key(self.scope) if carried else None)

    def _count(self, tx: Writer) -> Call:
        excused = {*self.motion.recused, *(vote.seat for vote in self.votes)}  # or benched
        for given in self._handed:
            if given.seat not in excused:
                self._record(tx, given.as_vote(self.proposal))
        council = self.applied.policy.council
        reasons = tuple(judge(self.votes, self.roster, council.min_confidence, _NOT_HANDED))
        standing.note_votes(tx, self._site.node, council, self.votes)
        if self.motion.when_council_down and only_unavailable(reasons):
            note = f"allowed while the council is down: {summary(reasons)}"
            return Call("authorized", note, basis="council_down")
        return Call("halted" if reasons else "authorized", reasons=reasons, basis="votes")

    def _rule(self, tx: Writer, call: Call) -> Decision:
        cost, action = known_cost(costs_of(self.votes)), self.motion.action
        totals = self._tally.charged(costs_of(self.votes[self._charged :]), tx.now)
        if self._own_cycle and self.motion.purpose == "action" and call.status != "paused":
            totals = totals.with_completion(tx.head.seq, tx.now)
        runner = self.motion.runner if call.status == "authorized" else None
        if runner:
            text, wrapped = clipped(action.text, 200), bool(action.command)
            run = Running(self.proposal, self.cycle, text, tx.now, self._site.node, runner, wrapped)
            totals = replace(totals, running=(*totals.running, run))
        if call.status == "authorized":
            self.review.after_authorisation()
        elif call.status == "halted":
            first = not tx.find(Halt.kind, scope=self.scope, cycle=self.cycle, limit=1)
            totals = replace(totals, halts=totals.halts + first)
            halt = Halt("", "", self.cycle, cost, clipped(action.text, 500))
            call = self._enqueue(tx, call, halt)
        ruling = Ruling(
            self.proposal,
            call.status,
            call.reasons,
            self.applied.id,
            call.basis,
            totals,
            call.note,
            call.escalation,
            cost,
            starts=runner is not None,
        )
        tx.append(ruling, self.scope, self.cycle, tally.key(self.scope))
        return Decision(
            call.status,
            self.scope,
            self.cycle,
            call.reasons,
            call.escalation,
            call.note,
            self.applied.id,
            tuple(self.votes),
            cost,
            self.proposal,
        )

    def _enqueue(self, tx: Writer, call: Call, halt: Halt) -> Call:
        gravest = min(call.reasons, key=lambda reason: reason.kind == "unavailable")
        halt = replace(halt, halt_reason=summary(call.reasons), blocking_model=gravest.seat)
        seq = tx.append(halt, self.scope, self.cycle, halts_key(self.scope)).seq
        if call.basis != "votes":
            return call
        self_halted = {vote.seat for vote in self.votes if vote.self_halt}
        return replace(call, escalation=self.review.after_halt(seq, call.reasons, self_halted))
