"""Where a person stands in for the council: with no seats, and after a second halt."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from killgate.engine.council.votes import Reason, only_unavailable
from killgate.engine.deciding import retries
from killgate.engine.deciding.decision import Call, Motion
from killgate.engine.deciding.retries import Case
from killgate.engine.escalations import asking, model
from killgate.engine.escalations.model import Asked, Escalation, Release
from killgate.engine.hosts import roll
from killgate.engine.moment import Moment
from killgate.store.writer import Writer


class Review(Struct, frozen=True):
    """One action's case, inside one transaction."""

    tx: Writer
    moment: Moment
    motion: Motion
    cycle: int
    policy: str
    case: Case
    escalations: list[Escalation]

    @classmethod
    def of(cls, tx: Writer, moment: Moment, motion: Motion, cycle: int, policy: str) -> "Review":
        return cls(tx, moment, motion, cycle, policy, *retries.load(moment, motion.action.case))

    def obstacle(self) -> Call | None:
        """A person has said no, or is yet to say what became of the last run."""
        for escalation in self.escalations:
            if escalation.status == "denied":
                why = f"{escalation.answered_by} denied it in {escalation.id}, which holds for 24h"
                return Call("halted", "", (Reason("operator", "dissent", why),), escalation.id)
            if escalation.asked.topic == "outcome":
                return _waiting("the outcome of its last run is unknown", escalation.id)
        return None

    def before_vote(self, has_seats: bool) -> Call | Escalation | None:
        """A call that settles it, an approval to spend, or None if the seats may just be asked."""
        if obstacle := self.obstacle():
            return obstacle
        if self.motion.awaited and (missed := self._missed(self.motion.awaited)):
            return missed
        current = [e for e in self.escalations if e.asked.policy == self.policy]
        exact = [e for e in current if self._is_exactly(e)]
        usable = (e for e in exact if e.asked.grants == "vote" or not self.case.triggered)
        if approval := next((e for e in usable if e.status == "approved"), None):
            return approval
        candidates = current if has_seats else exact
        if pending := next((e for e in candidates if e.status == "pending"), None):
            return _waiting("a person must approve or deny it", pending.id)
        if has_seats and not self.case.under_review:
            return None
        return _waiting("a person must approve or deny it", self._ask(self.case))

    def spend(self, approval: Escalation) -> None:
        self.tx.append(Release(approval.id), approval.scope, self.cycle, model.key(approval.id))

    def after_authorisation(self) -> None:
        """The count ends. Approvals of the same command under other words stay unspent."""
        if self.case != retries.NO_CASE:
            rest = tuple(e.id for e in retries.load(self.moment, self.motion.action.case)[1])
            retries.save(self.tx, self.motion.action, self.cycle, Case(escalations=rest))

    def after_halt(
        self, halt: int, reasons: tuple[Reason, ...], self_halted: set[str]
    ) -> str | None:
        """Count the attempt, and return the review that it opens or joins, if any."""
        counts = not only_unavailable(reasons)
        is_repair = self.motion.purpose == "repair"
        if not (counts or is_repair):
            return None
        vetoes = {reason.seat for reason in reasons if reason.kind == "triggered"}
        attempts = self.case.attempts + counts
        reviewed = (
            self.case.under_review or attempts >= 2 or is_repair or bool(vetoes - self_halted)
        )
        case = replace(
            self.case,
            attempts=attempts,
            halt=halt,
            first_dissent=self.case.first_dissent or reasons,
            objections=reasons,
            triggered=self.case.triggered or (reviewed and bool(vetoes)),
            under_review=reviewed,
        )
        if not reviewed:
            retries.save(self.tx, self.motion.action, self.cycle, case)
            return None
        joined = next((e for e in self.escalations if e.status == "pending"), None)
        if joined and joined.asked.policy == self.policy and case.triggered == self.case.triggered:
            retries.save(self.tx, self.motion.action, self.cycle, case)
            return joined.id
        return self._ask(case)

    def _ask(self, case: Case) -> str:
        grants: Literal["run", "vote"] = "vote" if case.triggered else "run"
        staying = []
        for other in self.escalations:
            # Another host has a policy of its own, under which its question stands.
            stands = other.asked.policy == self.policy or self._is_another_hosts(other)
            if stands and other.asked.grants == grants:
                staying.append(other.id)
            else:
                asking.withdraw(self.tx, other, "it is asked again, as the policy or vote changed")
        finding = retries.finding(self.moment, self.case)
        asked = Asked(
            "review" if case.under_review else "action",
            self.motion.action.text,
            (f"The SRE found: {finding}",) if finding else (),
            on_approve=_ON_APPROVE[grants],
            on_deny="the action halts for 24 hours",
            action=self.motion.action,
            objections=case.objections,
            grants=grants,
            policy=self.policy,
        )
        scope = self.motion.action.scope
        name = asking.ask(
            self.tx, asked, scope, self.cycle, "triggered" if case.triggered else "escalation"
        )
        case = replace(case, escalations=(*staying, name))
        retries.save(self.tx, self.motion.action, self.cycle, case)
        return name

    def _is_another_hosts(self, escalation: Escalation) -> bool:
        others = (host.name for host in roll.hosts(self.tx) if host.node != self.moment.node)
        return escalation.host in others

    def _is_exactly(self, escalation: Escalation) -> bool:
        action = escalation.asked.action
        return action is not None and action.digest == self.motion.action.digest

    def _missed(self, name: str) -> Call | None:
        """A caller that waited in vain is told why, and the operator is not asked again."""
        awaited = model.load(self.moment, name)
        if awaited and awaited.used_by is not None:
            why = f"the approval in {name} was used by cycle {awaited.used_by}"
        elif awaited and (awaited.asked.topic, awaited.status) == ("outcome", "approved"):
            why = f"{awaited.answered_by} said in {name} that its last run took effect"
        elif awaited and awaited.status == "expired" and awaited.asked.policy == self.policy:
            why = f"nobody answered {name} in time"
        else:
            return None
        return Call("halted", why, (Reason("operator", "unavailable", why),), name)


_ON_APPROVE = {
    "run": "exactly this action runs once: now if its caller waits, else when it next asks",
    "vote": "the council votes afresh; TRIGGERED cannot be overruled",
}


def _waiting(note: str, escalation: str) -> Call:
    return Call("waiting", note, escalation=escalation)
