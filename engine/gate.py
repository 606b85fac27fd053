"""The kill gate. Nothing gated starts until its authorisation is durably on the ledger."""

from collections.abc import Callable

from msgspec.structs import replace

from killgate.engine import holds, tally
from killgate.engine.council.votes import Reason
from killgate.engine.deciding import bars, cycles, outcomes
from killgate.engine.deciding.decision import Call, Decision, Motion
from killgate.engine.deciding.docket import Docket
from killgate.engine.deciding.records import Result
from killgate.engine.escalations import asking
from killgate.engine.escalations.model import Escalation
from killgate.engine.site import Site
from killgate.engine.theses import state
from killgate.lever import flags
from killgate.store.bells import Bell
from killgate.store.errors import LedgerError, WaitingOut
from killgate.store.writer import Writer

_SWEEP_SECONDS = 1.0
_POLL_SECONDS = 0.5


class Gate:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._swept = 0.0

    def decide(self, motion: Motion) -> Decision:
        scope = motion.action.scope
        try:
            return self._decide(motion)
        except LedgerError:
            if held := flags.holds_over(self.site.home, scope):
                return Decision("paused", scope, None, note=bars.paused(held).note)
            raise

    def wait(
        self,
        motion: Motion,
        decision: Decision,
        given_up: Callable[[], bool] = lambda: False,
        tell: Callable[[str], None] = lambda why: None,
    ) -> Decision:
        """Stay with a decision that is before a person, until it is settled and may start.

        Giving up records nothing: the escalation stays pending. A pause is waited out, a kill is
        not. `tell` hears each new reason for waiting.
        """
        told = ""
        with Bell(self.site.home.bells) as bell:
            while decision.escalation not in (None, motion.awaited) and not given_up():
                with WaitingOut():
                    moment = self.site.moment()
                    escalation = asking.require(moment, str(decision.escalation))
                    if decision.status == "authorized" or _was_the_cause(escalation, decision):
                        break
                    held = holds.over(moment.reader, self.site.home, decision.scope)
                    why = _reason_to_wait(decision, escalation, held)
                    if not why:
                        again = replace(motion, cycle=decision.cycle, awaited=escalation.id)
                        decision, motion = self.decide(again), again
                        continue
                    if why != told:
                        tell(told := why)
                bell.wait(_POLL_SECONDS)
        return decision

    def last_look(self, decision: Decision, *, changed: bool = False) -> Decision:
        """Just before the start: ask the flags again, and refuse a payload that has `changed`."""
        if changed:
            note = "the payload changed after it was judged"
            call = Call("halted", reasons=(Reason("payload", "invalid", note),), note=note)
        elif held := flags.holds_over(self.site.home, decision.scope):
            call = bars.paused(held)
        else:
            return decision
        self.finish(decision, "not_started", call.note)
        return replace(decision, status=call.status, note=call.note, reasons=call.reasons)

    def finish(
        self, decision: Decision, result: Result, detail: str = "", exit_code: int | None = None
    ) -> None:
        assert decision.proposal is not None
        with self.site.write() as tx:
            outcomes.record(
                tx, decision.scope, decision.cycle, decision.proposal, result, detail, exit_code
            )

    def start_cycle(self, scope: str, session: int | None = None) -> Decision:
        """Authorised, with its number, unless the scope is paused or a ballot binds it."""
        if held := flags.holds_over(self.site.home, scope):
            return Decision("paused", scope, None, note=bars.paused(held).note)
        self._advance_thesis(scope)
        with self.site.write() as tx:
            tally.require_live(tx, scope)
            self._sweep(tx, scope)
            if call := bars.by_flags(self.site.moment(tx), self.site.home, scope):
                return Decision(call.status, scope, None, note=call.note)
            thesis = state.current(tx, scope)
            if thesis and thesis.blocks_cycles:
                return Decision("waiting", scope, None, (), thesis.escalation, thesis.why_waiting)
            return Decision("authorized", scope, cycles.start(tx, scope, session))

    def end_cycle(self, scope: str, number: int, error: str = "") -> None:
        with self.site.write() as tx:
            cycles.end(tx, scope, number, error)
        self._advance_thesis(scope)

    def _decide(self, motion: Motion, *, thesis_minded: bool = False) -> Decision:
        scope = motion.action.scope
        with self.site.write() as tx:
            docket = None
            if thesis_minded or motion.purpose == "repair" or not self._thesis_is_due(tx, scope):
                self._sweep(tx, scope)
                docket = Docket(self.site, tx, motion)
                decision = docket.open(tx)
        if docket is None:
            self._advance_thesis(scope)
            return self._decide(motion, thesis_minded=True)
        if docket.over_budget:
            from killgate.engine import pausing

            pausing.impose(self.site, scope, str(docket.over_budget), "budget")
        if decision is not None:
            return decision
        from killgate.engine.deciding import hearing

        hearing.vote_on(self.site, docket)
        if motion.purpose != "repair":  # its window or deadline may have passed meanwhile
            self._advance_thesis(scope)
        with self.site.write() as tx:
            return docket.close(tx)

    def _sweep(self, tx: Writer, scope: str) -> None:
        """Record what has come due with nothing running."""
        moment = self.site.moment(tx)
        outcomes.settle_abandoned(tx, moment, scope)
        if abs(tx.now - self._swept) >= _SWEEP_SECONDS:
            self._swept = tx.now
            asking.expire_due(tx, moment)

    def _thesis_is_due(self, tx: Writer, scope: str) -> bool:
        if state.current(tx, scope) is None:
            return False
        from killgate.engine.theses import course

        return course.is_due(self.site.moment(tx), scope)

    def _advance_thesis(self, scope: str) -> None:
        if state.current(self.site.read(), scope):
            from killgate.engine.theses import course

            course.advance(self.site, scope)


def _reason_to_wait(decision: Decision, escalation: Escalation, held: list[flags.Hold]) -> str:
    if any(hold.kind == "kill" for hold in held):
        return ""
    if escalation.status == "pending":
        return f"{decision} (killgate inbox {escalation.id})"
    if held and escalation.status == "approved":
        return f"waiting: {escalation.id} is approved, but {bars.paused(held).note}"
    return ""


def _was_the_cause(escalation: Escalation, decision: Decision) -> bool:
    """Whether the halt follows from the escalation's answer, so there is nothing to wait for."""
    earlier = escalation.seq < (decision.proposal or 0)
    return decision.status == "halted" and earlier and escalation.status == "denied"
